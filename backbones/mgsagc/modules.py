"""MG-SAGC's module: a convolution on each scale's graph, and their maximum.

The paper does not say whether the weights of its kernel are scalars or matrices. Here are both.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ..ops.edge_sums import sum_over_edges
from ..ops.graphs import DISTANCE_STEPS, Edges
from ..ops.jet import Jet, MovingCells
from ..ops.pointwise import pointwise
from .chebyshev import ChebyshevKernel, at_steps, azimuth_waves, distance_terms

FIRST_GAIN = 0.1  # at 1, the noise of untrained kernels drowns what PointNet's layers found


@dataclass
class Scale:
    """One graph in its present pose, as all the modules see it."""

    cells: MovingCells
    edges: Edges
    harmonics: int

    @cached_property
    def waves(self) -> Jet:
        """(2 * harmonics, E)"""
        xyz = _flat(self.cells.xyz)
        return azimuth_waves(xyz.value, self.edges, self.harmonics, turning=xyz.slopes is not None)

    @cached_property
    def terms(self) -> Jet:
        """(1 + 2 * harmonics, E) a constant, and then the waves."""
        padded = self.waves.map(lambda part: nn.functional.pad(part, (0, 0, 1, 0)))
        return padded + torch.eye(len(padded.value), 1, device=padded.value.device)

    @cached_property
    def shares(self) -> Jet:
        """(B * N, 1) turns a sum over the neighbours into their mean, as in `MovingCells.mean`."""
        ones = Jet(torch.ones_like(self.edges.closeness))
        return (sum_over_edges(_flat(self.cells.weights), ones, self.edges) + 1).power(-1)


class ScalarModule(nn.Module):
    """One kernel for each scale, shared by the channels."""

    def __init__(
        self, channels: int, convolved: int, scales: int, order: int, harmonics: int
    ) -> None:
        super().__init__()
        kernels = [ChebyshevKernel(order, harmonics) for _ in range(scales)]
        self.narrow, self.kernels = nn.Linear(channels, convolved), nn.ModuleList(kernels)
        self.widen, self.norm = nn.Linear(convolved, channels, bias=False), nn.BatchNorm1d(channels)
        nn.init.constant_(self.norm.weight, FIRST_GAIN)

    def forward(self, features: Jet, cells: MovingCells, scales: list[Scale], batch: bool) -> Jet:
        """(B, N, channels) to the same. `batch` normalises by the batch's own statistics."""
        sent = _flat(cells.fade(features.affine(self.narrow.weight, self.narrow.bias)))
        fused = _maximum(
            [
                sum_over_edges(sent, kernel(scale.edges, scale.waves), scale.edges) * scale.shares
                for kernel, scale in zip(self.kernels, scales, strict=True)
            ]
        )
        if batch:
            return _updated(features, Jet(self.norm(pointwise(fused.value, self.widen.weight))))
        gain, bias = _frozen(self.norm)
        return _updated(features, fused.affine(self.widen.weight * gain[:, None], bias))


class MatrixModule(nn.Module):
    """Each harmonic of the azimuth has a matrix, and so has the edge from a point to itself."""

    to_table: Tensor

    def __init__(
        self, channels: int, convolved: int, scales: int, order: int, harmonics: int
    ) -> None:
        super().__init__()
        self.narrow = nn.Linear(channels, convolved, bias=False)  # a difference would cancel it
        self.distance = nn.ParameterList(torch.eye(order + 1)[0] for _ in range(scales))
        self.azimuth: Any = nn.ModuleList(
            nn.Linear((1 + 2 * harmonics) * convolved, channels, bias=False) for _ in range(scales)
        )
        self.loop, self.norm = nn.Linear(channels, channels, bias=False), nn.BatchNorm1d(channels)
        # A difference is to count in radii, not in its own edge's length: short edges are noisy.
        lengths = torch.linspace(0, 1, DISTANCE_STEPS + 1)[:, None]
        self.register_buffer("to_table", distance_terms(order) * lengths, persistent=False)

    def forward(self, features: Jet, cells: MovingCells, scales: list[Scale], batch: bool) -> Jet:
        """As `ScalarModule`'s."""
        own = _flat(features)
        sent, convolved = own.affine(self.narrow.weight), []
        for distance, azimuth, scale in zip(self.distance, self.azimuth, scales, strict=True):
            sums = _summed_differences(sent, self.to_table @ distance, scale)
            convolved.append((sums * scale.shares).affine(azimuth.weight))
        fused = _maximum(convolved) + own.affine(self.loop.weight)
        if batch:
            return _updated(features, Jet(self.norm(fused.value)))
        gain, bias = _frozen(self.norm)
        return _updated(features, fused * gain + bias)


def _summed_differences(features: Jet, table: Tensor, scale: Scale) -> Jet:
    """(P, (1 + 2 * harmonics) * C) from (P, C) features and a table of weights by distance.

    Each difference between neighbours is divided by their distance, so that spacing cancels.
    """
    edges = scale.edges
    weights = scale.terms * (at_steps(table, edges) * edges.closeness)
    # A channel of ones gives the weights' total, by which a point's own features are taken off.
    sent = Jet.cat([features, features.map(lambda part: torch.zeros_like(part[..., :1])) + 1])
    sent = sent * _flat(scale.cells.weights) if scale.cells.faded else sent
    sums = sum_over_edges(sent, weights, edges)
    own = features.map(lambda part: part.unsqueeze(-3)) * sums.map(lambda part: part[..., -1:])
    differences = sums.map(lambda part: part[..., :-1]) - own
    return differences.map(lambda part: part.movedim(-3, -2).flatten(-2))


def _maximum(jets: list[Jet]) -> Jet:
    fused, *others = jets
    for other in others:
        fused = fused + (other - fused).rectified()
    return fused


def _frozen(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    """The normalisation as a gain and a bias, whose Jacobian is exact."""
    assert norm.running_var is not None and norm.running_mean is not None
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return gain, norm.bias - gain * norm.running_mean


def _updated(features: Jet, update: Jet) -> Jet:
    shape = features.value.shape[:2]
    return features + update.rectified().map(lambda part: part.unflatten(-2, shape))


def _flat(features: Jet) -> Jet:
    return features.map(lambda part: part.flatten(-3, -2))
