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
    """The share of the source's keypoints in the overlap whose likeliest match is right.

    All of the target's keypoints compete. The (4, 4) `truth` is between local coordinates.
    """
    pair = pair.oriented_alike
    source_up, target_up = up_axis_pairs(pair.source, pair.target, pair.levelled)[0]
    source = describe(Cue.shape(model), pair.source, source_up, pair.config.search.queries)
    target = describe(Cue.shape(model), pair.target, target_up)
    if not (len(source.points) and len(target.points)):
        return 0.0
    places, reach = se3.apply(truth, source.points), KEYPOINT_SPACING * pair.voxel
    likeliest = (source.descriptors @ target.descriptors.T).argmax(1).cpu().numpy()
    right = np.linalg.norm(target.points[likeliest] - places, axis=1) < reach
    possible = KDTree(target.points).query(places)[0] < reach
    return float(right.sum() / max(1, possible.sum()))
