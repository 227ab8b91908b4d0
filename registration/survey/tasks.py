"""What a worker does with one scan, or with two. The worker is each task's last argument."""

import json
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import common_unit
from ...data.record_store import Record, digest
from ..api import align_prepared
from ..geometry import choose_voxel
from ..inputs import STAGES
from ..preprocess import Pair
from ..reasons import Reason
from .link import Basis, Ends, Link
from .periods import Period, repeat_of
from .scan_summary import ScanSummary, lies_on
from .sources import Source
from .targets import find_targets
from .walls import unrolled
from .workers import Worker

TYPICAL = 1.3  # times the median voxel size, either way
READER_VERSION = 2  # raise it when a file may be read into other coordinates than before
TARGETS_VERSION = 1  # and this when other targets may be found
UNSURE = "the scans fit at the predicted pose, but do not confirm it"


class Request(NamedTuple):
    """For an alignment of (source, target)."""

    pair: Ends
    basis: Basis = Basis.SEARCH
    start: np.ndarray | None = None  # (4, 4)
    within: float | None = None  # metres by which it may be off
    stages: tuple[str, ...] = STAGES


def measure(
    voxel: float, units: str | None, key: str, first: Record | None, source: Source, worker: Worker
) -> list[Record]:
    """`first` is any summary by the first reader, whose key is the bare fingerprint.

    That reader missed some offsets and headings, and links between such points are wrong now.
    """
    cloud = source.read()
    common_unit(cloud, cloud, units)  # refuses degrees, which takes the points
    size = choose_voxel([cloud.points])
    if not (first and lies_on(first["outline"], cloud, voxel)):
        key = digest(key, READER_VERSION)
    if 1 / TYPICAL**2 < size / (voxel or size) < TYPICAL**2:  # spares reading the file again
        worker.scan(source, voxel or size, cloud)
    if cloud.intensity is not None:  # its links are not those made by shape alone
        key = digest(key, "intensity")
    unit = None if cloud.unit_assumed else cloud.metres_per_unit
    return [{"voxel": size, "unit": unit or 0.0, "key": key}]


def summarise(voxel: float, source: Source, worker: Worker) -> list[Record]:
    scan = worker.scan(source, voxel)
    estimated = scan.sensor_origin is None or scan.sensor_estimated
    walls = {"picture": unrolled(scan), "estimated": estimated}
    return [ScanSummary.of(scan, worker.model)._asdict(), Period.of(scan)._asdict(), walls]


def search_for_targets(voxel: float, unit: float, source: Source, worker: Worker) -> list[Record]:
    scan = worker.scan(source, voxel, cloud := source.read())
    scanner = None if scan.sensor_origin is None else scan.origin + scan.sensor_origin
    return [{"found": json.dumps([asdict(each) for each in find_targets(cloud, unit, scanner)])}]


def align(
    request: Request, ends: list[Source], voxel: float, unit: float, levelled: bool, worker: Worker
) -> Link:
    pair, basis, start, within, stages = request
    source, target = (worker.scan(each, voxel) for each in ends)
    run = partial(align_prepared, Pair(source, target, levelled), worker.model, unit, pose=start)
    link = Link.of(pair, basis, start, run(stages, init_within=within))
    if basis == Basis.PREDICTED and link.refutes_start(voxel):
        # Between far stations ICP can leave a right pose, so that pose is judged as it stands.
        unmoved = run(())
        if unmoved.status != "failed" or unmoved.reason_codes[0] == Reason.NOT_CONVERGED:
            link = replace(Link.of(pair, basis, start, unmoved), status="ambiguous", reason=UNSURE)
    return replace(link, within=within or np.inf)


def find_repeat(
    link: Link,
    ends: list[Source],
    voxel: float,
    axis: np.ndarray,
    periods: list[float],
    worker: Worker,
) -> float:
    """The period by which the link can slip and fit as well, or 0."""
    source, target = (worker.scan(each, voxel) for each in ends)
    return repeat_of(source, target, link.transform, axis, periods) or 0.0
