"""From all the alignments tried to the links that can be trusted, and the poses they give."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .adjustment import Network, adjust
from .link import Basis, Ends, Link
from .link_graph import LinkGraph
from .loops import Loop, find_loops

Held = Mapping[int, np.ndarray]  # the (4, 4) poses of stations that must not move, in one frame


@dataclass(frozen=True)
class PoseGraph:
    groups: np.ndarray  # (S,) the first of the stations that each is connected to
    poses: np.ndarray  # (S, 4, 4) into that one's frame, or into that of the held stations
    used: list[Link]
    open_loops: list[Loop]  # for which links were rejected

    @classmethod
    def of(
        cls,
        count: int,
        links: list[Link],
        voxel: float,
        levelled: bool = False,
        held: Held | None = None,
    ) -> "PoseGraph":
        """Rejects the most contradicted links, and adjusts again, until none is contradicted."""
        trusted, open_loops = [link for link in links if link.can_place and link.observable], []
        held = held or {}
        while True:
            loops = find_loops(count, trusted, voxel)
            placing = _with_degenerate_links(count, trusted, links)
            connections = LinkGraph(count, placing)
            graph = cls(connections.groups(held), connections.chained_poses(held), placing, [])
            graph = graph._adjusted(placing, [], levelled, held)
            if not (rejected := _most_contradicted(graph, loops, links, voxel)):
                break
            open_loops += [
                loop for loop in loops if not loop.closes and rejected.intersection(loop.links)
            ]
            trusted = [link for link in trusted if link not in rejected]
        # A link that cannot place a station still counts as a measurement, if the others agree.
        measured = {frozenset(link.pair) for link in graph.used if link.basis != Basis.TARGETS}
        by_pair = {
            frozenset(link.pair): link
            for link in links
            if frozenset(link.pair) not in measured
            and link.basis != Basis.TARGETS
            and graph.confirms(link, voxel)
        }
        return graph._adjusted(graph.used + list(by_pair.values()), open_loops, levelled, held)

    def _adjusted(
        self, links: list[Link], open_loops: list[Loop], levelled: bool, held: Held
    ) -> "PoseGraph":
        numbers, pivots = np.arange(len(self.groups)), np.zeros((len(self.groups), 3))
        for link in links:
            pivots[list(link.pair)] = link.frames[:, :3, 3]
        firsts = (self.groups == numbers) & ~np.isin(self.groups, self.groups[list(held)])
        network = Network(
            self.poses, pivots, firsts | np.isin(numbers, list(held)), links, levelled
        )
        return PoseGraph(self.groups, adjust(network).poses, links, open_loops)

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
    connections, placing = LinkGraph(count, trusted), list(trusted)
    for link in (link for link in links if link.can_place and not link.observable):
        if link.forced or not connections.path(*link.pair):
            connections.add(link)
            placing.append(link)
    return placing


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
    candidates = {link for link in candidates if not link.forced}
    most = max((conflicts[link] for link in candidates), default=0)
    return {link for link in candidates if conflicts[link] == most}
