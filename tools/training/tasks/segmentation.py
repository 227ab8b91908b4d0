"""Teaching IGCN, with its segmentation head, to label the parts of shapes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ....backbones import Model
from ....backbones.shapes import whole_shapes
from ....data.datasets.shapenet_part import PartShapes
from ...evaluation.parts import mean_ious, segment
from ..muon import Muon

BATCH = 8
STRETCH = 0.15  # the most, as a logarithm
WEIGHT_DECAY = 0.05


@dataclass
class PartTask:
    network: Model
    training: PartShapes
    validation: PartShapes
    name: str = "segmenter"
    metric: str = "instance mIoU"
    learning_rate: float = 3e-3
    mixed_precision: bool = True

    def optimiser(self) -> torch.optim.Optimizer:
        return Muon(self.network.parameters(), self.learning_rate, WEIGHT_DECAY)

    def loss(self, rng: np.random.Generator) -> Tensor:
        model, shapes = self.network, self.training
        assert model.segmenter is not None
        chosen = rng.permutation(len(shapes.labels))[:BATCH]
        stretches = np.exp(rng.uniform(-STRETCH, STRETCH, (len(chosen), 1, 3))).astype("f4")
        batch = shapes.points[chosen] * stretches, shapes.labels[chosen], shapes.parts[chosen]
        points, labels, parts = (torch.from_numpy(each).to(model.device) for each in batch)
        scores = model.segmenter(model.features, whole_shapes(points), labels)
        return nn.functional.cross_entropy(scores.flatten(0, 1), parts.flatten())

    def validate(self) -> float:
        return mean_ious(segment(self.network, self.validation), self.validation)["instance_miou"]
