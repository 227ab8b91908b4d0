"""How well a model labels the parts of shapes."""

import numpy as np
import torch

from ...backbones import Model
from ...backbones.shapes import whole_shapes
from ...data.datasets.shapenet_part import CATEGORY_OF_PART, PART_COUNTS, PartShapes

BATCH = 8


@torch.no_grad()
def segment(model: Model, shapes: PartShapes) -> np.ndarray:
    """(S, N) each point's part."""
    assert model.segmenter is not None
    points, labels = (
        torch.from_numpy(each).split(BATCH) for each in (shapes.points, shapes.labels)
    )
    scores = (
        model.segmenter(model.features, whole_shapes(xyz.to(model.device)), kind.to(model.device))
        for xyz, kind in zip(points, labels, strict=True)
    )
    return torch.cat([batch.argmax(2) for batch in scores]).cpu().numpy()


def mean_ious(predicted: np.ndarray, shapes: PartShapes) -> dict:
    """Averaged over shapes, and over categories. A part that neither labelling has counts as 1."""
    ious = np.empty(len(predicted))
    for row, category in enumerate(shapes.labels):
        parts = np.flatnonzero(category == CATEGORY_OF_PART)[:, None]
        found, true = predicted[row] == parts, shapes.parts[row] == parts
        both, either = (found & true).sum(1), (found | true).sum(1)
        ious[row] = np.where(either, both / either.clip(1), 1).mean()
    categories = {
        name: float(ious[shapes.labels == label].mean())
        for label, name in enumerate(PART_COUNTS)
        if label in shapes.labels
    }
    return {
        "instance_miou": float(ious.mean()),
        "class_miou": float(np.mean(list(categories.values()))),
        "categories": categories,
    }
