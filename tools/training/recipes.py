"""`train`: from folders of data to a saved model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ...backbones import Architecture, Model, choose_device, load_model, save_model
from ...data import InputError
from ...data.layouts import find_sites
from ...data.modelnet import is_modelnet, load_modelnet
from .lk_task import LKTask, Sampler
from .loop import Outcome, Task, fit
from .objects import object_problem, varied
from .patch_task import PatchTask
from .scan_pairs import ScanPair, pairs_of_scan, pairs_of_shapes, pairs_of_site, scan_problem

PATCHES = {"widths": [32, 64], "pooling": "mean"}
FOR_OBJECTS = Architecture("pointnet", 1, {"widths": [64, 64, 512]}, PATCHES)
FOR_SCANS = Architecture("pointnet", 24, {"widths": [32, 32, 96]}, PATCHES)
PARTS = ("lk", "patches")
SEEN_CLASSES = 20  # the others are left for testing
HELD_OUT = 10  # one in this many shapes or sites
SHAPE_PAIRS = 4000

Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Settings:
    parts: Sequence[str] = PARTS
    minutes: float = 10.0  # for each part
    steps: int | None = None  # for each part, instead of `minutes`; this makes a run repeatable
    seed: int = 0


def train(
    data: Sequence[Path],
    output: Path,
    settings: Settings,
    start: str | Path | None = None,
    device: str | None = None,
    progress: Progress = lambda status, done: None,
) -> dict[str, Outcome]:
    """Train on one ModelNet folder, or on sites and single scans. Saves each improvement."""
    if unknown := set(settings.parts) - set(PARTS):
        raise InputError(f"a model has no part {unknown.pop()!r}; it has: {', '.join(PARTS)}")
    on_objects = len(data) == 1 and is_modelnet(data[0])
    torch.manual_seed(settings.seed)
    model = load_model(start) if start else Model(FOR_OBJECTS if on_objects else FOR_SCANS)
    model.to(choose_device(device))
    rng = np.random.default_rng(settings.seed)
    tasks = (_object_tasks if on_objects else _scan_tasks)(data, model, rng, progress)
    outcomes, history = {}, model.card.setdefault("training", [])
    for part in settings.parts:
        task = tasks[part]()
        run = {"part": part, "data": "ModelNet" if on_objects else "scans", "seed": settings.seed}
        history.append(run)

        def save(outcome: Outcome, run: dict = run, metric: str = task.metric) -> None:
            run.update(asdict(outcome), metric=metric)
            save_model(model, output)

        outcomes[task.name] = fit(
            task,
            minutes=settings.minutes,
            steps=settings.steps,
            seed=settings.seed,
            on_best=save,
            on_step=progress,
        )
        save(outcomes[task.name])
    return outcomes


def _object_tasks(
    data: Sequence[Path], model: Model, rng: np.random.Generator, progress: Progress
) -> dict[str, Callable[[], Task]]:
    progress(f"reading {data[0].name}", 0)
    shapes = load_modelnet(data[0], "train")
    model.card["terms"] = "Trained on ModelNet, which is for academic research only."
    splits = [
        np.array(split) for split in _split(list(shapes.points[shapes.labels < SEEN_CLASSES]))
    ]

    def sampler(split: np.ndarray) -> Sampler:
        return partial(object_problem, split, model.device)

    def pairs(split: np.ndarray) -> list[ScanPair]:
        return pairs_of_shapes(varied(split, min(SHAPE_PAIRS, 4 * len(split)), rng), rng)

    return {
        "lk": lambda: LKTask(model.features, sampler(splits[0]), sampler(splits[1])),
        "patches": lambda: PatchTask(model.describer, pairs(splits[0]), pairs(splits[1])),
    }


def _scan_tasks(
    data: Sequence[Path], model: Model, rng: np.random.Generator, progress: Progress
) -> dict[str, Callable[[], Task]]:
    found = [[path] if path.is_file() else find_sites(path) for path in data]
    paths, groups = [path for each in found for path in each], []
    for index, path in enumerate(paths):
        progress(f"preparing {path.name}", index / len(paths))
        groups.append(pairs_of_scan(path, rng) if path.is_file() else pairs_of_site(path, rng))
    splits = _split([group for group in groups if group])
    training, validation = ([pair for group in split for pair in group] for split in splits)

    def sampler(pairs: list[ScanPair]) -> Sampler:
        return partial(scan_problem, pairs, model.architecture.cells, model.device)

    return {
        "lk": lambda: LKTask(model.features, sampler(training), sampler(validation)),
        "patches": lambda: PatchTask(model.describer, training, validation),
    }


def _split(items: list) -> tuple[list, list]:
    """Training and validation items. Whole shapes or sites are held out, so none is in both."""
    if len(items) < 2:
        raise InputError("training needs at least two shapes, sites or scans: one is held out")
    return [item for n, item in enumerate(items) if n % HELD_OUT != 1], items[1::HELD_OUT]
