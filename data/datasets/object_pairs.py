"""Two views of one shape, for training on rotated pairs."""

from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

Protocol = Literal["copy", "noisy", "partial"]
PROTOCOLS: tuple[Protocol, ...] = ("copy", "noisy", "partial")
SEEN_CLASSES = 20  # of ModelNet's, in training; the others are left for testing
NOISE = 0.01  # of the longest side
KEPT = 0.7


def two_views(
    shapes: np.ndarray, protocol: Protocol, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Two (B, M, 3) views of (B, N, 3) shapes, in one frame.

    "copy" is the same points twice, "noisy" two halves that share none, and "partial" what lies
    on one side of each view's own random plane. The last two get independent noise.
    """
    shapes = shapes[:, rng.permutation(shapes.shape[1])]
    if protocol == "copy":
        return (shapes[:, : shapes.shape[1] // 2],) * 2  # half the points teach as much as all
    if protocol == "noisy":
        views = np.array_split(shapes, 2, axis=1)
    else:
        depths = shapes @ rng.normal(size=(2, len(shapes), 3, 1))
        kept = depths.argsort(axis=2)[:, :, : round(KEPT * shapes.shape[1])]
        views = [np.take_along_axis(shapes, index, axis=1) for index in kept]
    first, second = (view + rng.normal(0, NOISE, view.shape) for view in views)
    return first, second


def random_rotations(count: int, max_degrees: float, rng: np.random.Generator) -> np.ndarray:
    """(count, 3, 3) turns about random axes, by angles spread evenly up to `max_degrees`."""
    axes = Rotation.random(count, rng).apply([0, 0, 1])
    angles = rng.uniform(0, max_degrees, (count, 1))
    return Rotation.from_rotvec(axes * angles, degrees=True).as_matrix()
