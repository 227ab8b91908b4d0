"""Coarse plane-to-plane ICP on a sample of the surface, for many poses at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import se3
from .compiled import kernel
from .gauss_newton import Motions, normal_equations
from .grid import nearest
from .pair import Pair

DAMPING = 1e-4
ALIKE = 0.7  # the least cosine between the normals of one surface in two scans


class Partners(NamedTuple):
    """For P poses and N source points, the target's surface where each of them lands."""

    points: np.ndarray  # (P, N, 3) the source's, moved
    normals: np.ndarray  # (P, N, 3) the source's, turned
    rows: np.ndarray  # (P, N, 6) how a twist changes the heights
    heights: np.ndarray  # (P, N) above the target, along the mean of both normals
    distances: np.ndarray  # (P, N) to the target's nearest point; infinite with none in reach
    alike: np.ndarray  # (P, N) bool: there is a point in reach, and it faces the same way


def find_partners(pair: Pair, poses: np.ndarray, probes: np.ndarray, reach: float) -> Partners:
    """`probes` are rows of the source's surface and `reach` is in voxels."""
    source, target, shape = pair.source.surface, pair.target.surface, (len(poses), len(probes))
    moved = se3.apply(poses, source.points[probes])
    turned = source.normals[probes] @ poses[:, :3, :3].mT
    found = nearest(target.grid, moved.reshape(-1, 3), reach * pair.voxel).reshape(shape)
    partners = Partners(
        moved,
        turned,
        np.zeros((*shape, 6)),
        np.zeros(shape),
        np.full(shape, np.inf),
        np.zeros(shape, bool),
    )
    _compare(found, target.points, target.normals, pair.oriented, partners)
    return partners


def settle(
    pair: Pair,
    poses: np.ndarray,
    probes: int,
    reaches: Sequence[float],
    held: np.ndarray | None = None,
) -> np.ndarray:
    """(P, 4, 4) poses after one step for each of `reaches`, not moving along (6, H) `held`."""
    rows, motions = pair.source.probes(probes), None
    for reach in reaches:
        partners = find_partners(pair, poses, rows, reach)
        weights = partners.alike / (1 + (partners.heights / (0.25 * reach * pair.voxel)) ** 2) ** 2
        motions = motions or Motions.of(partners.points, weights + 1e-3, pair.levelled).without(
            held
        )
        equations = normal_equations(partners.rows, partners.heights, weights)
        poses = se3.exp(motions.step(*equations, DAMPING)) @ poses
    return poses


@kernel
def _compare(
    found: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    oriented: bool,
    out: Partners,
) -> None:
    moved, turned, rows = out.points, out.normals, out.rows
    for p in range(found.shape[0]):
        for n in range(found.shape[1]):
            j = found[p, n]
            if j < 0:
                continue
            cosine = height = squared = 0.0
            for k in range(3):
                cosine += turned[p, n, k] * normals[j, k]
            sign = 1.0 if oriented or cosine > 0 else -1.0
            for k in range(3):
                rows[p, n, 3 + k] = (sign * turned[p, n, k] + normals[j, k]) / 2
                height += rows[p, n, 3 + k] * (moved[p, n, k] - points[j, k])
                squared += (moved[p, n, k] - points[j, k]) ** 2
            for k in range(3):
                a, b = (k + 1) % 3, (k + 2) % 3
                rows[p, n, k] = (
                    moved[p, n, a] * rows[p, n, 3 + b] - moved[p, n, b] * rows[p, n, 3 + a]
                )
            out.heights[p, n], out.distances[p, n] = height, np.sqrt(squared)
            out.alike[p, n] = sign * cosine > ALIKE
