"""Landmarks, such as cabinets: things that lie on the other scan at one pose, and not at others.

Any one of them may have moved, so they are counted in places along the tunnel, not in points.
"""

from itertools import compress

import numpy as np

from ..geometry import se3
from ..geometry.stretches import long_axis
from ..geometry.voxels import sample
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair

MOST_POINTS = 300


def own_landmarks(pair: Pair, ours: Hypothesis, verified: Hypotheses) -> int:
    """The places that fit `ours` alone of the `verified`, and contradict some other."""
    limit = pair.config.search.other_place_voxels * pair.voxel
    elsewhere = pair.apart(verified.poses, ours.pose[None])[:, 0] > limit
    confirmed, violated = np.zeros((2, *ours.evidence.confirmed.shape), bool)
    for other in compress(verified, elsewhere):
        confirmed |= other.evidence.confirmed
        violated |= other.evidence.violated
    return _count_places(pair, ours, violated & ~confirmed)


def landmarks_against(pair: Pair, ours: Hypothesis, rival: Hypothesis) -> int:
    """The places that fit `ours` and contradict `rival`."""
    return _count_places(pair, ours, rival.evidence.violated)


def _count_places(pair: Pair, ours: Hypothesis, telling: np.ndarray) -> int:
    """Among the (2, N) `telling` samples that confirm a pose. The fullest go first."""
    chosen = telling & ours.evidence.confirmed
    source, target = (
        scan.surface.points[scan.samples(len(rows))[rows]]
        for scan, rows in zip((pair.source, pair.target), chosen, strict=True)
    )
    points = sample(np.r_[se3.apply(ours.pose, source), target], MOST_POINTS) / pair.voxel
    config, count, chainages = (
        pair.config.change,
        0,
        points @ long_axis(ours.evidence.planes.points),
    )
    squared = sum((axis[:, None] - axis) ** 2 for axis in points.T)
    crowds = np.count_nonzero(squared < config.landmark_radius_voxels**2, axis=1)
    chainages = chainages[crowds >= config.min_landmark_samples]
    while len(chainages):
        # The first may be a gantry or a train, and so takes twice the length with it.
        length = config.landmark_spacing_voxels * (1 if count else 2)
        together = np.abs(chainages[:, None] - chainages) <= length
        chainages, count = chainages[~together[together.sum(1).argmax()]], count + 1
    return count
