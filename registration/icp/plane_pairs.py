"""Fine correspondences: pairs of planes, one from each scan, fitted within the same small ball.

Both are smoothed alike, so curvature cancels and every point helps to average the noise out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...backbones.ops.compiled import kernel
from ..config import Config
from ..geometry import se3
from ..geometry.neighbours import nearest
from ..geometry.planes import Planes, fit_planes
from ..geometry.threads import in_parts
from ..geometry.vec3 import row_of
from ..geometry.voxels import sample
from ..preprocess.pair import Pair
from .gauss_newton import plane_residual

MEDIAN_TO_DEVIATION = 1.48  # for the absolute values of normal errors


@dataclass(frozen=True)
class PlanePairs:
    """M pairs, in the target's frame."""

    source: Planes
    target: Planes  # its normals face as the source's do
    variances: np.ndarray  # (M,) of each residual, as noise and roughness would have it
    config: Config

    def __len__(self) -> int:
        return len(self.variances)

    @property
    def touching(self) -> bool:
        return len(self) >= self.config.icp.planes.min_count

    @property
    def in_overlap(self) -> np.ndarray:
        """(M,) all 1: a ball with no pair is left out."""
        return np.ones(len(self))

    @property
    def points(self) -> np.ndarray:
        """(M, 3) the source's centroids."""
        return self.source.centroids

    @property
    def normals(self) -> np.ndarray:
        """(M, 3) the mean of both planes'."""
        return self._compared[1]

    @property
    def residuals(self) -> np.ndarray:
        """(M,) heights of the source's planes over the target's."""
        return self._compared[0]

    @cached_property
    def centre(self) -> np.ndarray:
        return self.points.mean(0)

    @cached_property
    def normalised_residual(self) -> float:
        """The median residual, in units of what noise and roughness explain."""
        return (
            float(np.sqrt(np.median(self.residuals**2 / self.variances))) if len(self) else np.inf
        )

    def weights(self, residuals: np.ndarray, widening: float = 1.0) -> np.ndarray:
        """(M,) inverse variances, times Cauchy's weight."""
        deviations = widening * self.config.icp.planes.cauchy_deviations
        return 1 / (self._scaled_variances + (residuals / deviations) ** 2)

    def without_edges(self) -> "PlanePairs":
        """At an edge the scans fit their planes to different faces, and no residual exists."""
        ours, theirs, config = self.source, self.target, self.config
        thickness = np.maximum(ours.thickness, theirs.thickness)
        flat = thickness < config.surface.max_flat_ratio * ours.radii
        cosines = np.einsum("ij,ij->i", ours.normals, theirs.normals)
        parallel = cosines > np.cos(np.radians(config.icp.planes.max_edge_degrees))
        if not len(rows := np.flatnonzero(flat & parallel)):
            return self
        return PlanePairs(ours.take(rows), theirs.take(rows), self.variances[rows], config)

    def moved(self, pose: np.ndarray) -> "PlanePairs":
        return replace(self, source=self.source.moved(pose))

    @cached_property
    def _compared(self) -> tuple[np.ndarray, np.ndarray]:
        residuals, normals = np.empty(len(self)), np.empty((len(self), 3))
        _compare(*self.source[:2], *self.target[:2], residuals, normals)
        return residuals, normals

    @cached_property
    def _scaled_variances(self) -> np.ndarray:
        # Planes that differ in slope, thickness or place were fitted to different sides of a bump.
        ours, theirs, config = self.source, self.target, self.config.icp.planes
        slope = (
            _squares(ours.normals - theirs.normals) * (config.slope_error_radii * ours.radii) ** 2
        )
        thickness = (config.thickness_error_ratio * (ours.thickness - theirs.thickness)) ** 2
        sideways = _squares(ours.centroids - theirs.centroids) - self.residuals**2
        variances = self.variances + slope + thickness
        variances *= 1 + sideways / (config.offset_scale_radii * ours.radii) ** 2
        scale = MEDIAN_TO_DEVIATION**2 * np.median(self.residuals**2 / variances)
        return variances * (scale + 1e-6)


def find_plane_pairs(pair: Pair, pose: np.ndarray, count: int) -> PlanePairs:
    """About `count` pairs, spread over the overlap at the (4, 4) `pose`."""
    centres = _ball_centres(pair, pose, count)
    parts = in_parts(lambda rows: _planes_in_balls(pair, pose, centres[rows]), len(centres), 1500)
    lone = sum(len(planes.radii) for planes, _ in parts) // pair.config.icp.planes.lone_point_ratio
    theirs, ours = _lone_points(pair.reversed(), np.linalg.inv(pose), lone)
    parts += _lone_points(pair, pose, lone), (ours.moved(pose), theirs.moved(pose))
    source, target = (Planes.joined(*side) for side in zip(*parts, strict=True))
    if pair.oriented:
        rows = np.flatnonzero(~_back_to_back(pair, pose, target))
        source, target = source.take(rows), target.take(rows)
    return PlanePairs(source, target, _variances(pair, source, target), pair.config)


