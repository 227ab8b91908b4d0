"""Aligning many scans at once. `survey` is the one call."""

from .api import survey
from .result import Survey

__all__ = ["Survey", "survey"]
