"""Thinning a cloud to voxel centroids, and choosing the voxel's size from the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..backbones.compiled import kernel
from .parallel import in_parallel

SAMPLE = 60_000  # points that stand for a cloud when sizes are chosen
WANTED_VOXELS = 9_000  # in the sample
FEWEST_POINTS_A_VOXEL = 2.5
BITS = 21  # for each axis of a voxel's key
_JITTER = np.random.default_rng(0).random(SAMPLE)


class Voxels(NamedTuple):
    points: np.ndarray  # (V, D) weighted means
    weights: np.ndarray  # (V,)


def voxelise(
    points: np.ndarray,
    size: float,
    weights: np.ndarray | None = None,
    origin: np.ndarray | None = None,
) -> Voxels:
    """The voxels that (N, D) points occupy, relative to `origin`. Columns after z ride along.

    Points over a million voxels from `origin`, and points that are not finite, are left out.
    """
    points = np.ascontiguousarray(points).view()
    points.flags.writeable = False  # one compiled signature, whatever the caller's array allows
    weights = np.empty(0) if weights is None else weights
    origin = np.zeros(3) if origin is None else origin
    capacity = min(len(points), 2**18) + 1
    while len(sums := _sum_by_voxel(points, weights, origin, size, capacity)) == capacity:
        capacity *= 4
    return Voxels(sums[:, :-1] / sums[:, -1:], sums[:, -1].copy())


def sample(points: np.ndarray, count: int = SAMPLE) -> np.ndarray:
    """At most `count` rows, spread evenly but with no stride that a scan pattern could match."""
    if len(points) <= count or not count:
        return points[:count]
    places = np.arange(count) + np.resize(_JITTER[:count], count)
    return points.take((places * (len(points) / count)).astype(int), axis=0)


def middle(points: np.ndarray) -> np.ndarray:
    """A (3,) point in the thick of a cloud, whatever its outliers."""
    return np.median(sample(points, 2001), axis=0)


def choose_voxel(clouds: Sequence[np.ndarray]) -> float:
    """One working size for all `clouds`: near the finest one's, if the others can bear it."""
    wanted, smallest = np.transpose(in_parallel(_sizes, clouds))
    return float(max(min(np.exp(np.log(wanted).mean()), 1.25 * wanted.min()), smallest.max()))


def _sizes(points: np.ndarray) -> tuple[float, float]:
    """The size that suits one cloud, and the smallest that its density and extent allow."""
    few = sample(points) - middle(points)
    most = len(few) / FEWEST_POINTS_A_VOXEL
    distances = np.abs(sample(few, 2001)).max(1)
    start = np.median(distances[distances > 0]) / 20
    wanted = _size_that_gives(few, min(WANTED_VOXELS, most), start)
    if len(points) > SAMPLE:
        return wanted, wanted / 5
    return wanted, _size_that_gives(few, most, wanted) if most > WANTED_VOXELS else wanted


def _size_that_gives(points: np.ndarray, voxels: float, start: float) -> float:
    size = start
    for _ in range(8):
        excess = len(voxelise(points, size).weights) / voxels
        size *= np.clip(excess, 0.1, 10) ** 0.6  # the count falls almost with the size squared
        if abs(excess - 1) < 0.1:
            break
    # A cloud of repeated points never fills that many voxels, however small they are.
    return max(size, start / 100)


@kernel
def _sum_by_voxel(
    points: np.ndarray, weights: np.ndarray, origin: np.ndarray, size: float, capacity: int
) -> np.ndarray:
    """(V, D + 1) weighted sums of the columns and of 1. Gives up when V reaches `capacity`."""
    bits, width = int(np.log2(capacity)) + 2, points.shape[1]
    rows = np.zeros(1 << bits, np.int32)  # an open hash table; 0 is free
    keys, sums = np.empty(capacity + 1, np.int64), np.empty((capacity + 1, width + 1))
    used, row, last_key, half = 0, 0, -1, 1 << BITS - 1
    for i in range(len(points)):
        x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        if not abs(x) + abs(y) + abs(z) < (half - 1) * size:
            continue
        key = (int(x / size + half) << BITS | int(y / size + half)) << BITS | int(z / size + half)
        if key != last_key:  # a scanner's next point is mostly in the same voxel
            last_key, slot = key, (key * -0x61C8864680B583EB >> 64 - bits) & len(rows) - 1
            while rows[slot] and keys[rows[slot]] != key:
                slot = slot + 1 & len(rows) - 1
            if not rows[slot]:
                used += 1
                rows[slot], keys[used] = used, key
                for column in range(width + 1):
                    sums[used, column] = 0.0
                if used == capacity:
                    break
            row = rows[slot]
        weight = weights[i] if len(weights) else 1.0
        sums[row, 0] += weight * x
        sums[row, 1] += weight * y
        sums[row, 2] += weight * z
        for column in range(3, width):
            sums[row, column] += weight * points[i, column]
        sums[row, width] += weight
    return sums[1 : used + 1]
