"""Which way a set of shapes stands, since no file of ModelNet says so.

Furniture and vehicles are lopsided from bottom to top more than in any other direction. In the
official meshes they also lean, on average, towards +y and less so towards +x.
"""

import numpy as np

CLEAR = 3.0  # standard errors


def up_axis(points: np.ndarray) -> tuple[int, bool]:
    """The axis along which (S, N, 3) shapes are most lopsided, and whether that is clear."""
    lopsided = np.sqrt(np.abs(_leaning(points)))  # the root keeps a few shapes from deciding
    _, second, first = lopsided.mean(0).argsort()
    lead = lopsided[:, first] - lopsided[:, second]
    return int(first), bool((len(lead) - 1) * lead.mean() ** 2 > CLEAR**2 * lead.var() > 0)


def to_official_axes(points: np.ndarray, up: int) -> np.ndarray:
    """The (3, 3) swap of axes and signs that stands (S, N, 3) shapes as the meshes stand."""
    leaning = _leaning(points).mean(0)
    across, ahead = sorted({0, 1, 2} - {up}, key=lambda axis: abs(leaning[axis]))
    signs = [np.copysign(1, leaning[across]), np.copysign(1, leaning[ahead]), 1]
    return (np.eye(3)[:, [across, ahead, up]] * signs).astype(points.dtype)


def _leaning(points: np.ndarray) -> np.ndarray:
    """(S, 3) from the middle of each shape's box to its centroid, as a share of the box's side."""
    low, high = points.min(1), points.max(1)
    offsets = points.mean(1) - (low + high) / 2
    return np.divide(offsets, high - low, out=np.zeros_like(offsets), where=high > low)
