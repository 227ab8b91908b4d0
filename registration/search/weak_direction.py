"""The search along a weak direction: other places down the tunnel that might fit as well."""

from collections.abc import Callable

import numpy as np

from ..geometry import se3
from ..geometry.threads import in_parts
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.directions import overlap_at, weak_directions
from ..icp.loop import coarse_icp
from ..icp.nearest_points import find_nearest_points
from ..preprocess.pair import Pair
from ..preprocess.up_axis import up_axis_pairs
from ..verify.degeneracy import Degeneracy
from ..verify.free_space import check_free_space
from ..verify.reflectance_score import likeness
from ..verify.verdict import fits, outweighs, walls_say_nothing, won_clearly

Allows = Callable[[np.ndarray], np.ndarray] | None  # which of (P, 4, 4) poses may be found


def may_have_slipped(pair: Pair, ranked: Hypotheses) -> bool:
    """Whether the best pose needs this search."""
    best = ranked.best
    config, evidence = pair.config.weak_direction, best.evidence
    if best.explored or (degeneracy := evidence.degeneracy) is None:
        return False
    close = pair.config.ranking.rival_cost_ratio * evidence.cost
    rivalled = any(
        each.evidence.cost < close and not outweighs(pair, best, each) for each in ranked[1:]
    )
    # Only distinctive relief vouches for a pose that fits once a stretch is left out.
    ratio = evidence.violation_ratio if degeneracy.distinctive else evidence.whole_violation_ratio
    doubtful = ratio > config.max_violation_ratio or not fits(pair, best)
    if rivalled or doubtful or _may_rest_on_one_place(pair, best, degeneracy):
        return True
    # On the wrong steel set, or on plant, a pose is firmly held, but the walls do not all fit.
    _, across, along = np.linalg.eigvalsh(np.cov(evidence.planes.points.T))
    rough = evidence.normalised_residual > config.max_normalised_residual
    long = along > config.long_variance_ratio * across
    if long and (rough or evidence.ground[0] < config.min_stable_share):
        return True
    weak = degeneracy.smallest_eigenvalue < config.max_eigenvalue_share
    hidden = evidence.normalised_residual > config.hiding_residual
    return (weak or hidden) and not won_clearly(pair, best)


def _may_rest_on_one_place(pair: Pair, best: Hypothesis, degeneracy: Degeneracy) -> bool:
    """A face or a gantry may have moved and taken the pose along."""
    mostly_there = degeneracy.left_share < pair.config.weak_direction.min_left_share
    vouched_for = degeneracy.distinctive_throughout and won_clearly(pair, best)
    return (mostly_there and not vouched_for) or walls_say_nothing(pair, best)


def along_weak_direction(pair: Pair, hypothesis: Hypothesis, allows: Allows) -> Hypotheses:
    """The few best places along the way, for the pose as it is and turned end for end."""
    config, pose = pair.config.weak_direction, hypothesis.pose
    if len(overlap := overlap_at(pair, pose)) < 3:
        return Hypotheses()
    _, up = up_axis_pairs(pair.source, pair.target, pair.levelled)[0]
    reversed_pose = se3.turn_about(overlap.mean(0), np.pi * up) @ pose
    poses = _follow(pair, np.stack([pose, reversed_pose]), weak_directions(pair, overlap)[:, 0])
    if not len(poses := poses[allows(poses)] if allows else poses):
        return Hypotheses()
    parts = in_parts(lambda rows: _refined_and_scored(pair, poses[rows]), len(poses), 32)
    poses, scores = map(np.concatenate, zip(*parts, strict=True))
    poses = poses[scores.argsort(0, kind="stable").ravel()]  # the best by each score in turn
    most = config.kept + (config.kept_by_reflectance if pair.reflectance else 0)
    kept = poses[pair.distinct(poses, pair.config.ranking.same_pose_voxels, most)]
    origin = Hypothesis(hypothesis.history, explored=True)
    return Hypotheses.of(origin.moved("slide", each) for each in kept)


def _refined_and_scored(pair: Pair, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, 4, 4) poses after coarse ICP, and (P, S) costs: landmarks, relief, any reflectance."""
    config = pair.config.weak_direction
    even = pair.source.even_samples(config.even_samples)
    poses = coarse_icp(pair, poses, _samples(pair), config.distances_voxels)
    checked = check_free_space(pair, poses, config.samples)
    ratios = checked.ratio_if_changed + pair.config.ranking.chance_violation_ratio
    relief = find_nearest_points(pair, poses, even, 1.0).median_residuals
    costs = np.c_[ratios * checked.nearest.median_residuals, relief]
    return poses, np.c_[costs, -likeness(pair, poses)] if pair.reflectance else costs


def _samples(pair: Pair) -> np.ndarray:
    config = pair.config.weak_direction
    return np.r_[
        pair.source.samples(config.samples), pair.source.even_samples(config.even_icp_samples)
    ]


def _follow(pair: Pair, starts: np.ndarray, twist: np.ndarray) -> np.ndarray:
    """(P, 4, 4) evenly spaced poses, each way from (S, 4, 4) starts until the overlap ends.

    ICP corrects the other motions after each stride, so the way follows a tunnel's bends.
    """
    config = pair.config.weak_direction
    poses, signs = starts.repeat(2, axis=0), np.tile([1, -1], len(starts))
    samples, spacing = _samples(pair), config.spacing_voxels * pair.voxel
    lengths = spacing * np.outer(signs, np.arange(config.poses_per_stride + 1))
    strides, passed = se3.exp(lengths[..., None] * twist), [np.empty((0, 4, 4))]
    for _ in range(config.max_strides):
        poses = coarse_icp(pair, poses, samples, config.stride_distances_voxels, twist[:, None])
        shares = np.isfinite(find_nearest_points(pair, poses, samples, 1.0).distances).mean(1)
        if not (going := shares > config.min_overlap_share).any():
            break
        strides = strides[going]
        ahead = strides @ poses[going, None]
        passed.append(ahead[:, :-1].reshape(-1, 4, 4))
        poses = ahead[:, -1]
    return np.concatenate(passed)
