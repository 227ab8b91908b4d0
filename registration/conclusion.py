"""The last work on the winning pose: refining it fully, and judging it against the others."""

from dataclasses import replace

import numpy as np

from .contest import BALLS, SAME_POSE, Contest
from .geometry import se3
from .icp.loop import STILL, closing_twist, refine
from .icp.plane_pairs import FEWEST_PLANES, find_contact
from .preprocess.pair import Pair
from .verify.evidence import Candidate
from .verify.verdict import CLOSE_RIVAL, Verdict, fits, judge

FINAL_BALLS = 20_000
SETTLED = 0.15  # voxels that refinement may still move a pose that is called aligned
MOST_TILT = 0.25  # degrees, between scans that are said to be levelled


def conclude(contest: Contest, best: Candidate, unit: float) -> tuple[Candidate, Verdict]:
    pair, others = contest.pair, [each for each in contest.ranking if each is not best]
    if fits(best):
        best = finish(contest, best)
        with contest.clock("verify"):
            others = [each for each in others if not slips_into(pair, each, best)]
    return best, judge(pair, best, others, unit)


def slips_into(pair: Pair, other: Candidate, best: Candidate) -> bool:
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


def finish(contest: Contest, candidate: Candidate, held: np.ndarray | None = None) -> Candidate:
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


def unless_unsettled(contest: Contest, best: Candidate, verdict: Verdict, unit: float) -> Verdict:
    """An unrefined pose can fit well enough by every test and still be a little off."""
    if verdict.status != "aligned" or best.constraint is None:
        return verdict
    pair = contest.pair
    with contest.clock("verify"):
        free = best.constraint.free
        twist = closing_twist(best.contact, best.constraint.motions.without(free))
        refined = se3.exp(twist) @ best.pose
        if pair.apart(best.pose[None], refined[None]).item() > STILL * pair.voxel:
            refined, _ = refine(pair, refined, BALLS, free)
    if (shift := pair.apart(best.pose[None], refined[None]).item()) < SETTLED * pair.voxel:
        return verdict
    return Verdict(
        "failed", (f"the pose is close, but refining would move it {1000 * unit * shift:.0f} mm",)
    )


def take_out_tilt(contest: Contest, best: Candidate, verdict: Verdict) -> tuple[Candidate, Verdict]:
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
    pose = se3.kabsch(
        se3.apply(np.linalg.inv(best.pose), points), points, np.ones(len(points)), True
    )
    return Candidate.assess(
        pair, (*best.track, ("refine", pose)), find_contact(pair, pose, BALLS)
    ), verdict
