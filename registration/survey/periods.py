"""Tunnels that repeat, as one does with a niche every 25 m.

Two scans fit best where their scanners stand closest, so each link then slips by whole periods,
and the links all agree with each other. Only a scan that sees a feature twice gives it away.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..geometry import sample, se3
from ..geometry.neighbours import nearest
from ..hypotheses import Hypotheses
from ..icp.refine import refine
from ..preprocess import Pair, Scan

SHORTEST_VOXELS = 4
NEAR_VOXELS = 30  # a pair's own search compares poses this near on equal terms
LONGEST_VOXELS = 250
STEP_VOXELS = 0.5
FEATURES = 200  # points that face along the tunnel
FEWEST_RECURRING = 3  # of them
MOST_CHANCE = 0.05  # the share of all shifts at which a feature may meet the surface
CANDIDATES = 12
SAMPLES = 4000
MOST_VIOLATED = 0.002  # as a share of the samples that lie on the other scan
LEAST_OVERLAP = 0.1
SMOOTH_SLOPE = 0.03  # of a wall, along the tunnel
LEAST_SMOOTH_SHARE = 0.75  # below it, the walls' relief tells one stretch from another


class Period(NamedTuple):
    length: (
        float  # in the files' unit; 0 if the scan does not repeat, or does so within `NEAR_VOXELS`
    )
    axis: np.ndarray  # (3,) along the tunnel

    @classmethod
    def of(cls, scan: Scan) -> "Period":
        """The shortest shift at which the scan's features recur, and nothing contradicts it."""
        axis, smooth_share = _axis(scan)
        if scan.sensor_origin is None or smooth_share < LEAST_SMOOTH_SHARE:
            return cls(0.0, axis)
        steps = np.arange(SHORTEST_VOXELS, LONGEST_VOXELS, STEP_VOXELS) * scan.voxel
        counts = _recurring(scan, steps[:, None] * axis)
        peaks = np.flatnonzero(
            (counts >= FEWEST_RECURRING)
            & (counts >= np.roll(counts, 1))
            & (counts >= np.roll(counts, -1))
        )
        for length in np.sort(steps[peaks[np.argsort(-counts[peaks])[:CANDIDATES]]]):
            if _violation(scan, scan, se3.translation(length * axis)) <= MOST_VIOLATED:
                return cls(float(length) if length > NEAR_VOXELS * scan.voxel else 0.0, axis)
        return cls(0.0, axis)


def repeat_of(
    source: Scan, target: Scan, transform: np.ndarray, axis: np.ndarray, lengths: Iterable[float]
) -> float | None:
    """One of `lengths` by which a (4, 4) transform can slip along `axis`, and fit as well."""
    local = se3.translation(-target.origin) @ transform @ se3.translation(source.origin)
    limit = MOST_VIOLATED + _violation(source, target, local)
    for length in lengths:
        for sign in 1, -1:
            slipped = se3.translation(sign * length * axis) @ local
            if _violation(source, target, slipped) < limit and _as_close(
                source, target, local, slipped
            ):
                return length
    return None


def _as_close(source: Scan, target: Scan, pose: np.ndarray, slipped: np.ndarray) -> bool:
    """Whether the walls fit as closely at the second (4, 4) pose. Lamps repeat, but not relief."""
    pair = Pair(source, target)
    both = Hypotheses.starting_at(pose) + Hypotheses.starting_at(slipped)
    ours, theirs = (
        each.planes.normalised_residual if each.planes else np.inf
        for each in refine(pair, both, pair.config.icp.finalist)
    )
    config = pair.config.ranking
    return theirs < config.close_rival_residual_ratio * max(ours, config.min_normalised_residual)


def _axis(scan: Scan) -> tuple[np.ndarray, float]:
    """The (3,) direction that the walls run along, and about what share of them does exactly."""
    normals = scan.surface.normals
    weights = scan.flat.astype(float)
    for _ in range(4):
        axis = np.linalg.eigh((normals.T * weights) @ normals).eigenvectors[:, 0]
        weights = scan.flat / (1 + (normals @ axis / SMOOTH_SLOPE) ** 2) ** 2
    return axis, weights.sum() / max(scan.flat.sum(), 1)


def _recurring(scan: Scan, shifts: np.ndarray) -> np.ndarray:
    """(S,) how many features meet a surface that faces the same way, (S, 3) shifts on or back."""
    surface, axis = scan.surface, shifts[0] / np.linalg.norm(shifts[0])
    rows = sample(np.flatnonzero(np.abs(surface.normals @ axis) > 0.7), FEATURES)
    places = surface.points[rows] + np.stack([shifts, -shifts])[:, :, None]  # (2, S, F, 3)
    met = (
        nearest(scan.fine, places.reshape(-1, 3), 0.6 * scan.voxel).reshape(places.shape[:-1]) >= 0
    )
    met &= met.mean((0, 1)) < MOST_CHANCE  # a feature's rim meets the lining everywhere
    met &= np.vecdot(scan.sensor_origin - places, surface.normals[rows]) > 0
    return met.sum((0, 2))


def _violation(source: Scan, target: Scan, pose: np.ndarray) -> float:
    """Samples in open space for each shared one at a (4, 4) local pose; inf if few are shared."""
    shared, violated, count = 0, 0, 0
    for ours, theirs, move in (source, target, pose), (target, source, np.linalg.inv(pose)):
        rows = sample(np.flatnonzero(ours.flat), SAMPLES)
        points = se3.apply(move, ours.surface.points[rows])
        count += len(rows)
        shared += int(np.count_nonzero(nearest(theirs.fine, points, ours.voxel) >= 0))
        if image := theirs.range_image:
            normals = ours.surface.normals[rows] @ move[:3, :3].T
            violated += int(np.count_nonzero(image.sees_through(points, normals, ours.voxel)))
    return violated / shared if shared > LEAST_OVERLAP * count else np.inf
