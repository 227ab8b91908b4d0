"""Graphs on a CPU: compiled loops that sweep each cell along one direction."""

import numpy as np
import torch
from torch import Tensor

from ..compiled import allocating_kernel
from ..pointwise import as_arrays
from .kinds import DISTANCE_STEPS, SHORTEST, SWEEP, Balls, Edges


def ball_query(xyz: Tensor, present: Tensor, radius: float, count: int) -> Balls:
    arrays = _ball_query(*as_arrays(xyz, present), np.float32(radius), count)
    return Balls(*map(torch.from_numpy, arrays))


def farthest_points(xyz: Tensor, present: Tensor, rate: int) -> tuple[Tensor, Tensor]:
    rows, used = _farthest_points(*as_arrays(xyz, present), rate)
    return torch.from_numpy(rows), torch.from_numpy(used)


def radius_graphs(xyz: Tensor, present: Tensor, multiples: list[float]) -> list[Edges]:
    arrays = as_arrays(xyz, present)
    spacings = _mean_spacings(*arrays)
    graphs = (_radius_graph(*arrays, np.float32(each) * spacings) for each in multiples)
    return [Edges(*map(torch.from_numpy, graph)) for graph in graphs]


@allocating_kernel
def _swept(points: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One cell's (n,) rows sorted along SWEEP, and their (4, n) x, y, z and place along it."""
    rows = np.flatnonzero(present)
    places = np.empty(len(rows), np.float64)
    for n, row in enumerate(rows):
        x, y, z = np.float64(points[row, 0]), np.float64(points[row, 1]), np.float64(points[row, 2])
        places[n] = x * SWEEP[0] + y * SWEEP[1] + z * SWEEP[2]
    order = np.argsort(places)
    swept = np.empty((4, len(rows)), np.float32)
    for n, source in enumerate(order):
        for axis in range(3):
            swept[axis, n] = points[rows[source], axis]
        swept[3, n] = places[source]
    return rows[order], swept


@allocating_kernel
def _squared_distances(swept: np.ndarray, i: int, first: int, last: int, out: np.ndarray) -> None:
    x, y, z = swept[0, i], swept[1, i], swept[2, i]
    for n in range(last - first):
        j = np.uint64(first + n)  # unsigned, or the check for negative indices stops vectorising
        out[n] = (swept[0, j] - x) ** 2 + (swept[1, j] - y) ** 2 + (swept[2, j] - z) ** 2


@allocating_kernel
def _within(squares: np.ndarray, count: int, limit: float, found: np.ndarray) -> np.int64:
    """Moves those of the first `count` squares up to `limit` to the front, with their places."""
    kept = np.uint64(0)
    for n in range(count):
        square = squares[n]
        squares[kept], found[kept] = square, n
        kept += np.uint64(square <= limit)
    return np.int64(kept)


@allocating_kernel
def _closeness(square: float) -> np.float32:
    return np.float32(1) / np.sqrt(square) if square > SHORTEST**2 else np.float32(0)


@allocating_kernel
def _ball_query(
    points: np.ndarray, present: np.ndarray, radius: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    cells, length = present.shape
    neighbours = np.empty((cells, length, count), np.int64)
    closeness = np.zeros((cells, length, count), np.float32)
    squares, found = np.empty(length, np.float32), np.empty(length, np.int64)
    chosen = np.empty(length, np.int64)
    for b in range(cells):
        for row in range(length):
            neighbours[b, row] = row
        rows, swept = _swept(points[b], present[b])
        first = last = 0
        for i, row in enumerate(rows):
            while swept[3, first] < swept[3, i] - radius:
                first += 1
            while last < len(rows) and swept[3, last] <= swept[3, i] + radius:
                last += 1
            _squared_distances(swept, i, first, last, squares)
            squares[i - first] = np.inf  # it is in its ball already
            inside = _within(squares, last - first, radius * radius, found)
            limit = _cut(squares, inside, count - 1, radius * radius)
            for k in range(min(_within(squares, inside, limit, chosen), count - 1)):
                neighbours[b, row, k + 1] = rows[first + found[chosen[k]]]
                closeness[b, row, k + 1] = _closeness(squares[k])
    return neighbours, closeness


@allocating_kernel
def _cut(squares: np.ndarray, count: int, wanted: int, limit: float) -> np.float32:
    """A limit under which `wanted` of the first `count` squares lie. Counting beats sorting."""
    low, high, under = np.float32(0), np.float32(limit), np.int32(count)
    for _ in range(40):  # ties never come out even
        if under <= wanted:
            break
        middle, tally = np.float32(0.5) * (low + high), np.int32(0)
        for n in range(count):
            tally = np.int32(tally + np.int32(squares[n] <= middle))
        if tally < wanted:
            low = middle
        else:
            high, under = middle, tally
    return high


@allocating_kernel
def _farthest_points(
    points: np.ndarray, present: np.ndarray, rate: int
) -> tuple[np.ndarray, np.ndarray]:
    cells, length = present.shape
    chosen = np.zeros((cells, -(-length // rate)), np.int64)
    used, squares = np.zeros(chosen.shape, np.bool_), np.empty(length, np.float32)
    for b in range(cells):
        rows, swept = _swept(points[b], present[b])
        gaps = np.zeros(len(rows), np.float32)
        for axis in range(3):  # the first is the farthest from the centroid, which motion keeps
            gaps += (swept[axis] - swept[axis].sum() / np.float32(max(len(rows), 1))) ** 2
        bits = gaps.view(np.int32)  # ordered as the floats are, and their maximum vectorises
        for m in range(-(-len(rows) // rate)):
            widest = np.int32(0)
            for n in range(len(rows)):
                widest = max(widest, bits[n])
            i = len(rows) - 1
            while i > 0 and bits[i] != widest:
                i -= 1
            chosen[b, m], used[b, m] = rows[i], True
            _squared_distances(swept, i, 0, len(rows), squares)
            for n in range(len(rows)):
                gaps[n] = squares[n] if m == 0 or squares[n] < gaps[n] else gaps[n]
    return chosen, used


@allocating_kernel
def _mean_spacings(points: np.ndarray, present: np.ndarray) -> np.ndarray:
    """(B,) the mean distance to the nearest point that is somewhere else."""
    spacings = np.full(len(points), SHORTEST, np.float32)
    squares = np.empty(present.shape[1], np.float32)
    bits, none = squares.view(np.int32), np.int32(np.iinfo(np.int32).max)
    shortest = np.array([SHORTEST**2], np.float32).view(np.int32)[0]
    for b in range(len(points)):
        rows, swept = _swept(points[b], present[b])
        total = 0.0
        for i in range(len(rows)):
            _squared_distances(swept, i, 0, len(rows), squares)
            nearest = none
            for n in range(len(rows)):
                nearest = min(nearest, bits[n] if bits[n] > shortest else none)
            bits[0] = nearest if nearest != none else shortest
            total += np.sqrt(squares[0])
        if len(rows):
            spacings[b] = total / len(rows)
    return spacings


@allocating_kernel
def _radius_graph(points: np.ndarray, present: np.ndarray, radii: np.ndarray) -> tuple:
    cells, length = present.shape
    squares, found = np.empty(length, np.float32), np.empty(length, np.int64)
    pairs = np.empty((16 * present.size, 2), np.int32)
    lengths, count = np.empty(len(pairs), np.float32), 0
    degrees = np.zeros(present.size, np.int64)
    for b in range(cells):
        rows, swept = _swept(points[b], present[b])
        rows, last = rows + b * length, 0
        for i, row in enumerate(rows):
            while last < len(rows) and swept[3, last] <= swept[3, i] + radii[b]:
                last += 1
            if count + length > len(pairs):
                pairs, lengths = np.concatenate((pairs, pairs)), np.concatenate((lengths, lengths))
            _squared_distances(swept, i, i, last, squares)
            for k in range(_within(squares, last - i, radii[b] ** 2, found)):
                other = rows[i + found[k]]
                pairs[count, 0], pairs[count, 1], lengths[count] = row, other, squares[k]
                degrees[row] += 1
                degrees[other] += other != row
                count += 1
    starts, size = np.cumsum(degrees) - degrees, degrees.sum()
    centres, neighbours = np.empty(size, np.int32), np.empty(size, np.int32)
    reverse, steps = np.empty(size, np.int32), np.empty(size, np.int32)
    closeness, filled = np.empty(size, np.float32), starts.copy()
    for pair in range(count):
        one, other = pairs[pair, 0], pairs[pair, 1]
        there, back = filled[one], filled[other]
        filled[one], filled[other] = there + 1, back + 1
        centres[there], neighbours[there], reverse[there] = one, other, back
        centres[back], neighbours[back], reverse[back] = other, one, there
        closeness[there] = closeness[back] = _closeness(lengths[pair])
        share = np.sqrt(lengths[pair]) / radii[one // length]
        steps[there] = steps[back] = np.int32(share * DISTANCE_STEPS + 0.5)
    return starts.astype(np.int32), centres, neighbours, reverse, closeness, steps
