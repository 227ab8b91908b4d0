"""Rigid motions. The conventions, for the whole package:

A pose is a 4x4 matrix that acts on column vectors, named `target_from_source` where it matters.
Points are rows. A twist is six numbers, rotation first, and is applied on the left of a pose.
"""

from functools import cache
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor

Array = TypeVar("Array", np.ndarray, Tensor)

_BASIS = np.zeros((7, 16))  # flattened 4x4s: the six generators, and the identity
_BASIS[[0, 1, 2, 3, 4, 5], [9, 2, 4, 3, 7, 11]] = _BASIS[6, ::5] = 1
_BASIS[[0, 1, 2], [6, 8, 1]] = -1


def exp(twists: Array) -> Array:
    """(..., 6) twists to (..., 4, 4) poses, by Rodrigues. Differentiable, also at zero."""
    sin: Any
    if isinstance(twists, np.ndarray):
        sin, basis = np.sin, _BASIS.astype(np.float32) if twists.dtype == np.float32 else _BASIS
    elif twists.is_cpu and not twists.requires_grad:
        return torch.from_numpy(exp(twists.numpy()))  # on so few numbers NumPy is far quicker
    else:
        sin, basis = torch.sin, _basis_on(twists.device, twists.dtype)
    first = (twists @ basis[:6]).reshape(*twists.shape[:-1], 4, 4)
    squared = (twists[..., None, :3] @ twists[..., :3, None]) + 1e-18
    turn, second = squared**0.5, first @ first
    higher = 2 * sin(turn / 2) ** 2 * second + (1 - sin(turn) / turn) * (second @ first)
    return basis[6].reshape(4, 4) + first + higher / squared


@cache
@torch.inference_mode(False)
def _basis_on(device: torch.device, dtype: torch.dtype) -> Any:
    """Kept, since each copy to a GPU would wait for it."""
    return torch.tensor(_BASIS, device=device, dtype=dtype)


def crossing(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) matrices that take the cross product of (..., 3) vectors with another."""
    return (vectors @ _BASIS[:3]).reshape(*vectors.shape[:-1], 4, 4)[..., :3, :3]


def apply(poses: Array, points: Array) -> Array:
    """(..., 4, 4) poses applied to (..., N, 3) points."""
    return points @ poses[..., :3, :3].mT + poses[..., None, :3, 3]


def translation(shift: np.ndarray) -> np.ndarray:
    """(..., 3) shifts to (..., 4, 4) poses."""
    poses = np.empty((*shift.shape[:-1], 4, 4))
    poses[...] = np.eye(4)
    poses[..., :3, 3] = shift
    return poses


def in_units(poses: np.ndarray, unit: np.ndarray | float) -> np.ndarray:
    """(..., 4, 4) poses for points that were divided by `unit`, which may be (..., 1)."""
    scaled = poses.copy()
    scaled[..., :3, 3] /= unit
    return scaled


def turn_about(centre: np.ndarray, rotation_vector: np.ndarray) -> np.ndarray:
    """The (4, 4) pose that turns about the (3,) point `centre`."""
    return translation(centre) @ exp(np.r_[rotation_vector, 0.0, 0, 0]) @ translation(-centre)


def angle(poses: np.ndarray) -> np.ndarray:
    """How far (4, 4) or (P, 4, 4) poses turn, in radians."""
    turns = poses[..., :3, :3]
    sines = np.linalg.norm(turns - turns.mT, axis=(-2, -1)) / np.sqrt(2)
    return np.arctan2(sines, np.linalg.trace(turns) - 1)


def tilt(pose: np.ndarray) -> float:
    """How far a (4, 4) pose tips the z axis, in radians."""
    return float(np.arctan2(np.linalg.norm(pose[:2, 2]), pose[2, 2]))


def recentring(centre: np.ndarray) -> np.ndarray:
    """The (6, 6) matrix that restates a twist about the origin as one about the (3,) `centre`."""
    matrix = np.eye(6)
    matrix[3:, :3] = -crossing(centre)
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
    source_centre, target_centre = shares.mT @ source, shares.mT @ target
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
