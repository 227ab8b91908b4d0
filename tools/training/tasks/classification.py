"""Teaching a backbone, with a classification head, to name shapes."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ....backbones import Cells, Model
from ....backbones.ops.precision import quick_dtype
from ....backbones.shapes import whole_shapes
from ....data.modelnet import Shapes
from ...evaluation.classes import classify, features_of
from ..muon import Muon

BATCH = 32
POINT_SHARES = (0.5, 0.625, 0.75, 0.875, 1.0)  # a batch takes one
STRETCH = 0.2  # the most, as a logarithm
SHIFT = 0.02  # cell radii
TURNED = 0.3  # ModelNet's shapes are upright, but only some classes face one way
SMOOTHING = 0.2
CLUSTERING = 3.0  # the weight of the loss that draws a class's embeddings together
WEIGHT_DECAY = 0.15
CALIBRATION_SHAPES = 768


@dataclass
class ClassTask:
    network: Model
    training: Shapes
    validation: Shapes
    name: str = "classifier"
    metric: str = "accuracy"
    learning_rate: float = 3e-3
    mixed_precision: bool = True
    slack: float = 0.03  # a few hundred held-out shapes cannot rank the last checkpoints

    def optimiser(self) -> torch.optim.Optimizer:
        return Muon(self.network.parameters(), self.learning_rate, WEIGHT_DECAY)

    def draw(self, rng: np.random.Generator) -> tuple[Cells, Tensor]:
        """Shapes, and their (B,) classes."""
        chosen, device = rng.integers(len(self.training.labels), size=BATCH), self.network.device
        labels = torch.from_numpy(self.training.labels[chosen]).to(device)
        return _augmented(self.training.points[chosen], rng, device), labels

    def loss(self, batch: tuple[Cells, Tensor]) -> Tensor:
        model, (cells, labels) = self.network, batch
        assert model.classifier is not None
        quick = cells.points.is_cpu and quick_dtype(model.device) == torch.bfloat16
        # The loop sees to a GPU's mixed precision.
        with torch.autocast("cpu", cache_enabled=False) if quick else nullcontext():
            features = model.features(cells)
        scores, embeddings = model.classifier(features.float())
        naming = nn.functional.cross_entropy(scores, labels, label_smoothing=SMOOTHING)
        return naming + CLUSTERING * _scatter(embeddings, labels)

    def validate(self) -> float:
        self._calibrate()
        predicted = classify(self.network, self.validation.points)[0]
        return float((predicted == self.validation.labels).mean())

    def _calibrate(self) -> None:
        """Training saw thinned and stretched shapes; take the head's statistics from plain ones."""
        assert self.network.classifier is not None
        rows = np.random.default_rng(0).permutation(len(self.training.points))[:CALIBRATION_SHAPES]
        if len(rows) > BATCH:
            self.network.classifier.calibrate(features_of(self.network, self.training.points[rows]))


def _augmented(shapes: np.ndarray, rng: np.random.Generator, device: torch.device) -> Cells:
    """(B, N, 3) upright shapes, stretched, thinned and shifted; some turned or mirrored."""
    count, length = shapes.shape[:2]
    maps = np.tile(np.eye(3), (count, 1, 1))
    for row in np.flatnonzero(rng.random(count) < TURNED):
        maps[row, :2, :2] = rng.permutation(np.eye(2)) * rng.choice([-1, 1], 2)
    maps *= np.exp(rng.uniform(-STRETCH, STRETCH, (count, 1, 3)))
    kept = rng.permutation(length)[: max(2, round(rng.choice(POINT_SHARES) * length))]
    cells = whole_shapes(torch.from_numpy(shapes[:, kept] @ maps.astype("f4")).to(device))
    shifts = torch.from_numpy(rng.normal(0, SHIFT, (count, 1, 3))).to(cells.points)
    return replace(cells, points=cells.points + shifts)


def _scatter(embeddings: Tensor, labels: Tensor) -> Tensor:
    """How far (B, W) embeddings are from parallel within a class, and orthogonal between two."""
    unit = nn.functional.normalize(embeddings.float(), dim=1)
    same = labels[:, None] == labels
    return (unit @ unit.T - same.float()).square().sum() / same.sum()
