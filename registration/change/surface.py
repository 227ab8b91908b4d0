"""One visit's surface, ready to be measured: its points in voxels, and core points with normals."""

from dataclasses import dataclass, replace

import numpy as np

from ...data import Cloud
from ..geometry import build_grid, choose_voxel, fit_planes, middle, nearest, se3, voxelise
from ..geometry.neighbours import Grid
from ..geometry.voxels import Voxels
from ..preprocess import Condensed, prepare, voxels_of
from .config import CYLINDERS, OPEN_SPACE
from .m3c2 import BALL
from .open_space import probe, towards_open_space


@dataclass(frozen=True)
class Surface:
    """In local coordinates, which both visits share."""

    grid: Grid  # of voxel means, each weighted by its points
    cores: np.ndarray  # (M, 3)
    normals: np.ndarray  # (M, 3) unit vectors, of either sign until they are `oriented`
    areas: np.ndarray  # (M,) that each core point stands for
    curvatures: np.ndarray  # (M,) the sum of the principal ones, positive if hollow by the normal
    roughness: np.ndarray  # (M,) the RMS distance from the plane that gave the normal

    @classmethod
    def of(cls, voxels: Voxels, radius: float, normal_radius: float) -> "Surface":
        spread, _ = build_grid(
            voxelise(voxels.points, CYLINDERS.core_spacing_radii * radius).points, normal_radius
        )
        cores = spread.points
        planes = fit_planes(spread, cores, normal_radius, CYLINDERS.max_growth * normal_radius)
        # Lone scan lines have no plane, and dust and foliage too thick a one.
        thin = planes.thickness < CYLINDERS.max_thickness_ratio * planes.radii
        rows = np.flatnonzero((planes.support > 0) & thin)
        cores, planes = cores[rows], planes.take(rows)
        # A ball's weights fade so that they sum to half its disc, and average d^2 to r^2 / 3.
        areas = np.pi * planes.radii**2 / 2 / planes.support
        curvatures = 12 * np.vecdot(planes.centroids - cores, planes.normals) / planes.radii**2
        grid, _ = build_grid(voxels.points, BALL * radius, voxels.weights)
        return cls(grid, cores, planes.normals, areas, curvatures, planes.thickness)

    def oriented(self, radius: float, sensor: np.ndarray | None, stated: bool) -> "Surface":
        """With its normals towards the open space. `sensor` is the (3,) scanner, if it has one."""
        if not len(self.cores):
            return self
        probes = probe(self.cores, OPEN_SPACE.probe_radii * radius)
        signs = towards_open_space(self.cores, self.normals, probes, sensor, stated)
        normals, curvatures = self.normals * signs[:, None], self.curvatures * signs
        return replace(self, normals=normals, curvatures=curvatures)


def scanned(cloud: Cloud, pose: np.ndarray, radius: float, normal_radius: float) -> Surface:
    """All of a scan's points but its dust, moved by the (4, 4) pose into local coordinates."""
    cloud = replace(cloud, intensity=None)
    scan = prepare(cloud, choose_voxel([cloud.points]))
    means, weights = voxels_of(cloud, CYLINDERS.voxel_radii * radius, scan.origin)
    pose, sensor = pose @ se3.translation(scan.origin), scan.sensor_origin
    if sensor is not None:  # dust shows only near a scanner, where it is as dense as a far wall
        kept = np.linalg.norm(means - sensor, axis=1) > CYLINDERS.dust_voxels * scan.voxel
        kept[~kept] = nearest(scan.surface.grid, means[~kept], scan.voxel) >= 0
        means, weights, sensor = means[kept], weights[kept], se3.apply(pose, sensor[None])[0]
    surface = Surface.of(Voxels(se3.apply(pose, means), weights), radius, normal_radius)
    return surface.oriented(radius, sensor, cloud.scanner is not None)


def choose_radius(scans: list[Cloud], unit: float) -> float:
    """The cylinders' radius, in the files' unit."""
    radius = min(CYLINDERS.radius_metres / unit, choose_voxel([each.points for each in scans]))
    for cloud in scans:
        while True:
            counts = np.sort(voxelise(cloud.points, radius, origin=middle(cloud.points)).weights)
            usual = counts[counts.cumsum().searchsorted(counts.sum() / 2)]
            too_many = isinstance(cloud, Condensed) and len(counts) > CYLINDERS.max_voxels
            if usual >= CYLINDERS.min_points_a_voxel and not too_many:
                break
            radius *= 1.25
    return radius
