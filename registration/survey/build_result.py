"""A solved network as a `Survey`, in the caller's terms: names, millimetres, pass and fail."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..geometry import se3
from .advice import CONTRADICTED, notes
from .control_report import control_remarks, point_reports
from .datum import Frame
from .link import Basis, Link
from .link_cache import LinkCache
from .loops import find_loops
from .pose_graph import PoseGraph
from .result import TOLERANCE_MM, LinkReport, LoopReport, Outcome, Station, Survey
from .settings import Settings
from .solution import Solution
from .stations import Stations
from .targets import Sighting

BOUND = 2.0  # standard deviations


def build_result(
    cache: LinkCache,
    graph: PoseGraph,
    frame: Frame,
    solution: Solution,
    picks: list[tuple[Sighting, ...]],
    settings: Settings,
    model: str,
    stopped: bool,
) -> Survey:
    stations, placement, used = cache.stations, solution.placement, set(graph.used)
    tolerance = settings.tolerance_mm or TOLERANCE_MM
    poses = np.where(placement.placed[:, None, None], solution.fit.poses, graph.poses)
    groups = np.where(placement.placed, -1, graph.groups)
    adjusted = replace(graph, poses=poses, groups=groups)
    links = _reported_links(cache.links, used)
    reports = _station_reports(stations, frame, solution, picks)
    worded = zip(reports, notes(cache, graph, solution, stopped), strict=True)
    points = tuple(point_reports(solution, stations, tolerance))
    return Survey(
        reference=settings.earlier["reference"]
        if frame.reference is None
        else stations.names[frame.reference],
        stations=tuple(replace(each, note=note, advice=advice) for each, (note, advice) in worded),
        links=tuple(
            _link_report(each, each in used, adjusted, stations, tolerance) for each in links
        ),
        loops=tuple(_loop_reports(graph, stations, tolerance)),
        alignments_made=cache.made,
        alignments_reused=cache.reused,
        settings={"model": model, **_saved(cache, solution), **settings.saved(placement.control)},
        datum=placement.datum,
        control=points,
        remarks=tuple(control_remarks(points, solution, stations, settings, tolerance)),
    )


def _saved(cache: LinkCache, solution: Solution) -> dict[str, Any]:
    stations, tilts = cache.stations, solution.network.tilts
    return {
        "metres_per_unit": stations.unit,
        "voxel_metres": stations.voxel * stations.unit,
        "map": next((each.name for each in stations.sources if each.is_map), None),
        "grid": asdict(solution.placement.grid),
        "level_stations": len(tilts),
        "level_sigma_arcsec": 3600 * np.degrees(max(tilts.values())) if tilts else None,
        **{
            key: sorted(sorted(stations.names[end] for end in pair) for pair in pairs)
            for key, pairs in [
                ("disabled_links", cache.told.disabled),
                ("forced_links", cache.told.forced),
            ]
        },
    }


def _reported_links(links: list[Link], used: set[Link]) -> list[Link]:
    """Those used or rejected and, for any other pair, the attempt that found most overlap."""
    shown = [link for link in links if link.can_place or link in used]
    covered = {frozenset(link.pair) for link in shown}
    others = {
        frozenset(link.pair): link
        for link in sorted(links, key=lambda link: link.overlap)
        if link.basis != Basis.HYPOTHESIS and frozenset(link.pair) not in covered
    }
    return sorted([*shown, *others.values()], key=lambda link: sorted(link.pair))


def _station_reports(
    stations: Stations, frame: Frame, solution: Solution, picks: list[tuple[Sighting, ...]]
) -> Iterator[Station]:
    placement = solution.placement
    poses = placement.grid.poses_to_grid(solution.fit.poses, stations.positions)
    variances = np.einsum("sii->si", solution.covariances).reshape(-1, 2, 3).sum(2).clip(0)
    bounds = 1000 * BOUND * np.sqrt(variances) * [np.degrees(1), stations.unit]
    for number, (source, summary) in enumerate(
        zip(stations.sources, stations.summaries, strict=True)
    ):
        station = Station(
            *(source.name, source.path, source.scan, None, None, None),
            estimated=bool(stations.estimated[number]),
            readable=not source.fault,
            columns=source.columns,
            content=source.content or None,
            stamp=source.stamp,
            targets=stations.targets.get(number),
            picks=picks[number],
            outline=summary.outline,
        )
        if not placement.placed[number]:
            yield station
            continue
        pose, (mdeg, mm), earlier = poses[number], bounds[number].tolist(), source.earlier
        if number != frame.reference and solution.network.fixed[number]:
            mdeg = mm = None  # nothing ties it to the datum but the job's word
        if kept := bool(number in frame.held and earlier and earlier.pose is not None):
            assert earlier is not None and earlier.pose is not None
            pose = earlier.pose
            if earlier.precision_mm is not None:  # later links have not made its pose any better
                mdeg, mm = earlier.precision_mdeg, earlier.precision_mm
        position = se3.apply(pose, summary.position[None])[0]
        yield replace(
            station, pose=pose, position=position, precision_mm=mm, precision_mdeg=mdeg, kept=kept
        )


def _link_report(
    link: Link, used: bool, graph: PoseGraph, stations: Stations, tolerance: float
) -> LinkReport:
    outcome: Outcome = "used" if used else "rejected" if link.status == "aligned" else link.status
    mdeg = mm = None
    if link.status == "aligned" and graph.connects(link.pair):
        degrees, length = link.pose_error(link.transform, graph.predict(link.pair))
        mdeg, mm = 1000 * degrees, 1000 * stations.unit * length
    return LinkReport(
        source=stations.names[link.source],
        target=stations.names[link.target],
        basis=link.basis,
        outcome=outcome,
        reason=CONTRADICTED if outcome == "rejected" else link.reason,
        transform=link.transform,
        overlap=link.overlap,
        rms_mm=None if np.isnan(link.rms_mm) else link.rms_mm,
        correction_mm=mm,
        correction_mdeg=mdeg,
        unambiguous=link.unambiguous and link.basis != Basis.NEIGHBOURS,
        observable=bool(link.observable),
        forced=bool(link.forced),
        passes=mm <= tolerance if used and mm is not None else None,
        centre=link.centre if used else None,
        information=link.information if used else None,
    )


def _loop_reports(graph: PoseGraph, stations: Stations, tolerance: float) -> Iterator[LoopReport]:
    observable = [link for link in graph.used if link.observable]
    in_use = find_loops(len(stations.names), observable, stations.voxel)
    for loops, judged in (graph.open_loops, False), (in_use, True):
        for loop in loops:
            degrees, length = se3.pose_error(loop.misclosure, np.eye(4), at=np.zeros(3))
            names, mm = (
                tuple(stations.names[n] for n in loop.stations),
                1000 * stations.unit * length,
            )
            yield LoopReport(
                names, mm, 1000 * degrees, loop.closes, mm <= tolerance if judged else None
            )
