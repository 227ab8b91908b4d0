"""`evaluate` on the test split of ModelNet or ShapeNetPart: each model by what it can do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...backbones import Model, shipped_models
from ...data import InputError
from ...data.datasets.shapenet_part import is_shapenet_part, list_shapes, load_shapes
from ...data.modelnet import NAMES, Shapes, load_modelnet
from ...registration import as_model, as_stages
from ..terminal.columns import cell, in_columns
from .classes import class_accuracy, classify, mean_average_precision
from .parts import mean_ious, segment
from .shape_pairs import PairTest

HEADINGS = {
    "accuracy": "accuracy",
    "class_accuracy": "class accuracy",
    "retrieval_map": "retrieval mAP",
    "instance_miou": "instance mIoU",
    "class_miou": "class mIoU",
    "recall_copy": "copy",
    "recall_noisy": "noisy",
    "recall_partial": "partial",
}
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Request:
    models: Sequence[str] = ()  # by default, the shipped ones that were trained on ModelNet
    chains: Sequence[Sequence[str]] = ()  # of stages. By default LK alone, if there is no head
    pairs: PairTest = field(default_factory=PairTest)
    up: str = "auto"
    device: str | None = None


def evaluate_shapes(folder: Path, request: Request, progress: Progress) -> dict[str, Any]:
    """A row for each model and test under "results". The first row's keys are also at the top."""
    progress(f"reading {folder.name}", 0)
    rows = (_part_rows if is_shapenet_part(folder) else _modelnet_rows)(folder, request, progress)
    return rows[0] | {"results": rows}


def table(rows: list[dict[str, Any]]) -> list[str]:
    keys = [key for key in HEADINGS if any(key in row for row in rows)]
    lines = [["model", "stages", "shapes", *(HEADINGS[key] for key in keys)]]
    for row in rows:
        figures = (cell(row.get(key), ".1%") for key in keys)
        lines.append([row["model"], ",".join(row.get("stages", "-")), str(row["shapes"]), *figures])
    return in_columns(lines, labels=2)


def _modelnet_rows(folder: Path, request: Request, progress: Progress) -> list[dict[str, Any]]:
    shipped = [name for name in shipped_models() if name.endswith(("-classifier", "-modelnet"))]
    models = {name: as_model(name, request.device) for name in request.models or shipped}
    shapes, rows = load_modelnet(folder, "test", request.up), []
    for number, (name, model) in enumerate(models.items()):
        progress(name, number / len(models))
        if model.classifier and not request.chains:
            rows.append({"model": name, **_class_scores(model, name, shapes)})
            continue
        for chain in request.chains or [["lk"]]:
            stages = as_stages(chain, model)
            scores = request.pairs.score(model, stages, shapes)
            rows.append({"model": name, "stages": list(stages), **scores})
    return rows


def _class_scores(model: Model, name: str, shapes: Shapes) -> dict[str, Any]:
    """Classes are matched by name, so that a ModelNet40 classifier can be tried on ModelNet10."""
    known, asked = model.architecture.classes, [shapes.classes[label] for label in shapes.labels]
    if unknown := sorted(set(asked) - set(known)):
        raise InputError(f"{name}: knows no class {unknown[0]!r}; packs name theirs in {NAMES}")
    labels = np.array([known.index(each) for each in asked])
    predicted, embeddings = classify(model, shapes.points)
    return {
        "shapes": len(labels),
        "accuracy": float((predicted == labels).mean()),
        "class_accuracy": class_accuracy(predicted, labels),
        "retrieval_map": mean_average_precision(embeddings, labels),
    }


def _part_rows(folder: Path, request: Request, progress: Progress) -> list[dict[str, Any]]:
    models = {name: as_model(name, request.device) for name in request.models}
    if not models or not all(model.segmenter for model in models.values()):
        raise InputError("ShapeNetPart needs a --model from pointlk pretrain on ShapeNetPart")
    if not (listed := list_shapes(folder, "test")):
        raise InputError(f"{folder}: its test split is empty")
    shapes, rows = load_shapes(listed), []
    for number, (name, model) in enumerate(models.items()):
        progress(name, number / len(models))
        rows.append(
            {"model": name, "shapes": len(listed)} | mean_ious(segment(model, shapes), shapes)
        )
    return rows
