"""A mesh as the earlier surface: its faces as points, as dense as a cylinder needs."""

import numpy as np

from ...data import Cloud
from ...data.cloud import bounds
from ...data.formats import open_stream
from ...data.mesh import face_areas, sample_faces
from ...data.reading import reading
from ..geometry import build_grid, nearest, se3, voxelise
from ..geometry.voxels import Voxels
from .config import CYLINDERS

BATCH = 500_000  # points drawn at a time
MARGIN = 2.0  # times the greatest change: farther from the scan, the design is left out


def is_mesh(cloud: Cloud) -> bool:
    if cloud.path is None:
        return False
    triangles = open_stream(cloud.path, cloud.scan, cloud.columns).triangles
    with reading(cloud.path):
        return triangles is not None and len(triangles()) > 0


def design_near(
    mesh: Cloud, pose: np.ndarray, scan: np.ndarray, radius: float, depth: float
) -> Voxels:
    """The mesh after a (4, 4) pose, where it is near the (N, 3) local points of a scan.

    A design may be kilometres long, and the scan covers a little of it.
    """
    assert mesh.path is not None
    stream = open_stream(mesh.path)
    assert stream.triangles is not None
    vertices = se3.apply(pose, np.concatenate([each.points for each in stream.chunks(())]))
    reach, size = MARGIN * max(depth, 4 * radius), CYLINDERS.voxel_radii * radius
    low, high = bounds(scan) + np.array([[-reach], [reach]])
    corners = vertices[triangles := stream.triangles()]
    triangles = triangles[((corners.max(1) > low) & (corners.min(1) < high)).all(1)]
    count = int(face_areas(vertices, triangles).sum() / size**2)
    near, _ = build_grid(voxelise(scan, reach / 4).points, reach)
    rng, kept, batches = np.random.default_rng(0), [], count // BATCH + 1
    for _ in range(batches):
        points = sample_faces(vertices, triangles, count // batches, rng)
        kept.append(points[nearest(near, points, reach) >= 0])
    return voxelise(np.concatenate(kept), size)
