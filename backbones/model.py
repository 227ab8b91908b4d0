"""A model is one backbone in two roles: LK features and the patch descriptor."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from ..data.errors import InputError
from .contract import create_backbone
from .describer import Describer


@dataclass(frozen=True)
class Architecture:
    backbone: str = "pointnet"
    cells: int = 1  # how many the LK features were trained on: one for objects, many for scans
    features: dict[str, Any] = field(default_factory=dict)  # the backbone's settings for LK
    patches: dict[str, Any] = field(default_factory=dict)  # and for the descriptor


class Model(nn.Module):
    def __init__(self, architecture: Architecture, card: dict[str, Any] | None = None) -> None:
        """`card` says where the weights come from: their training runs and their terms."""
        super().__init__()
        self.architecture, self.card = architecture, card or {}
        self.features = create_backbone(architecture.backbone, **architecture.features)
        self.describer = Describer(architecture.backbone, architecture.patches)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or CUDA when there is one."""
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if str(name) not in present:
        raise InputError(f"there is no device {str(name)!r} here; there is: {', '.join(present)}")
    return torch.device(name)
