"""The motions that a site's overall form constrains least, such as the one along a tunnel."""

import numpy as np

from ..geometry.planes import fit_planes
from ..geometry.stretches import outside_firmest_stretch
from ..preprocess.pair import Pair
from .gauss_newton import MotionBasis, plane_jacobian
from .nearest_points import find_nearest_points

MOST_FREE = 3  # as on a plane or a sphere


def overlap_at(pair: Pair, pose: np.ndarray) -> np.ndarray:
    """(N, 3) a few of the source's points that lie on the target, at a (4, 4) pose."""
    samples = pair.source.samples(pair.config.weak_direction.samples)
    found = find_nearest_points(pair, pose[None], samples, 2.0)
    return found.points[found.matched]


def weak_directions(pair: Pair, overlap: np.ndarray, least: int = 1) -> np.ndarray:
    """(6, H) twists around (N, 3) points: the `least` weakest, and any more that are free.

    Steel sets or a face would make the way along a tunnel look well constrained. So the planes
    are wide, and the stretch that constrains it most is left out.
    """
    radius = pair.config.weak_direction.plane_radius_voxels * pair.voxel
    normals = fit_planes(pair.target.surface.grid, overlap, radius, radius).normals
    length = pair.config.change.stretch_voxels * pair.voxel
    outside = outside_firmest_stretch(overlap, normals, normals, length)
    basis = MotionBasis.of(overlap, np.ones(len(overlap)), pair.levelled)
    jacobian = plane_jacobian(overlap, normals)[outside] @ basis.twists
    eigenvalues, axes = np.linalg.eigh(jacobian.T @ jacobian)
    free = eigenvalues < pair.config.weak_direction.free_eigenvalue_share * eigenvalues.sum()
    return basis.twists @ axes[:, : min(max(least, free.sum()), MOST_FREE)]
