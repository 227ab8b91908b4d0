"""`align`: two clouds in, a `Result` out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..backbones import DEFAULT_MODEL, Model
from ..data import InputError, common_unit
from .config import DEFAULTS, Config
from .geometry import se3
from .geometry.threads import serial_blas
from .geometry.voxels import choose_voxel
from .icp.plane_pairs import find_plane_pairs
from .inputs import STAGES, as_clouds, as_model, as_pose, as_stages
from .pipeline import register_objects, register_on_fixed_surfaces
from .preprocess.pair import Pair
from .result import MOST_RIVALS, Movement, Overlap, Residuals, Result, Rival, Step
from .stages import pick_stages
from .stopwatch import Stopwatch
from .verify.covariance import estimate_uncertainty
from .verify.diagnosis import with_cause
from .verify.prior import Prior
from .verify.verdict import Verdict


@serial_blas()
def align(
    source: Any,
    target: Any,
    *,
    model: Model | str | Path = DEFAULT_MODEL,
    stages: Iterable[str] | None = None,
    init: Any = None,
    point_pairs: Any = None,
    distance: float | None = None,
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
        init: a rough 4x4 pose, or its file.
        point_pairs: instead of `init`, (K, 3) source points and the (K, 3) same target points.
        distance: roughly how many metres apart the two stations were.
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
    pose = as_pose(init, point_pairs, levelled)
    if cells is not None and cells < 1:
        raise InputError("LK needs at least one cell")
    clock.start("read")
    clouds = as_clouds(source, target)
    unit = common_unit(*clouds, units)
    clock.start("prepare")
    pair = Pair.of(*clouds, choose_voxel([cloud.points for cloud in clouds]), levelled, config)
    name = "in memory" if isinstance(model, Model) else str(model)
    result = align_prepared(pair, network, unit, chosen, pose, distance, cells, clock)
    return replace(result, settings={"model": name, **result.settings})


def align_prepared(
    pair: Pair,
    model: Model,
    unit: float = 1.0,
    stages: tuple[str, ...] = STAGES,
    pose: np.ndarray | None = None,
    distance: float | None = None,
    cells: int | None = None,
    clock: Stopwatch | None = None,
) -> Result:
    """`align`, for scans that are prepared already. `unit` is metres per length."""
    clock, cells = clock or Stopwatch(), cells or model.architecture.cells
    clock.start("prepare")
    pair, register = replace(pair, unit=unit), register_on_fixed_surfaces
    points = max(scan.fine.weights.sum() for scan in (pair.source, pair.target))
    if cells == 1 and points <= pair.config.lk.max_object_points:
        register = register_objects
    verdict = register(
        pair, Prior.of(pair, pose, distance), pick_stages(stages, model, cells, clock)
    )
    settings = {
        "stages": list(stages),
        "levelled": pair.levelled,
        "cells": cells,
        "device": str(model.device),
        "metres_per_unit": unit,
        "voxel_metres": pair.voxel * unit,
    }
    return _as_result(pair, with_cause(pair, verdict), clock, settings)


def measure_residuals(
    pair: Pair, transform: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` (M, 3) places in the target's file, and the (M,) residuals there."""
    planes = find_plane_pairs(pair, pair.to_local(transform), count).without_edges()
    return planes.points + pair.target.origin, planes.residuals


def _as_result(pair: Pair, verdict: Verdict, clock: Stopwatch, settings: dict) -> Result:
    """In the files' coordinates and in true units."""
    best = verdict.best

    def apart(pose: np.ndarray) -> tuple[float, float]:
        degrees, length = se3.pose_error(best.pose, pose, pair.source.centre)
        return degrees, length * pair.unit

    return Result(
        transform=pair.to_files(best.pose),
        status=verdict.status,
        reasons=tuple(map(str, verdict.findings)),
        reason_codes=tuple(finding.reason for finding in verdict.findings),
        overlap=Overlap(*best.evidence.overlap),
        residuals=_residuals(1000 * pair.unit * best.evidence.planes.without_edges().residuals),
        uncertainty=estimate_uncertainty(pair, best),
        movement=Movement(*apart(pair.as_given)),
        rivals=tuple(
            Rival(pair.to_files(rival.pose), *apart(rival.pose)[::-1])
            for rival in verdict.rivals[:MOST_RIVALS]
        ),
        steps=tuple(Step(step.stage, pair.to_files(step.transform)) for step in best.history),
        seconds=clock.seconds(),
        settings=settings,
    )


def _residuals(millimetres: np.ndarray) -> Residuals | None:
    if not len(millimetres):
        return None
    median, p95 = np.quantile(np.abs(millimetres), [0.5, 0.95]).tolist()
    return Residuals(float(np.sqrt(np.mean(millimetres**2))), median, p95)
