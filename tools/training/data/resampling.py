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
        yield cloud.take((low <= places) & (places <= high))


def two_samplings(cloud: Cloud, voxel: float, rng: np.random.Generator) -> list[Cloud]:
    """They share no point, and each has its own shadows and noise."""
    samplings = (_halves if len(cloud.points) > 2 * SPARSEST else _in_between)(cloud, rng)
    shadowed = (_lit(each, voxel, rng) for each in samplings)
    return [
        replace(each, points=rng.normal(each.points, rng.uniform(0, NOISE) * voxel))
        for each in shadowed
    ]


def _halves(cloud: Cloud, rng: np.random.Generator) -> list[Cloud]:
    """The first may be thinner, as from a station further off."""
    lots = rng.random(len(cloud.points))
    thinner = (2 * SPARSEST / len(lots)) ** rng.random() / 2
    return [cloud.take(lots < thinner), cloud.take(lots >= 0.5)]


def _in_between(cloud: Cloud, rng: np.random.Generator) -> list[Cloud]:
    """New points between neighbours: half of a sparse cloud would be too thin for its voxels."""
    rows = cloud.rows()
    around = KDTree(cloud.points).query(cloud.points, NEIGHBOURS + 1)[1][:, 1:]
    others = (rows[rng.permuted(around, axis=1)[:, 0]] for _ in range(2))
    return [cloud.with_rows(rows + rng.random((len(rows), 1)) * (other - rows)) for other in others]


def _lit(cloud: Cloud, voxel: float, rng: np.random.Generator) -> Cloud:
    """Without some cubes of points, as if they had been hidden from the scanner."""
    lit = rng.random((SHADOW_LATTICE,) * 3) >= rng.uniform(0, SHADOWED)
    cubes = np.floor(cloud.points / (rng.uniform(*SHADOW) * voxel)).astype(int) % SHADOW_LATTICE
    kept = lit[tuple(cubes.T)]
    return cloud.take(kept) if kept.mean() > 1 / 3 else cloud
