"""Sums of the differences between a point's features and its neighbours', one for each harmonic.

A kernel whose weights in azimuth are matrices is a linear map of these.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..ops.compiled import helper, kernel
from ..ops.edge_sums import sum_over_edges
from ..ops.graphs import Edges, as_arrays
from ..ops.jet import Jet
from ..ops.lanes import LANES, add_product, difference, load, scaled, store, zeros
from ..ops.precision import at_least_single
from .chebyshev import azimuth_waves

COMPILED_HARMONICS = 2
TERMS = 1 + 2 * COMPILED_HARMONICS


class Points(NamedTuple):
    """The P points of a batch, in their present pose."""

    xyz: Jet  # (P, 3)
    fading: Jet | None  # (P, 1) their weights, in cells that have a rim


def summed_differences(
    features: Jet, table: Tensor, points: Points, edges: Edges, harmonics: int
) -> Jet:
    """(P, (1 + 2 * harmonics) * C) from (P, C) features and a table of weights by distance.

    Each difference is divided by its edge's length, so that the cloud's spacing cancels.
    """
    value, table = at_least_single(features.value), at_least_single(table)
    xyz = points.xyz.value
    still = features.slopes is None and not (xyz.requires_grad and torch.is_grad_enabled())
    form = value.device.type, value.dtype, table.dtype, value.shape[1], harmonics
    compiled = "cpu", torch.float32, torch.float32, LANES, COMPILED_HARMONICS
    if still and points.fading is None and form == compiled:
        return Jet(_InOnePass.apply(value, table, xyz, edges))
    return _term_by_term(features, table, points, edges, harmonics)


def _term_by_term(
    features: Jet, table: Tensor, points: Points, edges: Edges, harmonics: int
) -> Jet:
    """For any form, with slopes, and on any device."""
    by_distance = table.index_select(0, edges.steps) * edges.closeness
    waves = azimuth_waves(points.xyz.value, edges, harmonics, features.slopes is not None)
    rows = (waves.map(partial(torch.select, dim=-2, index=n)) for n in range(2 * harmonics))
    weights = [Jet(by_distance), *(wave * by_distance for wave in rows)]
    # A channel of ones gives the weights' total, by which a point's own features are taken off.
    ones = features.map(lambda part: torch.zeros_like(part[..., :1])) + 1
    sent = Jet.cat([features, ones])
    sent = sent if points.fading is None else sent * points.fading
    sums = (sum_over_edges(sent, each, edges) for each in weights)
    return Jet.cat(
        [
            each.map(lambda part: part[..., :-1]) - features * each.map(lambda part: part[..., -1:])
            for each in sums
        ]
    )


class _InOnePass(torch.autograd.Function):
    """For LANES channels in single precision on a CPU: a classifier's training, or an LK step."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, table: Tensor, xyz: Tensor, edges: Edges) -> Tensor:
        ctx.save_for_backward(features, table)
        ctx.graph = _Graph(
            *as_arrays(xyz, edges.starts, edges.neighbours, edges.steps, edges.closeness)
        )
        sums = features.new_empty(len(features), TERMS * LANES)
        _sum(*as_arrays(sums.view(-1), features.flatten(), table), ctx.graph)
        return sums

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, pull: Tensor) -> Any:
        features, table = ctx.saved_tensors
        to_features, to_table = (pull.new_zeros(len(each), LANES) for each in (features, table))
        flat = (each.flatten() for each in (to_features, to_table, pull, features, table))
        _pull_back(*as_arrays(*flat), ctx.graph)
        return to_features, to_table.sum(1), None, None


class _Graph(NamedTuple):
    xyz: np.ndarray
    starts: np.ndarray
    neighbours: np.ndarray
    steps: np.ndarray
    closeness: np.ndarray


@helper
def _edges_of(graph: _Graph, i: int) -> range:
    end = graph.starts[i + 1] if i + 1 < len(graph.starts) else len(graph.neighbours)
    return range(np.uint64(graph.starts[i]), np.uint64(end))


@helper
def _edge(graph: _Graph, i: int, edge: int) -> tuple:
    """Its far end, its row in the table, its closeness, and its `azimuth_waves`."""
    j, closeness, xyz = np.uint32(graph.neighbours[edge]), graph.closeness[edge], graph.xyz
    east, north = (xyz[j, 0] - xyz[i, 0]) * closeness, (xyz[j, 1] - xyz[i, 1]) * closeness
    waves = north, east, north * north - east * east, (north + north) * east
    return j, np.uint32(graph.steps[edge]), closeness, waves


@kernel
def _sum(sums: np.ndarray, features: np.ndarray, table: np.ndarray, graph: _Graph) -> None:
    for i in range(len(graph.starts)):
        own = load(features, i)
        s0 = s1 = s2 = s3 = s4 = zeros()
        for edge in _edges_of(graph, i):
            j, step, closeness, (w1, w2, w3, w4) = _edge(graph, i, edge)
            sent = scaled(table[step] * closeness, difference(load(features, j), own))
            s0 = add_product(s0, 1.0, sent)
            s1, s2 = add_product(s1, w1, sent), add_product(s2, w2, sent)
            s3, s4 = add_product(s3, w3, sent), add_product(s4, w4, sent)
        for term, total in enumerate((s0, s1, s2, s3, s4)):
            store(sums, TERMS * i + term, total)


@kernel
def _pull_back(
    to_features: np.ndarray,
    to_table: np.ndarray,
    pull: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    graph: _Graph,
) -> None:
    for i in range(len(graph.starts)):
        own, sent_back, row = load(features, i), zeros(), TERMS * i
        p0, p1, p2 = load(pull, row), load(pull, row + 1), load(pull, row + 2)
        p3, p4 = load(pull, row + 3), load(pull, row + 4)
        for edge in _edges_of(graph, i):
            j, step, closeness, (w1, w2, w3, w4) = _edge(graph, i, edge)
            pulled = add_product(add_product(p0, w1, p1), w2, p2)
            pulled = scaled(closeness, add_product(add_product(pulled, w3, p3), w4, p4))
            gap = difference(load(features, j), own)
            store(to_table, step, add_product(load(to_table, step), pulled, gap))
            store(to_features, j, add_product(load(to_features, j), table[step], pulled))
            sent_back = add_product(sent_back, table[step], pulled)
        store(to_features, i, difference(load(to_features, i), sent_back))
