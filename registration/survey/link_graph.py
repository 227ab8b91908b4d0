"""Which stations the links connect, and by which paths."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from .link import Link


class LinkGraph:
    """Links are nodes too, numbered after the stations, because a pair may have several."""

    def __init__(self, count: int, links: Sequence[Link]) -> None:
        self._count, self._links = count, links
        stations = np.array([link.pair for link in links], np.int32).ravel()
        nodes = count + np.arange(len(links), dtype=np.int32).repeat(2)
        edges = np.concatenate([stations, nodes]), np.concatenate([nodes, stations])
        self._graph = csr_array((np.ones(4 * len(links)), edges), (count + len(links),) * 2)

    def groups(self) -> np.ndarray:
        """(S,) the first station of each one's connected group."""
        labels = connected_components(self._graph)[1][: self._count]
        return np.unique(labels, return_index=True)[1][labels]

    def path(self, start: int, end: int) -> list[Link]:
        """The fewest links that lead from `start` to `end`, in order; none if there is no way."""
        _, parents = breadth_first_order(self._graph, end)
        path = []
        while (node := parents[start]) >= 0:
            path.append(self._links[node - self._count])
            start = parents[node]
        return path

    def chained_poses(self) -> np.ndarray:
        """(S, 4, 4) poses in the frame of each group's first station, along a spanning tree."""
        poses = np.tile(np.eye(4), (self._count, 1, 1))
        for root in np.unique(self.groups()):
            order, parents = breadth_first_order(self._graph, root)
            for station in order[order < self._count][1:]:
                link = self._links[parents[station] - self._count]
                previous = link.other(station)
                poses[station] = poses[previous] @ link.pose_of_other(previous)
        return poses
