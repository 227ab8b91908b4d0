"""How good a model's patch descriptor is, apart from all that the later stages make up for."""

import numpy as np
from scipy.spatial import KDTree

from ...backbones import Model
from ...data import Cloud
from ...registration.geometry import choose_voxel, se3
from ...registration.preprocess import Pair, up_axis_pairs
from ...registration.search import KEYPOINT_SPACING, Cue, describe


def prepared(source: Cloud, target: Cloud) -> Pair:
    return Pair.of(source, target, choose_voxel([source.points, target.points]))


def right_matches(model: Model, pair: Pair, truth: np.ndarray) -> float:
    """The share of the source's keypoints in the overlap whose likeliest match is right."""
    right = match_trials(Cue.shape(model), pair, truth)[1]
    return float(right.mean()) if len(right) else 0.0


def match_trials(cue: Cue, pair: Pair, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, 3) keypoints in the overlap, and (K,) whether the likeliest match of each is right.

    All of the target's keypoints compete. The (4, 4) `truth` is between local coordinates.
    """
    pair = pair.oriented_alike
    source_up, target_up = up_axis_pairs(pair.source, pair.target, pair.levelled)[0]
    source = describe(cue, pair.source, source_up, pair.config.search.queries)
    target = describe(cue, pair.target, target_up)
    if not (len(source.points) and len(target.points)):
        return np.empty((0, 3)), np.empty(0, bool)
    places, reach = se3.apply(truth, source.points), KEYPOINT_SPACING * pair.voxel
    likeliest = (source.descriptors @ target.descriptors.T).argmax(1).cpu().numpy()
    right = np.linalg.norm(target.points[likeliest] - places, axis=1) < reach
    shared = KDTree(target.points).query(places)[0] < reach
    return places[shared], right[shared]
