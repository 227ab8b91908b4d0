"""Small differences between poses, as twists that can be weighed and carried between frames."""

import numpy as np
from scipy.spatial.transform import Rotation


def twist_of(poses: np.ndarray) -> np.ndarray:
    """(..., 6) for (4, 4) or (P, 4, 4) poses: the rotation vector, then the origin's movement."""
    turns = Rotation.from_matrix(poses[..., :3, :3]).as_rotvec()
    return np.concatenate([turns, poses[..., :3, 3]], -1)


def adjoint(poses: np.ndarray) -> np.ndarray:
    """(..., 6, 6) matrices that restate twists in the frames that (..., 4, 4) poses lead to."""
    turns, shifts = poses[..., :3, :3], poses[..., :3, 3:]
    levered = np.cross(shifts, turns, axis=-2)
    return np.block([[turns, np.zeros_like(turns)], [levered, turns]])


def sizes(twist: np.ndarray) -> tuple[float, float]:
    """The degrees that a (6,) twist turns, and the length that it shifts."""
    return float(np.degrees(np.linalg.norm(twist[:3]))), float(np.linalg.norm(twist[3:]))
