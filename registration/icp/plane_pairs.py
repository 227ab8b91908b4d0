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
from .gauss_newton import plane_jacobian, plane_residual
from .offsets import Offsets

MEDIAN_TO_DEVIATION = 1.48  # for the absolute values of normal errors


@dataclass(frozen=True)
class PlanePairs:
    """M pairs, in the target's frame. Both normals face the open space."""

    source: Planes
    target: Planes
    keys: np.ndarray  # (M,) of the cells that hold them: cubes in the source's frame
    voxel: float
    config: Config
    relief_only: bool = False  # whether all cells are taken to have moved

    def __len__(self) -> int:
        return len(self.keys)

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
    def cells(self) -> np.ndarray:
        """(M,) the cells' numbers, from 0 in the order of their keys."""
        return np.unique_inverse(self.keys)[1]

    @cached_property
    def variances(self) -> np.ndarray:
        """(M,) Noise averages out over a plane's points, but roughness does not."""
        ours, theirs = self.source, self.target
        thickness = (ours.thickness**2 + theirs.thickness**2) / 2
        thickness += 0.25 * _median(thickness)
        offsets = _squares(ours.centroids - theirs.centroids) / ours.radii**2
        unaveraged = 1 / ours.support + 1 / theirs.support + 0.03 + offsets
        return (
            thickness * unaveraged + (self.config.icp.planes.calibration_voxels * self.voxel) ** 2
        )

    @cached_property
    def base_variances(self) -> np.ndarray:
        """(M,) larger where two planes differ, as those fitted to different sides of a bump do."""
        ours, theirs, config = self.source, self.target, self.config.icp.planes
        slope = (
            _squares(ours.normals - theirs.normals) * (config.slope_error_radii * ours.radii) ** 2
        )
        thickness = (config.thickness_error_ratio * (ours.thickness - theirs.thickness)) ** 2
        sideways = _squares(ours.centroids - theirs.centroids) - self.residuals**2
        variances = self.variances + slope + thickness
        return variances * (1 + sideways / (config.offset_scale_radii * ours.radii) ** 2)

    @cached_property
    def relief_errors(self) -> np.ndarray:
        """(M,) squared residuals without their cell's offset, in variances. NaN in a tiny cell."""
        counts, weights = np.bincount(self.cells), 1 / self.base_variances
        means = np.bincount(self.cells, weights * self.residuals) / np.bincount(self.cells, weights)
        unbiased = np.where(counts > 2, counts / np.maximum(counts - 1, 1), np.nan).take(self.cells)
        return unbiased * (self.residuals - means.take(self.cells)) ** 2 / self.variances

    @cached_property
    def offsets(self) -> Offsets:
        return self._offsets(self.residuals, 1.0)

    @cached_property
    def moved_beyond(self) -> float:
        """The offset beyond which a cell has moved."""
        return self._offset_scale(self.offsets)

    @cached_property
    def normalised_residual(self) -> float:
        """The median residual, less any movement, in units of what noise and roughness explain."""
        if not len(self):
            return np.inf
        moved = (self.offsets.freed(self.moved_beyond) * self.offsets.means).take(self.cells)
        return float(np.sqrt(_median((self.residuals - moved) ** 2 / self.variances)))

    @property
    def offset_share(self) -> float:
        """Of the cells, those that lie off the target by far more than their noise."""
        config, offsets = self.config.change, self.offsets
        noise = config.offset_ratio / np.sqrt(offsets.totals)
        return float(np.mean(np.abs(offsets.means) > noise + config.min_offset_voxels * self.voxel))

    def correlation_along(self, twist: np.ndarray) -> float:
        """Between the two scans' slopes along a (6,) twist. Their noise does not correlate."""
        ours, theirs = (
            plane_jacobian(self.points, side.normals) @ twist for side in (self.source, self.target)
        )
        weights = self.offsets.weights
        return float(2 * weights @ (ours * theirs) / (weights @ (ours**2 + theirs**2)))

    def equations(
        self, rows: np.ndarray, residuals: np.ndarray, widening: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (M, 6) Jacobian and (M,) residuals, with the offsets solved for, and (M,) weights."""
        offsets = self._offsets(residuals, widening)
        if self.relief_only:
            freed = np.ones(len(offsets.means))
        else:
            freed = offsets.freed(widening * self._offset_scale(offsets))
        return *offsets.taken_from(rows, residuals, self.cells, freed), offsets.weights

    def take(self, rows: np.ndarray) -> "PlanePairs":
        return replace(
            self, source=self.source.take(rows), target=self.target.take(rows), keys=self.keys[rows]
        )

    def moved(self, pose: np.ndarray) -> "PlanePairs":
        return replace(self, source=self.source.moved(pose))

    def without_edges(self) -> "PlanePairs":
        """At an edge the scans fit their planes to different faces, and no residual exists."""
        ours, theirs, config = self.source, self.target, self.config
        thickness = np.maximum(ours.thickness, theirs.thickness)
        flat = thickness < config.surface.max_flat_ratio * ours.radii
        cosines = np.einsum("ij,ij->i", ours.normals, theirs.normals)
        parallel = cosines > np.cos(np.radians(config.icp.planes.max_edge_degrees))
        return self.take(rows) if len(rows := np.flatnonzero(flat & parallel)) else self

    def _offsets(self, residuals: np.ndarray, widening: float) -> Offsets:
        deviations = widening * self.config.icp.planes.cauchy_deviations
        return Offsets.of(self.cells, residuals, self._scaled_variances, deviations)

    def _offset_scale(self, offsets: Offsets) -> float:
        """From the smallest offsets, as the stable cells may be the minority."""
        config, sizes = self.config.change, np.sort(np.abs(offsets.means))
        small = sizes[int(config.min_stable_share * len(sizes))]
        return config.offset_ratio * small + config.min_offset_voxels * self.voxel

    @cached_property
    def _compared(self) -> tuple[np.ndarray, np.ndarray]:
        residuals, normals = np.empty(len(self)), np.empty((len(self), 3))
        _compare(*self.source[:2], *self.target[:2], residuals, normals)
        return residuals, normals

    @cached_property
    def _scaled_variances(self) -> np.ndarray:
        """So that the median pair is as far from its cell's offset as a normal error would be."""
        squares = self.relief_errors * self.variances / self.base_variances
        known = squares[~np.isnan(squares)]
        scale = MEDIAN_TO_DEVIATION**2 * _median(known) if len(known) else 1.0
        return (scale + 1e-6) * self.base_variances


def find_plane_pairs(pair: Pair, pose: np.ndarray, count: int) -> PlanePairs:
    """About `count` pairs, spread over the overlap at the (4, 4) `pose`, or its stable part."""
    centres, inwards = _ball_centres(pair, pose, count)
    parts = in_parts(
        lambda rows: _planes_in_balls(pair, pose, centres[rows], inwards[rows]), len(centres), 1500
    )
    lone = (
        0
        if pair.stable
        else sum(len(planes.radii) for planes, _ in parts)
        // pair.config.icp.planes.lone_point_ratio
    )
    inverse = np.linalg.inv(pose)
    theirs, ours = _lone_points(pair.reversed(), inverse, lone)
    parts += _lone_points(pair, pose, lone), (ours.moved(pose), theirs.moved(pose))
    source, target = (Planes.joined(*side) for side in zip(*parts, strict=True))
    side = pair.config.change.cell_voxels * pair.voxel
    cubes = np.floor(se3.apply(inverse, source.centroids) / side)
    planes = PlanePairs(source, target, cubes @ [2.0**34, 2.0**17, 1], pair.voxel, pair.config)
    return (
        planes.take(np.flatnonzero(~_back_to_back(pair, pose, target))) if pair.oriented else planes
    )


def _back_to_back(pair: Pair, pose: np.ndarray, planes: Planes) -> np.ndarray:
    """(M,) planes with a sensor on either side: two faces of a rib, which must not be joined."""
    rays = np.subtract(pair.sensors_at(pose)[..., None], planes.centroids.T, order="C")  # (2, 3, M)
    heights = np.einsum("eim,mi->em", rays, planes.normals)
    cosine = pair.config.icp.planes.min_incidence_cosine
    clear = heights**2 > cosine**2 * np.einsum("eim,eim->em", rays, rays)
    return clear.all(0) & (heights[0] * heights[1] < 0)


def _ball_centres(pair: Pair, pose: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3) of the source's points in the overlap, and the target's (M, 3) normals there."""
    source, target, voxel = pair.source, pair.target, pair.voxel
    rows = source.samples(3 * min(count, pair.config.icp.finalist.planes))
    centres = source.surface.points[rows[np.diff(rows, prepend=-1) > 0]]
    if count > pair.config.icp.finalist.planes:  # and between them, so that few points go unused
        centres = np.r_[centres, sample(source.fine.points, 2 * count - len(centres))]
    found = nearest(target.surface.grid, moved := se3.apply(pose, centres), voxel)
    usable = (found >= 0) & (pair.stable(moved) if pair.stable else True)
    rows = sample(np.flatnonzero(usable), count)
    return centres.take(rows, axis=0), target.surface.normals.take(found[rows], axis=0)


def _planes_in_balls(
    pair: Pair, pose: np.ndarray, centres: np.ndarray, inwards: np.ndarray
) -> tuple[Planes, Planes]:
    source, target, config = pair.source, pair.target, pair.config.icp
    smallest = config.planes.min_radius_voxels * pair.voxel
    largest = config.planes.max_radius_voxels * pair.voxel
    ours = fit_planes(source.fine, centres, smallest, largest)
    theirs = fit_planes(target.fine, se3.apply(pose, centres), ours.radii, largest)
    grown = np.flatnonzero(theirs.radii > ours.radii)
    again = fit_planes(source.fine, centres[grown], theirs.radii[grown], 0.0)
    for field, values in zip(ours, again, strict=True):
        field[grown] = values
    ours = ours.moved(pose).facing(inwards)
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
    surface = pair.target.surface
    planes = planes.take(rows).facing(
        surface.normals[nearest(surface.grid, points[rows], 2 * voxel)]
    )
    return planes._replace(centroids=points[rows], support=np.ones(len(rows))), planes


def _median(values: np.ndarray) -> float:
    """The upper one. NumPy's own takes several times as long on so few values."""
    return np.partition(values, len(values) // 2)[len(values) // 2]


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
