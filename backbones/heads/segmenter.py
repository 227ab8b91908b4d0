"""IGCN's part-segmentation head."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from ..contract import Cells
from ..igcn.network import IGCN
from ..ops.jet import MovingCells


class Segmenter(nn.Module):
    owners: Tensor

    def __init__(
        self, features: int, parts: Sequence[int], widths: Sequence[int] = (1024, 512)
    ) -> None:
        """`parts` counts each category's parts, which are numbered through the categories."""
        super().__init__()
        self.categories = len(parts)
        owners = torch.arange(len(parts)).repeat_interleave(torch.tensor(parts))
        self.register_buffer("owners", owners, persistent=False)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([2 * features + len(parts), *widths]):
            layers += nn.Linear(inputs, outputs), nn.ReLU()
        self.shared = nn.Sequential(*layers, nn.Linear(widths[-1], len(owners)))

    def forward(self, backbone: IGCN, shapes: Cells, categories: Tensor) -> Tensor:
        """(B, N, parts) scores, for shapes without padding. Other categories' parts get -inf."""
        moving = MovingCells.of(shapes, slopes=False)
        levels = backbone.dense_features(moving, backbone.build_graph(shapes))
        joined, seen = [], 0
        for cells, dense in levels:  # each level's own layers, from its nearest point
            nearest = torch.cdist(moving.xyz.value, cells.xyz.value).argmin(2, keepdim=True)
            joined.append(dense.pick(nearest).value[..., seen:])
            seen = dense.value.shape[-1]
        kinds = categories[:, None] == torch.arange(self.categories, device=categories.device)
        whole = torch.cat([levels[-1][1].value.amax(1), kinds], 1)
        joined.append(whole[:, None].expand(-1, shapes.points.shape[1], -1))
        foreign = self.owners != categories[:, None, None]
        return self.shared(torch.cat(joined, 2)).masked_fill(foreign, -torch.inf)
