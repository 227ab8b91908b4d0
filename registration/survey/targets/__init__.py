"""Spheres, checkerboards and other marks: finding them in scans, and telling which is which."""

from .constellation import Match, fit_upright, match_by_geometry
from .detection import find_targets
from .marks import Marks
from .sighting import Sighting

__all__ = ["Marks", "Match", "Sighting", "find_targets", "fit_upright", "match_by_geometry"]
