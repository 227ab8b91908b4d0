"""Coarse plane-to-plane ICP on a sample of the surface, for many poses at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import kernel
from ..geometry import se3
from ..geometry.neighbours import nearest
from ..geometry.vec3 import rotation_of, row_of, turned
from ..preprocess.pair import Pair
from .gauss_newton import Motions, normal_equations, plane_rows

DAMPING = 1e-4
ALIKE = 0.7  # the least cosine between the normals of one surface in two scans


class Partners(NamedTuple):
    """For P poses and N source points, the target's surface where each of them lands."""

    points: np.ndarray  # (P, N, 3) the source's, moved
    normals: np.ndarray  # (P, N, 3) the source's, turned
    shared: np.ndarray  # (P, N, 3) the mean of those and the target's
    heights: np.ndarray  # (P, N) above the target, along that mean
    distances: np.ndarray  # (P, N) to the target's nearest point; infinite with none in reach
    alike: np.ndarray  # (P, N) bool: there is a point in reach, and it faces the same way


def find_partners(pair: Pair, poses: np.ndarray, probes: np.ndarray, reach: float) -> Partners:
    """`probes` are rows of the source's surface and `reach` is in voxels."""
    source, target, shape = pair.source.surface, pair.target.surface, (len(poses), len(probes))
    vectors, scalars = np.empty((3, *shape, 3)), np.empty((2, *shape))
    partners = Partners(
        vectors[0], vectors[1], vectors[2], scalars[0], scalars[1], np.empty(shape, bool)
    )
    _move(np.ascontiguousarray(poses), source.points, source.normals, probes, partners)
    found = nearest(target.grid, partners.points.reshape(-1, 3), reach * pair.voxel)
    _compare(found.reshape(shape), target.points, target.normals, pair.oriented, partners)
    return partners


def settle(
    pair: Pair,
    poses: np.ndarray,
    probes: int,
    reaches: Sequence[float],
    held: np.ndarray | None = None,
) -> np.ndarray:
    """(P, 4, 4) poses after one step for each of `reaches`, not moving along (6, H) `held`."""
    sites, motions = pair.source.samples(probes), None
    owners = np.arange(len(poses)).repeat(probes)
    for reach in reaches:
        partners = find_partners(pair, poses, sites, reach)
        weights = partners.alike / (1 + (partners.heights / (0.25 * reach * pair.voxel)) ** 2) ** 2
        if motions is None:
            motions = Motions.of(partners.points, weights + 1e-3, pair.levelled).without(held)
        rows = plane_rows(partners.points.reshape(-1, 3), partners.shared.reshape(-1, 3))
        equations = normal_equations(rows, partners.heights.ravel(), weights.ravel(), owners)
        poses = se3.exp(motions.step(*equations, DAMPING)) @ poses
    return poses


@kernel
def _move(
    poses: np.ndarray, points: np.ndarray, normals: np.ndarray, probes: np.ndarray, out: Partners
) -> None:
    for p in range(len(poses)):
        rotation = rotation_of(poses, p)
        for n in range(len(probes)):
            point = turned(rotation, row_of(points, probes[n]))
            normal = turned(rotation, row_of(normals, probes[n]))
            for k in range(3):
                out.points[p, n, k], out.normals[p, n, k] = point[k] + poses[p, k, 3], normal[k]


@kernel
def _compare(
    found: np.ndarray, points: np.ndarray, normals: np.ndarray, oriented: bool, out: Partners
) -> None:
    for p in range(found.shape[0]):
        for n in range(found.shape[1]):
            reached, j = found[p, n] >= 0, np.uint64(max(found[p, n], 0))
            cosine = height = squared = 0.0
            for k in range(3):
                cosine += out.normals[p, n, k] * normals[j, k]
            sign = 1.0 if oriented | (cosine > 0) else -1.0
            for k in range(3):
                out.shared[p, n, k] = mean = (sign * out.normals[p, n, k] + normals[j, k]) / 2
                offset = out.points[p, n, k] - points[j, k]
                height, squared = height + mean * offset, squared + offset * offset
            out.heights[p, n] = height if reached else 0.0
            out.distances[p, n] = np.sqrt(squared) if reached else np.inf
            out.alike[p, n] = reached & (sign * cosine > ALIKE)
