"""The stages in order, on two prepared scans."""

from dataclasses import replace

import numpy as np

from . import se3
from .candidate import Candidate
from .contest import BALLS, SAME_POSE, Contest
from .prior import Prior
from .refine import find_contact, refine
from .search import propose
from .verdict import CLOSE_RIVAL, Verdict, judge, name_motion, objection

WEAK_AXIS = 0.02  # the stiffness below which poses further along are always tried
UNMISTAKABLE = 0.85, 8.0  # agreement and significance of relief that has no double...
LANDSLIDE = 0.25  # ...if no other pose drew this share of its votes
FINAL_BALLS = 20_000
SETTLED = 0.15  # voxels that refinement may still move a pose that is called aligned
MOST_TILT = 0.25  # degrees, between scans that are said to be levelled


def decide(contest: Contest, prior: Prior, unit: float) -> tuple[Candidate, Verdict]:
    """The best pose and the verdict on it. `unit` is metres per length."""
    best, verdict, started = _compete(contest, prior, unit)
    if verdict.status == "ambiguous" and prior.pose is not None:
        best, verdict = _settle_by_pose(contest, prior, unit, best, verdict, started)
    elif verdict.status == "ambiguous" and prior.distance is not None:
        narrowed = replace(contest, allows=prior.allows, ranking=[])
        kept = [each for each in contest.ranking if prior.allows(each.pose[None])[0]]
        narrowed.ranking = kept
        narrowed.enter_slides(best)
        if narrowed.ranking and narrowed.ranking[0].cost < CLOSE_RIVAL * best.cost:
            best, verdict = _conclude(narrowed, narrowed.ranking[0], unit)
            if verdict.status == "aligned":
                reason = "several poses fit the scans; the given distance chose this one"
                verdict = Verdict("aligned", (reason,))
    if "refine" not in contest.stages:
        return best, _unless_unsettled(contest, best, verdict, unit)
    return _levelled(contest, best, verdict) if contest.pair.levelled else (best, verdict)


def _compete(
    contest: Contest, prior: Prior, unit: float
) -> tuple[Candidate, Verdict, list[Candidate]]:
    pair, started = contest.pair, []
    if prior.pose is not None:
        started = contest.enter_start(prior.pose)
    elif "search" not in contest.stages:
        started = contest.enter_start(se3.translation(pair.target.centre - pair.source.centre))
    if "search" not in contest.stages:
        best = contest.ranking[0]
        if _needs_slides(best) and not objection(best, unit):
            contest.enter_slides(best)  # as rivals only: the caller asked for no search
        return *_conclude(contest, best, unit), started

    rounds, slid = propose(contest.model, pair.source, pair.target, pair.levelled), []
    while True:
        with contest.clock("search"):
            proposals = next(rounds, None)
        if proposals is None:
            break
        contest.enter_proposals(proposals, pair.to_local(np.eye(4)))
        best = contest.ranking[0]
        if best.constraint and best not in slid and (_needs_slides(best) or objection(best, unit)):
            contest.enter_slides(best)
            slid += [best, contest.ranking[0]]
        if not objection(contest.ranking[0], unit):
            break
    if not contest.ranking:
        contest.enter_start(pair.to_local(np.eye(4)))
    return *_conclude(contest, contest.ranking[0], unit), started


def _needs_slides(candidate: Candidate) -> bool:
    return candidate.constraint is not None and candidate.constraint.stiffness < WEAK_AXIS


def _conclude(contest: Contest, best: Candidate, unit: float) -> tuple[Candidate, Verdict]:
    pair = contest.pair
    apart = pair.apart(best.pose[None], np.stack([each.pose for each in contest.ranking]))[0]
    others = [
        each
        for each, gap in zip(contest.ranking, apart, strict=True)
        if gap > SAME_POSE * pair.voxel
    ]
    if not objection(best, unit):
        best = _finish(contest, best)
    return best, judge(pair, best, others, unit)


def _finish(contest: Contest, candidate: Candidate, held: np.ndarray | None = None) -> Candidate:
    """The candidate refined, if that is asked for, and measured on all the points."""
    pair, track = contest.pair, candidate.track
    balls = min(FINAL_BALLS, len(pair.source.fine.points) // 4)
    if "refine" not in contest.stages:
        if balls <= BALLS:
            return candidate
        with contest.clock("verify"):
            return Candidate.assess(pair, track, find_contact(pair, candidate.pose, balls))
    with contest.clock("refine"):
        tilted = replace(pair, levelled=pair.levelled and se3.tilt(candidate.pose) < 1e-9)
        pose, contact = refine(tilted, candidate.pose, max(balls, BALLS), held)
        return Candidate.assess(pair, (*track, ("refine", pose)), contact)


def _settle_by_pose(
    contest: Contest,
    prior: Prior,
    unit: float,
    best: Candidate,
    verdict: Verdict,
    started: list[Candidate],
) -> tuple[Candidate, Verdict]:
    """Of the poses that fit about equally well, the one next to the prior."""
    assert prior.pose is not None
    fitting = [
        each
        for each in started
        if not objection(each, unit) and each.cost < CLOSE_RIVAL * best.cost
    ]
    if not fitting:
        return best, replace(
            verdict, reasons=("the given pose is near none that fits", *verdict.reasons)
        )
    misses = contest.pair.apart(prior.pose[None], np.stack([each.pose for each in fitting]))
    chosen = _finish(contest, fitting[misses.argmin()])
    if objection(chosen, unit) or chosen.constraint is None:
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
        chosen = _finish(contest, replace(chosen, track=restored), held=free)
    return (best, verdict) if objection(chosen, unit) else (chosen, Verdict("aligned", (reason,)))


def _unless_unsettled(contest: Contest, best: Candidate, verdict: Verdict, unit: float) -> Verdict:
    """An unrefined pose can fit well enough by every test and still be a little off."""
    if verdict.status != "aligned" or best.constraint is None:
        return verdict
    pair = contest.pair
    with contest.clock("verify"):
        refined, _ = refine(pair, best.pose, BALLS, best.constraint.free)
    if (shift := pair.apart(best.pose[None], refined[None]).item()) < SETTLED * pair.voxel:
        return verdict
    return Verdict(
        "failed", (f"the pose is close, but refining would move it {1000 * unit * shift:.0f} mm",)
    )


def _levelled(contest: Contest, best: Candidate, verdict: Verdict) -> tuple[Candidate, Verdict]:
    """Takes out the tilt that was allowed while poses were compared."""
    degrees = np.degrees(se3.tilt(best.pose))
    if degrees < 1e-7:
        return best, verdict
    if degrees > MOST_TILT:
        verdict = Verdict(
            "failed", (f"the scans are not level: they differ by {degrees:.2f} degrees",)
        )
    pair = contest.pair
    points = best.contact.sites if len(best.contact) > 2 else pair.target.surface.points
    pose = se3.fit(se3.apply(np.linalg.inv(best.pose), points), points, np.ones(len(points)), True)
    return Candidate.assess(
        pair, (*best.track, ("refine", pose)), find_contact(pair, pose, BALLS)
    ), verdict
