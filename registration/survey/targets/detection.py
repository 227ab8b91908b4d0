"""Targets in one scan: likely places from a thinned copy, then a fit to every point near each."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....data import Cloud
from ....data.files import gathered, joined
from ....data.formats import open_stream
from ...geometry import build_grid, middle, nearest, voxelise
from ...preprocess import Condensed, voxels_of
from .checkerboards import fit_checkerboard, likely_checkerboards
from .sighting import Sighting
from .spheres import fit_sphere, likely_spheres

# All lengths in this package's detectors are in metres.
THINNED = 0.015
SEED_SPACING = 0.04
SEED_RADIUS = 0.07  # around the front of the smallest sphere, this holds no wall behind it
NEAR = 0.18
APART = 0.08  # between two targets' centres
MOST_CANDIDATES = 400  # of each kind
MOST_POINTS = 6000  # in a fit


def find_targets(cloud: Cloud, unit: float, scanner: np.ndarray | None) -> list[Sighting]:
    """`unit` is metres per length, and `scanner` (3,) in the file's frame, if it stood still."""
    origin = middle(cloud.points)
    eye = None if scanner is None else (scanner - origin) * unit
    thinned = voxels_of(cloud, THINNED / unit, origin).points
    grid, order = build_grid(thinned[:, :3] * unit, SEED_RADIUS)
    seeds = voxelise(grid.points, SEED_SPACING).points
    tried = [(fit_sphere, at) for at in _distinct(likely_spheres(grid, seeds, SEED_RADIUS, eye))]
    if cloud.intensity is not None:
        places = likely_checkerboards(grid, thinned[order, 3], seeds, SEED_RADIUS)
        tried += [(fit_checkerboard, at) for at in _distinct(places)]
    if not tried:
        return []
    near = _points_near(cloud, np.array([at for _, at in tried]), origin, unit)
    found: list[Sighting] = []
    for (fit, at), points in zip(tried, near, strict=True):
        if (sighting := fit(points, at, eye)) and all(
            np.linalg.norm(np.subtract(sighting.position, each.position)) > APART for each in found
        ):
            found.append(sighting)
    return [
        replace(
            each,
            position=tuple((origin + np.divide(each.position, unit)).tolist()),
            slope=tuple(np.divide(each.slope, unit).tolist()),
        )
        for each in found
    ]


def _distinct(places: np.ndarray) -> np.ndarray:
    """Of (N, 3) places, the likeliest first, those that are not next to a likelier one."""
    kept: list[np.ndarray] = []
    while len(places) and len(kept) < MOST_CANDIDATES:
        kept.append(places[0])
        places = places[np.linalg.norm(places - places[0], axis=1) > APART / 2]
    return np.reshape(kept, (-1, 3))


def _points_near(
    cloud: Cloud, places: np.ndarray, origin: np.ndarray, unit: float
) -> Iterator[Cloud]:
    """The scan's own points around each of (K, 3) places, in metres from `origin`."""
    from scipy.spatial import KDTree

    grid, _ = build_grid(places, NEAR)

    def kept(piece: Cloud) -> Cloud:
        local = Cloud((piece.points - origin) * unit, intensity=piece.intensity)
        return local.take(nearest(grid, local.points, NEAR) >= 0)

    if isinstance(cloud, Condensed) and cloud.path:  # it holds only a sample
        stream = open_stream(cloud.path, cloud.scan, cloud.columns)
        lit = cloud.intensity is not None
        close = gathered(stream, lambda pieces: joined(map(kept, pieces)), lit)
    else:
        close = kept(cloud)
    tree, rng = KDTree(close.points), np.random.default_rng(0)
    for place in places:
        rows = np.array(tree.query_ball_point(place, NEAR, return_sorted=True), int)
        yield close.take(rng.permutation(rows)[:MOST_POINTS])
