"""What `train` and `finetune` share: a model's parts as tasks, and its card's account."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...backbones import Model, PointNet, create_backbone
from ...backbones.model import SCAN_CELLS
from ...backbones.presets import presets
from ...data import InputError
from ...registration.search import Cue
from .data.scan_pairs import (
    LK_BATCH,
    ScanPair,
    contrast_problem,
    copy_problem,
    scan_problem,
    with_reflectance,
)
from .loop import Outcome, Task
from .tasks.descriptor import PatchTask, ReflectancePatchTask
from .tasks.lk import LKTask, ReflectanceLKTask, Sampler

SHAPE_PARTS, REFLECTANCE_PARTS = ("lk", "patches"), ("reflectance-lk", "reflectance-patches")
PARTS = SHAPE_PARTS + REFLECTANCE_PARTS
CELL_CHANNELS = 128  # as many as a cell has points

Tasks = dict[str, Callable[[], Task]]  # by part; made only when wanted, as that can take a while


def check_parts(parts: Sequence[str]) -> None:
    if unknown := [part for part in parts or [""] if part not in PARTS]:
        raise InputError(f"a model has no part {unknown[0]!r}; it has: {', '.join(PARTS)}")


def for_scans(model: Model, training_lk: bool) -> Model:
    """A copy whose LK compares many cells.

    A graph that was sized for whole shapes is of no use in a cell of a hundred points, and is slow
    to retrain. So if LK is to be trained, such features give way to the backbone's slim ones.
    PointNet has no graph, and keeps its layers with fewer channels.
    """
    old = model.architecture
    adapted = model.for_pairs(old.cells if old.cells > 1 else SCAN_CELLS)
    features, settings = adapted.features, old.features
    if training_lk and old.cells == 1:
        if isinstance(features, PointNet):
            features.thin_to(CELL_CHANNELS)
            layers = *features.hidden, features.last
            settings = settings | {"widths": [layer.out_features for layer in layers]}
        elif slim := presets(old.backbone).scans:
            adapted.features, settings = (
                create_backbone(old.backbone, **slim).to(model.device),
                slim,
            )
    adapted.architecture = replace(adapted.architecture, features=settings)
    return adapted.eval()


def scan_tasks(
    model: Model,
    training: list[ScanPair],
    validation: list[ScanPair],
    copies: bool = False,
    lk_batch: int = LK_BATCH,
) -> Tasks:
    cells, device = model.architecture.cells, model.device

    def sampler(pairs: list[ScanPair]) -> Sampler:
        if copies:
            return partial(copy_problem, pairs, device, batch=lk_batch)
        return partial(scan_problem, pairs, cells, device, batch=lk_batch)

    def lit(pairs: list[ScanPair]) -> list[ScanPair]:
        if not (pairs := with_reflectance(pairs)):
            raise InputError("too few of the scans have intensity or colour to learn from")
        return pairs

    def contrast_sampler(pairs: list[ScanPair]) -> Sampler:
        return partial(contrast_problem, lit(pairs), device, batch=lk_batch)

    def reflectance_lk() -> Task:
        assert model.reflectance is not None
        features = model.reflectance.features
        return ReflectanceLKTask(features, contrast_sampler(training), contrast_sampler(validation))

    return {
        "lk": lambda: LKTask(model.features, sampler(training), sampler(validation)),
        "patches": lambda: PatchTask(Cue.shape(model), training, validation),
        "reflectance-lk": reflectance_lk,
        "reflectance-patches": lambda: ReflectancePatchTask(
            Cue.reflectance(model), lit(training), lit(validation)
        ),
    }


def open_run(model: Model, command: str, start: str | Path | None, **recipe: Any) -> dict[str, Any]:
    """Adds a run to the model's card, and gives it. A checkpoint is named without its folder."""
    run = {"command": command, "from": start and Path(start).name, **recipe, "parts": {}}
    model.card.setdefault("training", []).append(run)
    return run


def note_outcome(run: dict[str, Any], task: Task, outcome: Outcome) -> None:
    facts = {"metric": task.metric, "learning_rate": task.learning_rate}
    run["parts"][task.name] = asdict(outcome) | facts


def add_terms(model: Model, terms: str) -> None:
    """Terms pile up: weights stay bound by all the data that they have seen."""
    if terms not in (earlier := model.card.get("terms", "")):
        model.card["terms"] = f"{earlier} {terms}".strip()
