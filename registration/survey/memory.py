"""What a run takes over from the job's last one: the frame, the poses and the links."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...data import InputError
from ..geometry import se3
from .control import Grid
from .datum import Frame
from .instructions import Instructions
from .link import Link
from .result import Datum, LinkReport, Survey
from .sources import Finder
from .stations import Stations

# For a link of version 1, which saved no weights.
NOMINAL_DEGREES, NOMINAL_METRES = 0.005, 0.002


def frame_of(
    earlier: Survey | None, stations: Stations, reference: str | Path | None, readjust: bool
) -> Frame:
    sources, find = stations.sources, Finder(stations.sources)
    poses = {
        n: s.earlier.pose for n, s in enumerate(sources) if s.earlier and s.earlier.pose is not None
    }
    datum: Datum = earlier.datum if earlier and poses else "station"
    if len(poses) == 1 and datum == "station":  # a reference alone has nothing to lose
        poses = {}
    maps = [number for number, source in enumerate(sources) if source.is_map]
    if len(maps) > 1 or (maps and reference is not None):
        raise InputError("a job's datum is its one map, and no other scan can be the reference")
    last = find.get(earlier.reference) if earlier else None
    asked = maps[0] if maps else last if reference is None else find(reference)
    moves = asked != last or (not maps and reference is not None and datum == "control")
    if poses and moves and datum == "control" and not maps:
        raise InputError("the job's datum is its control, so --reference has nothing to fix")
    if poses and moves and not readjust:
        raise InputError(
            f"{sources[asked or 0].name} is not the job's datum; --readjust makes it so"
        )
    if moves or not poses:
        asked = stations.readable[0] if asked is None else asked
        if fault := sources[asked].fault:
            raise InputError(fault)
        start = {asked: np.eye(4)}
        return Frame("map" if maps else "station", asked, start, start if maps else {}, Grid())
    assert earlier is not None
    grid, order = Grid(**earlier.settings.get("grid", {})), sorted(poses, key=lambda n: n != asked)
    grounded = grid.poses_to_ground(np.array([poses[n] for n in order]), stations.positions[order])
    start = dict(zip(order, grounded, strict=True))
    return Frame(datum, asked, start, {n: np.eye(4) for n in maps} if readjust else start, grid)


def links_of(earlier: Survey | None, stations: Stations, told: Instructions) -> Iterator[Link]:
    """Those in use between scans that are unchanged, unless the user now says otherwise."""
    numbers = {source.name: n for n, source in enumerate(stations.sources) if source.earlier}
    given = {frozenset(pair) for pair in told.given if not _faulty(stations, pair)}
    for report in earlier.links if earlier else ():
        if report.outcome != "used" or not {report.source, report.target} <= numbers.keys():
            continue
        ends = frozenset(pair := (numbers[report.source], numbers[report.target]))
        overruled = ends in told.disabled or ends in given or report.forced > (ends in told.forced)
        # A link of version 1 is made again, with its weights, if its scans are still there.
        if not overruled and (report.information is not None or _faulty(stations, pair)):
            yield _link(report, pair, stations)


def _faulty(stations: Stations, pair: tuple[int, int]) -> bool:
    return any(stations.sources[end].fault for end in pair)


def _link(report: LinkReport, pair: tuple[int, int], stations: Stations) -> Link:
    ours, theirs = (stations.summaries[end].position for end in pair)
    midway = (se3.apply(report.transform, ours[None])[0] + theirs) / 2
    sigmas = np.repeat([np.radians(NOMINAL_DEGREES), NOMINAL_METRES / stations.unit], 3)
    return Link(
        *pair,
        basis=report.basis,
        start=report.transform,
        transform=report.transform,
        status="aligned",
        reason=report.reason,
        rivals=np.empty((0, 4, 4)),
        observable=report.observable,
        centre=midway if report.centre is None else report.centre,
        information=np.diag(sigmas**-2) if report.information is None else report.information,
        overlap=report.overlap,
        rms_mm=np.nan if report.rms_mm is None else report.rms_mm,
        exhaustive=report.unambiguous,
        forced=report.forced,
    )
