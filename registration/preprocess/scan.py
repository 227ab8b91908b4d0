"""One pass over a scan's points, giving everything that the later stages look at."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...data import Cloud, InputError
from ..config import DEFAULTS, Config
from ..geometry.neighbours import Grid, build_grid, nearest
from ..geometry.planes import fit_planes
from ..geometry.range_image import RangeImage
from ..geometry.voxels import Voxels, middle, sample, voxelise
from .ignored import Ignored, MaskedRangeImage
from .orientation import facing_open_space
from .reflectance import Reflectance, reflectance_of
from .sensor_origin import locate_sensor
from .streaming import voxels_of

FINE = 0.25  # voxels, for the level that fine ICP fits its planes to
FEWEST_POINTS = 8
EXCERPT = 2048  # points
RAREST = 0.003  # the share of normals below which rarity counts no more


@dataclass(frozen=True)
class Level:
    """The surface at one voxel size."""

    grid: Grid
    normals: np.ndarray  # (N, 3) towards the open space; shorter than 1 where they were averaged
    areas: np.ndarray  # (N,) in working voxels

    @property
    def points(self) -> np.ndarray:
        return self.grid.points


@dataclass
class Scan:
    """A scan in local coordinates, which are the file's less `origin`."""

    origin: np.ndarray  # (3,)
    voxel: float
    excerpt: np.ndarray  # (E, 3) a few of the scan's own points, for LK on the whole cloud
    fine: Grid
    surface: Level  # at `voxel`, without dust and stray points
    flat: np.ndarray  # (N,) bool: False for edges, foliage and the like
    roughness: np.ndarray  # (N,) the thickness of the plane there, over its radius
    lone: np.ndarray  # (L, 3) points with too few neighbours for a plane
    sensor_origin: np.ndarray | None  # (3,) if the sensor stood still
    sensor_estimated: bool  # from the points, and not where the file has it
    heading: np.ndarray  # (3,) the scanner's +y axis if the file gives it, or else the file's
    ignored: Ignored | None = None
    intensity: np.ndarray | None = None  # (F,) the mean at each fine point, as recorded
    _levels: dict[float, Level] = field(default_factory=dict, init=False, repr=False)
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # for later stages
    _samples: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def level(self, voxels: float) -> Level:
        """The surface thinned to `voxels` times the working size."""
        if voxels not in self._levels:
            surface, size = self.surface, voxels * self.voxel
            means, areas = voxelise(np.c_[surface.points, surface.normals], size)
            grid, order = build_grid(means[:, :3], 3 * size)
            self._levels[voxels] = Level(grid, means[order, 3:], areas[order])
        return self._levels[voxels]

    @property
    def as_if_moving(self) -> "Scan":
        """With its normals oriented as they would be if the sensor's origin were unknown."""
        # Not cached where it is the scan itself: that cycle would keep a survey's scans in memory.
        return self if self.sensor_origin is None else self._reoriented

    @cached_property
    def _reoriented(self) -> "Scan":
        normals = facing_open_space(self.surface.points, self.surface.normals, None, self.voxel)
        return replace(self, surface=replace(self.surface, normals=normals))

    @cached_property
    def normal_space_weights(self) -> np.ndarray:
        """(N,) how much each point says about position, with a mean of 1.

        A normal counts by its rarity: in a tunnel, the few that face along it count the most.
        """
        normals = self.surface.normals
        spread = np.einsum("ni,nj->ij", normals, normals) / len(normals) + RAREST * np.eye(3)
        leverage = np.einsum("ni,ni->n", normals @ np.linalg.inv(spread), normals)
        leverage = np.where(self.flat, leverage, np.minimum(leverage, 3))
        return leverage / leverage.mean()

    def samples(self, count: int) -> np.ndarray:
        """`count` rows of the surface, drawn by their normal-space weights."""
        if count not in self._samples:
            places = (np.arange(count) + 0.5) * len(self.normal_space_weights) / count
            self._samples[count] = self.normal_space_weights.cumsum().searchsorted(places)
        return self._samples[count]

    def even_samples(self, count: int) -> np.ndarray:
        """At most `count` rows of the flat surface, drawn by area."""
        return sample(np.flatnonzero(self.flat), count)

    @cached_property
    def centre(self) -> np.ndarray:
        """(3,) the centroid of the scan's points, leaving out far outliers."""
        reach = 2 * np.sqrt(np.einsum("ij,ij->i", self.surface.points, self.surface.points).max())
        weights = (self.fine.weights * self.fine.within(np.zeros(3), reach)).astype(float)
        return weights @ self.fine.points / weights.sum()

    @cached_property
    def reflectance(self) -> Reflectance | None:
        return reflectance_of(self)

    @cached_property
    def range_image(self) -> RangeImage | None:
        if self.sensor_origin is None:
            return None
        # Dust by the scanner would hide half the view, so there only flat surfaces count.
        points, close = (
            self.fine.points,
            np.flatnonzero(self.fine.within(self.sensor_origin, 8 * self.voxel)),
        )
        owners = nearest(self.surface.grid, points[close], 0.8 * self.voxel)
        solid = np.ones(len(points), bool)
        solid[close[(owners < 0) | ~self.flat[owners]]] = False
        view = points.compress(solid, axis=0), self.sensor_origin, 0.3 * self.voxel
        if self.ignored:
            return MaskedRangeImage.without(self.ignored, *view)
        return RangeImage.of(*view)