def _back_to_back(pair: Pair, pose: np.ndarray, planes: Planes) -> np.ndarray:
    """(M,) planes with a sensor on either side: two faces of a rib, which must not be joined."""
    rays = np.subtract(pair.sensors_at(pose)[..., None], planes.centroids.T, order="C")  # (2, 3, M)
    heights = np.einsum("eim,mi->em", rays, planes.normals)
    cosine = pair.config.icp.planes.min_incidence_cosine
    clear = heights**2 > cosine**2 * np.einsum("eim,eim->em", rays, rays)
    return clear.all(0) & (heights[0] * heights[1] < 0)


def _ball_centres(pair: Pair, pose: np.ndarray, count: int) -> np.ndarray:
    """(M, 3) of the source's points, in the overlap."""
    source, target, voxel = pair.source, pair.target, pair.voxel
    if count <= len(source.flat):
        rows = source.samples(3 * count)
        centres = source.surface.points[rows[np.diff(rows, prepend=-1) > 0]]
    else:  # between the surface's points too, so that few fine points go unused
        centres = sample(source.fine.points, 2 * count)
    touching = nearest(target.surface.grid, se3.apply(pose, centres), voxel) >= 0
    return sample(centres.compress(touching, axis=0), count)


def _planes_in_balls(pair: Pair, pose: np.ndarray, centres: np.ndarray) -> tuple[Planes, Planes]:
    source, target, config = pair.source, pair.target, pair.config.icp
    smallest = config.planes.min_radius_voxels * pair.voxel
    largest = config.planes.max_radius_voxels * pair.voxel
    ours = fit_planes(source.fine, centres, smallest, largest)
    theirs = fit_planes(target.fine, se3.apply(pose, centres), ours.radii, largest)
    grown = np.flatnonzero(theirs.radii > ours.radii)
    again = fit_planes(source.fine, centres[grown], theirs.radii[grown], 0.0)
    for field, values in zip(ours, again, strict=True):
        field[grown] = values
    ours = ours.moved(pose)
    cosines = np.einsum("ij,ij->i", ours.normals, theirs.normals)  # 0 where either has no plane
    theirs.normals[:] *= np.sign(cosines)[:, None]
    rows = np.flatnonzero(np.abs(cosines) > config.min_normal_cosine)
    return ours.take(rows), theirs.take(rows)


def _lone_points(pair: Pair, pose: np.ndarray, count: int) -> tuple[Planes, Planes]:
    """The source's points that make no plane, each with the target's plane that it lies on.

    Far down a tunnel the floor is a few scan lines, and they alone fix the roll.
    """
    voxel, config = pair.voxel, pair.config
    points = se3.apply(pose, sample(pair.source.lone, 10 * count))
    planes = fit_planes(
        pair.target.fine, points, config.icp.planes.min_radius_voxels * voxel, voxel
    )
    flat = (planes.support > 0) & (planes.thickness < config.surface.max_flat_ratio * planes.radii)
    central = np.linalg.norm(points - planes.centroids, axis=1) < voxel / 2
    rows = sample(np.flatnonzero(flat & central), count)
    planes = planes.take(rows)
    return planes._replace(centroids=points[rows], support=np.ones(len(rows))), planes


def _variances(pair: Pair, ours: Planes, theirs: Planes) -> np.ndarray:
    """Noise averages out over a plane's points; roughness that the scans sample apart does not."""
    thickness = (ours.thickness**2 + theirs.thickness**2) / 2
    thickness += 0.25 * np.median(thickness) if len(thickness) else 0
    offsets = _squares(ours.centroids - theirs.centroids) / ours.radii**2
    unaveraged = 1 / ours.support + 1 / theirs.support + 0.03 + offsets
    return thickness * unaveraged + (pair.config.icp.planes.calibration_voxels * pair.voxel) ** 2


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


@kernel
def _compare(
    points: np.ndarray,
    normals: np.ndarray,
    target_points: np.ndarray,
    target_normals: np.ndarray,
    residuals: np.ndarray,
    means: np.ndarray,
) -> None:
    for m in range(len(points)):
        residuals[m], (means[m, 0], means[m, 1], means[m, 2]) = plane_residual(
            row_of(points, m),
            row_of(normals, m),
            row_of(target_points, m),
            row_of(target_normals, m),
        )
