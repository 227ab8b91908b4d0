"""Loops of links, and their misclosures: how far each fails to come back to its start."""

from dataclasses import dataclass

import numpy as np

from ..geometry import se3
from .link import Link
from .link_graph import LinkGraph

# Real scanners distort a scan in ways that no pair's residuals show, so a link's standard
# deviation is inflated, and has a floor.
INFLATION = 3.0
FLOOR_VOXELS = 0.04
FLOOR_DEGREES = 0.04
CHI_SQUARED = 22.5  # which six normal errors exceed once in a thousand times


@dataclass(frozen=True)
class Loop:
    links: tuple[Link, ...]
    stations: tuple[int, ...]  # in order
    misclosure: np.ndarray  # (4, 4), about the middle of the first link's overlap
    closes: bool

    @classmethod
    def of(cls, links: tuple[Link, ...], voxel: float) -> "Loop":
        """From links in order, which set out from the first one's target."""
        floor = np.diag(np.repeat([np.radians(FLOOR_DEGREES), FLOOR_VOXELS * voxel], 3) ** 2)
        anchor, stations, covariance = links[0].frames[1], [links[0].target], np.zeros((6, 6))
        pose = np.linalg.inv(anchor)
        for link in links:
            adjoint = se3.adjoint(pose @ link.frames[link.pair.index(stations[-1])])
            own = INFLATION**2 * np.linalg.inv(link.information) + floor
            covariance += adjoint @ own @ adjoint.T
            pose = pose @ link.pose_of_other(stations[-1])
            stations.append(link.other(stations[-1]))
        twist = se3.log(misclosure := pose @ anchor)
        closes = twist @ np.linalg.solve(covariance, twist) < CHI_SQUARED
        return cls(links, tuple(stations[:-1]), misclosure, bool(closes))


def find_loops(count: int, links: list[Link], voxel: float) -> list[Loop]:
    """Each link with every triangle and the shortest path that links of more overlap give it.

    These include a basis of all loops, so no disagreement can go unseen.
    """
    earlier, loops = LinkGraph(count, []), []
    for link in sorted(links, key=lambda link: -link.overlap):
        ways_back: list[tuple[Link, ...]] = [
            (first, second)
            for first in earlier.at[link.source]
            for second in earlier.at[link.target]
            if first.other(link.source) == second.other(link.target)
        ]
        shortest = tuple(earlier.path(*link.pair))
        if shortest and shortest not in ways_back:
            ways_back.append(shortest)
        loops += [Loop.of((link, *way), voxel) for way in ways_back]
        earlier.add(link)
    return loops
