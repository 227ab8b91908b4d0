"""MG-SAGC (Wu and Lang, 2020): PointNet, then graph convolutions at several scales at once."""

from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ..contract import Cells, Pooling, register_backbone, require_choice, require_counts
from ..ops.graphs import Edges, radius_graphs
from ..ops.jet import Jet, JetBackbone, MovingCells
from ..ops.pointwise import argmax_over_points, cached_rows, pointwise
from .modules import MatrixModule, ScalarModule, Scale

Weights = Literal["scalar", "matrix"]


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
        weights: Weights = "scalar",
    ) -> None:
        """`stem` PointNet layers give each point `channels`, of which a module convolves a map to
        `convolved`. PointNet's last layer, to `width`, follows the modules.
        """
        super().__init__()
        require_choice("pooling", pooling, Pooling)
        require_choice("weights", weights, Weights)
        require_counts(channels=channels, convolved=convolved, width=width, stem=stem)
        require_counts(modules=modules, scales=scales, order=order, harmonics=harmonics)
        self.width, self.scales, self.harmonics, self.pooling = width, scales, harmonics, pooling
        hidden = [nn.Linear(a, b) for a, b in pairwise([inputs, *[channels] * stem])]
        # `hidden` and `last` are named as in PointNet, so that they can start from its weights.
        self.hidden: Any = nn.ModuleList(hidden)
        module = ScalarModule if weights == "scalar" else MatrixModule
        self.multiscale = nn.ModuleList(
            module(channels, convolved, scales, order, harmonics) for _ in range(modules)
        )
        self.last = nn.Linear(channels, width)
        for layer in hidden:
            nn.init.kaiming_normal_(layer.weight)

    def build_graph(self, cells: Cells) -> list[Edges]:
        return radius_graphs(cells, [2.0**k for k in range(1, self.scales + 1)])

    def features(self, cells: MovingCells, graph: list[Edges]) -> Jet:
        features, scales = cells.points, [Scale(cells, edges, self.harmonics) for edges in graph]
        for layer in self.hidden:
            features = features.affine(layer.weight, layer.bias).rectified()
        batch = self.training and self.batch_statistics and features.slopes is None
        for module in self.multiscale:
            features = module(features, cells, scales, batch)
        if self.pooling != "max":
            responses = features.affine(self.last.weight, self.last.bias).rectified()
            return cells.averaged(responses, self.pooling)
        rows = self._best_points(features.value, cells.weights.value)[:, None]
        response = features.linear_at(rows, self.last.weight) + self.last.bias
        return cells.weighted_at(response.rectified(), rows)

    @torch.no_grad()
    def _best_points(self, features: Tensor, weights: Tensor) -> Tensor:
        """(B, width) where each output of the last layer is largest."""
        chunks = zip(
            *(each.split(cached_rows(features)) for each in (features, weights)), strict=True
        )
        last = self.last.weight.detach(), self.last.bias.detach()  # as in `through_layers`
        responses = (pointwise(x, *last).mul_(w.to(x)) for x, w in chunks)
        return torch.cat([argmax_over_points(response) for response in responses])
