"""Rigid motions. The conventions, for the whole package:

A pose is a 4x4 matrix that acts on column vectors, named `target_from_source` where it matters.
Points are rows. A twist is six numbers, rotation first, and is applied on the left of a pose.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_BASIS = np.zeros((7, 16))  # flattened 4x4s: the six generators, and the identity
_BASIS[[0, 1, 2, 3, 4, 5], [9, 2, 4, 3, 7, 11]] = _BASIS[6, ::5] = 1
_BASIS[[0, 1, 2], [6, 8, 1]] = -1


def exp[Array: (np.ndarray, Tensor)](twists: Array) -> Array:
    """(..., 6) twists to (..., 4, 4) poses, by Rodrigues. Differentiable, also at zero."""
    sin: Any
    if isinstance(twists, np.ndarray):
        sin, basis = np.sin, _BASIS.astype(np.float32) if twists.dtype == np.float32 else _BASIS
    else:
        import torch

        if twists.is_cpu and not twists.requires_grad:
            return torch.from_numpy(exp(twists.numpy()))  # on so few numbers NumPy is far quicker
        sin, basis = torch.sin, _basis_on(twists.device, twists.dtype)
    first = (twists @ basis[:6]).reshape(*twists.shape[:-1], 4, 4)
    squared = (twists[..., None, :3] @ twists[..., :3, None]) + 1e-18
    turn, second = squared**0.5, first @ first
    higher = 2 * sin(turn / 2) ** 2 * second + (1 - sin(turn) / turn) * (second @ first)
    return basis[6].reshape(4, 4) + first + higher / squared


@cache
def _basis_on(device: Any, dtype: Any) -> Any:
    """Kept, since each copy to a GPU would wait for it."""
    import torch

    with torch.inference_mode(False):
        return torch.tensor(_BASIS, device=device, dtype=dtype)


def hat(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) matrices that take the cross product of (..., 3) vectors with another."""
    return (vectors @ _BASIS[:3]).reshape(*vectors.shape[:-1], 4, 4)[..., :3, :3]


def log(poses: np.ndarray) -> np.ndarray:
    """(4, 4) or (P, 4, 4) poses to (..., 6) twists: the inverse of `exp`."""
    turns = _rotation_vectors(poses[..., :3, :3])
    first, half = hat(turns), np.linalg.norm(turns, axis=-1)[..., None, None] / 2 + 1e-30
    inverse_jacobian = (
        np.eye(3) - first / 2 + (1 - half / np.tan(half)) / (2 * half) ** 2 * first @ first
    )
    return np.concatenate([turns, (inverse_jacobian @ poses[..., :3, 3:])[..., 0]], -1)


def _rotation_vectors(turns: np.ndarray) -> np.ndarray:
    """(..., 3) of (..., 3, 3) rotations, by Bar-Itzhack. SciPy's takes 0.2 s to import."""
    trace, matrices = np.linalg.trace(turns), np.empty((*turns.shape[:-2], 4, 4))
    matrices[..., :3, :3] = turns + turns.mT - trace[..., None, None] * np.eye(3)
    matrices[..., 3, :3] = matrices[..., :3, 3] = (turns - turns.mT)[..., [2, 0, 1], [1, 2, 0]]
    matrices[..., 3, 3] = trace
    quaternions = np.linalg.eigh(matrices).eigenvectors[..., -1]  # x, y, z, w; of either sign
    vectors, w = quaternions[..., :3], quaternions[..., 3:]
    half = np.arctan2(np.linalg.norm(vectors, axis=-1, keepdims=True), np.abs(w))
    return np.copysign(2, w) * vectors / np.sinc(half / np.pi)


def adjoint(poses: np.ndarray) -> np.ndarray:
    """(..., 6, 6) matrices that restate twists in the frames that (..., 4, 4) poses lead to."""
    turns, matrices = poses[..., :3, :3], np.zeros((*poses.shape[:-2], 6, 6))
    matrices[..., :3, :3] = matrices[..., 3:, 3:] = turns
    matrices[..., 3:, :3] = hat(poses[..., :3, 3]) @ turns
    return matrices


def apply[Array: (np.ndarray, Tensor)](poses: Array, points: Array) -> Array:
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


def is_level(pose: np.ndarray) -> bool:
    """Whether a (4, 4) pose turns about z alone, to rounding."""
    return tilt(pose) < 1e-9


def pose_error(pose: np.ndarray, other: np.ndarray, at: np.ndarray) -> tuple[float, float]:
    """The degrees between two (4, 4) poses, and how far apart they put the (3,) point `at`."""
    shift = (pose - other)[:3] @ np.append(at, 1)
    return float(np.degrees(angle(pose[:3, :3] @ other[:3, :3].T))), float(np.linalg.norm(shift))


def screw(twist: np.ndarray, centre: np.ndarray) -> tuple[Literal["shift", "turn"], np.ndarray]:
    """What a (6,) twist that moves points around `centre` by one unit mostly is, and its axis."""
    turn, shift = np.split(adjoint(translation(-centre)) @ twist, 2)
    shifts = np.linalg.norm(shift) > 0.7
    axis = shift if shifts else turn
    return "shift" if shifts else "turn", axis / np.linalg.norm(axis) * np.sign(max(axis, key=abs))


def kabsch(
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
