"""PointNet without a T-Net: one MLP shared by all points, then max or mean pooling."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from .contract import Backbone, Cells, Pooling, register_backbone, require_choice, require_counts
from .pointwise import argmax_over_points, cached_rows, pointwise


@register_backbone("pointnet")
class PointNet(Backbone):
    def __init__(
        self,
        inputs: int = 3,
        widths: Sequence[int] = (64, 64, 512),
        pooling: Pooling = "max",
    ) -> None:
        super().__init__()
        require_choice("pooling", pooling, Pooling)
        require_counts(widths=widths)
        *hidden, self.last = (nn.Linear(a, b) for a, b in pairwise([inputs, *widths]))
        self.hidden: Any = nn.ModuleList(hidden)
        self.width, self.pooling = widths[-1], pooling
        for layer in (*hidden, self.last):
            nn.init.kaiming_normal_(layer.weight)

    def encode(self, cells: Cells, graph: Any) -> Tensor:
        if self.pooling == "max" and torch.is_grad_enabled():
            return self._at_winners(cells)[0]
        return self._pool_in_chunks(cells, winners=False)

    def linearise(self, cells: Cells, graph: Any) -> tuple[Tensor, Tensor]:
        if self.pooling == "mean":
            jacobian, features = torch.func.jacfwd(
                lambda twist: (self.encode(cells.nudged(twist[None]), graph),) * 2, has_aux=True
            )(cells.points.new_zeros(6))
            return features, jacobian
        features, winners, response, activations = self._at_winners(cells)
        slope = self.last.weight * (response > 0)[..., None]
        for layer, activation in zip(self.hidden[::-1], activations[:0:-1], strict=True):
            slope = (slope * (activation > 0)) @ layer.weight
        xyz, weights = winners.points[..., :3], winners.weights()
        gradient = slope[..., :3] * weights[..., None]
        if cells.faded:
            gradient = gradient - 2 * xyz * (response * (weights > 0))[..., None]
        return features, torch.cat([torch.linalg.cross(xyz, gradient), gradient], -1)

    def thin_to(self, width: int) -> None:
        """Keep about `width` of the channels, evenly spread."""
        stride = max(1, self.width // width)
        self.last.weight = nn.Parameter(self.last.weight.detach()[::stride].clone())
        self.last.bias = nn.Parameter(self.last.bias.detach()[::stride].clone())
        self.width = self.last.out_features = len(self.last.bias)

    def _activations(self, points: Tensor) -> list[Tensor]:
        """The (B, N, D) input, then each hidden layer's output."""
        activations = [points]
        for layer in self.hidden:
            activations.append(pointwise(activations[-1], layer.weight, layer.bias).relu_())
        return activations

    def _pool_in_chunks(self, cells: Cells, winners: bool) -> Tensor:
        """(B, width) pooled features or, with `winners`, the index of each channel's maximum."""
        rows, pooled = cached_rows(cells.points), []
        for points, weights in zip(
            cells.points.split(rows), cells.weights().split(rows), strict=True
        ):
            response = pointwise(self._activations(points)[-1], self.last.weight, self.last.bias)
            if self.pooling == "mean":
                shares = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
                pooled.append((shares[:, None] @ response.relu_())[:, 0])
            elif winners:
                pooled.append(argmax_over_points(response.mul_(weights[..., None])))
            else:
                pooled.append(response.mul_(weights[..., None]).amax(1).relu_())
        return torch.cat(pooled)

    def _at_winners(self, cells: Cells) -> tuple[Tensor, Cells, Tensor, list[Tensor]]:
        """Max pooling that evaluates, and so differentiates, each channel at its winner alone.

        Gives the (B, width) features, the winners, their unweighted responses and activations.
        """
        with torch.no_grad():
            index = self._pool_in_chunks(cells, winners=True)
        points = cells.points.take_along_dim(index[..., None], 1)
        winners = Cells(points, cells.present.gather(1, index), cells.faded)
        activations = self._activations(points)
        response = ((activations[-1] * self.last.weight).sum(-1) + self.last.bias).relu()
        return response * winners.weights(), winners, response, activations
