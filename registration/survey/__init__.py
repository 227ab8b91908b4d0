"""Aligning many scans at once. `survey` is the one call."""

from .api import survey
from .result import Survey
from .sources import gather

__all__ = ["Survey", "gather", "survey"]
