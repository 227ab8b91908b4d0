"""Putting a network of stations on the grid of a control list, and holding it there."""

from .blunders import Screened, screen_control, undetermined, without_stray_sightings
from .grid import Grid
from .matching import UnmatchedError, in_likelier_order, locate, match_by_position

__all__ = [
    "Grid",
    "Screened",
    "UnmatchedError",
    "in_likelier_order",
    "locate",
    "match_by_position",
    "screen_control",
    "undetermined",
    "without_stray_sightings",
]
