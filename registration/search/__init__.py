"""Pose hypotheses from matched patches or height maps, and along a pose's weak direction."""

from .descriptors import Cue, describe
from .patches import KEYPOINT_SPACING, TURNS, Frames, Keypoints, as_cells, find_keypoints

__all__ = [
    "KEYPOINT_SPACING",
    "TURNS",
    "Cue",
    "Frames",
    "Keypoints",
    "as_cells",
    "describe",
    "find_keypoints",
]
