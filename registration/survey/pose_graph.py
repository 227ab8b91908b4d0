"""From all the alignments tried to the links that can be trusted, and the poses they give."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .adjustment import adjust
from .link import Basis, Ends, Link
from .link_graph import LinkGraph
from .loops import Loop, find_loops


@dataclass(frozen=True)
class PoseGraph:
    groups: np.ndarray  # (S,) the first of the stations that each is connected to
    poses: np.ndarray  # (S, 4, 4) into that one's frame
    used: list[Link]
    open_loops: list[Loop]  # for which links were rejected

    @classmethod
    def of(cls, count: int, links: list[Link], voxel: float, levelled: bool = False) -> "PoseGraph":
        """Rejects the most contradicted links, and adjusts again, until none is contradicted."""
        trusted, open_loops = [link for link in links if link.can_place and link.observable], []
        while True:
            loops = find_loops(count, trusted, voxel)
            graph = cls._adjusted(count, _with_degenerate_links(count, trusted, links), levelled)
            if not (rejected := _most_contradicted(graph, loops, links, voxel)):
                break
            open_loops += [
                loop for loop in loops if not loop.closes and rejected.intersection(loop.links)
            ]
            trusted = [link for link in trusted if link not in rejected]
        # A link that cannot place a station still counts as a measurement, if the others agree.
        by_pair = {frozenset(link.pair): link for link in links if graph.confirms(link, voxel)}
        for link in graph.used:
            by_pair.pop(frozenset(link.pair), None)
        used = graph.used + list(by_pair.values())
        poses = adjust(graph.poses, used, graph.groups == np.arange(count), levelled)
        return cls(graph.groups, poses, used, open_loops)

    @classmethod
    def _adjusted(cls, count: int, links: list[Link], levelled: bool) -> "PoseGraph":
        connections = LinkGraph(count, links)
        groups, poses = connections.groups(), connections.chained_poses()
        return cls(groups, adjust(poses, links, groups == np.arange(count), levelled), links, [])

    def connects(self, pair: Ends) -> bool:
        return self.groups[pair[0]] == self.groups[pair[1]]

    def predict(self, pair: Ends) -> np.ndarray:
        """The (4, 4) transform of (source, target), which must be in one group."""
        return np.linalg.solve(self.poses[pair[1]], self.poses[pair[0]])

    def predicts(self, link: Link, transform: np.ndarray, voxel: float) -> bool:
        """Whether the graph has this (4, 4) transform between the link's ends."""
        pair = link.pair
        return self.connects(pair) and link.same_pose(self.predict(pair), transform, voxel)

    def confirms(self, link: Link, voxel: float) -> bool:
        return link.status == "aligned" and self.predicts(link, link.transform, voxel)


def _with_degenerate_links(count: int, trusted: list[Link], links: list[Link]) -> list[Link]:
    """Adds links that take a direction from the caller's pose, where no other path exists."""
    for link in (link for link in links if link.can_place and not link.observable):
        if not LinkGraph(count, trusted).path(*link.pair):
            trusted = [*trusted, link]
    return trusted


def _most_contradicted(
    graph: PoseGraph, loops: list[Loop], links: list[Link], voxel: float
) -> set[Link]:
    """The links with most conflicts: all of them in a draw, since keeping one would be a guess.

    Against a link counts each open loop through it, and each pair of scans that does not fit
    where it puts them. Each loop that closes counts in its favour.
    """
    connections, conflicts = LinkGraph(len(graph.groups), graph.used), Counter[Link]()
    for check in (link for link in links if link.basis == Basis.PREDICTED):
        if check.refutes_start(voxel) and graph.predicts(check, check.start, voxel):
            conflicts.update(link for link in connections.path(*check.pair) if link.observable)
    for loop in loops:
        conflicts.update(dict.fromkeys(loop.links, -1 if loop.closes else 1))
    candidates = {link for loop in loops if not loop.closes for link in loop.links}
    candidates = candidates or {link for link, count in conflicts.items() if count > 0}
    most = max((conflicts[link] for link in candidates), default=0)
    return {link for link in candidates if conflicts[link] == most}
