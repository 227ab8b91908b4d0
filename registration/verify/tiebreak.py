"""Choosing among poses that the scans cannot tell apart, by what the user knows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..geometry import se3
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair
from ..reasons import Finding, Reason
from .prior import Prior
from .ranking import decide_among, other_than
from .verdict import Verdict, degenerate_motion, fits

Finish = Callable[[Pair, Hypothesis], Hypothesis]  # the last refinement, and the evidence after it


def by_prior(
    pair: Pair, verdict: Verdict, allowed: Hypotheses, prior: Prior, finish: Finish
) -> Verdict:
    """The verdict among the ranked poses that agree with a prior of known accuracy."""
    posed = prior.pose is not None
    if not _tied(pair, verdict, allowed[:1]):
        finding = Finding(Reason.NONE_NEAR_POSE if posed else Reason.NONE_AT_DISTANCE)
        return replace(verdict, findings=(finding, *verdict.findings))
    best = finish(pair, allowed.best)
    narrowed = decide_among(pair, best, allowed[1:])
    if narrowed.status == "failed":
        return verdict
    if posed and (motion := degenerate_motion(best.evidence)):
        best = _held(pair, best, prior, finish)
        held = Verdict.of(best, "aligned", Reason.HELD_BY_POSE, motion)
        return replace(held, prior_error=prior.within) if fits(pair, best) else verdict
    # A rival that could slide anywhere is no other answer, only a doubt about the landmarks.
    rivals = narrowed.rivals.where(lambda each: not (posed and degenerate_motion(each.evidence)))
    if rivals or degenerate_motion(best.evidence):
        advice = (
            _better_pose(pair, replace(narrowed, rivals=rivals))
            if posed
            else Finding(Reason.NEEDS_POSE)
        )
        return replace(narrowed, findings=(*narrowed.findings[:-1], advice))
    finding = Finding(Reason.CHOSEN_BY_POSE if posed else Reason.CHOSEN_BY_DISTANCE)
    # Should the few places that fix the pose have moved, only the prior limits the error.
    error = None if narrowed.status == "aligned" else 2 * (prior.within or prior.tolerance)
    return Verdict(best, "aligned", (finding,), _rivals_of(pair, best, verdict), error)


def by_rough_pose(
    pair: Pair, verdict: Verdict, started: Hypotheses, prior: Prior, finish: Finish
) -> Verdict:
    """Still ambiguous, but the best guess is next to the prior, if one `started` there fits."""
    assert prior.pose is not None
    if not (tied := _tied(pair, verdict, started)):
        return verdict
    best = finish(pair, tied.items[pair.apart(prior.pose[None], tied.poses).argmin()])
    best = _held(pair, best, prior, finish) if degenerate_motion(best.evidence) else best
    return replace(verdict, best=best, rivals=_rivals_of(pair, best, verdict))


def asking_for_accuracy(pair: Pair, verdict: Verdict) -> Verdict:
    """An ambiguous verdict, with advice for a user who has given a rough pose already."""
    discrete = verdict.rivals and not degenerate_motion(verdict.best.evidence)
    advice = [Finding(Reason.NEEDS_ACCURACY), *([_better_pose(pair, verdict)] if discrete else [])]
    return replace(verdict, findings=(*verdict.findings[:-1], *advice))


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


def _held(pair: Pair, best: Hypothesis, prior: Prior, finish: Finish) -> Hypothesis:
    assert best.evidence.degeneracy is not None
    return finish(pair, prior.imposed_on(best, best.evidence.degeneracy.degenerate))


def _better_pose(pair: Pair, verdict: Verdict) -> Finding:
    """How good a pose must be for the nearest rival to lie outside its accuracy."""
    nearest = pair.apart(verdict.rivals.poses, verdict.best.pose[None]).min()
    return Finding(Reason.NEEDS_BETTER_POSE, (pair.unit * (nearest - pair.voxel) / 2,))


def _tied(pair: Pair, verdict: Verdict, verified: Hypotheses) -> Hypotheses:
    """Those that a prior may choose: they fit, and not clearly worse than the best does."""
    best, config = verdict.best.evidence, pair.config
    max_cost = config.ranking.rival_cost_ratio * best.cost
    max_residual = config.verdict.similar_residual_ratio * best.normalised_residual
    return verified.where(
        lambda each: (
            not each.rival_only
            and fits(pair, each)
            and each.evidence.cost < max_cost
            and each.evidence.normalised_residual
            <= max(max_residual, config.ranking.min_normalised_residual)
        )
    )


def _rivals_of(pair: Pair, chosen: Hypothesis, verdict: Verdict) -> Hypotheses:
    return other_than(pair, chosen, Hypotheses((verdict.best,)) + verdict.rivals)
