"""What changed between two visits. `compare` is the one call."""

from .api import compare
from .centre_line import CentreLine, Places
from .ground import classify_ground
from .placement import NotAlignedError
from .result import Amounts, Change, Seen
from .sections import Section, sections_of, side_names
from .tracing import find_centre_line

__all__ = [
    "Amounts",
    "CentreLine",
    "Change",
    "NotAlignedError",
    "Places",
    "Section",
    "Seen",
    "classify_ground",
    "compare",
    "find_centre_line",
    "sections_of",
    "side_names",
]
