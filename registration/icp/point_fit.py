"""Fitting two small clouds point to point, at the scale of their spacing.

An object of a thousand noisy points is a dozen voxels across. Planes fitted there are too rough to
hold a pose or to rank it, and the points themselves do both better.
"""

from dataclasses import dataclass

import numpy as np

from ...backbones.ops.compiled import kernel
from ..config import PointFitSchedule
from ..geometry import se3
from ..geometry.neighbours import Grid, build_grid, nearest
from ..geometry.vec3 import row_of
from ..geometry.voxels import sample
from ..preprocess.pair import Pair

REACH = 3.0  # deviations, beyond which a Gaussian weight is nothing
BINS = 64  # along each axis of the vote on a shift


@dataclass(frozen=True)
class PointFit:
    source: np.ndarray  # (N, 3)
    target: np.ndarray  # (M, 3)
    grids: tuple[Grid, Grid]
    spacing: float  # between nearest neighbours
    levelled: bool

    @classmethod
    def of(cls, pair: Pair) -> "PointFit":
        source, target = (scan.excerpt.astype(float) for scan in (pair.source, pair.target))
        spacing = (_spacing(source, pair.voxel) + _spacing(target, pair.voxel)) / 2
        ours, theirs = (build_grid(cloud, REACH * spacing)[0] for cloud in (source, target))
        return cls(source, target, (ours, theirs), spacing, pair.levelled)

    def refined(self, poses: np.ndarray, schedule: PointFitSchedule) -> np.ndarray:
        """(P, 4, 4) poses after ICP both ways, with a Gaussian weight on each pair of points."""
        for deviation in schedule.deviations_spacings:
            ours, theirs, weights = self._matches(poses, schedule.samples, deviation)
            touching = weights.sum(1)[:, None, None] > 0
            poses = np.where(
                touching, se3.kabsch(ours, theirs, weights + 1e-12, self.levelled), poses
            )
        return poses

    def log_agreement(
        self, poses: np.ndarray, samples: int, deviation_spacings: float
    ) -> np.ndarray:
        """(P,) the log of those weights' mean, which is 1 for a copy."""
        return np.log(self._matches(poses, samples, deviation_spacings)[2].mean(1) + 1e-9)

    def voted_shifts(self, pose: np.ndarray, count: int, bin_spacings: float) -> np.ndarray:
        """(count, 4, 4) the pose, shifted to where most points meet. Every pair of points votes.

        ICP cannot slide a pose along a wall or a table top, and this does not need to.
        """
        side, votes = bin_spacings * self.spacing, np.zeros((BINS,) * 3, np.float32)
        _vote(se3.apply(pose, self.source) / side, self.target / side, votes)
        votes = votes[1:] + votes[:-1]  # a peak may lie across two bins
        votes = votes[:, 1:] + votes[:, :-1]
        votes, peaks = votes[:, :, 1:] + votes[:, :, :-1], []
        for _ in range(count):
            peaks.append(peak := np.unravel_index(votes.argmax(), votes.shape))
            votes[tuple(slice(max(place - 2, 0), place + 3) for place in peak)] = -1
        return se3.translation((np.array(peaks) + 1 - BINS // 2) * side) @ pose

    def _matches(
        self, poses: np.ndarray, samples: int, deviation_spacings: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(P, K, 3) points of the source, the target's that they are paired with, and weights."""
        ours, theirs = sample(self.source, samples), sample(self.target, samples)
        deviation = deviation_spacings * self.spacing
        met, weights = _nearest(self.grids[1], se3.apply(poses, ours), deviation)
        back, more = _nearest(self.grids[0], se3.apply(np.linalg.inv(poses), theirs), deviation)
        return (
            np.concatenate([np.broadcast_to(ours, met.shape), back], 1),
            np.concatenate([met, np.broadcast_to(theirs, back.shape)], 1),
            np.concatenate([weights, more], 1),
        )


def _nearest(grid: Grid, queries: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    rows = nearest(grid, queries.reshape(-1, 3), REACH * deviation).reshape(queries.shape[:2])
    offsets = (points := grid.points.take(rows, axis=0)) - queries
    squares = np.einsum("pni,pni->pn", offsets, offsets)
    return points, (rows >= 0) * np.exp(squares / (-2 * deviation**2))


@kernel
def _spacing(points: np.ndarray, most: float) -> float:
    """The mean distance to the nearest point elsewhere. A stray one counts as `most`."""
    total = 0.0
    for i in range(len(points)):
        least, here = most * most, row_of(points, i)
        for j in range(len(points)):
            x, y, z = points[j, 0] - here[0], points[j, 1] - here[1], points[j, 2] - here[2]
            square = x * x + y * y + z * z
            least = min(least, square) if square > 0 else least
        total += least**0.5
    return total / len(points)


@kernel
def _vote(source: np.ndarray, target: np.ndarray, votes: np.ndarray) -> None:
    for i in range(len(source)):
        x, y, z = BINS // 2 - source[i, 0], BINS // 2 - source[i, 1], BINS // 2 - source[i, 2]
        for j in range(len(target)):
            a, b, c = target[j, 0] + x, target[j, 1] + y, target[j, 2] + z
            if min(a, b, c) >= 0 and max(a, b, c) < BINS:
                votes[np.uint32(a), np.uint32(b), np.uint32(c)] += 1
