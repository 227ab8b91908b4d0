"""Pose hypotheses from matched patches, and from moving a pose along its weak direction."""

from .descriptors import describe
from .patches import KEYPOINT_SPACING, Keypoints, as_cells, cut_patches, find_keypoints

__all__ = [
    "KEYPOINT_SPACING",
    "Keypoints",
    "as_cells",
    "cut_patches",
    "describe",
    "find_keypoints",
]
