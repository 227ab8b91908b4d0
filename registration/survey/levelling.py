"""Which scanners stood level, and how well. Held to that, a chain cannot curl up or twist."""

from collections import defaultdict

import numpy as np

from ..geometry import se3
from .link import Link

FEWEST_LINKS = 3
LEAST_TURN_DEGREES = 5.0  # between set-ups; a scanner on rails has parallel axes on any grade
BEST_DEGREES, WORST_DEGREES = 0.001, 0.1  # for one standard deviation
UNLEVEL_SIGMAS = 6.0
RAYLEIGH_MEDIAN = np.sqrt(2 * np.log(2))


def level_stations(links: list[Link]) -> dict[int, float]:
    """The standard deviation of each one's tilt, in radians, from how the links tip the z axis.

    Scanners that were turned every way and still have parallel z axes were levelled. The links'
    own errors are in the figure, which is therefore on the safe side.
    """
    links = [link for link in links if link.observable]
    if len(links) < FEWEST_LINKS:
        return {}
    tilts = np.array([se3.tilt(link.transform) for link in links])
    turns = np.abs([link.transform[1, 0] for link in links])  # the sine of each heading
    sigma = max(np.median(tilts) / RAYLEIGH_MEDIAN / np.sqrt(2), np.radians(BEST_DEGREES))
    if sigma > np.radians(WORST_DEGREES) or np.median(turns) < np.radians(LEAST_TURN_DEGREES):
        return {}
    own = defaultdict(list)
    for link, tilt in zip(links, tilts, strict=True):
        for end in link.pair:
            own[end].append(tilt)
    return {station: sigma for station in sorted(own) if min(own[station]) < UNLEVEL_SIGMAS * sigma}


def common_up(poses: np.ndarray) -> np.ndarray | None:
    """(3,) the z axis of (N, 4, 4) poses, if most of them roughly share it."""
    up = poses[:, :3, 2].sum(0)
    up /= np.linalg.norm(up) + 1e-30
    return up if np.median(poses[:, :3, 2] @ up) > np.cos(np.radians(10)) else None
