"""The method. Read `register_scans` first: docs/method.md explains each of its steps."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from .geometry.threads import alongside, serial_torch
from .hypotheses import Hypotheses
from .preprocess.pair import Pair
from .search.weak_direction import may_have_slipped
from .stages import Stages
from .verify import tiebreak
from .verify.diagnosis import could_be_mirrored, unless_mirrored
from .verify.prior import Prior
from .verify.ranking import by_cost, decide_among, distinct, not_among, rank, screen, with_a_chance
from .verify.reflectance_scales import same_at_every_scale
from .verify.reflectance_score import alike_beyond_chance, matched_by_reflectance, most_alike
from .verify.relief_score import with_relief_scores
from .verify.scale import unless_scaled
from .verify.verdict import Verdict, decide, ends_search, fits


def register_scans(pair: Pair, prior: Prior, stages: Stages) -> Verdict:
    """Gather verified poses until one is convincing, then judge it against the others."""
    start = stages.default_start(pair) if prior.pose is None else prior.pose
    started = from_afar(pair, stages.lk_from_afar(pair, Hypotheses.starting_at(start)), stages)
    ranked = by_cost(pair, started)
    for found in stages.search(pair):
        ranked = from_search(pair, found, ranked, stages)
        if may_have_slipped(pair, ranked):
            ranked = from_doubt(pair, ranked, stages)
        if ends_search(pair, ranked.best):
            break
    verdict = judge(pair, ranked, stages)
    if could_be_mirrored(pair, verdict):
        verdict = unless_mirrored(pair, verdict, reflections(pair, verdict, stages))
    if verdict.status == "ambiguous":
        verdict = break_tie(pair, verdict, ranked, started, prior, stages)
    return stages.final_check(pair, unless_scaled(pair, verdict))


def from_afar(pair: Pair, hypotheses: Hypotheses, stages: Stages) -> Hypotheses:
    """Poses that may be far off, through ICP and verification."""
    hypotheses = stages.icp(pair, hypotheses, pair.config.icp.from_afar)
    return stages.examine(pair, distinct(pair, hypotheses))


@serial_torch()
def from_search(pair: Pair, found: Hypotheses, ranked: Hypotheses, stages: Stages) -> Hypotheses:
    """`ranked`, with the vote's winner after LK and ICP, and any others that could rival it."""
    with alongside(stages.screen, pair, found) as screened:
        winner = stages.lk_from_nearby(pair, found[:1].where(lambda each: each.vote_share == 1))
        winner = stages.examine(pair, stages.icp(pair, winner, pair.config.icp.from_nearby))
        return rank(pair, by_cost(pair, ranked + winner), screened(), stages.examine)


def from_doubt(pair: Pair, ranked: Hypotheses, stages: Stages) -> Hypotheses:
    """`ranked`, after the searches for where its leader may have slipped from."""
    rounds = stages.search_reflectance(pair) if pair.reflectance else iter(())
    with alongside(lambda: list(islice(rounds, 1))) as first:  # it needs no pose, so it begins now
        ranked = from_weak_direction(pair, ranked, stages)
        return from_reflectance(pair, chain(first(), rounds), ranked, stages)


def from_weak_direction(pair: Pair, ranked: Hypotheses, stages: Stages) -> Hypotheses:
    """`ranked`, with the best places along its leader's weak direction, compared cell by cell."""
    found = not_among(pair, stages.along_weak_direction(pair, ranked.best, None), ranked)
    ranked = Hypotheses((replace(ranked.best, explored=True),)) + ranked[1:]
    ranked = by_cost(pair, ranked + stages.examine(pair, found))
    return by_cost(pair, with_relief_scores(pair, ranked))


def from_reflectance(
    pair: Pair, rounds: Iterator[Hypotheses], ranked: Hypotheses, stages: Stages
) -> Hypotheses:
    """`ranked`, led by any pose at which the two scans show the same stains and marks."""
    refused = Hypotheses()
    for found in rounds:
        found = stages.icp(pair, found, pair.config.icp.from_nearby)
        finalists = most_alike(pair, found + ranked)
        likely = finalists[:1] + alike_beyond_chance(pair, finalists[1:])
        finalists = most_alike(pair, finalists + stages.lk_on_reflectance(pair, likely))
        matched = stages.examine(pair, matched_by_reflectance(pair, finalists, ranked))
        matched = not_among(pair, matched, refused)
        settled = Hypotheses.of(stages.settle(pair, stages.finish(pair, each)) for each in matched)
        if settled := settled.where(lambda each: same_at_every_scale(pair, each.pose)):
            return by_cost(pair, stages.examine(pair, settled) + ranked)
        refused += matched
    return ranked


def judge(pair: Pair, ranked: Hypotheses, stages: Stages) -> Verdict:
    """Refine the best pose on all the points, and weigh it against the others."""
    if not fits(pair, ranked.best):
        return decide(pair, ranked.best, ranked[1:])
    return decide_among(pair, stages.finish(pair, ranked.best), ranked[1:])


def break_tie(
    pair: Pair,
    verdict: Verdict,
    ranked: Hypotheses,
    started: Hypotheses,
    prior: Prior,
    stages: Stages,
) -> Verdict:
    """A prior of known accuracy can decide. Any other only moves the best guess."""
    if prior.rules_out:
        found = stages.examine(pair, stages.along_weak_direction(pair, verdict.best, prior.allows))
        allowed = by_cost(pair, prior.allowed(started + ranked + found))
        return tiebreak.by_prior(pair, verdict, allowed, prior, stages.finish)
    if prior.pose is not None:
        verdict = tiebreak.by_rough_pose(pair, verdict, started, prior, stages.finish)
        return tiebreak.asking_for_accuracy(pair, verdict)
    as_given = with_a_chance(pair, screen(pair, Hypotheses.starting_at(pair.as_given)), ranked)
    started = stages.examine(pair, as_given)
    return tiebreak.by_rough_pose(pair, verdict, started, Prior(pair, pair.as_given), stages.finish)


def reflections(pair: Pair, verdict: Verdict, stages: Stages) -> Hypotheses:
    """The poses of the source's mirror image that could fit better than the verdict's, ranked."""
    found = stages.screen(pair, stages.search_mirrored(pair))
    limit = np.inf if verdict.status == "failed" else verdict.best.evidence.whole_violation_ratio
    promising = found.where(lambda each: each.rough_violation_ratio < limit)
    return by_cost(pair, stages.examine(pair, promising))
