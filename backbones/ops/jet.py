"""Forward-mode differentiation with respect to a twist, itself differentiable for training."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..contract import Backbone, Cells, Pooling
from .pointwise import argmax_over_points, pointwise


@dataclass(frozen=True)
class Jet:
    """A tensor, and its derivatives if they are wanted. Count dimensions from the end."""

    value: Tensor
    slopes: Tensor | None = None  # (6, *value.shape)

    def map(self, linear: Callable[[Tensor], Tensor]) -> "Jet":
        return Jet(linear(self.value), None if self.slopes is None else linear(self.slopes))

    def __add__(self, other: "Jet | Tensor | float") -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.slopes)
        return Jet.join([self, other], lambda pair: pair[0] + pair[1])

    def __sub__(self, other: "Jet") -> "Jet":
        return Jet.join([self, other], lambda pair: pair[0] - pair[1])

    def __mul__(self, other: "Jet | Tensor | float") -> "Jet":
        if not isinstance(other, Jet):
            return self.map(lambda part: part * other)
        if self.slopes is None or other.slopes is None:
            return Jet(self.value * other.value)
        slopes = (self.slopes * other.value).addcmul(other.slopes, self.value)
        return Jet(self.value * other.value, slopes)

    def __matmul__(self, other: "Jet") -> "Jet":
        if self.slopes is None or other.slopes is None:
            return Jet(self.value @ other.value)
        return Jet(self.value @ other.value, self.slopes @ other.value + self.value @ other.slopes)

    def power(self, exponent: float) -> "Jet":
        if self.slopes is None:
            return Jet(self.value**exponent)
        return Jet(self.value**exponent, self.slopes * (exponent * self.value ** (exponent - 1)))

    def affine(self, weight: Tensor, bias: Tensor | None = None) -> "Jet":
        slopes = None if self.slopes is None else pointwise(self.slopes, weight)
        return Jet(pointwise(self.value, weight, bias), slopes)

    def linear_at(self, rows: Tensor, weight: Tensor) -> "Jet":
        """(B, 1, C) from (B, N, D) points: each output at its own of (B, 1, C) rows."""
        return (self.pick(rows.mT) * weight).map(lambda part: part.sum(-1).unsqueeze(-2))

    def rectified(self, leak: float = 0.0) -> "Jet":
        value = nn.functional.leaky_relu(self.value, leak)
        if self.slopes is None:
            return Jet(value)
        return Jet(value, self.slopes * torch.where(self.value > 0, 1.0, leak))

    def pick(self, index: Tensor, dim: int = -2) -> "Jet":
        """`gather`, with an index that is broadcast over the other dimensions."""

        def gather(part: Tensor) -> Tensor:
            shape = list(part.shape)
            shape[dim] = index.shape[dim]
            return part.gather(dim, index.expand(shape))

        return self.map(gather)

    def linearised(self) -> tuple[Tensor, Tensor]:
        """The value, and its (..., 6) Jacobian."""
        assert self.slopes is not None
        return self.value, self.slopes.movedim(0, -1)

    @staticmethod
    def join(jets: Sequence["Jet"], linear: Callable[[list[Tensor]], Tensor]) -> "Jet":
        slopes = [jet.slopes for jet in jets if jet.slopes is not None]
        return Jet(linear([jet.value for jet in jets]), linear(slopes) if slopes else None)

    @staticmethod
    def cat(jets: Sequence["Jet"]) -> "Jet":
        return Jet.join(jets, lambda parts: torch.cat(parts, -1))


@dataclass(frozen=True)
class MovingCells:
    """`Cells` as jets."""

    points: Jet  # (B, N, D), zero for padding
    weights: Jet  # (B, N, 1)
    faded: bool

    @classmethod
    def of(cls, cells: Cells, slopes: bool) -> "MovingCells":
        present = cells.present[..., None]
        points = Jet(cells.points.where(present, 0))
        weights = Jet(present.to(cells.points.dtype))
        if slopes:
            axes = torch.eye(3, dtype=cells.points.dtype, device=cells.points.device)[:, None, None]
            turns = torch.linalg.cross(axes, points.value[None, ..., :3])
            motion = torch.cat([turns, axes.expand_as(turns)])
            points = Jet(points.value, nn.functional.pad(motion, (0, cells.points.shape[-1] - 3)))
            weights = Jet(weights.value, torch.zeros_like(motion[..., :1]))
        if cells.faded:
            weights = (squared_radii(points) * -1 + 1).rectified() * present
        return cls(points, weights, cells.faded)

    @property
    def xyz(self) -> Jet:
        return self.points.map(lambda part: part[..., :3])

    def without_slopes(self) -> "MovingCells":
        return MovingCells(Jet(self.points.value), Jet(self.weights.value), self.faded)

    def fade(self, features: Jet) -> Jet:
        """What each point passes on of its (B, N, C) features. Graphs never ask padding."""
        return features * self.weights if self.faded else features

    def mean(self, features: Jet) -> Jet:
        """(B, C), weighted. One point's weight is added, so that a last point fades away too."""
        total = self.weights.map(lambda part: part.sum(-2)) + 1
        return (features * self.weights).map(lambda part: part.sum(-2)) * total.power(-1)

    def mean_contrast(self, responses: Jet) -> Jet:
        """(B, C) means of the points' last channel, weighted by (B, N, C) responses."""
        contrast = self.points.value[..., -1:]
        sums = self.weights.map(lambda part: torch.cat([part * contrast, part], -1).mT) @ responses
        totals = sums.map(lambda part: part[..., 1, :]) + 1
        return sums.map(lambda part: part[..., 0, :]) * totals.power(-1)

    def averaged(self, responses: Jet, pooling: Pooling) -> Jet:
        return self.mean(responses) if pooling == "mean" else self.mean_contrast(responses)

    def max(self, features: Jet) -> Jet:
        """(B, C), weighted."""
        rows = self.best_points(features.value)
        return self.weighted_at(features.pick(rows), rows)

    @torch.no_grad()
    def best_points(self, features: Tensor) -> Tensor:
        """(B, 1, C) where each channel is largest, once weighted."""
        weights = self.weights.value
        scores = torch.addcmul(torch.where(weights > 0, 0, -1e30), features, weights)
        return argmax_over_points(scores)[:, None]

    def weighted_at(self, features: Jet, rows: Tensor) -> Jet:
        """(B, C) from the (B, 1, C) features at those rows."""
        return (features * self.weights_at(rows)).map(lambda part: part.squeeze(-2))

    def weights_at(self, rows: Tensor) -> Jet:
        """(B, 1, C) those of the points at (B, 1, C) rows."""
        return self.weights.map(lambda part: part.mT).pick(rows, -1)


def squared_radii(points: Jet) -> Jet:
    xyz = points.map(lambda part: part[..., :3])
    return (xyz * xyz).map(lambda part: part.sum(-1, keepdim=True))


class JetBackbone(Backbone):
    """A backbone written once, on jets, for both its features and their exact Jacobian."""

    @abstractmethod
    def features(self, cells: MovingCells, graph: Any) -> Jet:
        """(B, width) features, with slopes if the cells have them."""

    def encode(self, cells: Cells, graph: Any) -> Tensor:
        return self.features(MovingCells.of(cells, slopes=False), graph).value

    def linearise(self, cells: Cells, graph: Any) -> tuple[Tensor, Tensor]:
        return self.features(MovingCells.of(cells, slopes=True), graph).linearised()
