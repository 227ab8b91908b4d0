"""An object's best guess: the pose in hand, unless the points clearly agree better at another."""

from dataclasses import replace

import numpy as np

from .config import PointFitSchedule
from .geometry import se3
from .hypotheses import Hypotheses, Hypothesis
from .icp.point_fit import PointFit
from .preprocess.pair import Pair
from .stages import Stages
from .verify.ranking import other_than
from .verify.verdict import Verdict, decide


def by_points(
    pair: Pair, verdict: Verdict, leader: Hypothesis, others: Hypotheses, stages: Stages
) -> Verdict:
    """The verdict with the pose at which the points agree best. A refusal stays a refusal.

    `leader` is LK's pose, which stands unless the verdict has aligned another. `others` are rough.
    """
    fit, config, aligned = PointFit.of(pair), pair.config.point_fit, verdict.status == "aligned"
    leading = _refined(pair, fit, Hypotheses((leader,)), config.leader)
    held = verdict.best if aligned else leading.best
    turn_cost = 0.0 if aligned else config.turn_cost  # an aligned pose may be turned any way
    guess = held
    if (to_beat := _misfit(pair, fit, Hypotheses((held,)), turn_cost).item() - config.margin) > 0:
        finalists = _finalists(pair, fit, leading, others)
        if (misfits := _misfit(pair, fit, finalists, turn_cost)).min() < to_beat:
            guess = finalists.items[misfits.argmin()]
    if aligned and _apart(pair, guess, held) < config.aligned_within_spacings * fit.spacing:
        return verdict
    best = stages.finish(pair, guess)  # on clean surfaces the planes are the more precise
    if _apart(pair, best, guess) > config.planes_within_spacings * fit.spacing:
        best = stages.verify(pair, Hypotheses((guess,)), pair.config.icp.winner).best
    rivals = other_than(pair, best, Hypotheses((verdict.best,)) + verdict.rivals)
    return decide(pair, best, rivals) if aligned else replace(verdict, best=best, rivals=rivals)


def _finalists(pair: Pair, fit: PointFit, leading: Hypotheses, others: Hypotheses) -> Hypotheses:
    """The likeliest turns, each where ICP leaves it and where the vote shifts it to."""
    config = pair.config.point_fit
    turns = _distinct_turns(pair, _refined(pair, fit, others, config.rough))
    turns = _refined(pair, fit, leading + turns, config.turns)
    shifted = Hypotheses.of(
        each.moved("refine", pose)
        for each in turns
        for pose in fit.voted_shifts(each.pose, config.shifts, config.bin_spacings)
    )
    finalists = _refined(pair, fit, turns + shifted, config.shifted)[: config.finalists]
    return _refined(pair, fit, finalists, config.final)


def _refined(
    pair: Pair, fit: PointFit, hypotheses: Hypotheses, schedule: PointFitSchedule
) -> Hypotheses:
    """After ICP on points, the best first."""
    moved = hypotheses.moved("refine", poses := fit.refined(hypotheses.poses, schedule))
    agreement = fit.log_agreement(poses, schedule.samples, schedule.deviations_spacings[-1])
    order = np.argsort(schedule.turn_cost * _squared_turns(pair, poses) - agreement, kind="stable")
    return Hypotheses.of(moved.items[row] for row in order)


def _misfit(pair: Pair, fit: PointFit, hypotheses: Hypotheses, turn_cost: float) -> np.ndarray:
    """(P,) 0 for a copy. Overlap is discounted, as a pose that has slid gains some."""
    config, poses = pair.config.point_fit, hypotheses.poses
    close, overlap = (
        fit.log_agreement(poses, config.final.samples, deviation)
        for deviation in (config.close_spacings, config.overlap_spacings)
    )
    return turn_cost * _squared_turns(pair, poses) - close + config.overlap_discount * overlap


def _squared_turns(pair: Pair, poses: np.ndarray) -> np.ndarray:
    """(P,) in expected turns. Most objects are nearly symmetric, so a long one counts against."""
    return (np.degrees(se3.angle(poses)) / pair.config.prior.object_turn_degrees) ** 2


def _distinct_turns(pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
    """The first few that are turned differently. The vote finds their shifts."""
    config, kept = pair.config.point_fit, Hypotheses()
    for each in hypotheses:
        degrees = np.degrees(se3.angle(kept.poses @ np.linalg.inv(each.pose)))
        if (degrees > config.same_turn_degrees).all():
            kept += (each,)
        if len(kept) == config.kept_turns:
            break
    return kept


def _apart(pair: Pair, first: Hypothesis, second: Hypothesis) -> float:
    return pair.apart(first.pose[None], second.pose[None]).item()
