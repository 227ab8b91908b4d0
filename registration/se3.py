"""Rigid motions. The conventions, for the whole package:

A pose is a 4x4 matrix that acts on column vectors, named `target_from_source` where it matters.
Points are rows. A twist is six numbers, rotation first, and is applied on the left of a pose.
"""

from typing import Literal, TypeVar

import numpy as np
import torch
from scipy.linalg import expm
from scipy.spatial.transform import Rotation
from torch import Tensor

Array = TypeVar("Array", np.ndarray, Tensor)

_GENERATORS = np.zeros((6, 16))  # each row is a flattened 4x4
_GENERATORS[[0, 1, 2, 3, 4, 5], [9, 2, 4, 3, 7, 11]] = 1
_GENERATORS[[0, 1, 2], [6, 8, 1]] = -1


def exp(twists: Array) -> Array:
    """(..., 6) twists to (..., 4, 4) poses. Differentiable, also at zero."""
    if isinstance(twists, np.ndarray):
        return expm((twists @ _GENERATORS).reshape(*twists.shape[:-1], 4, 4))
    matrices = twists @ torch.from_numpy(_GENERATORS).to(twists)
    return torch.linalg.matrix_exp(matrices.unflatten(-1, (4, 4)))


def apply(poses: Array, points: Array) -> Array:
    """(..., 4, 4) poses applied to (..., N, 3) points."""
    return points @ poses[..., :3, :3].mT + poses[..., None, :3, 3]


def translation(shift: np.ndarray) -> np.ndarray:
    """(..., 3) shifts to (..., 4, 4) poses."""
    poses = np.tile(np.eye(4), (*shift.shape[:-1], 1, 1))
    poses[..., :3, 3] = shift
    return poses


def turn_about(centre: np.ndarray, rotation_vector: np.ndarray) -> np.ndarray:
    """The (4, 4) pose that turns about the (3,) point `centre`."""
    return translation(centre) @ exp(np.r_[rotation_vector, 0.0, 0, 0]) @ translation(-centre)


def angle(poses: np.ndarray) -> np.ndarray:
    """How far (4, 4) or (P, 4, 4) poses turn, in radians."""
    return Rotation.from_matrix(poses[..., :3, :3]).magnitude()


def tilt(pose: np.ndarray) -> float:
    """How far a (4, 4) pose tips the z axis, in radians."""
    return float(np.arctan2(np.linalg.norm(pose[:2, 2]), pose[2, 2]))


def recentring(centre: np.ndarray) -> np.ndarray:
    """The (6, 6) matrix that restates a twist about the origin as one about the (3,) `centre`."""
    matrix = np.eye(6)
    matrix[3:, :3] = np.cross(centre, np.eye(3))
    return matrix


def screw(twist: np.ndarray, centre: np.ndarray) -> tuple[Literal["shift", "turn"], np.ndarray]:
    """What a (6,) twist that moves points around `centre` by one unit mostly is, and its axis."""
    turn, shift = np.split(recentring(centre) @ twist, 2)
    shifts = np.linalg.norm(shift) > 0.7
    axis = shift if shifts else turn
    return "shift" if shifts else "turn", axis / np.linalg.norm(axis) * np.sign(max(axis, key=abs))


def fit(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, levelled: bool = False
) -> np.ndarray:
    """The (..., 4, 4) poses that best take (..., N, 3) points to others, by (..., N) weights."""
    shares = (weights / weights.sum(-1, keepdims=True))[..., None]
    source_centre = (shares * source).sum(-2, keepdims=True)
    target_centre = (shares * target).sum(-2, keepdims=True)
    covariance = (shares * (target - target_centre)).mT @ (source - source_centre)
    axes = 2 if levelled else 3
    left, _, right = np.linalg.svd(covariance[..., :axes, :axes])
    left[..., -1] *= np.linalg.det(left @ right)[..., None]  # a rotation, never a mirror
    poses = translation(target_centre[..., 0, :])
    poses[..., :axes, :axes] = left @ right
    return poses @ translation(-source_centre[..., 0, :])


def free_axes(levelled: bool) -> list[int]:
    """The twist's components that a solver may change: levelled scans turn about z alone."""
    return [2, 3, 4, 5] if levelled else [0, 1, 2, 3, 4, 5]
