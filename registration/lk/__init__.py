"""PointNetLK: Lucas-Kanade iterations on a backbone's features."""

from . import cells, contrast_cells
from .loss import point_distance, pose_loss
from .module import PointNetLK
from .pairs import RotatedPairs
from .solver import CONTRAST, LENIENT, ROBUST, STRICT, Problem, Weighting

__all__ = [
    "CONTRAST",
    "LENIENT",
    "ROBUST",
    "STRICT",
    "PointNetLK",
    "Problem",
    "RotatedPairs",
    "Weighting",
    "cells",
    "contrast_cells",
    "point_distance",
    "pose_loss",
]
