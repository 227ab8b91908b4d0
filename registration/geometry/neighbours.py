"""Neighbour search on a hashed grid.

Each row of cells along x hashes to one place in a table and its cells follow from there, so a
query reads a few contiguous runs of points. A collision only adds points that are then too far.
Runs are read in float32 blocks of a fixed length, with vector instructions. Kernels
index with unsigned numbers for the same reason: a signed index may wrap, and is checked.
"""

from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import helper, kernel, trailing_zeros
from .blocks import BLOCK, faded, filled, least, positive_lanes, read, total
from .threads import in_parts

MOST_BLOCKS = 1024  # in one ball
FAR = 1e18
LEAST_WEIGHT = 0.2  # in a ball, for a mean: less is one point near its rim


class Grid(NamedTuple):
    """For balls of up to six cells' radius, whose rows never collide with each other."""

    points: np.ndarray  # (N, 3), sorted by slot
    lanes: (
        np.ndarray
    )  # (4, N + BLOCK) the same and their weights in float32, padded with far points
    starts: np.ndarray  # where each slot's points begin
    per_length: float  # cells
    first_column: int
    columns: int
    bits: int

    @property
    def weights(self) -> np.ndarray:
        """(N,) how many of a scan's points each of these stands for."""
        return self.lanes[3, :-BLOCK]

    def within(self, centre: np.ndarray, radius: float) -> np.ndarray:
        """(N,) whether each point is in one ball, of any size."""
        offsets = self.lanes[:3, :-BLOCK] - centre.astype(np.float32)[:, None]
        return np.einsum("ij,ij->j", offsets, offsets) < radius**2


def build_grid(
    points: np.ndarray, cell: float, weights: np.ndarray | None = None
) -> tuple[Grid, np.ndarray]:
    """A grid for radii of about `cell`, and the (N,) order in which it holds the points."""
    ends = np.array([points[:, 0].min(initial=0), points[:, 0].max(initial=0)])
    first, last = (np.floor(ends * (1 / cell)).astype(int) + np.array([-1, 1])).tolist()
    bits = max(14, len(points).bit_length())
    starts = np.zeros((1 << bits) + last - first + 3, np.uint32)
    lanes = np.full((4, len(points) + BLOCK), FAR, np.float32)
    grid = Grid(np.empty((len(points), 3)), lanes, starts, 1 / cell, first, last - first + 1, bits)
    order = np.empty(len(points), np.int64)
    _sort_into_slots(np.ascontiguousarray(points, np.float64), grid, order)
    grid.weights[:] = 1 if weights is None else weights[order]
    return grid, order


def nearest(grid: Grid, queries: np.ndarray, radius: float) -> np.ndarray:
    """(Q,) indices of the point nearest each of (Q, 3) queries, or -1 for none within `radius`."""
    indices, queries = np.empty(len(queries), np.int64), np.ascontiguousarray(queries)

    def find(rows: slice) -> None:
        _nearest(grid, queries[rows], float(radius), block_list(), indices[rows])

    in_parts(find, len(queries), 12_000)
    return indices


def neighbours(grid: Grid, centres: np.ndarray, radius: float, most: int) -> np.ndarray:
    """(Q, most) indices of points within `radius` of (Q, 3) centres, padded with -1.

    A ball with too many is thinned evenly.
    """
    indices = np.full((len(centres), most), -1, np.int32)
    found = np.empty(MOST_BLOCKS * BLOCK, np.uint32)
    _neighbours(grid, np.ascontiguousarray(centres), float(radius), block_list(), found, indices)
    return indices


