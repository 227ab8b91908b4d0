"""Aligning two scans. `align` is the one call, and pipeline.py shows the method."""

from .api import align, align_prepared, measure_residuals
from .config import Config
from .inputs import STAGES, as_cloud, as_model, as_pose, as_stages
from .lk import PointNetLK, RotatedPairs, pose_loss
from .lk.batch import align_batch
from .picks import as_picks, fit_picks
from .reasons import Reason
from .result import Ground, Result, Scanner, Uncertainty
from .verify.ranking import is_plausible

__all__ = [
    "STAGES",
    "Config",
    "Ground",
    "PointNetLK",
    "Reason",
    "Result",
    "RotatedPairs",
    "Scanner",
    "Uncertainty",
    "align",
    "align_batch",
    "align_prepared",
    "as_cloud",
    "as_model",
    "as_picks",
    "as_pose",
    "as_stages",
    "fit_picks",
    "is_plausible",
    "measure_residuals",
    "pose_loss",
]
