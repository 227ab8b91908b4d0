"""LK features on whole shapes, from a backbone that was pretrained for something else."""

from dataclasses import dataclass

import torch
from torch import nn

from ....backbones import Backbone
from ....backbones.igcn.interpolation import InterpolatedConvolution
from .distances import HEADROOM
from .lk import LKTask

KEPT = 0.05  # of the last layer's weights


@dataclass
class ShapeTask(LKTask):
    learning_rate: float = 1.5e-2  # the guide by distances bears more than unrolled LK does


@torch.no_grad()
def restart_last_layer(backbone: Backbone) -> None:
    """Its channels speak of classes, and LK's must speak of places. The layers before it stay.

    Left as it is, it takes several times as many steps to unlearn that.
    """
    last = getattr(backbone, "last", None)
    if isinstance(last, InterpolatedConvolution):
        last.corners.fill_(1)  # the same weight in every direction
        last = last.linear
    if isinstance(last, nn.Linear):
        last.weight.mul_(KEPT)
        last.bias.fill_(HEADROOM)
