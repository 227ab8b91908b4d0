"""Which side of a surface is the open space.

The descriptor was trained on normals that were oriented with the sizes here.
"""

import numpy as np

from ..geometry.neighbours import build_grid, nearest, neighbours
from ..geometry.voxels import voxelise

RADIUS = 16.0  # voxels
LEVEL = 0.95  # the cosine from which a surface is level
LIFT = 5.0  # voxels, for a scan that is all level ground


def facing_open_space(
    points: np.ndarray, normals: np.ndarray, sensor: np.ndarray | None, voxel: float
) -> np.ndarray:
    """(N, 3) normals turned towards the (3,) sensor, or else towards the surface around them."""
    if sensor is None:
        # A centroid lies inside a tunnel, but on open ground it is as often below as above.
        lift = LIFT * voxel * np.mean(np.abs(normals[:, 2]) > LEVEL)
        sensor = _local_centroids(points, voxel) + np.array([0, 0, lift])
    return np.where(np.vecdot(sensor - points, normals)[:, None] < 0, -normals, normals)


def _local_centroids(points: np.ndarray, voxel: float) -> np.ndarray:
    """(N, 3) of the surface around each point."""
    grid, _ = build_grid(voxelise(points, 4 * voxel).points, RADIUS * voxel / 2)
    around = neighbours(grid, grid.points, RADIUS * voxel, 128)
    present = (around >= 0)[:, None]
    middles = (present @ grid.points[around])[:, 0] / present.sum(2)
    return middles[nearest(grid, points, 7 * voxel)]
