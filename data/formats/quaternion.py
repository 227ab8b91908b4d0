"""Poses as E57 and PCD store them: a translation and a unit quaternion (w, x, y, z)."""

from collections.abc import Sequence

import numpy as np
from pyquaternion import Quaternion

from ..rigid import nearest_rigid


def to_pose(translation: Sequence[float], quaternion: Sequence[float]) -> np.ndarray:
    """The 4x4. Some writers mean no rotation by four zeros."""
    pose = (
        Quaternion(quaternion).transformation_matrix
        if np.linalg.norm(quaternion) > 1e-6
        else np.eye(4)
    )
    pose[:3, 3] = translation
    return pose


def from_pose(pose: np.ndarray) -> tuple[list[float], list[float]]:
    rotation = Quaternion(matrix=nearest_rigid(pose)[:3, :3])
    return pose[:3, 3].tolist(), rotation.elements.tolist()
