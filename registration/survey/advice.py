"""In words: why a station is unplaced and what to try, and what a placed one rests on."""

import numpy as np

from .link import Link
from .link_cache import LinkCache
from .link_graph import LinkGraph
from .pose_graph import PoseGraph
from .solution import Solution

CONTRADICTED = "the pair fits, but other links or scans contradict it"
DEGENERATE = "the scans leave a direction free, which stays as a given matrix has it"
FORCED = "its place rests on a forced link"
UNLINKED = "no link bears out the pose that the job has for it; --readjust places it afresh"
STOPPED = "the survey was stopped before it was placed"
BRIDGE = "add a scan in between, or pick three places that it shares with a placed scan (--picks)"


def notes(
    cache: LinkCache, graph: PoseGraph, solution: Solution, stopped: bool
) -> list[tuple[str | None, str | None]]:
    """A note and advice for each station."""
    placed, sources, count = solution.placement.placed, cache.stations.sources, len(graph.groups)
    tried, used = LinkGraph(count, cache.links), LinkGraph(count, graph.used)
    marks, network = solution.network.marks, solution.network
    anchored = network.fixed & placed
    anchored[marks.stations[np.isin(marks.marks, network.control.marks)]] = True

    def reached(links: list[Link]) -> np.ndarray:
        groups = LinkGraph(count, links).groups()
        return np.isin(groups, groups[anchored])

    unforced = reached([link for link in graph.used if not link.forced])
    observed = reached([link for link in graph.used if link.observable])

    def of(station: int) -> tuple[str | None, str | None]:
        if (fault := sources[station].fault) and placed[station]:
            return f"no new scan can be tied to it: {fault}", None
        if fault:
            return f"it cannot be read: {fault}", "export it again, or take it out with --remove"
        if not placed[station]:
            return (
                (STOPPED, "run again")
                if stopped
                else _why_unplaced(station, cache, graph, tried, solution)
            )
        if not used.at[station] and network.fixed[station] and (network.fixed & placed).sum() > 1:
            return UNLINKED, None
        return FORCED if not unforced[station] else None if observed[station] else DEGENERATE, None

    return [of(station) for station in range(count)]


def _why_unplaced(
    station: int, cache: LinkCache, graph: PoseGraph, tried: LinkGraph, solution: Solution
) -> tuple[str, str]:
    names, placement = cache.stations.names, solution.placement
    if (size := (graph.groups == graph.groups[station]).sum()) > 1:
        why = f"it is one of {size} stations tied to each other, but not to the "
        if unmatched := placement.unmatched.get(int(graph.groups[station])):
            return f"{why}rest, or to the control: {unmatched}", BRIDGE
        alone = placement.placed.sum() == 1 and placement.datum == "station"
        return f"{why}reference", "name one of them with --reference" if alone else BRIDGE
    if any(station in pair for pair in cache.told.disabled) and not tried.at[station]:
        return "its links are disabled", "allow one again with --reset-link"
    if not tried.at[station]:
        return "no link names it" if cache.told.only else "it resembles no other scan", BRIDGE
    for link in sorted(tried.at[station], key=lambda link: (not link.can_place, -link.overlap)):
        other = names[link.other(station)]
        pair = f"{names[station]},{other}"
        if link.can_place:
            return (
                f"its link to {other} was rejected: {CONTRADICTED}",
                f"look at the pair with pointlk align --view; if it is right, --force-link {pair}",
            )
        if link.status == "ambiguous":
            return (
                f"its link to {other} is ambiguous: {link.reason}",
                "pick three places that it shares with a placed scan (pointlk view --save-pairs, "
                "then --picks), or scan it again with three targets that a neighbour sees too",
            )
    return (
        f"it fits no scan that it was tried against ({len(tried.at[station])})",
        f"check that it is of this site and in the same unit; {BRIDGE}",
    )
