"""`align`: two clouds in, a `Result` out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..backbones import DEFAULT_MODEL, Model
from ..data import Cloud, InputError, common_unit
from .config import DEFAULTS, Config
from .geometry.threads import serial_blas
from .geometry.voxels import choose_voxel
from .icp.plane_pairs import find_plane_pairs
from .inputs import STAGES, as_clouds, as_model, as_pose, as_stages, check_positive
from .object_pipeline import register_objects
from .picks import as_picks, fit_picks
from .pipeline import register_scans
from .preprocess.pair import Pair
from .preprocess.scan import prepare
from .reasons import Finding, Reason
from .regions import Region, as_regions, mask_of
from .reporting import as_result, held_to_tolerance
from .result import Result
from .stages import pick_stages
from .stopwatch import Stopwatch
from .verify.diagnosis import with_cause
from .verify.prior import Prior


@serial_blas()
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
    clock, network = Stopwatch(progress), as_model(model, device)
    chosen = as_stages(stages, network)
    if init is not None and point_pairs is not None:
        raise InputError("give a starting matrix or point pairs, not both")
    pose, picks = as_pose(init), None if point_pairs is None else as_picks(point_pairs)
    if init_within is not None and init is None:
        raise InputError("--init-within says how good a starting matrix is, so it needs --init")
    check_positive(init_within, "--init-within", "metres")
    check_positive(tolerance_mm, "the tolerance", "millimetres")
    if cells is not None and cells < 1:
        raise InputError("LK needs at least one cell")
    clock.start("read")
    ignored, still = as_regions(ignore, "ignore"), as_regions(stable, "stable")
    clouds = as_clouds(source, target, intensity)
    unit = common_unit(*clouds, units)
    blunders: dict[int, float] = {}
    if picks is not None:
        picked = fit_picks(picks, levelled, unit)
        pose, init_within, blunders = picked.transform, picked.within, picked.left_out
    clock.start("prepare")
    pair = _prepared(clouds, ignored, levelled, config)
    pair = _with_stable(pair, still, clouds[1])
    result = align_prepared(pair, network, unit, chosen, pose, distance, cells, clock, init_within)
    asked = {
        "init_within_metres": init_within,
        "ignored_regions": len(ignored),
        "stable_regions": len(still),
        "tolerance_mm": tolerance_mm,
    }
    name = "in memory" if isinstance(model, Model) else str(model)
    settings = {"model": name, **result.settings, **{key: n for key, n in asked.items() if n}}
    result = replace(result, settings=settings, pairs_left_out=tuple(blunders))
    for blunder in blunders.items():
        result = result.with_finding(Finding(Reason.PAIR_LEFT_OUT, blunder))
    return held_to_tolerance(tolerance_mm, result)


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


def measure_residuals(
    pair: Pair, transform: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` (M, 3) places in the target's file, and the (M,) residuals there."""
    planes = find_plane_pairs(pair, pair.to_local(transform), count).without_edges()
    return planes.points + pair.target.origin, planes.residuals


def _prepared(
    clouds: tuple[Cloud, Cloud], ignored: list[Region], levelled: bool, config: Config
) -> Pair:
    source, target = clouds
    voxel = choose_voxel([source.points, target.points])
    if ignore := mask_of(ignored, target, voxel, "ignore"):
        scans = prepare(source, voxel, config), prepare(target, voxel, config, ignore)
        return Pair(*scans, levelled, config=config)
    return Pair.of(source, target, voxel, levelled, config)


def _with_stable(pair: Pair, regions: list[Region], target: Cloud) -> Pair:
    if (inside := mask_of(regions, target, pair.voxel, "stable")) is None:
        return pair
    origin = pair.target.origin
    if pair.target.ignored and not inside(pair.target.fine.points + origin).any():
        raise InputError("stable: all of that ground is ignored too")
    return replace(pair, stable=lambda places: inside(places + origin))
