"""Choosing among poses that the scans cannot tell apart, by what the user knows."""

from dataclasses import replace

import numpy as np

from ..conclusion import conclude, finish, slips_into
from ..contest import BALLS, HOPELESS, SAME_POSE, Contest
from ..geometry import se3
from .evidence import Candidate
from .free_space import testify
from .prior import Prior
from .verdict import ADVICE, CLOSE_RIVAL, Verdict, fits, name_motion

LEANING = np.radians(60)


def settle_by_pose(
    contest: Contest,
    prior: Prior,
    best: Candidate,
    verdict: Verdict,
    started: list[Candidate],
) -> tuple[Candidate, Verdict]:
    """Of the poses that fit about equally well, the one next to the prior."""
    assert prior.pose is not None
    fitting = [each for each in started if fits(each) and each.cost < CLOSE_RIVAL * best.cost]
    if not fitting:
        return best, replace(
            verdict, reasons=("the given pose is near none that fits", *verdict.reasons)
        )
    misses = contest.pair.apart(prior.pose[None], np.stack([each.pose for each in fitting]))
    chosen = finish(contest, fitting[misses.argmin()])
    if not fits(chosen) or chosen.constraint is None:
        return best, verdict
    free = chosen.constraint.free
    if not free.size:
        reason = "several poses fit the scans; this is the one next to the given pose"
        return chosen, Verdict("aligned", (reason,), verdict.rivals)
    reason = (
        f"{name_motion(chosen, free)} is not pinned down by the scans, and stays as it was given"
    )
    if "refine" in contest.stages:
        restored = (*chosen.track, ("refine", prior.restore(chosen.pose, free)))
        chosen = finish(contest, replace(chosen, track=restored), held=free)
    return (chosen, Verdict("aligned", (reason,))) if fits(chosen) else (best, verdict)


def settle_by_distance(
    contest: Contest, prior: Prior, unit: float, best: Candidate, verdict: Verdict
) -> tuple[Candidate, Verdict]:
    """Of the poses that fit about equally well, the one that puts the stations that far apart."""
    kept = [each for each in contest.ranking if prior.allows(each.pose[None])[0]]
    narrowed = replace(contest, allows=prior.allows, ranking=kept)
    narrowed.enter_slides(best)
    if not narrowed.ranking or narrowed.ranking[0].cost >= CLOSE_RIVAL * best.cost:
        reasons = "no pose that fits has the given distance", *verdict.reasons
        return best, replace(verdict, reasons=reasons)
    best, verdict = conclude(narrowed, narrowed.ranking[0], unit)
    if verdict.status == "aligned":
        reason = "several poses fit the scans; the given distance chose this one"
        return best, Verdict("aligned", (reason,))
    advice = "the distance does not tell which way round the scans stand: add a rough pose (--init)"
    reasons = tuple(advice if each == ADVICE else each for each in verdict.reasons)
    return best, replace(verdict, reasons=reasons)


def stay_put(contest: Contest, best: Candidate, verdict: Verdict) -> tuple[Candidate, Verdict]:
    """Where the scans fit as they came, that is the best guess, though it proves nothing."""
    pair = contest.pair
    given = pair.to_local(np.eye(4))
    if testify(pair, given[None], BALLS).doubt[0] > HOPELESS:
        return best, verdict
    started = contest.enter_start(given)
    chosen, _ = settle_by_pose(contest, Prior(pair, given), best, verdict, started)
    from_given, from_best = pair.apart(chosen.pose[None], np.stack([given, best.pose]))[0]
    if not from_given < SAME_POSE * pair.voxel < from_best:
        return (chosen if from_given < SAME_POSE * pair.voxel else best), verdict
    others = [each for each in verdict.rivals if not slips_into(pair, each, chosen)]
    return chosen, replace(verdict, rivals=(best, *others))


def least_turned(contest: Contest, best: Candidate, verdict: Verdict) -> tuple[Candidate, Verdict]:
    """Where an object's shape does not decide, the best guess leans to how it came turned."""
    leader = contest.ranking[0]  # `best`, before it was finished
    chosen = min(
        contest.ranking, key=lambda each: np.log(each.cost) + (se3.angle(each.pose) / LEANING) ** 2
    )
    if chosen is leader:
        return best, verdict
    rivals = [each for each in (best, *verdict.rivals) if each is not chosen]
    return finish(contest, chosen), replace(verdict, rivals=tuple(rivals))
