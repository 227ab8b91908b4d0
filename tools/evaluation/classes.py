"""How well a classifier names shapes, and finds others of their class."""

import numpy as np
import torch
from torch import Tensor

from ...backbones import Model
from ...backbones.shapes import whole_shapes

BATCH = 16
QUERIES = 256  # ranked at a time


@torch.no_grad()
def classify(model: Model, shapes: np.ndarray) -> tuple[np.ndarray, Tensor]:
    """The (S,) classes of (S, N, 3) shapes, and their (S, W) embeddings."""
    assert model.classifier is not None
    scores, embeddings = model.classifier(features_of(model, shapes))
    return scores.argmax(1).cpu().numpy(), embeddings.cpu()


def features_of(model: Model, shapes: np.ndarray) -> Tensor:
    batches = torch.from_numpy(shapes).split(BATCH)
    return torch.cat([model.features(whole_shapes(each.to(model.device))) for each in batches])


def class_accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    """The mean of each class's accuracy, so that rare classes count as much as common ones."""
    return float(np.mean([(predicted[labels == each] == each).mean() for each in set(labels)]))


def mean_average_precision(embeddings: Tensor, labels: np.ndarray) -> float | None:
    """Each shape asks for its class among all the others, ranked by cosine similarity.

    Shapes alone in their class ask nothing; None where all are.
    """
    unit, classes = torch.nn.functional.normalize(embeddings, dim=1), torch.from_numpy(labels)
    precisions = []
    for rows in torch.arange(len(unit)).split(QUERIES):
        similarity = (unit[rows] @ unit.T).scatter(1, rows[:, None], -torch.inf)
        hits = classes[similarity.argsort(dim=1, descending=True)[:, :-1]] == classes[rows, None]
        precision = hits.cumsum(1) / torch.arange(1, len(unit))
        precisions.append(((precision * hits).sum(1) / hits.sum(1))[hits.any(1)])
    asked = torch.cat(precisions)
    return asked.mean().item() if len(asked) else None
