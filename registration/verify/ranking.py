"""From many rough poses to a few verified ones, in order of cost."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..geometry import se3
from ..geometry.threads import in_parallel
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.loop import fine_icp
from ..icp.plane_pairs import find_plane_pairs
from ..preprocess.pair import Pair
from .evidence import cost
from .free_space import check_free_space
from .verdict import Verdict, decide, outweighs

AT_ONCE = 2  # finalists: each that is verified may spare the work on the rest


def distinct(pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
    """Without those that have an earlier one at the same pose."""
    rows = pair.distinct(hypotheses.poses, pair.config.ranking.same_pose_voxels)
    return Hypotheses.of(hypotheses.items[row] for row in rows)


def by_cost(pair: Pair, verified: Hypotheses) -> Hypotheses:
    """The distinct ones, the best first. Any that are only rivals come last."""
    # Of several at one pose only the cheapest stays, and the votes must stay with it.
    distances = pair.apart(verified.poses, verified.where(lambda each: each.clear_winner).poses)
    won = distances.min(1, initial=np.inf) < pair.config.ranking.same_pose_voxels * pair.voxel
    verified = Hypotheses.of(
        replace(each, clear_winner=bool(flag)) for each, flag in zip(verified, won, strict=True)
    )

    def order(each: Hypothesis) -> tuple:
        outweighed = any(outweighs(pair, other, each) for other in verified)
        doubts = not each.reflectance_matches, not each.singled_out, outweighed
        return each.rival_only, *doubts, each.evidence.cost

    return distinct(pair, Hypotheses.of(sorted(verified, key=order)))


def screen(pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
    """The distinct ones: the favoured, and then the rest, by their violation ratio."""
    if not (hypotheses := distinct(pair, hypotheses)):
        return hypotheses
    samples = pair.config.free_space.screening_samples
    checked = check_free_space(pair, hypotheses.poses, samples)
    order = np.lexsort(
        (checked.violation_ratio, np.array([not each.favoured for each in hypotheses]))
    )
    return Hypotheses.of(
        replace(hypotheses.items[row], rough_violation_ratio=checked.ratio_if_changed[row])
        for row in order
    )


def rank(
    pair: Pair,
    ranked: Hypotheses,
    screened: Hypotheses,
    examine: Callable[[Pair, Hypotheses], Hypotheses],
) -> Hypotheses:
    """`ranked`, with each of the first `screened` that could rival its best.

    `examine` refines and verifies them, which is the costly part.
    """
    config = pair.config.ranking
    waiting = screened[: config.finalists]
    while waiting := not_among(pair, with_a_chance(pair, waiting, ranked), ranked):
        ranked = by_cost(pair, ranked + examine(pair, waiting[:AT_ONCE]))
        waiting = waiting[AT_ONCE:]
    if screened and all(
        each.evidence.violation_ratio >= config.max_violation_ratio for each in ranked
    ):
        # There must be a best guess, however poor.
        least = Hypotheses((min(screened, key=lambda each: each.rough_violation_ratio),))
        ranked = by_cost(pair, ranked + examine(pair, not_among(pair, least, ranked)))
    return ranked


def other_than(pair: Pair, best: Hypothesis, verified: Hypotheses) -> Hypotheses:
    """Without those that are only a poorer version of `best`."""
    same = in_parallel(lambda other: _converges_to(pair, other, best), verified.items)
    return Hypotheses.of(each for each, flag in zip(verified, same, strict=True) if not flag)


def decide_among(pair: Pair, best: Hypothesis, verified: Hypotheses) -> Verdict:
    """The verdict on `best`, beside poses that may include poorer versions of it."""
    return decide(pair, best, verified, partial(other_than, pair, best))


def is_plausible(pair: Pair, pose: np.ndarray) -> bool:
    """Whether a (4, 4) local pose passes the quick free-space check."""
    return bool(with_a_chance(pair, screen(pair, Hypotheses.starting_at(pose)), Hypotheses()))


def with_a_chance(pair: Pair, screened: Hypotheses, ranked: Hypotheses) -> Hypotheses:
    """Those that, once refined, could rival the best of `ranked`."""
    config = pair.config.ranking
    limit = config.rival_cost_ratio * min((each.evidence.cost for each in ranked), default=np.inf)
    # Halved, since a rough pose and a small sample both overstate the ratio.
    return screened.where(
        lambda each: (
            each.rough_violation_ratio < config.max_violation_ratio
            and cost(each.rough_violation_ratio / 2, 0, config) < limit
        )
    )


def not_among(pair: Pair, screened: Hypotheses, ranked: Hypotheses) -> Hypotheses:
    """Without those that ICP would only bring to one of `ranked`."""
    limit = pair.config.ranking.converges_within_voxels * pair.voxel
    nearest = pair.apart(screened.poses, ranked.poses).min(1, initial=np.inf)
    return Hypotheses.of(screened.items[row] for row in np.flatnonzero(nearest >= limit))


def _converges_to(pair: Pair, other: Hypothesis, best: Hypothesis) -> bool:
    config, schedule = pair.config.ranking, pair.config.icp.close_rival

    def away(pose: np.ndarray) -> float:
        """In multiples of the distance within which two poses are the same."""
        distance = pair.apart(pose[None], best.pose[None]).item()
        return distance / (config.same_pose_voxels * pair.voxel)

    degrees, _ = se3.pose_error(other.pose, best.pose, np.zeros(3))
    if degrees > config.other_pose_degrees:
        return False  # a small object's points move little, even end for end
    if not 1 < away(other.pose) <= 3:
        return away(other.pose) <= 1
    if other.evidence.cost > config.rival_cost_ratio * best.evidence.cost:
        return False
    pose, planes = fine_icp(pair, other.pose, schedule.planes, schedule.max_rounds)
    if away(pose) <= 1 or not planes.touching:
        return True
    # So close by, both rest on the same surfaces, and a small difference is a real one.
    ours = find_plane_pairs(pair, best.pose, schedule.planes).normalised_residual
    # Beside a clear winner nothing repeats, so any dip that fits less well is the same place.
    ratio = 1 if best.clear_winner else config.close_rival_residual_ratio
    return planes.normalised_residual > ratio * ours
