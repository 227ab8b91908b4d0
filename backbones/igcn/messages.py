"""IGCN's messages along edges, and the search for the largest, which needs no gradients."""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ..ops.compiled import allocating_kernel
from ..ops.graphs import Balls
from ..ops.jet import Jet
from ..ops.pointwise import as_arrays
from ..ops.precision import at_least_single


class Terms(NamedTuple):
    """A message is what a neighbour sends, times a weight that is affine in the direction to it.

    That direction is (p_j - p_i) / d_ij, and motion leaves d_ij alone. So the weight is `base`
    plus (along_j - along_i) / d_ij, and nothing but the subtraction is done for each edge.
    """

    sent: Jet  # (B, N, C)
    along: Jet  # (B, N, C) each point's position along each channel's gradient
    base: Tensor  # (C,)


class Winners(NamedTuple):
    """For each ball and channel, the edge with the largest message. All are (B, M, C)."""

    messages: Tensor
    neighbours: Tensor
    closeness: Tensor


def messages_along(terms: Terms, neighbours: Tensor, closeness: Tensor) -> Jet:
    """(B, N, C), each by an edge of its own."""
    weights = (terms.along.pick(neighbours) - terms.along) * closeness + terms.base
    return terms.sent.pick(neighbours) * weights


def all_messages(terms: Terms, balls: Balls) -> Jet:
    """(B, M, K, C)."""
    ends = at_neighbours(terms.along, balls)
    weights = (ends - ends.map(lambda part: part[..., :1, :])) * balls.closeness[..., None]
    return at_neighbours(terms.sent, balls) * (weights + terms.base)


def at_neighbours(features: Jet, balls: Balls) -> Jet:
    picked = features.pick(balls.neighbours.flatten(1)[..., None])
    return picked.map(lambda part: part.unflatten(-2, balls.neighbours.shape[1:]))


@torch.no_grad()
def find_winners(terms: Terms, balls: Balls) -> Winners:
    if not terms.base.is_cpu:
        return winners_by_gathering(terms, balls)
    arrays = as_arrays(at_least_single(terms.sent.value), terms.along.value, terms.base, *balls)
    return Winners(*map(torch.from_numpy, _winners(*arrays)))


def winners_by_gathering(terms: Terms, balls: Balls) -> Winners:
    values = Terms(Jet(terms.sent.value), Jet(terms.along.value), terms.base)
    messages, slots = all_messages(values, balls).value.max(2)
    return Winners(messages, *(each.gather(2, slots) for each in balls))


@njit(forceinline=True, fastmath={"contract"})
def _better(best: tuple, terms: tuple, at: tuple, edge: tuple) -> tuple:
    """Of the best (message, neighbour, closeness) so far, and an edge's."""
    (sent, along, base), (b, i, c), (j, close) = terms, at, edge
    message = sent[b, j, c] * ((along[b, j, c] - along[b, i, c]) * close + base[c])
    wins = message > best[0]
    return (
        message if wins else best[0],
        np.int32(j) if wins else best[1],
        close if wins else best[2],
    )


@allocating_kernel
def _winners(
    sent: np.ndarray,
    along: np.ndarray,
    base: np.ndarray,
    neighbours: np.ndarray,
    closeness: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells, centres, count = neighbours.shape
    shape, terms = (cells, centres, len(base)), (sent, along, base)
    messages, nearness = np.full(shape, -np.inf, sent.dtype), np.zeros(shape, sent.dtype)
    sources, rows = np.empty(shape, np.int64), np.zeros(len(base), np.int32)
    for b in range(cells):
        for m in range(centres):
            i = np.uint64(neighbours[b, m, 0])
            # Four edges a pass: the loop over channels costs as much to start as to run.
            for k in range(0, count, 4):
                if k and neighbours[b, m, k] == i:
                    break
                k1, k2, k3 = min(k + 1, count - 1), min(k + 2, count - 1), min(k + 3, count - 1)
                first = np.uint32(neighbours[b, m, k]), closeness[b, m, k]
                second = np.uint32(neighbours[b, m, k1]), closeness[b, m, k1]
                third = np.uint32(neighbours[b, m, k2]), closeness[b, m, k2]
                fourth = np.uint32(neighbours[b, m, k3]), closeness[b, m, k3]
                for c in range(len(base)):
                    best, at = (messages[b, m, c], rows[c], nearness[b, m, c]), (b, i, c)
                    best = _better(_better(best, terms, at, first), terms, at, second)
                    best = _better(_better(best, terms, at, third), terms, at, fourth)
                    messages[b, m, c], rows[c], nearness[b, m, c] = best
            for c in range(len(base)):
                sources[b, m, c] = rows[c]
    return messages, sources, nearness
