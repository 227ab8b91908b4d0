"""4x4 matrices that users supply: are they rigid, and what do they do to points?"""

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

_FLOAT32_DRIFT = 2e-5  # what a chain of single-precision rotations can gather
BLOCK = 8192  # points: they stay in the cache, and BLAS starts no threads, which would then spin


def move_points(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 3) points moved by a 4x4, or by its first three rows."""
    rows = np.reshape(points, (-1, 3))
    moved = np.empty(rows.shape, np.result_type(rows, transform))
    # Tiled, since NumPy is slow to broadcast along an axis of three.
    turn, shifts = transform[:3, :3].T.copy(), np.tile(transform[:3, 3], (min(len(rows), BLOCK), 1))
    for at in range(0, len(rows), BLOCK):
        block = np.matmul(rows[at : at + BLOCK], turn, out=moved[at : at + BLOCK])
        block += shifts[: len(block)]
    return moved.reshape(np.shape(points))


def as_rigid(matrix: ArrayLike, at: np.ndarray | None = None) -> np.ndarray:
    """The exactly rigid 4x4 that a matrix with a rounded rotation stands for.

    Correcting the rotation swings far points by metres, so pass the cloud's centre as `at` (3,):
    the result takes it to the same place as `matrix` does.
    """
    given = require_rigid(matrix)
    rigid = nearest_rigid(given, at)
    return given if np.allclose(rigid[:3, :3], given[:3, :3], rtol=0, atol=1e-14) else rigid


def nearest_rigid(matrix: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
    """The 4x4 with the nearest orthogonal rotation that agrees with `matrix` on the point `at`."""
    left, _, right = np.linalg.svd(matrix[:3, :3])
    rigid = matrix.copy()
    rigid[:3, :3] = left @ right
    if at is not None:
        rigid[:3, 3] += (matrix[:3, :3] - rigid[:3, :3]) @ at
    return rigid


def require_rigid(matrix: ArrayLike) -> np.ndarray:
    """A float64 copy of a 4x4 that is rigid up to rounding, with its numbers as given."""
    try:
        given = np.asarray(matrix, dtype=np.float64).copy()
    except (TypeError, ValueError):
        raise InputError("the matrix must be 4x4 numbers") from None
    if given.shape != (4, 4):
        raise InputError(f"the matrix must be 4x4, not of shape {given.shape}")
    if not np.isfinite(given).all():
        raise InputError("the matrix holds NaN or infinity")
    if not np.allclose(given[3], [0, 0, 0, 1], rtol=0, atol=1e-6):
        if np.allclose(given[:, 3], [0, 0, 0, 1]):
            raise InputError("the matrix is transposed: the translation belongs in the last column")
        raise InputError("the matrix is not rigid: its last row must be 0 0 0 1")
    given[3] = 0, 0, 0, 1
    rotation = given[:3, :3]
    if np.linalg.det(rotation) < 0:
        raise InputError("the matrix is not rigid: it mirrors (are two axes swapped?)")
    if np.abs(rotation - nearest_rigid(given)[:3, :3]).max() > _rounding(rotation):
        most, _, least = np.linalg.svd(rotation, compute_uv=False)
        uniform = most - least < 0.5 * abs(most - 1)
        effect = (
            f"scales by {most:.6g}" if uniform else f"shears or stretches by {most - least:.2g}"
        )
        raise InputError(f"the matrix is not rigid: it {effect}")
    return given


def _rounding(rotation: np.ndarray) -> float:
    """The error that the decimals in use explain, so that 0.707 passes but a scale of 1.001 not."""
    large = rotation[np.abs(rotation) > 0.1].clip(-2, 2)
    for decimals in 3, 4:
        if np.allclose(large, large.round(decimals), rtol=0, atol=1e-7):
            return 0.95 * 10.0**-decimals
    return _FLOAT32_DRIFT
