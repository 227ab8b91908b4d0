"""MG-SAGC (Wu and Lang, 2020): PointNet, then graph convolutions at several scales at once."""

from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..contract import Cells, Pooling, register_backbone, require_choice, require_counts
from ..ops.edge_sums import sum_over_edges
from ..ops.graphs import Edges, radius_graphs
from ..ops.jet import Jet, JetBackbone, MovingCells
from ..ops.pointwise import argmax_over_points, cached_rows, pointwise
from .chebyshev import ChebyshevKernel, azimuth_waves

FIRST_GAIN = 0.1  # at 1, the noise of untrained kernels drowns what PointNet's layers found


class Scale(NamedTuple):
    """One graph in its present pose, as all the modules see it."""

    edges: Edges
    waves: Jet  # (2 * harmonics, E)
    shares: Jet  # (B * N, 1) turns a sum over the neighbours into their mean


class MultiscaleModule(nn.Module):
    def __init__(self, channels: int, convolved: int, kernels: list[ChebyshevKernel]) -> None:
        super().__init__()
        self.narrow, self.kernels = nn.Linear(channels, convolved), nn.ModuleList(kernels)
        self.widen, self.norm = nn.Linear(convolved, channels, bias=False), nn.BatchNorm1d(channels)
        nn.init.constant_(self.norm.weight, FIRST_GAIN)

    def forward(self, features: Jet, cells: MovingCells, scales: list[Scale], batch: bool) -> Jet:
        """(B, N, channels) to the same. `batch` normalises by the batch's own statistics."""
        sent = _flat(cells.fade(features.affine(self.narrow.weight, self.narrow.bias)))
        fused, *others = (
            sum_over_edges(sent, kernel(scale.edges, scale.waves), scale.edges) * scale.shares
            for kernel, scale in zip(self.kernels, scales, strict=True)
        )
        for other in others:
            fused = fused + (other - fused).rectified()  # their maximum
        if batch:
            update = Jet(self.norm(pointwise(fused.value, self.widen.weight)))
        else:
            update = fused.affine(*self._folded())
        shape = features.value.shape[:2]
        return features + update.rectified().map(lambda part: part.unflatten(-2, shape))

    def _folded(self) -> tuple[Tensor, Tensor]:
        """`widen` and the normalisation as one affine map, whose Jacobian is exact."""
        norm = self.norm
        assert norm.running_var is not None and norm.running_mean is not None
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return self.widen.weight * gain[:, None], norm.bias - gain * norm.running_mean


@register_backbone("mgsagc")
class MGSAGC(JetBackbone):
    def __init__(
        self,
        inputs: int = 3,
        channels: int = 64,
        convolved: int = 32,
        width: int = 512,
        modules: int = 3,
        scales: int = 3,
        order: int = 120,
        harmonics: int = 2,
        stem: int = 2,
        pooling: Pooling = "max",
    ) -> None:
        """`stem` PointNet layers give each point `channels`, of which a module convolves a map to
        `convolved`. PointNet's last layer, to `width`, follows the modules.
        """
        super().__init__()
        require_choice("pooling", pooling, Pooling)
        require_counts(channels=channels, convolved=convolved, width=width, stem=stem)
        require_counts(modules=modules, scales=scales, order=order, harmonics=harmonics)
        self.width, self.scales, self.harmonics, self.pooling = width, scales, harmonics, pooling
        hidden = [nn.Linear(a, b) for a, b in pairwise([inputs, *[channels] * stem])]
        # `hidden` and `last` are named as in PointNet, so that they can start from its weights.
        self.hidden: Any = nn.ModuleList(hidden)
        self.multiscale = nn.ModuleList(
            MultiscaleModule(
                channels, convolved, [ChebyshevKernel(order, harmonics) for _ in range(scales)]
            )
            for _ in range(modules)
        )
        self.last = nn.Linear(channels, width)
        for layer in hidden:
            nn.init.kaiming_normal_(layer.weight)

    def build_graph(self, cells: Cells) -> list[Edges]:
        return radius_graphs(cells, [2.0**k for k in range(1, self.scales + 1)])

    def features(self, cells: MovingCells, graph: list[Edges]) -> Jet:
        features, scales = cells.points, [self._scale(cells, edges) for edges in graph]
        for layer in self.hidden:
            features = features.affine(layer.weight, layer.bias).rectified()
        batch = self.training and self.batch_statistics and features.slopes is None
        for module in self.multiscale:
            features = module(features, cells, scales, batch)
        if self.pooling != "max":
            responses = features.affine(self.last.weight, self.last.bias).rectified()
            return cells.averaged(responses, self.pooling)
        rows = self._best_points(features.value, cells.weights.value)
        at_winners = features.pick(rows[..., None]) * self.last.weight
        response = at_winners.map(lambda part: part.sum(-1).unsqueeze(-2)) + self.last.bias
        return cells.weighted_at(response.rectified(), rows[:, None])

    def _scale(self, cells: MovingCells, edges: Edges) -> Scale:
        xyz = _flat(cells.xyz)
        waves = azimuth_waves(xyz.value, edges, self.harmonics, turning=xyz.slopes is not None)
        counts = sum_over_edges(_flat(cells.weights), Jet(torch.ones_like(edges.closeness)), edges)
        return Scale(edges, waves, (counts + 1).power(-1))  # as in `MovingCells.mean`

    @torch.no_grad()
    def _best_points(self, features: Tensor, weights: Tensor) -> Tensor:
        """(B, width) where each output of the last layer is largest."""
        chunks = zip(
            *(each.split(cached_rows(features)) for each in (features, weights)), strict=True
        )
        last = self.last.weight.detach(), self.last.bias.detach()  # as in `through_layers`
        responses = (pointwise(x, *last).mul_(w) for x, w in chunks)
        return torch.cat([argmax_over_points(response) for response in responses])


def _flat(features: Jet) -> Jet:
    return features.map(lambda part: part.flatten(-3, -2))
