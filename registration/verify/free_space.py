"""The free-space check: does a pose put one scan's surface where the other's beams passed?"""

from typing import NamedTuple

import numpy as np

from ..geometry.stretches import long_axis, stretches
from ..icp.nearest_points import NearestPoints, find_nearest_points
from ..preprocess.pair import Pair


class FreeSpace(NamedTuple):
    """For P poses, on N samples of the source and N of the target."""

    overlap: np.ndarray  # (2, P) each scan's share, by area
    confirmed: np.ndarray  # (2, P, N) bool: on the other scan's surface
    violated: np.ndarray  # (2, P, N) bool: in its free space
    violation_ratio: np.ndarray  # (P,) the one over the other. A small overlap proves little
    ratio_if_changed: (
        np.ndarray
    )  # (P,) the same without each scan's worst stretch, if most are there
    nearest: NearestPoints  # of the source's samples


def check_free_space(
    pair: Pair, poses: np.ndarray, samples: int, distortion: float = 0.0
) -> FreeSpace:
    """Of (P, 4, 4) poses, on that many samples of each scan.

    The tolerances grow with `distortion`: the typical gap between two scans of one surface.
    """
    config = pair.config.free_space
    tolerance = max(config.on_surface_voxels * pair.voxel, config.on_surface_gaps * distortion)
    nearest, *ours = _one_way(pair, poses, samples, tolerance)
    _, *theirs = _one_way(pair.reversed(), np.linalg.inv(poses), samples, tolerance)
    overlap, confirmed, violated, shares = map(np.array, zip(ours, theirs, strict=True))
    on_surface, in_free_space = shares.sum(0)
    ratios = (in_free_space + pair.config.free_space.presumed_share) / (on_surface + 1e-9)
    changed = in_free_space[1] < pair.config.change.max_violations_left * in_free_space[0]
    if_changed = np.where(changed, ratios.min(0), ratios[0])
    return FreeSpace(overlap, confirmed, violated, ratios[0], if_changed, nearest)


def _one_way(pair: Pair, poses: np.ndarray, samples: int, tolerance: float) -> tuple:
    source, voxel, config = pair.source, pair.voxel, pair.config.free_space
    image, rows = pair.target.range_image, source.samples(samples)
    found = find_nearest_points(pair, poses, rows, 1.0 if image else 2.5)
    near, heights = found.distances < voxel, np.abs(found.residuals)
    confirmed = near & found.matched & (heights < tolerance)
    margin = config.margin_tolerances * tolerance
    if image:
        flattened = found.points.reshape(-1, 3), found.source_normals.reshape(-1, 3)
        violated = image.sees_through(*flattened, margin).reshape(near.shape)
    else:  # with no beams to go by: a surface that lies squarely over the other, and off it
        squarely = found.distances**2 - heights**2 < (0.7 * voxel) ** 2
        violated = found.matched & squarely & (heights > margin)
    violated &= source.flat[rows] & ~confirmed
    areas = 1 / source.normal_space_weights[rows]
    overlap = np.einsum("pn,n->p", near, areas) / areas.sum()
    return found, overlap, confirmed, violated, _shares(pair, confirmed, violated)


def _shares(pair: Pair, confirmed: np.ndarray, violated: np.ndarray) -> np.ndarray:
    """(2, 2, P) shares of both kinds of (P, N) samples: of all, and outside the worst stretch."""
    source, length, samples = pair.source, pair.config.change.stretch_voxels, violated.shape[1]
    if (key := ("stretches", samples, length)) not in source.memo:
        points = source.surface.points[source.samples(samples)]
        outside = ~stretches(points @ long_axis(points), length * pair.voxel)
        source.memo[key] = np.c_[np.ones(samples, bool), outside].astype(np.float32)
    counts = np.stack([confirmed, violated]).astype(np.float32) @ source.memo[key]
    outside_worst = counts[:, np.arange(len(violated)), counts[1].argmin(1)]
    return np.stack([counts[..., 0], outside_worst], 1).astype(float) / samples
