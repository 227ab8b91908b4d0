"""Aligning two scans. `align` is the one call; its stages are the modules beneath it."""

from .api import align, align_prepared, measure_residuals
from .inputs import STAGES, as_cloud, as_model, as_pose, as_stages
from .lk.whole_clouds import align_batch
from .result import Result, Uncertainty

__all__ = [
    "STAGES",
    "Result",
    "Uncertainty",
    "align",
    "align_batch",
    "align_prepared",
    "as_cloud",
    "as_model",
    "as_pose",
    "as_stages",
    "measure_residuals",
]
