"""From all the alignments tried to the links that can be trusted, and the poses they give."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .adjust import adjust
from .graph import Graph
from .link import Link
from .loops import Loop, find_loops


@dataclass(frozen=True)
class Network:
    groups: np.ndarray  # (S,) the first of the stations that each is tied to
    poses: np.ndarray  # (S, 4, 4) into that one's frame
    used: list[Link]
    open_loops: list[Loop]  # for which links were rejected

    @classmethod
    def of(cls, count: int, links: list[Link], voxel: float, levelled: bool = False) -> "Network":
        ties, open_loops = [link for link in links if link.ties and link.pinned], []
        while True:
            loops = find_loops(ties, voxel)
            network = cls._adjusted(count, ties + _bridges(ties, links), levelled)
            if not (suspects := _suspects(network, loops, links, voxel)):
                break
            open_loops += [
                loop for loop in loops if not loop.closes and suspects.intersection(loop.links)
            ]
            ties = [link for link in ties if link not in suspects]
        # A link that could not have placed a station still measures, once the others vouch for it.
        by_pair = {frozenset(link.pair): link for link in links if network.bears_out(link, voxel)}
        for link in network.used:
            by_pair.pop(frozenset(link.pair), None)
        used = network.used + list(by_pair.values())
        poses = adjust(network.poses, used, network.groups == np.arange(count), levelled)
        return cls(network.groups, poses, used, open_loops)

    @classmethod
    def _adjusted(cls, count: int, links: list[Link], levelled: bool) -> "Network":
        groups, poses = Graph(links).chained(count)
        return cls(groups, adjust(poses, links, groups == np.arange(count), levelled), links, [])

    def joins(self, pair: tuple[int, int]) -> bool:
        return self.groups[pair[0]] == self.groups[pair[1]]

    def predict(self, pair: tuple[int, int]) -> np.ndarray:
        """The (4, 4) transform of (source, target), which must be in one group."""
        return np.linalg.solve(self.poses[pair[1]], self.poses[pair[0]])

    def has(self, link: Link, transform: np.ndarray, voxel: float) -> bool:
        """Whether this is the (4, 4) transform that the network has between the link's ends."""
        return self.joins(link.pair) and link.alike(self.predict(link.pair), transform, voxel)

    def bears_out(self, link: Link, voxel: float) -> bool:
        return link.status == "aligned" and self.has(link, link.transform, voxel)


def _bridges(ties: list[Link], links: list[Link]) -> list[Link]:
    """Links that keep a direction of the caller's pose, where the scans give no other way."""
    graph, bridges = Graph(ties), []
    for link in links:
        if link.ties and not link.pinned and not graph.path(*link.pair):
            graph.add(link)
            bridges.append(link)
    return bridges


def _suspects(network: Network, loops: list[Loop], links: list[Link], voxel: float) -> set[Link]:
    """The links with most against them. Equals all go, since keeping one would be a guess.

    Against a link counts each open loop through it, and each pair of scans that does not fit
    where it puts them. Each loop that closes counts in its favour.
    """
    graph, blame = Graph(network.used), Counter[Link]()
    for check in (link for link in links if link.basis == "predicted"):
        if check.objects(voxel) and network.has(check, check.start, voxel):
            blame.update(link for link in graph.path(*check.pair) if link.pinned)
    for loop in loops:
        blame.update(dict.fromkeys(loop.links, -1 if loop.closes else 1))
    accused = {link for loop in loops if not loop.closes for link in loop.links}
    accused = accused or {link for link, count in blame.items() if count > 0}
    worst = max((blame[link] for link in accused), default=0)
    return {link for link in accused if blame[link] == worst}
