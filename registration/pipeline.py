"""The stages in order, on two prepared scans."""

from dataclasses import replace

import numpy as np

from . import se3
from .candidate import Candidate
from .compiled import in_parallel
from .contact import FEWEST_PLANES, find_contact
from .contest import BALLS, HOPELESS, SAME_POSE, Contest
from .movers import without_movers
from .pair import Pair
from .prior import Prior
from .refine import refine
from .search import Proposals, propose
from .verdict import ADVICE, CLOSE_RIVAL, Verdict, judge, name_motion, objection
from .witness import testify

WEAK_AXIS = 0.02  # the stiffness below which poses further along are always tried
LANDSLIDE = 0.4  # the runner-up's share of the winner's votes
FINAL_BALLS = 20_000
SETTLED = 0.15  # voxels that refinement may still move a pose that is called aligned
MOST_TILT = 0.25  # degrees, between scans that are said to be levelled


def decide(contest: Contest, prior: Prior, unit: float) -> tuple[Pair, Candidate, Verdict]:
    """The best pose, the verdict, and the scans that they rest on. `unit` is metres per length."""
    whole = contest.pair
    with contest.clock("prepare"):
        source, target = in_parallel(without_movers, [whole.source, whole.target])
    if source is whole.source and target is whole.target:
        return whole, *_decide(contest, prior, unit)
    # What stands on the floor has a say only where the fixed surfaces cannot decide.
    fixed = replace(whole, source=source, target=target)
    best, verdict = _decide(replace(contest, pair=fixed, ranking=[]), prior, unit)
    if verdict.status != "aligned":
        second, opinion = _decide(contest, prior, unit)
        if opinion.status == "aligned":
            return whole, second, opinion
    return fixed, best, verdict


def _decide(contest: Contest, prior: Prior, unit: float) -> tuple[Candidate, Verdict]:
    best, verdict, started = _compete(contest, prior, unit)
    if verdict.status == "ambiguous" and prior.pose is not None:
        best, verdict = _settle_by_pose(contest, prior, unit, best, verdict, started)
    elif verdict.status == "ambiguous" and prior.distance is not None:
        best, verdict = _settle_by_distance(contest, prior, unit, best, verdict)
    elif verdict.status == "ambiguous" and "search" in contest.stages:
        best, verdict = _stay_put(contest, unit, best, verdict)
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
        unrivalled = not _needs_slides(best) or _won_outright(contest, proposals)
        doubtful = objection(best, unit) or best.disputed or not unrivalled
        if doubtful and best.constraint and best not in slid:
            contest.enter_slides(best)
            slid += [best, contest.ranking[0]]
        if not objection(contest.ranking[0], unit) and not contest.ranking[0].disputed:
            break
    if not contest.ranking:
        contest.enter_start(pair.to_local(np.eye(4)))
    return *_conclude(contest, contest.ranking[0], unit), started


def _needs_slides(candidate: Candidate) -> bool:
    return candidate.constraint is not None and candidate.constraint.stiffness < WEAK_AXIS


def _won_outright(contest: Contest, proposals: Proposals) -> bool:
    """Whether the best pose rests on relief that the search found nowhere else."""
    pair, best = contest.pair, contest.ranking[0]
    assert best.constraint is not None
    elsewhere = pair.apart(proposals.poses, best.pose[None])[:, 0] > 3 * SAME_POSE * pair.voxel
    rival, own = (proposals.votes[rows].max(initial=0) for rows in (elsewhere, ~elsewhere))
    return best.constraint.unmistakable and rival < LANDSLIDE * own


def _conclude(contest: Contest, best: Candidate, unit: float) -> tuple[Candidate, Verdict]:
    pair, others = contest.pair, [each for each in contest.ranking if each is not best]
    if not objection(best, unit):
        best = _finish(contest, best)
        with contest.clock("verify"):
            others = [each for each in others if not _slips_into(pair, each, best)]
    return best, judge(pair, best, others, unit)


def _slips_into(pair: Pair, other: Candidate, best: Candidate) -> bool:
    """Whether a seeming rival is only a poorer version of the best pose."""

    def voxels_away(pose: np.ndarray) -> float:
        return pair.apart(pose[None], best.pose[None]).item() / pair.voxel

    if (away := voxels_away(other.pose)) <= SAME_POSE or away > 3 * SAME_POSE:
        return away <= SAME_POSE
    if other.cost > CLOSE_RIVAL * best.cost:
        return False
    pose, contact = refine(pair, other.pose, 5 * BALLS)
    if voxels_away(pose) <= SAME_POSE or len(contact) < FEWEST_PLANES:
        return True
    # So close by, both are measured on the same surfaces, and a small difference is a real one.
    return contact.misfit > 1.3 * find_contact(pair, best.pose, 5 * BALLS).misfit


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


def _settle_by_distance(
    contest: Contest, prior: Prior, unit: float, best: Candidate, verdict: Verdict
) -> tuple[Candidate, Verdict]:
    """Of the poses that fit about equally well, the one that puts the stations that far apart."""
    kept = [each for each in contest.ranking if prior.allows(each.pose[None])[0]]
    narrowed = replace(contest, allows=prior.allows, ranking=kept)
    narrowed.enter_slides(best)
    if not narrowed.ranking or narrowed.ranking[0].cost >= CLOSE_RIVAL * best.cost:
        reasons = "no pose that fits has the given distance", *verdict.reasons
        return best, replace(verdict, reasons=reasons)
    best, verdict = _conclude(narrowed, narrowed.ranking[0], unit)
    if verdict.status == "aligned":
        reason = "several poses fit the scans; the given distance chose this one"
        return best, Verdict("aligned", (reason,))
    advice = "the distance does not tell which way round the scans stand: add a rough pose (--init)"
    reasons = tuple(advice if each == ADVICE else each for each in verdict.reasons)
    return best, replace(verdict, reasons=reasons)


def _stay_put(
    contest: Contest, unit: float, best: Candidate, verdict: Verdict
) -> tuple[Candidate, Verdict]:
    """Where the scans fit as they came, that is the best guess, though it proves nothing."""
    pair = contest.pair
    given = pair.to_local(np.eye(4))
    if testify(pair, given[None], BALLS).doubt[0] > HOPELESS:
        return best, verdict
    started = contest.enter_start(given)
    chosen, _ = _settle_by_pose(contest, Prior(pair, given), unit, best, verdict, started)
    from_given, from_best = pair.apart(chosen.pose[None], np.stack([given, best.pose]))[0]
    if not from_given < SAME_POSE * pair.voxel < from_best:
        return (chosen if from_given < SAME_POSE * pair.voxel else best), verdict
    others = [each for each in verdict.rivals if not _slips_into(pair, each, chosen)]
    return chosen, replace(verdict, rivals=(best, *others))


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
    points = best.contact.source.centroids if len(best.contact) > 2 else pair.target.surface.points
    pose = se3.fit(se3.apply(np.linalg.inv(best.pose), points), points, np.ones(len(points)), True)
    return Candidate.assess(
        pair, (*best.track, ("refine", pose)), find_contact(pair, pose, BALLS)
    ), verdict
