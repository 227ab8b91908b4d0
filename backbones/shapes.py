"""Whole shapes as cells, for the heads."""

import torch
from torch import Tensor

from .contract import Cells


def whole_shapes(points: Tensor) -> Cells:
    """(B, N, 3) shapes, centred and in units of twice their RMS radius, as LK sees an object."""
    centred = points - points.mean(1, keepdim=True)
    radius = 2 * centred.square().sum(2, keepdim=True).mean(1, keepdim=True).sqrt()
    return Cells(centred / radius, torch.ones_like(points[..., 0], dtype=torch.bool))
