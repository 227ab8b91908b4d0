"""Aligning two scans. `align` is the one call, and pipeline.py shows the method."""

from typing import TYPE_CHECKING

from ..data.lazy import lazy_names
from .config import Config
from .inputs import STAGES, as_cloud, as_model, as_pose, as_stages
from .picks import as_picks, fit_picks
from .reasons import Reason
from .residuals import measure_residuals
from .result import Ground, Result, Scanner, Uncertainty
from .task import Task, prepare_task
from .verify.ranking import is_plausible

if TYPE_CHECKING:
    from .api import align, align_prepared, solve_task
    from .lk import PointNetLK, RotatedPairs, pose_loss
    from .lk.batch import align_batch
else:  # only these need PyTorch
    __getattr__ = lazy_names(__name__, ".api", ".lk", ".lk.batch")

__all__ = [
    "STAGES",
    "Config",
    "Ground",
    "PointNetLK",
    "Reason",
    "Result",
    "RotatedPairs",
    "Scanner",
    "Task",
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
    "prepare_task",
    "solve_task",
]
