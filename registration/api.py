"""`align`: two clouds in, a `Result` out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..backbones import DEFAULT_MODEL, Model
from .config import DEFAULTS, Config
from .geometry.threads import serial_blas
from .inputs import STAGES, as_model, as_stages
from .object_pipeline import register_objects
from .pipeline import register_scans
from .preprocess.pair import Pair
from .reasons import Finding, Reason
from .reporting import as_result, held_to_tolerance
from .result import Result
from .stages import pick_stages
from .stopwatch import Stopwatch
from .task import Task, prepare_task
from .verify.diagnosis import with_cause
from .verify.prior import Prior


def align(
    source: Any,
    target: Any,
    *,
    model: Model | str | Path = DEFAULT_MODEL,
    stages: Iterable[str] | None = None,
    init: Any = None,
    init_within: float | None = None,
    point_pairs: Any = None,
    distance: float | None = None,
    ignore: Any = None,
    stable: Any = None,
    tolerance_mm: float | None = None,
    intensity: Any = True,
    levelled: bool = False,
    units: str | None = None,
    cells: int | None = None,
    device: str | torch.device | None = None,
    progress: Callable[[str], None] | None = None,
    config: Config = DEFAULTS,
) -> Result:
    """Find the transform that takes `source` into the frame of `target`, and judge it.

    Args:
        source, target: (N, 3) arrays or tensors, clouds, or paths. They are never changed.
        model: a shipped model's name, a checkpoint's path, or a `Model`.
        stages: any of "search", "lk" and "refine"; all by default. With none, `init` is only
            assessed. Without "search" or a prior pose, the start is matched centroids.
        init: a rough 4x4 pose, or its file. Alone, it never settles what the scans leave open.
        init_within: the most metres by which `init` may be off, at the source's centre.
        point_pairs: instead of `init`, (K, 3) source points and the (K, 3) same target points.
            A blunder among them is named and left out, and the rest give their own accuracy.
        distance: roughly how many metres apart the two stations were.
        ignore: ground to leave out, in the target's coordinates: a box of six numbers (two
            opposite corners), a cloud or its path, or a list of these.
        stable: ground known not to have moved, given likewise. The final fit uses no other.
        tolerance_mm: the result is not aligned unless its 95% position bound is within this.
        intensity: by default it is used if both scans have it, or colour. False turns it off.
            Beside arrays, give (source's values, target's values): (N,) each, or (N, 3) colours.
        levelled: turn about z alone.
        units: of coordinates whose file does not say: "m" (default), "mm", "cm", "ft", "us-ft".
        cells: how many LK compares; 1 is the whole cloud. By default, as the model was trained.
        device: where the networks run. By default CUDA, if there is one.
        progress: called with each stage's name as it starts.
        config: the tuned numbers, for experiments. Its fields may change between releases.

    Raises:
        InputError: for input that cannot be aligned at all. A poor fit is a status, not an error.
    """
    network = as_model(model, device)
    task = prepare_task(
        source,
        target,
        stages=as_stages(stages, network),
        init=init,
        init_within=init_within,
        point_pairs=point_pairs,
        distance=distance,
        ignore=ignore,
        stable=stable,
        tolerance_mm=tolerance_mm,
        intensity=intensity,
        levelled=levelled,
        units=units,
        cells=cells,
        progress=progress,
        config=config,
    )
    return solve_task(task, network, "in memory" if isinstance(model, Model) else model, progress)


@serial_blas()
def solve_task(
    task: Task, model: Model, name: str | Path, progress: Callable[[str], None] | None = None
) -> Result:
    """The part of `align` that needs the networks. `name` is the model's, for the result."""
    result = align_prepared(
        task.pair,
        model,
        task.unit,
        as_stages(task.stages, model),
        task.pose,
        task.distance,
        task.cells,
        Stopwatch(progress),
        task.init_within,
    )
    later = {stage: task.seconds.get(stage, 0) + each for stage, each in result.seconds.items()}
    result = replace(
        result,
        seconds=task.seconds | later,
        settings={"model": str(name), **result.settings, **task.settings},
        pairs_left_out=tuple(task.blunders),
    )
    for blunder in task.blunders.items():
        result = result.with_finding(Finding(Reason.PAIR_LEFT_OUT, blunder))
    return held_to_tolerance(task.tolerance_mm, result)


def align_prepared(
    pair: Pair,
    model: Model,
    unit: float = 1.0,
    stages: tuple[str, ...] = STAGES,
    pose: np.ndarray | None = None,
    distance: float | None = None,
    cells: int | None = None,
    clock: Stopwatch | None = None,
    init_within: float | None = None,
) -> Result:
    """`align`, for scans that are prepared already. `unit` is metres per length."""
    clock, cells = clock or Stopwatch(), cells or model.architecture.cells
    clock.start("prepare")
    pair = replace(pair, unit=unit, reads_reflectance=model.reflectance is not None)
    register = register_scans
    points = max(scan.fine.weights.sum() for scan in (pair.source, pair.target))
    if cells == 1 and points <= pair.config.lk.max_object_points:
        pair, register = replace(pair, reads_reflectance=False), register_objects
    verdict = register(
        pair, Prior.of(pair, pose, distance, init_within), pick_stages(stages, model, cells, clock)
    )
    settings = {
        "stages": list(stages),
        "levelled": pair.levelled,
        "intensity": pair.has_intensity,
        "cells": cells,
        "device": str(model.device),
        "metres_per_unit": unit,
        "voxel_metres": pair.voxel * unit,
    }
    return as_result(pair, with_cause(pair, verdict), clock, settings)
