"""The method. Read `register_scans` first: docs/method.md explains each of its steps."""

from dataclasses import replace

import numpy as np

from .geometry.threads import alongside, serial_torch
from .hypotheses import Hypotheses
from .preprocess.movable_objects import without_movable_objects
from .preprocess.pair import Pair
from .reasons import Reason
from .search.weak_direction import may_have_slipped
from .stages import Stages
from .verify import tiebreak
from .verify.diagnosis import could_be_mirrored, unless_mirrored
from .verify.prior import Prior
from .verify.ranking import by_cost, distinct, other_than, rank, screen, with_a_chance
from .verify.verdict import Verdict, decide, fits, is_convincing


def register_scans(pair: Pair, prior: Prior, stages: Stages) -> Verdict:
    """Gather verified poses until one is convincing, then judge it against the others."""
    start = stages.default_start(pair) if prior.pose is None else prior.pose
    started = from_start(pair, start, stages)
    ranked = by_cost(pair, started)
    for found in stages.search(pair):
        ranked = from_search(pair, found, ranked, stages)
        if may_have_slipped(pair, ranked.best, found):
            ranked = from_weak_direction(pair, ranked, stages)
        if is_convincing(pair, ranked.best):
            break
    verdict = judge(pair, ranked, stages)
    if could_be_mirrored(pair, verdict):
        verdict = unless_mirrored(pair, verdict, reflections(pair, verdict, stages))
    if verdict.status == "ambiguous":
        verdict = break_tie(pair, verdict, ranked, started, prior, stages)
    return stages.final_check(pair, verdict)


def register_objects(pair: Pair, prior: Prior, stages: Stages) -> Verdict:
    """LK on the whole clouds leads. Most objects are symmetric, so every up axis is tried."""
    pair = replace(pair, config=pair.config.for_objects())
    start = pair.centroids_matched if prior.pose is None else prior.pose
    started = from_start(pair, start, stages)
    ranked = by_cost(pair, started)
    for found in stages.search(pair):
        ranked = from_search(pair, found, ranked, stages)
        if may_have_slipped(pair, ranked.best, found):
            ranked = from_weak_direction(pair, ranked, stages)
    verdict = judge(pair, ranked, stages)
    if verdict.status == "ambiguous" and prior.given:
        verdict = break_tie(pair, verdict, ranked, started, prior, stages)
    elif verdict.status != "aligned":
        verdict = tiebreak.by_least_turn(pair, verdict, ranked, stages.finish)
    return stages.final_check(pair, verdict)


def register_on_fixed_surfaces(pair: Pair, prior: Prior, stages: Stages) -> Verdict:
    """`register_scans`, in which people and vehicles count only if nothing else decides."""
    fixed = without_movable_objects(pair)
    verdict = register_scans(fixed, prior, stages)
    if (
        verdict.status == "aligned"
        or verdict.findings[0].reason is Reason.MIRRORED
        or fixed is pair
    ):
        return verdict
    with_them = register_scans(pair, prior, stages)
    return with_them if with_them.status == "aligned" else verdict


def from_start(pair: Pair, pose: np.ndarray | None, stages: Stages) -> Hypotheses:
    """A (4, 4) pose that may be far off, through LK, ICP and verification."""
    hypotheses = stages.lk_from_afar(pair, Hypotheses.starting_at(pose))
    hypotheses = stages.icp(pair, hypotheses, pair.config.icp.from_afar)
    return stages.examine(pair, distinct(pair, hypotheses))


@serial_torch()
def from_search(pair: Pair, found: Hypotheses, ranked: Hypotheses, stages: Stages) -> Hypotheses:
    """`ranked`, with the vote's winner after LK and ICP, and any others that could rival it."""
    with alongside(stages.screen, pair, found) as screened:
        winner = stages.lk_from_nearby(pair, found[:1].where(lambda each: each.vote_share == 1))
        winner = stages.examine(pair, stages.icp(pair, winner, pair.config.icp.from_nearby))
        return rank(pair, by_cost(pair, ranked + winner), screened(), stages.examine)


def from_weak_direction(pair: Pair, ranked: Hypotheses, stages: Stages) -> Hypotheses:
    """`ranked`, with the places along its best pose's weak direction that could rival it."""
    found = stages.along_weak_direction(pair, ranked.best, None)
    ranked = Hypotheses((replace(ranked.best, explored=True),)) + ranked[1:]
    return rank(pair, ranked, stages.screen(pair, found), stages.examine)


def judge(pair: Pair, ranked: Hypotheses, stages: Stages) -> Verdict:
    """Refine the best pose on all the points, and weigh it against the others."""
    if not fits(pair, ranked.best):
        return decide(pair, ranked.best, ranked[1:])
    best = stages.finish(pair, ranked.best)
    return decide(pair, best, other_than(pair, best, ranked[1:]))


def break_tie(
    pair: Pair,
    verdict: Verdict,
    ranked: Hypotheses,
    started: Hypotheses,
    prior: Prior,
    stages: Stages,
) -> Verdict:
    """By the given pose, or else the given distance, or else where the scans already lie."""
    if prior.pose is not None:
        return tiebreak.by_pose(pair, verdict, started, prior, stages.finish)
    if prior.distance is not None:
        found = stages.screen(pair, stages.along_weak_direction(pair, verdict.best, prior.allows))
        allowed = rank(pair, prior.allowed(ranked), prior.allowed(found), stages.examine)
        return tiebreak.by_distance(pair, verdict, prior.allowed(allowed), stages.finish)
    as_given = screen(pair, Hypotheses.starting_at(pair.as_given))
    started = stages.examine(pair, with_a_chance(pair, as_given, ranked))
    return tiebreak.by_given_place(pair, verdict, started, stages.finish)


def reflections(pair: Pair, verdict: Verdict, stages: Stages) -> Hypotheses:
    """The poses of the source's mirror image that could rival the verdict's, ranked."""
    found = stages.screen(pair, stages.search_mirrored(pair))
    return by_cost(
        pair, stages.examine(pair, with_a_chance(pair, found, Hypotheses((verdict.best,))))
    )
