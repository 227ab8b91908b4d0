"""The two networks that read reflectance. Each is the model's backbone, with one more channel."""

from typing import Any

from torch import nn

from ..contract import create_backbone
from .describer import Describer

CHANNELS = 4  # position and contrast


class ReflectanceNetworks(nn.Module):
    def __init__(self, backbone: str, settings: dict[str, Any]) -> None:
        super().__init__()
        self.features = create_backbone(backbone, CHANNELS, **settings)  # for LK
        self.describer = Describer(backbone, settings, CHANNELS, sizes=1)  # for the search