def ball_means(grid: Grid, values: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    """(Q, 4) the mean of the points' (N,) values near each of (Q, 3) centres, and its gradient.

    Weights fade to the rim. An empty ball gives NaN.
    """
    means, padded = np.empty((len(centres), 4)), np.zeros(len(values) + BLOCK, np.float32)
    padded[:-BLOCK] = values
    centres = np.ascontiguousarray(centres)

    def average(rows: slice) -> None:
        _ball_means(grid, padded, centres[rows], float(radius), block_list(), means[rows])

    in_parts(average, len(centres), 4000)
    return means


def block_list() -> np.ndarray:
    """Room for `find_blocks`."""
    return np.empty((MOST_BLOCKS + 1, 2), np.uint64)


@helper
def find_blocks(grid: Grid, x: float, y: float, z: float, radius: float, blocks: np.ndarray) -> int:
    """Count the blocks that a ball may touch, and list where each starts and its run ends."""
    first = max(_cell(grid, x - radius) - grid.first_column, 0)
    last = min(_cell(grid, x + radius) - grid.first_column, grid.columns - 1)
    count = np.uint64(0)
    if first <= last:
        for j in range(_cell(grid, y - radius), _cell(grid, y + radius) + 1):
            for k in range(_cell(grid, z - radius), _cell(grid, z + radius) + 1):
                row = _row_slot(grid, j, k)
                start = np.uint64(grid.starts[np.uint64(row + first)])
                stop = np.uint64(grid.starts[np.uint64(row + last + 1)])
                while True:  # an empty run is written and not counted: a branch is unpredictable
                    blocks[count, 0], blocks[count, 1] = start, stop
                    count += np.uint64((start < stop) & (count < MOST_BLOCKS))
                    start += np.uint64(BLOCK)
                    if start >= stop:
                        break
    return int(np.int64(count))


@helper
def offset_to(grid: Grid, i: int, x: float, y: float, z: float) -> tuple:
    """In float32, from a place to the grid's point `i`: x, y, z and the squared length."""
    lanes = grid.lanes
    dx, dy, dz = (
        lanes[0, i] - np.float32(x),
        lanes[1, i] - np.float32(y),
        lanes[2, i] - np.float32(z),
    )
    return dx, dy, dz, dx * dx + dy * dy + dz * dz


@helper
def offsets_to(grid: Grid, start: int, x: float, y: float, z: float) -> tuple:
    """The same to the block of points from `start` on."""
    row = np.uint64(grid.lanes.shape[1])
    dx = read(grid.lanes, start) - filled(x)
    dy = read(grid.lanes, start + row) - filled(y)
    dz = read(grid.lanes, start + row + row) - filled(z)
    return dx, dy, dz, dx * dx + dy * dy + dz * dz


@helper
def nearest_to(grid: Grid, x: float, y: float, z: float, radius: float, blocks: np.ndarray) -> int:
    """The index of the nearest point within `radius` of a place, or -1."""
    # Positive floats sort as their bits do, so one integer holds a distance and its index.
    best = limit = np.int64(np.float32(radius * radius).view(np.int32) & -BLOCK) << 32
    for block in range(find_blocks(grid, x, y, z, radius, blocks)):
        start = blocks[block, 0]
        bits = least(offsets_to(grid, start, x, y, z)[3])
        best = min(best, (bits & -BLOCK) << 32 | np.int64(start) + (bits & BLOCK - 1))
    return int(best & 0xFFFFFFFF) if best < limit else -1


@helper
def _cell(grid: Grid, coordinate: float) -> int:
    return int(np.floor(coordinate * grid.per_length))


@helper
def _row_slot(grid: Grid, j: int, k: int) -> int:
    # The multipliers are the R2 sequence's, which keeps nearby rows far apart in the table.
    return (j * 0xC13FA9A9 + k * 0x91E10DA5 & 0xFFFFFFFF) >> 32 - grid.bits


@kernel
def _nearest(
    grid: Grid, queries: np.ndarray, radius: float, blocks: np.ndarray, indices: np.ndarray
) -> None:
    for q in range(len(queries)):
        indices[q] = nearest_to(grid, queries[q, 0], queries[q, 1], queries[q, 2], radius, blocks)


@kernel
def _neighbours(
    grid: Grid,
    centres: np.ndarray,
    radius: float,
    blocks: np.ndarray,
    found: np.ndarray,
    indices: np.ndarray,
) -> None:
    most = indices.shape[1]
    for q in range(len(centres)):
        x, y, z, count = centres[q, 0], centres[q, 1], centres[q, 2], 0
        for block in range(find_blocks(grid, x, y, z, radius, blocks)):
            start, stop = blocks[block, 0], blocks[block, 1]
            squared = offsets_to(grid, start, x, y, z)[3]
            inside = positive_lanes(faded(squared, radius, stop - start))
            while inside:
                found[np.uint64(count)] = start + np.uint64(trailing_zeros(inside))
                count, inside = count + 1, inside & inside - 1
        stride = max(1.0, count / most)
        for n in range(min(count, most)):
            indices[q, n] = found[np.uint64(n * stride)]


@kernel
def _ball_means(
    grid: Grid,
    values: np.ndarray,
    centres: np.ndarray,
    radius: float,
    blocks: np.ndarray,
    means: np.ndarray,
) -> None:
    for q in range(len(centres)):
        x, y, z = centres[q, 0], centres[q, 1], centres[q, 2]
        v = w = vx = vy = vz = wx = wy = wz = filled(0)
        for block in range(find_blocks(grid, x, y, z, radius, blocks)):
            start, stop = blocks[block, 0], blocks[block, 1]
            dx, dy, dz, squared = offsets_to(grid, start, x, y, z)
            fade = faded(squared, radius, stop - start)
            value = fade * read(values, start)
            v, w = v + fade * value, w + fade * fade
            vx, vy, vz = vx + value * dx, vy + value * dy, vz + value * dz
            wx, wy, wz = wx + fade * dx, wy + fade * dy, wz + fade * dz
        weight = total(w)
        means[q, 0] = mean = total(v) / weight if weight > LEAST_WEIGHT else np.nan
        slope, level = 4 / (radius * radius * weight), filled(mean)
        means[q, 1] = slope * total(vx - level * wx)
        means[q, 2] = slope * total(vy - level * wy)
        means[q, 3] = slope * total(vz - level * wz)


@kernel
def _sort_into_slots(points: np.ndarray, grid: Grid, order: np.ndarray) -> None:
    """A counting sort, which fills the grid and `order`."""
    starts = grid.starts
    for i in range(len(points)):
        starts[_slot(grid, points, i)] += 1
    for slot in range(1, len(starts)):
        starts[slot] += starts[slot - 1]
    for i in range(len(points) - 1, -1, -1):
        slot = _slot(grid, points, i)
        starts[slot] -= 1
        order[starts[slot]] = i
        for axis in range(3):
            grid.points[starts[slot], axis] = grid.lanes[axis, starts[slot]] = points[i, axis]


@helper
def _slot(grid: Grid, points: np.ndarray, i: int) -> int:
    row = _row_slot(grid, _cell(grid, points[i, 1]), _cell(grid, points[i, 2]))
    return row + _cell(grid, points[i, 0]) - grid.first_column
