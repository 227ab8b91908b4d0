"""PointNetLK: Lucas-Kanade iterations on a backbone's features."""

from . import cells
from .loss import point_distance, pose_loss
from .module import PointNetLK
from .pairs import RotatedPairs
from .solver import LENIENT, ROBUST, STRICT, Problem

__all__ = [
    "LENIENT",
    "ROBUST",
    "STRICT",
    "PointNetLK",
    "Problem",
    "RotatedPairs",
    "cells",
    "point_distance",
    "pose_loss",
]
