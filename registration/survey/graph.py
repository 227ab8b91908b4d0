"""Stations and the links between them, as a graph to walk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from .link import Link


class Graph:
    def __init__(self, links: Iterable[Link] = ()) -> None:
        self.at: dict[int, list[Link]] = defaultdict(list)
        for link in links:
            self.add(link)

    def add(self, link: Link) -> None:
        for station in link.pair:
            self.at[station].append(link)

    def walk(self, root: int) -> Iterator[tuple[int, Link]]:
        """Each station that `root` reaches, nearest first, with the link that leads to it."""
        queue, seen = [root], {root}
        for station in queue:
            for link in self.at[station]:
                if (reached := link.other(station)) not in seen:
                    seen.add(reached)
                    queue.append(reached)
                    yield reached, link

    def path(self, start: int, end: int) -> list[Link]:
        """The fewest links that lead from `start` to `end`, in order; none if there is no way."""
        towards_end, path = {}, []
        for station, link in self.walk(end):
            towards_end[station] = link
            if station == start:
                break
        while start in towards_end:
            path.append(towards_end[start])
            start = path[-1].other(start)
        return path

    def chained(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The (S,) first station of each one's group, and the (S, 4, 4) poses in its frame."""
        groups, poses = np.full(count, -1), np.tile(np.eye(4), (count, 1, 1))
        for root in range(count):
            if groups[root] < 0:
                groups[root] = root
                for station, link in self.walk(root):
                    previous = link.other(station)
                    groups[station], poses[station] = root, poses[previous] @ link.onward(previous)
        return groups, poses
