"""Feature networks behind one contract, and the checkpoints that hold them."""

from .checkpoint import DEFAULT_MODEL, find_checkpoint, load_model, save_model, shipped_models
from .contract import (
    BACKBONES,
    Backbone,
    Cells,
    create_backbone,
    finite_difference_jacobian,
    register_backbone,
)
from .devices import choose_device
from .igcn.network import IGCN
from .mgsagc.network import MGSAGC
from .model import Architecture, Model
from .pointnet import PointNet

__all__ = [
    "BACKBONES",
    "DEFAULT_MODEL",
    "IGCN",
    "MGSAGC",
    "Architecture",
    "Backbone",
    "Cells",
    "Model",
    "PointNet",
    "choose_device",
    "create_backbone",
    "find_checkpoint",
    "finite_difference_jacobian",
    "load_model",
    "register_backbone",
    "save_model",
    "shipped_models",
]
