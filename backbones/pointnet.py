"""PointNet without a T-Net: one MLP shared by all points, then pooling."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from .contract import Backbone, Cells, Pooling, register_backbone, require_choice, require_counts
from .ops.jet import Jet, MovingCells
from .ops.pointwise import argmax_over_points, cached_rows, pointwise, through_layers
from .ops.precision import quick_dtype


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
        if self.pooling == "contrast":
            return self._averaged(cells, slopes=False).value
        if self.pooling == "mean":
            chunks = _in_chunks(cells.points, _shares(cells))
            return torch.cat([shares @ self._responses(points) for points, shares in chunks])[:, 0]
        if torch.is_grad_enabled():
            return self._at_winners(cells)[0]
        return self._maxima(cells, lambda responses: responses.amax(1))

    def glance(self, cells: Cells) -> Tensor:
        if self.pooling != "mean":
            return self(cells)
        rounded = cells.points.to(quick_dtype(cells.points.device))
        responses = through_layers(rounded, (*self.hidden, self.last))
        rows = torch.arange(cells.present.numel(), device=responses.device).view_as(cells.present)
        shares = _shares(cells)[:, 0].to(responses)
        # In half precision, a bag of rows is summed twice as fast as a batch of products.
        means = nn.functional.embedding_bag(
            rows, responses.flatten(0, 1), mode="sum", per_sample_weights=shares
        )
        return means.to(cells.points)

    def linearise(self, cells: Cells, graph: Any) -> tuple[Tensor, Tensor]:
        if self.pooling == "mean":
            jacobian, features = torch.func.jacfwd(
                lambda twist: (self.encode(cells.nudged(twist[None]), graph),) * 2, has_aux=True
            )(cells.points.new_zeros(6))
            return features, jacobian
        if self.pooling == "contrast":
            return self._averaged(cells, slopes=True).linearised()
        features, winners, response, activations = self._at_winners(cells)
        slope = self.last.weight * response.detach().sign()[..., None]
        for layer, activation in zip(self.hidden[::-1], activations[:0:-1], strict=True):
            slope = pointwise(slope * activation.detach().sign(), layer.weight.T)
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

    def _averaged(self, cells: Cells, slopes: bool) -> Jet:
        moving = MovingCells.of(cells, slopes)
        responses, layers = moving.points, (*self.hidden, self.last)
        if not (slopes or torch.is_grad_enabled()):
            return moving.mean_contrast(Jet(through_layers(responses.value, layers)))
        for layer in layers:
            responses = responses.affine(layer.weight, layer.bias).rectified()
        return moving.mean_contrast(responses)

    def _activations(self, points: Tensor) -> list[Tensor]:
        """The (B, N, D) input, then each hidden layer's output."""
        activations = [points]
        for layer in self.hidden:
            activations.append(pointwise(activations[-1], layer.weight, layer.bias).relu_())
        return activations

    def _responses(self, points: Tensor) -> Tensor:
        """(B, N, width) from (B, N, D)."""
        return pointwise(self._activations(points)[-1], self.last.weight, self.last.bias).relu_()

    @torch.no_grad()
    def _maxima(self, cells: Cells, pool: Callable[[Tensor], Tensor]) -> Tensor:
        """(B, width): `pool` finds them, or where they are, in (B, N, width) weighted responses."""
        # Asking whether all points weigh 1 would make a GPU wait.
        plain = not cells.faded and cells.present.is_cpu and cells.present.all()
        layers, maxima = (*self.hidden, self.last), []
        for points, weights in _in_chunks(cells.points, cells.weights()):
            responses = through_layers(points, layers)
            maxima.append(pool(responses if plain else responses.mul_(weights[..., None])))
        return torch.cat(maxima)

    def _at_winners(self, cells: Cells) -> tuple[Tensor, Cells, Tensor, list[Tensor]]:
        """Max pooling that evaluates, and so differentiates, each channel at its winner alone.

        Gives the (B, width) features, the winners, their unweighted responses and activations.
        """
        index = self._maxima(cells, argmax_over_points)
        points = cells.points.take_along_dim(index[..., None], 1)
        winners = Cells(points, cells.present.gather(1, index), cells.faded)
        activations = self._activations(points)
        response = ((activations[-1] * self.last.weight).sum(-1) + self.last.bias).relu()
        return response * winners.weights(), winners, response, activations


def _shares(cells: Cells) -> Tensor:
    """(B, 1, N) of each point in its cell's mean."""
    weights = cells.weights()[:, None]
    return weights / weights.sum(2, keepdim=True).clamp(min=1e-6)


def _in_chunks(points: Tensor, weights: Tensor) -> Iterable[tuple[Tensor, Tensor]]:
    if (rows := cached_rows(points)) >= len(points):
        return [(points, weights)]
    return zip(points.split(rows), weights.split(rows), strict=True)
