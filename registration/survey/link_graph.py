"""Which stations the links connect, and by which paths."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from .link import Link


class LinkGraph:
    def __init__(self, count: int, links: Iterable[Link]) -> None:
        self.at: list[list[Link]] = [[] for _ in range(count)]  # each station's links
        for link in links:
            self.add(link)

    def add(self, link: Link) -> None:
        for end in link.pair:
            self.at[end].append(link)

    def groups(self, joined: Iterable[int] = ()) -> np.ndarray:
        """(S,) the first station of each one's connected group. The `joined` are in one."""
        groups = np.empty(len(self.at), int)
        for group in self._trees(list(joined)):
            groups[list(group)] = min(group)
        return groups

    def path(self, start: int, end: int) -> list[Link]:
        """The fewest links that lead from `start` to `end`, in order; none if there is no way."""
        arrivals, path = {}, []
        for station, link in self._walk([end]):
            arrivals[station] = link
            if station == start:
                break
        while link := arrivals.get(start):
            path.append(link)
            start = link.other(start)
        return path

    def chained_poses(self, held: Mapping[int, np.ndarray] | None = None) -> np.ndarray:
        """(S, 4, 4) along a spanning tree, from the `held` poses or a group's first station."""
        poses, held = np.tile(np.eye(4), (len(self.at), 1, 1)), held or {}
        for group in self._trees(list(held)):
            for station, link in group.items():
                if link:
                    previous = link.other(station)
                    poses[station] = poses[previous] @ link.pose_of_other(previous)
                elif station in held:
                    poses[station] = held[station]
        return poses

    def _trees(self, joined: list[int]) -> Iterator[dict[int, Link | None]]:
        reached = set[int]()
        for roots in joined, *([station] for station in range(len(self.at))):
            if roots and roots[0] not in reached:
                reached.update(group := dict(self._walk(roots)))
                yield group

    def _walk(self, roots: list[int]) -> Iterator[tuple[int, Link | None]]:
        """Breadth first: each station, and the link by which it was reached."""
        waiting, seen = deque[tuple[int, Link | None]]((root, None) for root in roots), set(roots)
        while waiting:
            station, arrival = waiting.popleft()
            yield station, arrival
            for link in self.at[station]:
                if (other := link.other(station)) not in seen:
                    seen.add(other)
                    waiting.append((other, link))
