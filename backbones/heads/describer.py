"""The patch descriptor: a backbone for each size of patch, and a head that joins them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..contract import Cells, create_backbone
from ..ops.pointwise import through_layers
from ..ops.precision import quick_dtype

PATCH_CHANNELS = 8  # position, normal, relief, slope
PATCH_SIZES = 2
HEAD_WIDTH = 192
DESCRIPTOR_WIDTH = 48


class Describer(nn.Module):
    def __init__(
        self,
        backbone: str,
        settings: dict[str, Any],
        channels: int = PATCH_CHANNELS,
        sizes: int = PATCH_SIZES,
    ) -> None:
        super().__init__()
        encoders = [create_backbone(backbone, channels, **settings) for _ in range(sizes)]
        self.encoders = nn.ModuleList(encoders)
        pooled = sum(encoder.width for encoder in encoders)
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled),
            nn.Linear(pooled, HEAD_WIDTH),
            nn.ReLU(),
            nn.Linear(HEAD_WIDTH, HEAD_WIDTH),
            nn.ReLU(),
            nn.Linear(HEAD_WIDTH, DESCRIPTOR_WIDTH),
        )

    def forward(self, patches: Sequence[Cells]) -> Tensor:
        """(K, DESCRIPTOR_WIDTH) unit vectors, from the patches of each size around K keypoints."""
        pairs: Any = zip(self.encoders, patches, strict=True)
        if torch.is_grad_enabled():
            descriptors = self.head(torch.cat([encoder(cells) for encoder, cells in pairs], -1))
        else:
            norm, first, _, second, _, last = self.head
            pooled = norm(torch.cat([encoder.glance(cells) for encoder, cells in pairs], -1))
            hidden = through_layers(pooled.to(quick_dtype(pooled.device)), (first, second))
            descriptors = last(hidden.to(pooled))
        return nn.functional.normalize(descriptors, dim=-1)
