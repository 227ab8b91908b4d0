"""From a scanner's raw intensity to the local contrast of the surface itself.

Raw intensity is brightest near the scanner, so it would pull two scans onto one spot. In its
logarithm a gain is an offset and a gamma is a factor, and the contrast keeps neither.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..geometry.neighbours import Grid, ball_means, build_grid, nearest
from ..geometry.voxels import sample, voxelise

if TYPE_CHECKING:
    from .scan import Scan

ROUGH_RATIO = 2.5  # times the roughness of the smoothest quarter of the surface
SMOOTH = 0.02  # a roughness that is never too much
LOCAL_RADIUS = 8.0  # voxels; the weights were trained on contrast against the mean within this
LIFT = 0.7  # of that radius
MOST_DEVIATIONS = 2.5
LEAST_DEVIATION = 0.2  # a patch with less contrast is not amplified further
PATCH_DEVIATION = 0.1  # small beside positions, so that an untrained network responds to those
FEWEST_POINTS = 500
FITTED_POINTS = 4000
KNOTS = 14  # of the broken line that is fitted to the fall-off, and to the effect of incidence
DARKEST = 0.02  # of the median intensity; a logarithm would make much of the noise below it


class Contrast(NamedTuple):
    grid: Grid
    values: np.ndarray  # (N,) at its points, in typical deviations

    @classmethod
    def of(
        cls, points: np.ndarray, values: np.ndarray, cell: float, counts: np.ndarray | None = None
    ) -> "Contrast":
        grid, order = build_grid(points, cell, counts)
        return cls(grid, values[order].astype(np.float32))

    def thinned(self, size: float) -> "Contrast":
        means, counts = voxelise(np.c_[self.grid.points, self.values], size, self.grid.weights)
        return Contrast.of(means[:, :3], means[:, 3], 2 * size, counts)

    def around(self, places: np.ndarray, radius: float) -> np.ndarray:
        """(N,) its mean near (N, 3) places; NaN where it has no point."""
        return self.with_gradients(places, radius)[:, 0]

    def with_gradients(self, places: np.ndarray, radius: float) -> np.ndarray:
        """(N, 4)"""
        return ball_means(*self, places, radius)


@dataclass
class Reflectance:
    fine: Contrast
    voxel: float
    _levels: dict[float, Contrast] = field(default_factory=dict, init=False, repr=False)

    def level(self, voxels: float) -> Contrast:
        """Thinned to `voxels` times the working size. Below 1, it is as fine as the scan."""
        if voxels < 1:
            return self.fine
        if voxels not in self._levels:
            finer = self.level(1) if voxels > 1 else self.fine
            self._levels[voxels] = finer.thinned(voxels * self.voxel)
        return self._levels[voxels]

    @cached_property
    def halves(self) -> list[Contrast]:
        """Two scans of the same surface, whose noise is independent."""
        grid, values = self.fine
        first = np.random.default_rng(0).random(len(values)) < 0.5
        return [
            Contrast.of(grid.points[rows], values[rows], self.voxel) for rows in (first, ~first)
        ]


def reflectance_of(scan: "Scan") -> Reflectance | None:
    """None if the scan has no intensity, or too little flat surface that shows any."""
    if scan.intensity is None:
        return None
    # Incidence can be taken out only where the normal is right, and so not over a rib or an edge.
    limit = max(ROUGH_RATIO * np.quantile(scan.roughness, 0.25), SMOOTH)
    owners = nearest(scan.surface.grid, scan.fine.points, scan.voxel)
    rows = np.flatnonzero((owners >= 0) & (scan.flat & (scan.roughness < limit))[owners])
    if len(rows) < FEWEST_POINTS or not np.ptp(intensity := scan.intensity[rows]):
        return None
    points, owners, logs = scan.fine.points.take(rows, axis=0), owners[rows], _logarithm(intensity)
    if scan.sensor_origin is not None:
        rays = scan.sensor_origin - points
        ranges = np.sqrt(np.einsum("ij,ij->i", rays, rays)) + 1e-9 * scan.voxel
        cosines = np.einsum("ij,ij->i", rays, scan.surface.normals.take(owners, axis=0)) / ranges
        logs -= _trend(logs, np.log(ranges), np.arccos(cosines.clip(0, 1)))
    contrast = logs - _local_mean(scan, owners, logs)
    # Evened out and squashed, so that a puddle or a reflector counts no more than a faint stain.
    variances = _local_mean(scan, owners, contrast**2)
    scale = MOST_DEVIATIONS * np.sqrt(variances + np.quantile(sample(variances), 0.1) + 1e-12)
    values = MOST_DEVIATIONS * np.tanh(contrast / scale)
    reflectance = Reflectance(Contrast.of(points, values, scan.voxel), scan.voxel)
    reflectance.level(1)  # now, or each thread that needs it would make its own
    return reflectance


def standardised(contrast: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(..., N) patches with a mean of 0 and one deviation, and their (...,) gains."""
    shares = present / present.sum(-1, keepdims=True).clip(1)
    contrast = np.where(present, contrast, 0)
    contrast = (contrast - np.vecdot(shares, contrast)[..., None]) * present
    gains = PATCH_DEVIATION * (np.vecdot(shares, contrast**2) + LEAST_DEVIATION**2) ** -0.5
    return contrast * gains[..., None], gains


def _local_mean(scan: "Scan", owners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N,) of the values on the same face nearby. `owners` are their rows of the surface.

    Points are pushed back along their normals, which parts a floor from its walls.
    """
    counts = np.bincount(owners)
    rows, radius = np.flatnonzero(counts), LOCAL_RADIUS * scan.voxel
    places = scan.surface.points[rows] - LIFT * radius * scan.surface.normals[rows]
    means = np.bincount(owners, values)
    level = Contrast.of(places, means[rows] / counts[rows], radius / 2)
    means[rows] = level.around(places, radius)
    return means[owners]


def _logarithm(intensity: np.ndarray) -> np.ndarray:
    """Some scales, such as decibels, go below zero."""
    positive = (intensity - min(np.quantile(sample(intensity), 0.005), 0)).clip(0)
    return np.log(positive + DARKEST * (np.median(sample(positive)) or positive.mean() or 1))


def _trend(values: np.ndarray, *causes: np.ndarray) -> np.ndarray:
    """(N,) the sum of broken lines, one in each (N,) cause, that best fits (N,) values."""
    rows = sample(np.arange(len(values)), FITTED_POINTS)
    ends = [np.quantile(cause[rows], [0.002, 0.998]) for cause in causes]
    knots = [np.linspace(first, last, KNOTS) for first, last in ends]
    hats = [
        np.interp(cause[rows], at, hat)
        for cause, at in zip(causes, knots, strict=True)
        for hat in np.eye(KNOTS)
    ]
    heights = np.linalg.lstsq(np.transpose(hats), values[rows], rcond=1e-4)[0].reshape(-1, KNOTS)
    return np.sum([np.interp(*each) for each in zip(causes, knots, heights, strict=True)], axis=0)
