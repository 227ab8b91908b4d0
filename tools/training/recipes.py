"""`train`: from folders of data to a saved model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...backbones import Architecture, Model, find_checkpoint, load_model, save_model
from ...backbones.devices import seed_generators
from ...data import InputError, check_output
from ...data.datasets.object_pairs import SEEN_CLASSES
from ...data.modelnet import is_modelnet, load_modelnet
from ...registration.search import Cue
from . import distributed
from .budget import Budget
from .data.field_data import SCAN_TERMS, Reading, gather
from .data.field_sites import Progress
from .data.objects import object_problem, varied
from .data.scan_pairs import ScanPair, pairs_of_shapes
from .journal import Journal
from .loop import Outcome, Task, check_length, fit
from .parts import (
    REFLECTANCE_PARTS,
    SHAPE_PARTS,
    Tasks,
    add_terms,
    check_parts,
    for_scans,
    note_outcome,
    open_run,
    scan_tasks,
)
from .tasks.descriptor import PAIRS, VALIDATION_BATCHES, PatchTask
from .tasks.lk_on_shapes import ShapeTask, restart_last_layer

HELD_OUT = 10  # one in this many shapes
SHAPE_PAIRS = 4000  # at most
HELD_OUT_PAIRS = 2 * PAIRS * VALIDATION_BATCHES  # twice what a validation draws
MODELNET_TERMS = "Trained on ModelNet, which is for academic research only."


@dataclass(frozen=True)
class Settings:
    parts: Sequence[str] = SHAPE_PARTS
    minutes: float = 10.0  # for each part
    steps: int | None = None  # for each part, instead of `minutes`; this makes a run repeatable
    seed: int = 0
    backbone: str | None = None  # to train from nothing; by default PointNet
    terms: str | None = None  # of the data, for the model's card


def train(
    data: Sequence[Path],
    output: Path,
    settings: Settings,
    start: str | Path | None = None,
    device: str | None = None,
    progress: Progress = lambda status, done: None,
    resume: bool = False,
) -> dict[str, Outcome]:
    """Train on one ModelNet folder, or on sites and single scans. Saves each improvement."""
    check_parts(settings.parts)
    check_length(settings.minutes, settings.steps)
    on_objects = len(data) == 1 and is_modelnet(data[0])
    if (on_reflectance := set(settings.parts) & set(REFLECTANCE_PARTS)) and on_objects:
        raise InputError(f"{data[0]}: ModelNet's shapes have no reflectance to learn from")
    sites = [] if on_objects else Reading().sites(data)
    inputs = [*data, *(path for site in sites for path in site.files)]
    check_output(output, [*inputs, find_checkpoint(start) if start else None])
    names = [path.resolve().name for path in data]
    recipe = asdict(settings) | {"data": names, "model": start and Path(start).name}
    with distributed.joined(device) as chosen, Journal(output, recipe, resume) as journal:
        seed_generators(settings.seed, chosen)
        model = _first_model(start, settings, on_objects)
        model = (model.with_reflectance() if on_reflectance else model).to(chosen)
        rng = np.random.default_rng(settings.seed)
        if on_objects:
            progress(f"reading {names[0]}", 0)
            tasks, record = _object_tasks(data[0], model, settings.steps, rng)
        else:
            gathered = gather(sites, Reading(), output, None, Budget(), rng, progress)
            tasks = scan_tasks(model, gathered.training, gathered.validation)
            record = gathered.record
        add_terms(model, settings.terms or (MODELNET_TERMS if on_objects else SCAN_TERMS))
        minutes = None if settings.steps else settings.minutes
        run = open_run(
            model, "train", start, data=names, **record, minutes=minutes, seed=settings.seed
        )

        def save(task: Task, outcome: Outcome) -> None:
            note_outcome(run, task, outcome)
            if distributed.is_first():
                save_model(model, output)

        outcomes = {}
        for part in dict.fromkeys(settings.parts):
            progress(f"preparing pairs for {part}", 0)
            task = tasks[part]()
            outcomes[task.name] = fit(
                task,
                minutes=settings.minutes,
                steps=settings.steps,
                seed=settings.seed,
                on_best=partial(save, task),
                on_step=progress,
                journal=journal,
            )
            save(task, outcomes[task.name])
    return outcomes


def _first_model(start: str | Path | None, settings: Settings, on_objects: bool) -> Model:
    backbone = settings.backbone
    if start is None:
        make = Architecture.for_objects if on_objects else Architecture.for_scans
        return Model(make(backbone or Architecture.backbone))
    model = load_model(start)
    if backbone not in (None, own := model.architecture.backbone):
        raise InputError(
            f"{start}: its backbone is {own}, not {backbone}; leave out one of the two"
        )
    if on_objects and model.describer is None:
        restart_last_layer(model.features)
    return model.for_pairs(1) if on_objects else for_scans(model, "lk" in settings.parts)


def _object_tasks(
    folder: Path, model: Model, steps: int | None, rng: np.random.Generator
) -> tuple[Tasks, dict[str, Any]]:
    """And what the card says of the data. Whole shapes of the training split are held out."""
    shapes = load_modelnet(folder, "train")
    seen = shapes.points[shapes.labels < SEEN_CLASSES]
    if len(seen) < 2:
        raise InputError(f"{folder}: training needs at least two shapes: one is held out")
    aside = np.arange(len(seen)) % HELD_OUT == 1
    splits = seen[~aside], seen[aside]
    training, validation = (partial(object_problem, split, model.device) for split in splits)

    def pairs(split: np.ndarray, wanted: int) -> list[ScanPair]:
        count = min(wanted, SHAPE_PAIRS, 4 * len(split))
        if not (made := pairs_of_shapes(varied(split, count, rng), rng)):
            raise InputError(
                f"{folder}: its shapes have too few points for patches; use --parts lk"
            )
        return made

    drawn = max(PAIRS * steps, HELD_OUT_PAIRS) if steps else SHAPE_PAIRS
    tasks: Tasks = {
        "lk": lambda: ShapeTask(model.features, training, validation),
        "patches": lambda: PatchTask(
            Cue.shape(model), pairs(splits[0], drawn), pairs(splits[1], HELD_OUT_PAIRS)
        ),
    }
    classes = len(np.unique(shapes.labels[shapes.labels < SEEN_CLASSES]))
    return tasks, {"classes": classes, "shapes": len(splits[0]), "held_out": len(splits[1])}
