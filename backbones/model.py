"""A model is one backbone with either a patch descriptor, for aligning, or a head."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from ..data.errors import InputError
from .contract import create_backbone
from .heads.classifier import Classifier
from .heads.describer import Describer
from .heads.reflectance import ReflectanceNetworks
from .heads.segmenter import Segmenter
from .presets import Settings, presets

SCAN_CELLS = 24


@dataclass(frozen=True)
class Architecture:
    backbone: str = "pointnet"
    cells: int = 1  # how many the LK features were trained on: one for objects, many for scans
    features: Settings = field(default_factory=dict)  # the backbone's settings for LK
    patches: Settings | None = field(default_factory=dict)  # and for the descriptor, if any
    classifier: Settings | None = None  # the classification head's, if any
    segmenter: Settings | None = None  # the part-segmentation head's, if any
    classes: list[str] = field(default_factory=list)  # the names of what the head tells apart
    reflectance: Settings | None = None  # the backbone's settings for reading it, if it does

    @classmethod
    def for_objects(cls, backbone: str) -> "Architecture":
        return cls(backbone, 1, presets(backbone).objects, presets(backbone).patches)

    @classmethod
    def for_scans(cls, backbone: str) -> "Architecture":
        return cls(backbone, SCAN_CELLS, presets(backbone).scans, presets(backbone).patches)

    @classmethod
    def for_classes(cls, backbone: str, classes: list[str]) -> "Architecture":
        chosen = presets(backbone)
        return cls(backbone, 1, chosen.objects, None, chosen.classifier, classes=classes)

    @classmethod
    def for_parts(cls, backbone: str, parts: dict[str, int]) -> "Architecture":
        """`parts` counts each category's. The head reads the dense layers: there is no last."""
        if backbone != "igcn":
            raise InputError(f"only igcn has a part-segmentation head, not {backbone}")
        features, head = presets(backbone).objects | {"width": None}, {"parts": [*parts.values()]}
        return cls(backbone, 1, features, None, segmenter=head, classes=list(parts))


class Model(nn.Module):
    def __init__(self, architecture: Architecture, card: dict[str, Any] | None = None) -> None:
        """`card` says where the weights come from: their training runs and their terms."""
        super().__init__()
        self.architecture, self.card = architecture, card or {}
        self.features = create_backbone(architecture.backbone, **architecture.features)
        self.describer: Describer | None = None
        self.classifier: Classifier | None = None
        self.segmenter: Segmenter | None = None
        self.reflectance: ReflectanceNetworks | None = None
        if architecture.patches is not None:
            self.describer = Describer(architecture.backbone, architecture.patches)
        if architecture.classifier is not None:
            classes = len(architecture.classes)
            self.classifier = Classifier(self.features.width, classes, **architecture.classifier)
            self.features.batch_statistics = True
        if architecture.segmenter is not None:
            self.segmenter = Segmenter(self.features.width, **architecture.segmenter)
        if architecture.reflectance is not None:
            self.reflectance = ReflectanceNetworks(architecture.backbone, architecture.reflectance)

    def for_pairs(self, cells: int | None = None) -> "Model":
        """A copy to train on pairs: no head, and a fresh descriptor where there was none."""
        old = self.architecture
        patches = presets(old.backbone).patches if old.patches is None else old.patches
        pairs = Architecture(old.backbone, cells or old.cells, old.features, patches)
        return self._as(replace(pairs, reflectance=old.reflectance))

    def with_reflectance(self) -> "Model":
        """A copy with networks for reflectance: fresh ones where there were none."""
        old = self.architecture
        if not (settings := old.reflectance or presets(old.backbone).reflectance):
            raise InputError(f"the backbone {old.backbone} has no settings for reflectance")
        return self._as(replace(old, reflectance=settings))

    def history(self) -> dict[str, Any]:
        """The card for weights that start from these. What was measured holds no longer."""
        return copy.deepcopy({key: value for key, value in self.card.items() if key != "measured"})

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def _as(self, architecture: Architecture) -> "Model":
        model = Model(architecture, self.history())
        model.load_state_dict(self.state_dict(), strict=False)
        return model.to(self.device)
