"""Aligning two scans. `align` is the one call; its stages are the modules beneath it."""

from .api import align
from .lk.whole_clouds import align_batch
from .result import Result

__all__ = ["Result", "align", "align_batch"]
