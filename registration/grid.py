"""Neighbour search on a hashed grid.

Each row of cells along x hashes to one place in a table and its cells follow from there, so a
query reads a few contiguous runs of points. A collision only adds points that are then too far.
"""

from typing import NamedTuple

import numpy as np

from .compiled import helper, kernel

WIDEST_QUERY = 6  # in cells: the rows of a ball this wide never collide with each other


class Grid(NamedTuple):
    points: np.ndarray  # (N, 3), sorted by slot
    starts: np.ndarray  # where each slot's points begin
    per_length: float  # cells
    first_column: int
    columns: int
    bits: int


def build_grid(points: np.ndarray, cell: float) -> tuple[Grid, np.ndarray]:
    """A grid for radii of about `cell`, and the (N,) order in which it holds the points."""
    columns = np.floor(points[:, 0] * (1 / cell))
    first, last = int(columns.min(initial=0)) - 1, int(columns.max(initial=0)) + 1
    bits = max(14, len(points).bit_length())
    starts = np.zeros((1 << bits) + last - first + 3, np.int32)
    grid = Grid(np.ascontiguousarray(points), starts, 1 / cell, first, last - first + 1, bits)
    order = _sort_into_slots(grid)
    return grid._replace(points=points.take(order, axis=0)), order


@helper
def cell_of(grid: Grid, coordinate: float) -> int:
    return int(np.floor(coordinate * grid.per_length))


@helper
def row_slot(grid: Grid, j: int, k: int) -> int:
    # The multipliers are the R2 sequence's, which keeps nearby rows far apart in the table.
    return (j * 0xC13FA9A9 + k * 0x91E10DA5 & 0xFFFFFFFF) >> 32 - grid.bits


@helper
def within(grid: Grid, x: float, y: float, z: float, radius: float, found: np.ndarray) -> int:
    """Fill `found` with the indices of points in the ball, as many as fit, and count them."""
    points, starts, count = grid.points, grid.starts, 0
    first = max(cell_of(grid, x - radius) - grid.first_column, 0)
    last = min(cell_of(grid, x + radius) - grid.first_column, grid.columns - 1)
    if first <= last:
        for j in range(cell_of(grid, y - radius), cell_of(grid, y + radius) + 1):
            for k in range(cell_of(grid, z - radius), cell_of(grid, z + radius) + 1):
                row = row_slot(grid, j, k)
                for i in range(np.uint32(starts[row + first]), np.uint32(starts[row + last + 1])):
                    dx, dy, dz = points[i, 0] - x, points[i, 1] - y, points[i, 2] - z
                    found[np.uint32(count)] = i  # always written: a branch here is unpredictable
                    count += (dx * dx + dy * dy + dz * dz < radius * radius) & (
                        count + 1 < len(found)
                    )
    return count


@kernel
def nearest(grid: Grid, queries: np.ndarray, radius: float) -> np.ndarray:
    """(Q,) indices of the point nearest each of (Q, 3) queries, or -1 for none within `radius`."""
    indices, found, points = np.full(len(queries), -1), np.empty(1024, np.uint32), grid.points
    for q in range(len(queries)):
        x, y, z, best, winner = queries[q, 0], queries[q, 1], queries[q, 2], np.inf, -1
        for n in range(within(grid, x, y, z, radius, found)):
            i = found[n]
            squared = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
            winner, best = (np.int64(i).item() if squared < best else winner), min(squared, best)
        indices[q] = winner
    return indices


@kernel
def neighbours(grid: Grid, centres: np.ndarray, radius: float, most: int) -> np.ndarray:
    """(Q, most) indices of points within `radius` of (Q, 3) centres, padded with -1.

    A ball with too many is thinned evenly.
    """
    indices, found = np.full((len(centres), most), -1), np.empty(8192, np.uint32)
    for q in range(len(centres)):
        count = within(grid, centres[q, 0], centres[q, 1], centres[q, 2], radius, found)
        stride = max(1.0, count / most)
        for n in range(min(count, most)):
            indices[q, n] = found[int(n * stride)]
    return indices


@kernel
def _sort_into_slots(grid: Grid) -> np.ndarray:
    """A counting sort, which fills `grid.starts` and gives the order."""
    points, starts = grid.points, grid.starts
    slots, order = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    for i in range(len(points)):
        row = row_slot(grid, cell_of(grid, points[i, 1]), cell_of(grid, points[i, 2]))
        slots[i] = row + cell_of(grid, points[i, 0]) - grid.first_column
        starts[slots[i]] += 1
    for slot in range(1, len(starts)):
        starts[slot] += starts[slot - 1]
    for i in range(len(points) - 1, -1, -1):
        starts[slots[i]] -= 1
        order[starts[slots[i]]] = i
    return order
