"""From two surfaces to signed distances with their level of detection."""

from typing import NamedTuple

import numpy as np

from ..geometry import build_grid, nearest
from .config import CYLINDERS
from .m3c2 import Distances, m3c2
from .surface import Surface

NORMAL_95 = 1.96


class Cylinders(NamedTuple):
    """In the files' unit."""

    radius: float
    largest: float  # to which one may grow
    normal_radius: float
    depth: float  # the greatest change that is looked for


def measure(earlier: Surface, later: Surface, sizes: Cylinders) -> tuple[Distances, np.ndarray]:
    """At the earlier's core points; and (L,) whether each of the later's is on unmatched ground."""
    cores, normals = earlier.cores, earlier.normals
    found = m3c2(earlier.grid, later.grid, cores, normals, sizes.radius, sizes.largest, sizes.depth)
    rows = np.flatnonzero(np.isfinite(found.along))
    landings = cores[rows] + found.along[rows, None] * normals[rows]
    grid, order = build_grid(later.cores, sizes.largest / 2)
    met = nearest(grid, landings, sizes.largest)
    same = met >= 0
    cosines = np.vecdot(later.normals[order[met[same]]], normals[rows[same]])
    same[same] = cosines > CYLINDERS.min_facing_cosine
    for field in found:
        field[rows[~same]] = np.nan

    grid, order = build_grid(landings[same], sizes.largest / 2)
    met = nearest(grid, later.cores, sizes.largest)
    near = met >= 0
    gaps = np.linalg.norm(grid.points[met[near]] - later.cores[near], axis=1)
    near[near] = gaps < found.radii[rows[same]][order[met[near]]]
    # Between its scan lines neither scan shows the relief, so no cylinder's own scatter holds it.
    unsampled = np.interp(np.sqrt(earlier.areas) / found.radii, CYLINDERS.sparse_radii, [0, 1])
    relief = CYLINDERS.unsampled_relief_share * unsampled * earlier.roughness**2
    return found._replace(variances=found.variances + relief), ~near


def level_of_detection(found: Distances, pose_variances: np.ndarray) -> np.ndarray:
    """(M,) at 95%, with Student's t for a cylinder that holds few points."""
    from scipy.special import stdtrit

    freedom = np.geomspace(1, 1000, 60)  # a table, as the function is slow
    factors = np.interp(found.freedom, freedom, stdtrit(freedom, 0.975))
    return np.sqrt(factors**2 * found.variances + NORMAL_95**2 * pose_variances)
