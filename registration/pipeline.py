"""The stages in order, on two prepared scans."""

from dataclasses import replace

import numpy as np

from .conclusion import conclude, take_out_tilt, unless_unsettled
from .contest import Contest
from .geometry import se3
from .geometry.threads import in_parallel
from .preprocess.movable_objects import without_movable_objects
from .preprocess.pair import Pair
from .preprocess.scan import Scan
from .search.consensus import Proposals
from .search.descriptors import propose
from .verify.evidence import Candidate
from .verify.prior import Prior
from .verify.tiebreak import least_turned, settle_by_distance, settle_by_pose, stay_put
from .verify.verdict import Verdict, fits

WEAK_AXIS = 0.02  # the stiffness below which poses further along are always tried
SNUG_ENOUGH = 0.8  # misfit
MOST_HOPS = 4
LANDSLIDE = 0.4  # the runner-up's share of the winner's votes


def decide(contest: Contest, prior: Prior, unit: float) -> tuple[Pair, Candidate, Verdict]:
    """The best pose, the verdict, and the scans that they rest on. `unit` is metres per length."""
    whole = contest.pair
    with contest.clock("prepare"):
        source, target = in_parallel(
            _made_ready, (whole.source, whole.target), not contest.on_object
        )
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


def _made_ready(scan: Scan) -> Scan:
    scan = without_movable_objects(scan)
    _ = scan.range_image, scan.normal_space_weights  # now, while both scans are worked on at once
    return scan


def _decide(contest: Contest, prior: Prior, unit: float) -> tuple[Candidate, Verdict]:
    best, verdict, started = _compete(contest, prior, unit)
    if verdict.status == "ambiguous" and prior.pose is not None:
        best, verdict = settle_by_pose(contest, prior, best, verdict, started)
    elif verdict.status == "ambiguous" and prior.distance is not None:
        best, verdict = settle_by_distance(contest, prior, unit, best, verdict)
    elif verdict.status != "aligned" and "search" in contest.stages and contest.on_object:
        best, verdict = least_turned(contest, best, verdict)
    elif verdict.status == "ambiguous" and "search" in contest.stages:
        best, verdict = stay_put(contest, best, verdict)
    if "refine" not in contest.stages:
        return best, unless_unsettled(contest, best, verdict, unit)
    return take_out_tilt(contest, best, verdict) if contest.pair.levelled else (best, verdict)


def _compete(
    contest: Contest, prior: Prior, unit: float
) -> tuple[Candidate, Verdict, list[Candidate]]:
    pair, started = contest.pair, []
    if prior.pose is not None:
        started = contest.enter_start(prior.pose)
    elif "search" not in contest.stages or contest.on_object:
        started = contest.enter_start(se3.translation(pair.target.centre - pair.source.centre))
    if "search" not in contest.stages:
        best = contest.ranking[0]
        if _needs_slides(best) and fits(best):
            contest.enter_slides(best)  # as rivals only: the caller asked for no search
        _hop_along_ribs(contest, [])
        return *conclude(contest, best, unit), started

    rounds = propose(contest.model, pair)
    slid, hopped = list[Candidate](), list[Candidate]()
    while True:
        with contest.clock("search"):
            proposals = next(rounds, None)
        if proposals is None:
            break
        if proposals.beaten_by and contest.on_object:
            continue
        contest.enter_proposals(proposals, pair.to_local(np.eye(4)))
        best = contest.ranking[0]
        unrivalled = not _needs_slides(best) or _won_outright(contest, proposals)
        doubtful = not fits(best) or best.disputed or not unrivalled
        if doubtful and best.constraint and best not in slid:
            contest.enter_slides(best)
            slid += [best, contest.ranking[0]]
        _hop_along_ribs(contest, hopped)
        # Most objects are symmetric, and their rivals turn up under other reference directions.
        leader = contest.ranking[0]
        if fits(leader) and not (leader.disputed or contest.on_object):
            break
    if not contest.ranking:
        contest.enter_start(pair.to_local(np.eye(4)))
    return *conclude(contest, contest.ranking[0], unit), started


def _hop_along_ribs(contest: Contest, hopped: list[Candidate]) -> None:
    """Steel sets make the way along a tunnel look stiff. Only the rock tells one from the next."""
    for _ in range(MOST_HOPS):
        best = contest.ranking[0]
        loose = best.constraint is not None and best.contact.misfit > SNUG_ENOUGH
        if contest.on_object or not loose or best in hopped:
            return
        contest.enter_hops(best)
        hopped.append(best)


def _needs_slides(candidate: Candidate) -> bool:
    return candidate.constraint is not None and candidate.constraint.stiffness < WEAK_AXIS


def _won_outright(contest: Contest, proposals: Proposals) -> bool:
    """Whether the best pose rests on relief that the search found nowhere else."""
    best = contest.ranking[0]
    assert best.constraint is not None
    return best.constraint.unmistakable and proposals.contested(contest.pair, best.pose) < LANDSLIDE
