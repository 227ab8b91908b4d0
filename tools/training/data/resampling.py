"""Pairs from a scan that has no partner: the same surface, as two other scans might show it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ....data import Cloud
from .holdout import long_axis

STRETCHES = 8  # cut from a lone cloud
SPARSEST = 30_000  # points that a sampling is thinned to, at the least
NEIGHBOURS = 6
NOISE = 0.06  # voxels, at most
SHADOWED = 0.35  # of the surface, at most
SHADOW = 3.0, 8.0  # voxels across
SHADOW_LATTICE = 16


def stretches(
    cloud: Cloud, voxel: float, shortest: float, rng: np.random.Generator
) -> Iterator[Cloud]:
    """Pieces of a cloud, down to the share `shortest` of its surface.

    A long map is aligned piece by piece, at a finer voxel size than suits all of it.
    """
    axis, along = long_axis(cloud.points, voxel)
    places = cloud.points @ axis
    for share in shortest ** rng.random(STRETCHES):
        low, high = np.quantile(along, rng.uniform(0, 1 - share) + np.array([0, share]))
        yield replace(cloud, points=cloud.points[(low <= places) & (places <= high)])


def two_samplings(cloud: Cloud, voxel: float, rng: np.random.Generator) -> list[Cloud]:
    """They share no point, and each has its own shadows and noise."""
    samplings = (_halves if len(cloud.points) > 2 * SPARSEST else _in_between)(cloud.points, rng)
    return [
        replace(cloud, points=rng.normal(_lit(each, voxel, rng), rng.uniform(0, NOISE) * voxel))
        for each in samplings
    ]


def _halves(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The first may be thinner, as from a station further off."""
    lots = rng.random(len(points))
    thinner = (2 * SPARSEST / len(points)) ** rng.random() / 2
    return [points[lots < thinner], points[lots >= 0.5]]


def _in_between(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """New points between neighbours: half of a sparse cloud would be too thin for its voxels."""
    around = KDTree(points).query(points, NEIGHBOURS + 1)[1][:, 1:]
    others = (points[rng.permuted(around, axis=1)[:, 0]] for _ in range(2))
    return [points + rng.random((len(points), 1)) * (other - points) for other in others]


def _lit(points: np.ndarray, voxel: float, rng: np.random.Generator) -> np.ndarray:
    """Without some cubes of points, as if they had been hidden from the scanner."""
    lit = rng.random((SHADOW_LATTICE,) * 3) >= rng.uniform(0, SHADOWED)
    cubes = np.floor(points / (rng.uniform(*SHADOW) * voxel)).astype(int) % SHADOW_LATTICE
    kept = lit[tuple(cubes.T)]
    return points[kept] if kept.mean() > 1 / 3 else points
