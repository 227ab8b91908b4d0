"""Feature networks behind one contract, and the checkpoints that hold them."""

from typing import TYPE_CHECKING

from ..data.lazy import lazy_names
from .catalogue import DEFAULT_MODEL, describe_checkpoint, find_checkpoint, shipped_models

if TYPE_CHECKING:
    from .checkpoint import load_model, save_model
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
else:  # `ops.compiled` is used without PyTorch. Any one name registers all three backbones
    __getattr__ = lazy_names(
        __name__,
        *(".checkpoint", ".contract", ".devices", ".model"),
        *(".igcn.network", ".mgsagc.network", ".pointnet"),
    )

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
    "describe_checkpoint",
    "find_checkpoint",
    "finite_difference_jacobian",
    "load_model",
    "register_backbone",
    "save_model",
    "shipped_models",
]
