"""Whole shapes as cells."""

from torch import Tensor

from .contract import Cells


def whole_cell(points: Tensor) -> tuple[Tensor, Tensor]:
    """The (..., 1, 3) centre and (..., 1, 1) radius, twice their RMS, of (..., N, 3) points."""
    centre = points.mean(-2, keepdim=True)
    return centre, 2 * (points - centre).square().sum(-1, keepdim=True).mean(-2, True).sqrt()


def whole_shapes(points: Tensor) -> Cells:
    """(B, N, 3) shapes, as LK sees an object."""
    centre, radius = whole_cell(points)
    return Cells.of((points - centre) / radius)
