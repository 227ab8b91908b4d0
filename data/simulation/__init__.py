"""Simulated sites with exact poses, for training, tests and the demo."""

from .export import write_site
from .kinds import KINDS
from .survey import SCANNERS, Station, check_choice, simulate

__all__ = ["KINDS", "SCANNERS", "Station", "check_choice", "simulate", "write_site"]
