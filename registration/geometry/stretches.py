"""Stretches along a site's long axis. A face, a gantry or a vehicle fits within one."""

import numpy as np

STEPS = 8  # stretches overlap: a new one begins this many times in each one's length


def long_axis(points: np.ndarray) -> np.ndarray:
    """The (3,) direction in which (N, 3) points spread most."""
    columns = np.ascontiguousarray(points.T)  # NumPy is slow on rows of three
    offsets = columns - columns.mean(1, keepdims=True)
    return np.linalg.eigh(np.einsum("in,jn->ij", offsets, offsets)).eigenvectors[:, -1]


def stretches(chainages: np.ndarray, length: float) -> np.ndarray:
    """(N, S) bool: which stretches hold each of (N,) chainages. None is over a third of all."""
    first, last = np.sort(chainages)[[len(chainages) // 100, -1 - len(chainages) // 100]]
    if not (length := min(length, (last - first) / 3)):
        return np.zeros((len(chainages), 1), bool)
    steps = ((np.clip(chainages, first, last) - first) * (STEPS / length)).astype(int)
    count = steps.max() + 1
    return (np.tri(count, dtype=bool) ^ np.tri(count, k=-STEPS, dtype=bool)).take(steps, axis=0)


def outside_firmest_stretch(
    points: np.ndarray, normals: np.ndarray, other_normals: np.ndarray, length: float
) -> np.ndarray:
    """(N,) whether each point is outside the stretch that most resists a shift along the axis.

    What resists is the product of the two (N, 3) normals' components along it.
    """
    axis = long_axis(points)
    inside = stretches(points @ axis, length)
    resistance = ((normals @ axis) * (other_normals @ axis)).astype(np.float32)
    return ~inside[:, (resistance @ inside).argmax()]
