"""Weighted sums over a graph's edges, without a tensor of edges times channels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .compiled import allocating_kernel
from .graphs import Edges, as_arrays
from .jet import Jet
from .precision import at_least_single


def sum_over_edges(features: Jet, weights: Jet, edges: Edges) -> Jet:
    """(P, C) from (P, C) features and (E,) weights. Weights have slopes for the 3 turns at most."""
    features, weights = features.map(at_least_single), weights.map(at_least_single)
    value = _EdgeSum.apply(features.value, weights.value, edges)
    if features.slopes is None:
        return Jet(value)
    side_by_side = features.slopes.movedim(0, 1).flatten(1)  # all six in one pass over the edges
    slopes = _EdgeSum.apply(side_by_side, weights.value, edges).unflatten(1, (6, -1)).movedim(1, 0)
    if weights.slopes is not None:
        turns = torch.stack(
            [_EdgeSum.apply(features.value, each, edges) for each in weights.slopes]
        )
        slopes = torch.cat([slopes[:3] + turns, slopes[3:]])
    return Jet(value, slopes)


class _EdgeSum(torch.autograd.Function):
    """Every edge runs both ways, so the gradient is the same sum with the weights reversed."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor, edges: Any) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(features, weights)
        return _bags(features, weights, edges)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, pull: Tensor) -> Any:
        (features, weights), edges = ctx.saved_tensors, ctx.edges
        to_features = to_weights = None
        if ctx.needs_input_grad[0]:
            to_features = _bags(pull, weights.index_select(0, edges.reverse), edges)
        if ctx.needs_input_grad[1] and pull.is_cpu:
            arrays = as_arrays(pull, features, edges.centres, edges.neighbours)
            to_weights = torch.from_numpy(_dots(*arrays))
        elif ctx.needs_input_grad[1]:
            to_weights = (pull[edges.centres] * features[edges.neighbours]).sum(1)
        return to_features, to_weights, None


def _bags(features: Tensor, weights: Tensor, edges: Edges) -> Tensor:
    # Detached and contiguous, it takes the fast route that keeps no record for a backward pass.
    features, weights = features.detach().contiguous(), weights.detach().contiguous()
    return nn.functional.embedding_bag(
        edges.neighbours, features, edges.starts, mode="sum", per_sample_weights=weights
    )


@allocating_kernel
def _dots(
    left: np.ndarray, right: np.ndarray, centres: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """(E,) the product of each edge's centre in `left` and its neighbour in `right`."""
    dots = np.empty(len(centres), left.dtype)
    for edge in range(len(centres)):
        i, j, total = np.uint32(centres[edge]), np.uint32(neighbours[edge]), left.dtype.type(0)
        for c in range(left.shape[1]):
            total += left[i, c] * right[j, c]
        dots[edge] = total
    return dots
