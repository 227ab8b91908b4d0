"""`pretrain`: from a folder of labelled shapes to a saved backbone with its head."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...backbones import Architecture, Model, find_checkpoint, load_model, save_model
from ...backbones.devices import keeping_random_state, seed_generators
from ...data import InputError, check_output
from ...data.datasets.shapenet_part import PART_COUNTS, is_shapenet_part, list_shapes, load_shapes
from ...data.modelnet import Shapes, load_modelnet
from . import distributed
from .journal import Journal
from .loop import Outcome, check_length, fit
from .parts import add_terms, note_outcome, open_run
from .recipes import MODELNET_TERMS
from .tasks.classification import ClassTask
from .tasks.segmentation import PartTask

HELD_OUT = 25  # one in this many training shapes
TERMS = {
    "ModelNet": MODELNET_TERMS,
    "ShapeNetPart": "Trained on ShapeNetPart, which is for non-commercial research and education.",
}


@dataclass(frozen=True)
class Recipe:
    backbone: str = "pointnet"
    settings: dict[str, Any] = field(default_factory=dict)  # that differ from its presets
    minutes: float = 10.0
    steps: int | None = None  # instead of `minutes`; this makes a run repeatable
    seed: int = 0
    up: str = "auto"
    start: str | None = None  # a model whose backbone's layers are taken over, where they fit


def pretrain(
    folder: Path,
    output: Path,
    recipe: Recipe,
    device: str | None = None,
    progress: Callable[[str, float], None] = lambda status, done: None,
    resume: bool = False,
) -> tuple[str, Outcome]:
    """Train a classifier on ModelNet, or a segmenter on ShapeNetPart. Saves each improvement.

    Gives the name of the validation metric, and the outcome. The test split is never read.
    """
    check_length(recipe.minutes, recipe.steps)
    check_output(output, [folder, find_checkpoint(recipe.start) if recipe.start else None])
    data = "ShapeNetPart" if is_shapenet_part(folder) else "ModelNet"
    with keeping_random_state():  # refuses bad settings before reading
        _model(Architecture.for_classes(recipe.backbone, ["any"]), recipe)
    names = [folder.resolve().name]
    settings = asdict(recipe) | {"data": names}
    with distributed.joined(device) as chosen, Journal(output, settings, resume) as journal:
        progress(f"reading {folder.name}", 0)
        seed_generators(recipe.seed, chosen)
        task = (_part_task if data == "ShapeNetPart" else _class_task)(folder, recipe)
        model = task.network.to(chosen)
        counts = {"shapes": len(task.training.labels), "held_out": len(task.validation.labels)}
        facts = asdict(recipe) | {"minutes": None if recipe.steps else recipe.minutes} | counts
        del facts["start"]  # it may be a path, which a card does not keep
        run = open_run(model, "pretrain", recipe.start, data=names, **facts)
        add_terms(model, TERMS[data])

        def save(outcome: Outcome) -> None:
            note_outcome(run, task, outcome)
            save_model(model, output)

        outcome = fit(
            task,
            minutes=recipe.minutes,
            steps=recipe.steps,
            seed=recipe.seed,
            on_best=save,
            on_step=progress,
            journal=journal,
        )
        if distributed.is_first():
            save(outcome)
    return task.metric, outcome


def _class_task(folder: Path, recipe: Recipe) -> ClassTask:
    shapes = load_modelnet(folder, "train", recipe.up)
    training, validation = (
        Shapes(shapes.points[rows], shapes.labels[rows], shapes.classes)
        for rows in _split(len(shapes.labels), folder)
    )
    model = _model(Architecture.for_classes(recipe.backbone, shapes.classes), recipe)
    return ClassTask(model, training, validation)


def _part_task(folder: Path, recipe: Recipe) -> PartTask:
    if recipe.settings.get("width"):
        raise InputError("the segmentation head takes the last layer's place, so there is no width")
    model = _model(Architecture.for_parts(recipe.backbone, PART_COUNTS), recipe)
    training, validation = list_shapes(folder, "train"), list_shapes(folder, "val")
    if not (training and validation):
        splits = _split(len(training), folder)
        training, validation = ([training[row] for row in rows] for rows in splits)
    return PartTask(model, load_shapes(training), load_shapes(validation))


def _model(architecture: Architecture, recipe: Recipe) -> Model:
    try:
        model = Model(replace(architecture, features=architecture.features | recipe.settings))
    except (TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{recipe.backbone} cannot take {recipe.settings}: {cause}") from error
    if recipe.start:
        start, own = load_model(recipe.start), model.features.state_dict()
        fitting = {
            key: weights
            for key, weights in start.features.state_dict().items()
            if key in own and own[key].shape == weights.shape
        }
        if not any(weights.ndim == 2 for weights in fitting.values()):
            raise InputError(f"{recipe.start}: none of its layers fits this {recipe.backbone}")
        model.features.load_state_dict(fitting, strict=False)
        model.card = start.history()
    return model


def _split(count: int, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on and to validate on."""
    if count < 2:
        raise InputError(f"{folder}: needs at least two training shapes, since one is held out")
    held = np.arange(count) % HELD_OUT == 1
    return np.flatnonzero(~held), np.flatnonzero(held)
