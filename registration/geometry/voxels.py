"""Thinning a cloud to voxel centroids, and choosing the voxel's size from the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import helper, kernel, leading_zeros
from .threads import FEW_POINTS, in_parallel

SAMPLE = 60_000  # points that stand for a cloud when sizes are chosen
WANTED_VOXELS = 9_000  # in the sample
FEWEST_POINTS_A_VOXEL = 2.5
BITS = 21  # for each axis of a voxel's key
FIRST_TABLE = 18  # bits
RUN = 512  # points
REACH = 2 ** (BITS - 1) - 1  # voxels from the origin, summed over the axes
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

    Points beyond `REACH` of `origin`, and points that are not finite, are left out.
    """
    points = np.ascontiguousarray(points).view()
    points.flags.writeable = False  # one compiled signature, whatever the caller's array allows
    weights = np.empty(0) if weights is None else weights
    origin = np.zeros(3) if origin is None else origin
    # Memory that is never touched costs nothing, so there is room for a voxel to each point.
    sums = Voxels(np.empty(points.shape), np.empty(len(points)))
    keys, run = np.empty(len(points), np.int64), np.empty(RUN, np.int64)
    done, used, bits = 0, 0, FIRST_TABLE
    while done < len(points):
        table = np.full(1 << min(bits, (len(points) + RUN).bit_length() + 2), -1, np.int32)
        done, used = _sum_by_voxel(
            points, weights, origin, size, table, keys, run, sums, done, used
        )
        bits += 2
    return Voxels(sums.points[:used] / sums.weights[:used, None], sums.weights[:used].copy())


def cube_numbers(points: np.ndarray, side: float) -> np.ndarray:
    """(N,) which of the occupied cubes of that side holds each of (N, 3) points, from 0."""
    return np.unique_inverse((points // side) @ [2.0**34, 2.0**17, 1])[1]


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
    wanted, smallest = np.transpose(in_parallel(_sizes, clouds, min(map(len, clouds)) > FEW_POINTS))
    return float(max(min(np.exp(np.log(wanted).mean()), 1.25 * wanted.min()), smallest.max()))


def _sizes(points: np.ndarray) -> tuple[float, float]:
    """The size that suits one cloud, and the smallest that its density and extent allow."""
    few = sample(points) - middle(points)
    most = len(few) / FEWEST_POINTS_A_VOXEL
    distances = np.abs(sample(few, 2001)).max(1)
    start = np.median(distances[distances > 0]) / 20 if distances.any() else 1e-9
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
    points: np.ndarray,
    weights: np.ndarray,
    origin: np.ndarray,
    size: float,
    table: np.ndarray,
    keys: np.ndarray,
    run: np.ndarray,
    sums: Voxels,
    done: int,
    used: int,
) -> tuple[int, int]:
    """Goes on from `done` points and `used` voxels, until the hash table of rows is half full.

    Three short loops over a run of points are twice as fast as one whose stores wait on a lookup.
    """
    for row in range(used):
        table[_slot(table, keys, keys[row])] = row
    half, scale = REACH + 1, 1 / size
    ox, oy, oz = origin[0], origin[1], origin[2]
    while done < len(points) and 2 * (used + RUN) <= len(table):
        count = min(RUN, len(points) - done)
        for n in range(count):
            i = np.uint64(done + n)
            x, y, z = (
                (points[i, 0] - ox) * scale,
                (points[i, 1] - oy) * scale,
                (points[i, 2] - oz) * scale,
            )
            key = (int(x + half) << BITS | int(y + half)) << BITS | int(z + half)
            run[n] = key if abs(x) + abs(y) + abs(z) < REACH else -1
        for n in range(count):
            key = run[n]
            if key >= 0:
                slot = _slot(table, keys, key)
                if table[slot] < 0:
                    table[slot], keys[np.uint64(used)] = used, key
                    sums.weights[np.uint64(used)] = 0.0
                    for column in range(points.shape[1]):
                        sums.points[np.uint64(used), column] = 0.0
                    used += 1
                run[n] = table[slot]
        for n in range(count):
            if run[n] >= 0:
                i, at, weight = np.uint64(done + n), np.uint64(run[n]), 1.0
                if len(weights):
                    weight = weights[i]
                sums.points[at, 0] += weight * (points[i, 0] - ox)
                sums.points[at, 1] += weight * (points[i, 1] - oy)
                sums.points[at, 2] += weight * (points[i, 2] - oz)
                for column in range(3, points.shape[1]):
                    sums.points[at, column] += weight * points[i, column]
                sums.weights[at] += weight
        done += count
    return done, used


@helper
def _slot(table: np.ndarray, keys: np.ndarray, key: int) -> np.uint64:
    """Where an open hash table has `key`, or else where it would go."""
    last = np.uint64(len(table) - 1)
    slot = np.uint64(key * -0x61C8864680B583EB) >> np.uint64(leading_zeros(last))
    while table[slot] >= 0 and keys[np.uint32(table[slot])] != key:
        slot = slot + np.uint64(1) & last
    return slot
