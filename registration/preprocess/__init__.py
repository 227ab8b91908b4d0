"""From a cloud to a prepared scan."""

from .pair import Pair
from .scan import FINE, Scan, prepare
from .streaming import Condensed, load, point_count, voxels_of
from .up_axis import up_axis_pairs

__all__ = [
    "FINE",
    "Condensed",
    "Pair",
    "Scan",
    "load",
    "point_count",
    "prepare",
    "up_axis_pairs",
    "voxels_of",
]
