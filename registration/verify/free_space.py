"""The free-space check: does a pose put one scan's surface where the other's beams passed?"""

from typing import NamedTuple

import numpy as np

from ..icp.nearest_points import find_nearest_points
from ..preprocess.pair import Pair


class FreeSpace(NamedTuple):
    """For each of P poses, shares of the source's samples and of the target's."""

    overlap: np.ndarray  # (2, P) by area
    confirmed: np.ndarray  # (2, P) on the other scan's surface
    violated: np.ndarray  # (2, P) in its free space
    violation_ratio: np.ndarray  # (P,) the one over the other. A small overlap proves little
    rough_cost: np.ndarray  # (P,) that, times the median residual of the source's samples
    normals: np.ndarray  # (2, N, 3) of the samples at the first pose, in the target's frame
    outcomes: np.ndarray  # (2, N) 1 where that pose is confirmed, -1 where it is violated

    def facing(self, direction: np.ndarray, min_cosine: float) -> tuple[float, float]:
        """The shares of all samples that face along a (3,) direction: confirmed, violated."""
        outcomes = self.outcomes[np.abs(self.normals @ direction) > min_cosine]
        return (outcomes > 0).sum() / self.outcomes.size, (outcomes < 0).sum() / self.outcomes.size


def check_free_space(pair: Pair, poses: np.ndarray, samples: int) -> FreeSpace:
    """Of (P, 4, 4) poses, on that many samples of each scan."""
    residuals, *ours = _one_way(pair, poses, samples)
    _, *theirs = _one_way(pair.reversed(), np.linalg.inv(poses), samples)
    overlap, confirmed, violated, normals, outcomes = map(np.array, zip(ours, theirs, strict=True))
    normals[1] = normals[1] @ poses[0, :3, :3].T
    ratio = (violated.sum(0) + pair.config.free_space.presumed_share) / (confirmed.sum(0) + 1e-9)
    # Among steel sets every pose is free of violations, and only the residual tells them apart.
    rough_cost = (ratio + pair.config.ranking.chance_violation_ratio) * _median_of_finite(residuals)
    return FreeSpace(overlap, confirmed, violated, ratio, rough_cost, normals, outcomes)


def _one_way(pair: Pair, poses: np.ndarray, samples: int) -> tuple[np.ndarray, ...]:
    source, voxel, config = pair.source, pair.voxel, pair.config.free_space
    image, rows, margin = (
        pair.target.range_image,
        source.samples(samples),
        config.margin_voxels * voxel,
    )
    found = find_nearest_points(pair, poses, samples, 1.0 if image else 2.5)
    near, heights = found.distances < voxel, np.abs(found.residuals)
    confirmed = near & found.matched & (heights < config.on_surface_voxels * voxel)
    if image:
        flattened = found.points.reshape(-1, 3), found.source_normals.reshape(-1, 3)
        violated = image.sees_through(*flattened, margin).reshape(near.shape)
    else:  # with no beams to go by: a surface that lies squarely over the other, and off it
        squarely = found.distances**2 - heights**2 < (0.7 * voxel) ** 2
        violated = found.matched & squarely & (heights > margin)
    violated &= source.flat[rows] & ~confirmed
    areas = 1 / source.normal_space_weights[rows]
    overlap = np.einsum("pn,n->p", near, areas) / areas.sum()
    outcomes = confirmed[0].view(np.int8) - violated[0].view(np.int8)
    residuals = np.where(near & found.matched, heights, np.inf)
    return (
        residuals,
        overlap,
        confirmed.mean(1),
        violated.mean(1),
        found.source_normals[0],
        outcomes,
    )


def _median_of_finite(values: np.ndarray) -> np.ndarray:
    """(P,) of (P, N) values; infinite for a row that has none."""
    return np.sort(values)[np.arange(len(values)), np.isfinite(values).sum(1) // 2]
