"""All that `align` does before it needs a network. Importing this does not import PyTorch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data import Cloud, InputError, common_unit
from .config import DEFAULTS, Config
from .geometry.threads import serial_blas
from .geometry.voxels import choose_voxel
from .inputs import as_clouds, as_pose, as_stages, check_positive
from .picks import as_picks, fit_picks
from .preprocess.pair import Pair
from .preprocess.scan import prepare
from .regions import Region, as_regions, mask_of
from .stopwatch import Stopwatch


@dataclass(frozen=True)
class Task:
    """Two prepared scans, and what is asked of them."""

    pair: Pair
    unit: float  # metres per length
    stages: tuple[str, ...] | None  # None for all that the model can do
    pose: np.ndarray | None  # (4, 4) between the files
    init_within: float | None
    distance: float | None
    cells: int | None
    tolerance_mm: float | None
    blunders: dict[int, float]  # among the point pairs
    settings: dict[str, Any]  # for the result
    seconds: dict[str, float]  # by stage, so far


@serial_blas()
def prepare_task(
    source: Any,
    target: Any,
    *,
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
    progress: Callable[[str], None] | None = None,
    config: Config = DEFAULTS,
) -> Task:
    """The arguments are those of `align`."""
    clock, chosen = Stopwatch(progress), None if stages is None else as_stages(stages)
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
    asked = {
        "init_within_metres": init_within,
        "ignored_regions": len(ignored),
        "stable_regions": len(still),
        "tolerance_mm": tolerance_mm,
    }
    return Task(
        pair,
        unit,
        chosen,
        pose,
        init_within,
        distance,
        cells,
        tolerance_mm,
        blunders,
        settings={key: value for key, value in asked.items() if value},
        seconds=clock.seconds(),
    )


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
