"""A finished pose graph as a `Survey`, in the caller's terms: names, millimetres and reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..geometry import se3
from .link import Basis, Link
from .link_cache import LinkCache
from .link_graph import LinkGraph
from .loops import find_loops
from .pose_graph import PoseGraph
from .result import LinkReport, LoopReport, Outcome, Station, Survey
from .stations import Stations

CONTRADICTED = "the pair fits, but other links or scans contradict it"
DEGENERATE = "the scans leave a direction free, which stays as a given matrix has it"
STOPPED = "the survey was stopped before it was placed"


def build_result(
    cache: LinkCache, graph: PoseGraph, reference: int, stopped: bool, settings: dict[str, Any]
) -> Survey:
    stations, links = cache.stations, _reported_links(cache.links, graph)
    made = sum(link.basis != Basis.NEIGHBOURS for link in cache.links) - cache.reused
    return Survey(
        reference=stations.names[reference],
        stations=tuple(_station_reports(cache, graph, links, reference, stopped)),
        links=tuple(_link_report(link, graph, stations) for link in links),
        loops=tuple(_loop_reports(graph, stations)),
        alignments_made=made,
        alignments_reused=cache.reused,
        settings=settings,
    )


def _reported_links(links: list[Link], graph: PoseGraph) -> list[Link]:
    """Those used or rejected and, for any other pair, the attempt that found most overlap."""
    shown = [link for link in links if link.can_place or link in graph.used]
    covered = {frozenset(link.pair) for link in shown}
    others = {
        frozenset(link.pair): link
        for link in sorted(links, key=lambda link: link.overlap)
        if link.basis != Basis.HYPOTHESIS and frozenset(link.pair) not in covered
    }
    return sorted([*shown, *others.values()], key=lambda link: sorted(link.pair))


def _station_reports(
    cache: LinkCache, graph: PoseGraph, links: list[Link], reference: int, stopped: bool
) -> Iterator[Station]:
    sources, summaries = cache.stations.sources, cache.stations.summaries
    observed = LinkGraph(len(sources), [link for link in graph.used if link.observable]).groups()
    for number, (source, summary) in enumerate(zip(sources, summaries, strict=True)):
        pose = position = None
        if graph.connects((number, reference)):
            pose = np.eye(4) if number == reference else graph.predict((number, reference))
            position = se3.apply(pose, summary.position[None])[0]
            note = None if observed[number] == observed[reference] else DEGENERATE
        else:
            note = STOPPED if stopped else _why_unplaced(number, cache, graph, links)
        yield Station(source.name, source.path, source.scan, pose, position, summary.outline, note)


def _why_unplaced(station: int, cache: LinkCache, graph: PoseGraph, links: list[Link]) -> str:
    if (size := (graph.groups == graph.groups[station]).sum()) > 1:
        return f"it is one of {size} stations tied to each other, but not to the reference"
    own = [link for link in links if station in link.pair]
    if not own:
        return "no link names it" if cache.listed else "it resembles no other scan"
    for link in sorted(own, key=lambda link: (not link.can_place, -link.overlap)):
        other = cache.stations.names[link.other(station)]
        if link.can_place:
            return f"its link to {other} was rejected: {CONTRADICTED}"
        if link.status == "ambiguous":
            return f"its link to {other} is ambiguous: {link.reason}"
    return f"it fits no scan that it was tried against ({len(own)})"


def _link_report(link: Link, graph: PoseGraph, stations: Stations) -> LinkReport:
    outcome: Outcome = "rejected" if link.status == "aligned" else link.status
    outcome = "used" if link in graph.used else outcome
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
    )


def _loop_reports(graph: PoseGraph, stations: Stations) -> Iterator[LoopReport]:
    observable = [link for link in graph.used if link.observable]
    for loop in graph.open_loops + find_loops(len(stations.names), observable, stations.voxel):
        degrees, length = se3.pose_error(loop.misclosure, np.eye(4), at=np.zeros(3))
        names = tuple(stations.names[station] for station in loop.stations)
        yield LoopReport(names, 1000 * stations.unit * length, 1000 * degrees, loop.closes)