def prepare(
    cloud: Cloud,
    voxel: float,
    config: Config = DEFAULTS,
    ignore: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Scan:
    """`ignore` tells which of (M, 3) places in the file to leave out."""
    origin, limits = middle(cloud.points), config.surface
    fine = voxels_of(cloud, FINE * voxel, origin)
    excerpt, ignored = sample(cloud.points, EXCERPT) - origin, None
    if ignore:
        out = ignore(fine.points[:, :3] + origin)
        ignored = Ignored(lambda places: ignore(places + origin), fine.points[out, :3])
        fine = Voxels(fine.points[~out], fine.weights[~out])
        excerpt = excerpt[~ignored.holds(excerpt)]
        if len(excerpt) < FEWEST_POINTS or len(fine.points) < FEWEST_POINTS:
            raise InputError("ignore: next to nothing of the target is left")
    fine_grid, order = build_grid(fine.points[:, :3], voxel, fine.weights)
    intensity = fine.points[order, 3] if fine.points.shape[1] > 3 else None
    centres = voxelise(fine_grid.points, voxel, fine.weights[order]).points
    radii = limits.normal_radius_voxels * voxel, limits.max_normal_radius_voxels * voxel
    planes = fit_planes(fine_grid, centres, *radii)
    flat = planes.thickness < limits.max_flat_ratio * planes.radii
    offsets = np.abs(np.einsum("ij,ij->i", centres - planes.centroids, planes.normals))
    on_surface = (planes.support > 0) & (offsets < 2 * planes.thickness + 0.1 * voxel)
    kept = np.flatnonzero(on_surface & (flat | (planes.radii < 2 * voxel)))
    densities = np.log(planes.support[kept] / planes.radii[kept] ** 2)
    stated = cloud.scanner is not None
    hint = -origin if cloud.scanner is None else cloud.scanner - origin
    sensor_origin, density_shares = locate_sensor(
        centres[kept], planes.normals[kept], flat[kept], densities, hint, stated, voxel, config
    )
    # One scan line over a rail or a corner makes a fine plane, but too thinly filled a one.
    flat[kept[density_shares < limits.min_flat_density_share]] = False
    kept = kept[density_shares > limits.min_density_share]
    if len(kept) < FEWEST_POINTS:  # no surface to speak of, which the verdict will say
        kept, planes.normals[:] = np.arange(len(centres)), (0, 0, 1)
    grid, order = build_grid(centres[kept], 2 * voxel)
    normals, flat = planes.normals[kept[order]], flat[kept[order]]
    normals = facing_open_space(grid.points, normals, sensor_origin, voxel)
    surface = Level(grid, normals, np.ones(len(normals)))
    return Scan(
        origin,
        voxel,
        excerpt,
        fine_grid,
        surface,
        flat,
        roughness=(planes.thickness / planes.radii)[kept[order]],
        lone=centres[planes.support == 0],
        sensor_origin=sensor_origin,
        sensor_estimated=sensor_origin is not hint,
        heading=np.array([0.0, 1, 0]) if cloud.heading is None else cloud.heading,
        ignored=ignored,
        intensity=intensity,
    )
