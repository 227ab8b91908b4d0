"""Simulated sites with exact poses, for training, tests and the demo."""

from .carrier import CARRIERS
from .export import write_site
from .kinds import KINDS, REPEATING
from .scanner import SCANNERS
from .sensors import SENSOR_KINDS
from .survey import Station, check_choice, simulate, simulate_pair
from .visits import CHANGES, changes_for, choose_changes

__all__ = [
    "CARRIERS",
    "CHANGES",
    "KINDS",
    "REPEATING",
    "SCANNERS",
    "SENSOR_KINDS",
    "Station",
    "changes_for",
    "check_choice",
    "choose_changes",
    "simulate",
    "simulate_pair",
    "write_site",
]
