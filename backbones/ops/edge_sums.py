"""Weighted sums over a graph's edges, without a tensor of edges times channels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .compiled import allocating_kernel
from .graphs import Edges
from .jet import Jet
from .pointwise import as_arrays
from .precision import at_least_single


def sum_over_edges(features: Jet, weights: Jet, edges: Edges) -> Jet:
    """(..., P, C) from (P, C) features and (..., E) weights, whose slopes are for 3 turns."""
    features, weights = features.map(at_least_single), weights.map(at_least_single)

    def summed(features: Tensor, weights: Tensor) -> Tensor:
        sets = weights.shape[:-1]
        sums = _EdgeSum.apply(features, weights.reshape(sets.numel(), len(edges.steps)), edges)
        return sums.view(*sets, *features.shape)

    value = summed(features.value, weights.value)
    if features.slopes is None:
        return Jet(value)
    side_by_side = features.slopes.movedim(0, 1).flatten(1)  # all six in one pass over the edges
    slopes = summed(side_by_side, weights.value).unflatten(-1, (6, -1)).movedim(-2, 0)
    if weights.slopes is not None:
        slopes = torch.cat([slopes[:3] + summed(features.value, weights.slopes), slopes[3:]])
    return Jet(value, slopes)


class _EdgeSum(torch.autograd.Function):
    """(T * P, C) sums of (P, C) features by T sets of weights.

    Every edge runs both ways, so the gradient is the same sum with the weights reversed.
    """

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor, edges: Any) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(features, weights)
        # Detached, it takes the fast route that keeps no record for a backward pass.
        return _bags(features.detach(), weights.detach(), edges)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, pull: Tensor) -> Any:
        (features, weights), edges = ctx.saved_tensors, ctx.edges
        pulls, to_features, to_weights = pull.unflatten(0, (len(weights), -1)), None, None
        if ctx.needs_input_grad[0]:
            reversed_weights = weights.detach().index_select(1, edges.reverse)
            to_features = _bags(pull, reversed_weights, edges).view(pulls.shape).sum(0)
        if ctx.needs_input_grad[1] and pull.is_cpu:
            arrays = as_arrays(features, edges.centres, edges.neighbours)
            dots = [_dots(each, *arrays) for each in as_arrays(*pulls)]
            to_weights = torch.from_numpy(np.stack(dots))
        elif ctx.needs_input_grad[1]:
            to_weights = dots_by_autograd(pull, features, weights, edges)
        return to_features, to_weights, None


def dots_by_autograd(pull: Tensor, features: Tensor, weights: Tensor, edges: Edges) -> Tensor:
    """`_dots` for a GPU, where PyTorch's own kernel is quick."""
    with torch.enable_grad():
        weights = weights.detach().requires_grad_()
        return torch.autograd.grad(_bags(features.detach(), weights, edges), weights, pull)[0]


def _bags(features: Tensor, weights: Tensor, edges: Edges) -> Tensor:
    """(T * P, C) by (T, E) weights, of (P, C) features, or of (T * P, C): some for each set."""
    neighbours, starts = edges.neighbours, edges.starts
    if len(weights) > 1:
        sets = torch.arange(len(weights), dtype=starts.dtype, device=starts.device)[:, None]
        stride = 0 if len(features) == len(starts) else len(starts)
        starts = (starts + sets * len(neighbours)).flatten()
        neighbours = (neighbours + sets * stride).flatten()
    return nn.functional.embedding_bag(
        neighbours,
        features.contiguous(),
        starts,
        mode="sum",
        per_sample_weights=weights.contiguous().view(-1),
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
