"""A guide for LK features: each channel tells how near the cloud comes to a point of its own.

Left to itself, max pooling learns a shape's extremes, and a partial view changes most of those.
Channels that look at one place each stay right wherever both views hold that place.
"""

from functools import cache

import torch
from torch import Tensor

from ....backbones import Backbone, Cells

NEAREST, FARTHEST = 0.35, 1.8  # cell radii. Near anchors see detail, far ones widen the basin
SOFTENING = 0.1
HEADROOM = 1.5  # keeps every target above zero, which a backbone's last activation cuts at


def distance_loss(backbone: Backbone, cells: Cells) -> Tensor:
    """The log of each channel's RMS error, which keeps its pull as the error shrinks."""
    anchors = _anchors(backbone.width, cells.points.device).to(cells.points)
    with torch.no_grad():
        squared = torch.stack([_least_squared(anchors, points) for points in cells.points])
        wanted = HEADROOM + anchors.norm(dim=1) - (squared + SOFTENING**2).sqrt()
    return (backbone(cells) - wanted).square().mean(0).log().mean() / 2


def _least_squared(anchors: Tensor, points: Tensor) -> Tensor:
    """(C,) squared distances from (C, 3) anchors to the nearest of (N, 3) points."""
    lifted = torch.addmm(points.square().sum(1, keepdim=True), points, anchors.T, alpha=-2)
    return lifted.amin(0) + anchors.square().sum(1)


@cache
def _anchors(count: int, device: torch.device) -> Tensor:
    """(count, 3), the same in every run, so that training can go on from a checkpoint."""
    directions = torch.randn(count, 3, generator=torch.Generator().manual_seed(0))
    radii = NEAREST * (FARTHEST / NEAREST) ** torch.linspace(0, 1, count)
    return (directions * (radii / directions.norm(dim=1))[:, None]).to(device)
