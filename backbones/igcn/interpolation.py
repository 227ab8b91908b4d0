"""IGCN's graph convolution and pooling."""

from typing import Literal

import torch
from torch import Tensor, nn

from ..ops.graphs import Balls
from ..ops.jet import Jet, MovingCells
from .messages import Terms, all_messages, at_neighbours, find_winners, messages_along

Fusion = Literal["post", "pre"]
Aggregation = Literal["max", "sum", "mean"]
LEAK = 0.1


class InterpolatedConvolution(nn.Module):
    """Each neighbour's mapped features, times a weight interpolated on the direction to it."""

    def __init__(self, inputs: int, outputs: int, fusion: Fusion, aggregation: Aggregation) -> None:
        super().__init__()
        self.fusion, self.aggregation = fusion, aggregation
        self.has_winners = fusion == "post" and aggregation == "max"
        self.linear = nn.Linear(inputs, outputs)
        # The weights at the cube's corners A, B, C and D.
        self.corners = nn.Parameter(torch.randn(4, outputs if fusion == "post" else inputs))

    def forward(self, features: Jet, cells: MovingCells, balls: Balls) -> Jet:
        """(B, N, inputs) to (B, N, outputs)."""
        terms = self._terms(features, cells)
        if self.has_winners:
            largest, *edges = find_winners(terms, balls)
            if features.slopes is None and not torch.is_grad_enabled():
                return _activated(Jet(largest), cells)
            return _activated(messages_along(terms, *edges), cells)
        messages = all_messages(terms, balls)
        if self.fusion == "pre":
            messages = messages.affine(self.linear.weight, self.linear.bias)
            messages = messages * at_neighbours(cells.weights, balls)
        if self.aggregation == "max":
            messages = messages.pick(messages.value.argmax(-2, keepdim=True))
        share = 1 / balls.neighbours.shape[-1] if self.aggregation == "mean" else 1
        return _activated(messages.map(lambda part: part.sum(-2) * share), cells)

    def strongest(self, features: Jet, cells: MovingCells, balls: Balls) -> Jet:
        """(B, outputs): the maximum of `forward` over the points, from one edge a channel."""
        if not self.has_winners:
            return cells.max(self(features, cells, balls))
        with torch.no_grad():
            terms = self._terms(Jet(features.value), cells.without_slopes())
            largest, *edges = find_winners(terms, balls)
        rows = cells.best_points(largest)
        if features.slopes is None and not torch.is_grad_enabled():
            messages = Jet(largest).pick(rows)
        else:
            chosen = (each.gather(1, rows) for each in edges)
            messages = self._by_channel(features, cells, rows, *chosen)
        return cells.weighted_at(_activated(messages, cells), rows)

    def _by_channel(
        self, features: Jet, cells: MovingCells, centres: Tensor, ends: Tensor, closeness: Tensor
    ) -> Jet:
        """(B, 1, outputs) messages along as many edges, each for its own channel alone."""
        gradient, base = self._interpolation()
        sent = features.linear_at(ends, self.linear.weight) + self.linear.bias
        if cells.faded:
            sent = sent * cells.weights_at(ends)
        along = cells.xyz.linear_at(ends, gradient) - cells.xyz.linear_at(centres, gradient)
        return sent * (along * closeness + base)

    def _terms(self, features: Jet, cells: MovingCells) -> Terms:
        if self.fusion == "post":
            features = cells.fade(features.affine(self.linear.weight, self.linear.bias))
        gradient, base = self._interpolation()
        # Edges subtract these, which half precision would not survive.
        with torch.autocast("cpu" if gradient.is_cpu else "cuda", enabled=False):
            return Terms(features, cells.xyz.affine(gradient), base)

    def _interpolation(self) -> tuple[Tensor, Tensor]:
        """Equation 3: each channel's weight has a (C, 3) gradient by direction, and a (C,) base."""
        gradient = (self.corners[1:] - self.corners[0]) / 2
        return gradient.T, self.corners[0] + gradient.sum(0)


def local_max(features: Jet, cells: MovingCells, balls: Balls) -> Jet:
    """(B, M, C) the largest of (B, N, C) features in each ball."""
    sent = cells.fade(features)
    flat = torch.zeros_like(sent.value, dtype=cells.xyz.value.dtype)
    return sent.pick(find_winners(Terms(sent, Jet(flat), flat[0, 0] + 1), balls).neighbours)


def _activated(messages: Jet, cells: MovingCells) -> Jet:
    # A neighbour on the rim sends 0. Only if nothing lies below 0 can it leave unnoticed.
    return messages.rectified(0 if cells.faded else LEAK)
