"""Closed rounds of links, and how far each fails to come back to its start."""

from dataclasses import dataclass

import numpy as np

from .graph import Graph
from .link import Link
from .motion import adjoint, twist_of

# Real scanners bend a scan in ways that no pair's residuals show, so each link is allowed...
INFLATION = 3.0  # ...this many times its own standard deviation,
LEAST_SHIFT = 0.04  # this many voxels,
LEAST_TURN = np.radians(0.04)  # and this turn
CHI_SQUARED = 22.5  # which six normal errors exceed once in a thousand times


@dataclass(frozen=True)
class Loop:
    links: tuple[Link, ...]
    stations: tuple[int, ...]  # in order
    misclosure: np.ndarray  # (6,) twist, in the middle of the first link's overlap
    closes: bool

    @classmethod
    def of(cls, links: tuple[Link, ...], voxel: float) -> "Loop":
        """From links in order, which set out from the first one's target."""
        floor = np.diag(np.repeat([LEAST_TURN, LEAST_SHIFT * voxel], 3) ** 2)
        anchor, stations, covariance = links[0].frames[1], [links[0].target], np.zeros((6, 6))
        pose = np.linalg.inv(anchor)
        for link in links:
            carried = adjoint(pose @ link.frames[link.pair.index(stations[-1])])
            own = INFLATION**2 * np.linalg.inv(link.information) + floor
            covariance += carried @ own @ carried.T
            pose = pose @ link.onward(stations[-1])
            stations.append(link.other(stations[-1]))
        misclosure = twist_of(pose @ anchor)
        closes = misclosure @ np.linalg.solve(covariance, misclosure) < CHI_SQUARED
        return cls(links, tuple(stations[:-1]), misclosure, bool(closes))


def find_loops(links: list[Link], voxel: float) -> list[Loop]:
    """Every triangle, and enough longer loops that no disagreement can go unseen."""
    earlier, rounds = Graph(), []
    for link in sorted(links, key=lambda link: -link.overlap):
        ways_back: list[tuple[Link, ...]] = [
            (first, second)
            for first in earlier.at[link.source]
            for second in earlier.at[link.target]
            if first.other(link.source) == second.other(link.target)
        ]
        if (shortest := tuple(earlier.path(*link.pair))) and shortest not in ways_back:
            ways_back.append(shortest)
        rounds += [(link, *way) for way in ways_back]
        earlier.add(link)
    return [Loop.of(links, voxel) for links in rounds]
