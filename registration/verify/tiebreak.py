"""Choosing among poses that the scans cannot tell apart, by what the user knows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..geometry import se3
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair
from ..reasons import Finding, Reason
from .prior import Prior
from .ranking import other_than
from .verdict import Verdict, decide, degenerate_motion, fits

Finish = Callable[[Pair, Hypothesis], Hypothesis]  # the last refinement, and the evidence after it


def by_pose(
    pair: Pair, verdict: Verdict, started: Hypotheses, prior: Prior, finish: Finish
) -> Verdict:
    """Aligned, if a pose that `started` at the given one fits about as well as the best."""
    assert prior.pose is not None
    if not (tied := _tied(pair, verdict, started)):
        return replace(verdict, findings=(Finding(Reason.NONE_NEAR_POSE), *verdict.findings))
    chosen = finish(pair, tied.items[pair.apart(prior.pose[None], tied.poses).argmin()])
    if not fits(pair, chosen):
        return verdict
    if (motion := degenerate_motion(chosen.evidence)) is None:
        finding = Finding(Reason.CHOSEN_BY_POSE)
        return Verdict(chosen, "aligned", (finding,), _rivals_of(pair, chosen, verdict))
    assert chosen.evidence.degeneracy is not None
    chosen = finish(pair, prior.imposed_on(chosen, chosen.evidence.degeneracy.degenerate))
    return (
        Verdict.of(chosen, "aligned", Reason.HELD_BY_POSE, motion)
        if fits(pair, chosen)
        else verdict
    )


def by_distance(pair: Pair, verdict: Verdict, allowed: Hypotheses, finish: Finish) -> Verdict:
    """The verdict among the ranked poses that put the stations the given distance apart."""
    if not _tied(pair, verdict, allowed[:1]):
        return replace(verdict, findings=(Finding(Reason.NONE_AT_DISTANCE), *verdict.findings))
    best = finish(pair, allowed.best)
    narrowed = decide(pair, best, other_than(pair, best, allowed[1:]))
    if narrowed.status == "aligned":
        return Verdict.of(best, "aligned", Reason.CHOSEN_BY_DISTANCE)
    findings = (
        Finding(Reason.NEEDS_POSE) if each.reason is Reason.NEEDS_PRIOR else each
        for each in narrowed.findings
    )
    return replace(narrowed, findings=tuple(findings))


def by_given_place(pair: Pair, verdict: Verdict, started: Hypotheses, finish: Finish) -> Verdict:
    """Where the scans fit as they came, that is the best guess, though it proves nothing."""
    chosen = by_pose(pair, verdict, started, Prior(pair, pair.as_given), finish).best
    moved = pair.apart(chosen.pose[None], pair.as_given[None]).item()
    if moved >= pair.config.ranking.same_pose_voxels * pair.voxel:
        return verdict
    return replace(verdict, best=chosen, rivals=_rivals_of(pair, chosen, verdict))


def by_least_turn(pair: Pair, verdict: Verdict, ranked: Hypotheses, finish: Finish) -> Verdict:
    """Where an object's shape does not decide, the best guess leans to how it came turned."""
    expected = np.radians(pair.config.prior.object_turn_degrees)
    chosen = min(
        ranked.where(lambda each: not each.rival_only),
        key=lambda each: np.log(each.evidence.cost) + (se3.angle(each.pose) / expected) ** 2,
    )
    if chosen is ranked.best:
        return verdict
    chosen = finish(pair, chosen)
    return replace(verdict, best=chosen, rivals=_rivals_of(pair, chosen, verdict))


def _tied(pair: Pair, verdict: Verdict, verified: Hypotheses) -> Hypotheses:
    """Those that a prior may choose: they fit, and not clearly worse than the best does."""
    best, config = verdict.best.evidence, pair.config
    max_cost = config.ranking.rival_cost_ratio * best.cost
    max_residual = config.verdict.similar_residual_ratio * best.normalised_residual
    return verified.where(
        lambda each: (
            fits(pair, each)
            and each.evidence.cost < max_cost
            and each.evidence.normalised_residual
            <= max(max_residual, config.ranking.min_normalised_residual)
        )
    )


def _rivals_of(pair: Pair, chosen: Hypothesis, verdict: Verdict) -> Hypotheses:
    return other_than(pair, chosen, Hypotheses((verdict.best,)) + verdict.rivals)
