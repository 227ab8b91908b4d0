"""Scoring poses by the cells whose relief matches beyond chance."""

from dataclasses import replace

import numpy as np

from ..config import ChangeConfig
from ..geometry import se3
from ..geometry.stretches import long_axis, stretches
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.plane_pairs import find_plane_pairs
from ..preprocess.pair import Pair
from .relief import Relief


def with_relief_scores(pair: Pair, verified: Hypotheses) -> Hypotheses:
    """The other poses stand for chance, so whatever repeats along a tunnel counts for none."""
    config, poses = pair.config.change, verified.poses
    elsewhere = pair.apart(poses, poses) > pair.config.search.other_place_voxels * pair.voxel
    reliefs = [each.evidence.relief for each in verified]
    keys = np.unique(np.concatenate([each.keys for each in reliefs]))
    errors, scores = np.array([each.errors_at(keys) for each in reliefs]), np.zeros(len(poses))
    widespread, few = np.zeros(len(poses), bool), config.telling_relief_score
    for row, hypothesis in enumerate(verified):
        better, worse = _compare(errors[row], errors[elsewhere[row]], config)
        if better.sum() > few:
            # A smooth wall fits better wherever both scans are dense, but then as well when slid.
            slid = _slid(pair, hypothesis).errors_at(keys)
            better &= np.isfinite(slid) & (slid > config.clearly_ratio * errors[row])
            # A gantry has relief too, and may have moved.
            widespread[row] = _outside_one_stretch(pair, hypothesis, keys[better]) > few
        scores[row] = better.sum() - config.worse_cell_weight * worse.sum()
    needed = config.min_relief_score + 2 * (scores * elsewhere).max(1, initial=0)
    ahead = widespread & (scores >= needed)
    return Hypotheses.of(
        replace(each, relief_score=score, singled_out=leads and each.evidence.relief_agrees)
        for each, score, leads in zip(verified, scores.tolist(), ahead.tolist(), strict=True)
    )


def _compare(
    own: np.ndarray, others: np.ndarray, config: ChangeConfig
) -> tuple[np.ndarray, np.ndarray]:
    """(C,) which cells fit clearly better than at all (P, C) others, and worse than at one."""
    compared = np.isfinite(own) & (np.isfinite(others).sum(0) >= 2)
    chance = others.min(0, initial=np.inf)
    better = chance > np.maximum(config.clearly_ratio * own, config.noise_error)
    worse = own > np.maximum(config.clearly_ratio * chance, config.noise_error)
    return compared & better, compared & worse


def _outside_one_stretch(pair: Pair, hypothesis: Hypothesis, keys: np.ndarray) -> int:
    """How many of the cells with these (K,) keys are left without the stretch that has most."""
    planes = hypothesis.evidence.everywhere
    chainages = planes.points @ long_axis(planes.points)
    inside = stretches(chainages, pair.config.change.stretch_voxels * pair.voxel)
    rows = np.intersect1d(planes.keys, keys, return_indices=True)[1]
    return len(rows) - int(inside[rows].sum(0).max())


def _slid(pair: Pair, hypothesis: Hypothesis) -> Relief:
    shift = (
        pair.config.change.slide_voxels * pair.voxel * long_axis(hypothesis.evidence.planes.points)
    )
    pose = se3.translation(shift) @ hypothesis.pose
    return Relief.of(
        find_plane_pairs(replace(pair, stable=None), pose, pair.config.icp.finalist.planes)
    )
