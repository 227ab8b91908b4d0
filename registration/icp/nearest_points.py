"""Coarse correspondences: for samples of the source's surface, the target's nearest points."""

from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import kernel
from ..geometry.neighbours import nearest
from ..geometry.vec3 import dot, rotation_of, row_of, turned
from ..preprocess.pair import Pair
from .gauss_newton import plane_residual

SCALE = 0.25  # of the correspondence distance: where a residual begins to count less
MIN_MATCHED = 16  # for a median


class NearestPoints(NamedTuple):
    """For P poses and N samples, in the target's frame."""

    points: np.ndarray  # (P, N, 3) the source's
    source_normals: np.ndarray  # (P, N, 3)
    normals: np.ndarray  # (P, N, 3) the mean of those and the target's
    residuals: np.ndarray  # (P, N)
    distances: np.ndarray  # (P, N) to the target's nearest point; infinite if none is near enough
    matched: np.ndarray  # (P, N) bool: there is such a point, and it faces the same way
    scale: float

    @property
    def touching(self) -> bool:
        return bool(self.matched.any())

    @property
    def in_overlap(self) -> np.ndarray:
        """(P, N) from 0 to 1."""
        return self._weights(self.residuals.ravel(), 1.0).reshape(self.matched.shape)

    @property
    def median_residuals(self) -> np.ndarray:
        """(P,) of the matched samples' absolute values; infinite where too few match."""
        heights, counts = (
            np.where(self.matched, np.abs(self.residuals), np.inf),
            self.matched.sum(1),
        )
        return np.where(
            counts >= MIN_MATCHED, np.sort(heights)[np.arange(len(counts)), counts // 2], np.inf
        )

    def equations(
        self, rows: np.ndarray, residuals: np.ndarray, widening: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Jacobian and the residuals as they are, and Geman-McClure's weights."""
        return rows, residuals, self._weights(residuals, widening)

    def _weights(self, residuals: np.ndarray, widening: float) -> np.ndarray:
        return self.matched.ravel() / (1 + (residuals / (widening * self.scale)) ** 2) ** 2


def find_nearest_points(
    pair: Pair, poses: np.ndarray, samples: np.ndarray, distance_voxels: float
) -> NearestPoints:
    """At (P, 4, 4) poses, for (N,) rows of the source's surface, within that distance."""
    source, target, shape = pair.source.surface, pair.target.surface, (len(poses), len(samples))
    vectors, scalars = np.empty((3, *shape, 3)), np.empty((2, *shape))
    distance = distance_voxels * pair.voxel
    found = NearestPoints(
        vectors[0],
        vectors[1],
        vectors[2],
        scalars[0],
        scalars[1],
        np.empty(shape, bool),
        SCALE * distance,
    )
    _move(np.ascontiguousarray(poses), source.points, source.normals, samples, found)
    rows = nearest(target.grid, found.points.reshape(-1, 3), distance).reshape(shape)
    min_cosine = pair.config.icp.min_normal_cosine
    _compare(rows, target.points, target.normals, pair.oriented, min_cosine, found)
    return found


@kernel
def _move(
    poses: np.ndarray, points: np.ndarray, normals: np.ndarray, rows: np.ndarray, out: NearestPoints
) -> None:
    for p in range(len(poses)):
        rotation = rotation_of(poses, p)
        for n in range(len(rows)):
            point = turned(rotation, row_of(points, rows[n]))
            normal = turned(rotation, row_of(normals, rows[n]))
            for k in range(3):
                out.points[p, n, k] = point[k] + poses[p, k, 3]
                out.source_normals[p, n, k] = normal[k]


@kernel
def _compare(
    rows: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    oriented: bool,
    min_cosine: float,
    out: NearestPoints,
) -> None:
    for p in range(rows.shape[0]):
        moved, turned_normals = out.points[p], out.source_normals[p]
        for n in range(rows.shape[1]):
            near, j = rows[p, n] >= 0, np.uint64(max(rows[p, n], 0))
            point, (x, y, z) = row_of(moved, n), row_of(turned_normals, n)
            cosine = dot((x, y, z), row_of(normals, j))
            sign, squared = 1.0 if oriented | (cosine > 0) else -1.0, 0.0
            residual, mean = plane_residual(
                point, (sign * x, sign * y, sign * z), row_of(points, j), row_of(normals, j)
            )
            for k in range(3):
                out.normals[p, n, k] = mean[k]
                squared += (point[k] - points[j, k]) ** 2
            out.residuals[p, n] = residual if near else 0.0
            out.distances[p, n] = np.sqrt(squared) if near else np.inf
            out.matched[p, n] = near & (sign * cosine > min_cosine)
