"""From ranked candidates to "aligned", "ambiguous" or "failed", in a surveyor's words."""

from dataclasses import dataclass

import numpy as np

from ..geometry import se3
from ..preprocess.movable_objects import without_movable_objects
from ..preprocess.pair import Pair
from ..result import Status
from .evidence import NOISE_ALONE, Candidate

LEAST_CONFIRMED = 0.03
MOST_DOUBT = 0.12
MOST_MISFIT = 3.0
MOST_COST = 0.12
SNUG = 1.0  # the misfit up to which gaps are noise
SAME_SHAPES = 0.5  # the agreement that a pose with larger gaps must show
CLOSE_RIVAL = 2.5  # times the best cost
AS_SNUG = 3.0  # times the best misfit
LANDMARK = 0.03  # of the probes
ADVICE = (
    "to settle it, give a rough pose (--init), three or more point pairs (--point-pairs) "
    "or the distance between the stations (--distance), or fix a box to the wall in sight of both"
)


@dataclass(frozen=True)
class Verdict:
    status: Status
    reasons: tuple[str, ...]
    rivals: tuple[Candidate, ...] = ()


def fits(candidate: Candidate) -> bool:
    """Whether a pose could be right, whatever its rivals."""
    if _barely_touches(candidate) or candidate.doubt > MOST_DOUBT:
        return False
    misfit = candidate.contact.misfit
    return not (misfit > (SNUG if _loose(candidate) else MOST_MISFIT) or candidate.cost > MOST_COST)


def judge(pair: Pair, best: Candidate, others: list[Candidate], unit: float) -> Verdict:
    """`unit` is metres per length."""
    if not fits(best):
        return Verdict("failed", (_objection(best, unit),))
    assert best.constraint is not None
    others = [each for each in others if not _barely_touches(each) and not _outshone(each, best)]
    if _on_a_landmark(pair, best):  # then a pose on bare walls explains far less
        others = [
            each for each in others if each.facing[0] > 0.05 * best.facing[0] or not _loose(each)
        ]
    if others and others[0].cost * CLOSE_RIVAL < best.cost:
        reason = f"another pose, {separation(pair, best, others[0], unit)}, fits far better"
        return Verdict("failed", (reason,), (others[0],))
    rivals = [other for other in others if other.cost < CLOSE_RIVAL * best.cost]
    # Something may have moved. But where the walls fit elsewhere too, only such things can tell.
    if best.disputed:
        snug = AS_SNUG * max(best.contact.misfit, NOISE_ALONE)
        rivals = [each for each in others if each in rivals or each.contact.misfit < snug]
    free = best.constraint.free
    if not rivals and not free.size:
        return Verdict("aligned", ("the surfaces agree, and no other pose comes close",))
    reasons = [f"{name_motion(best, free)} is not pinned down"] if free.size else []
    if rivals:
        reasons.append(f"the two best poses are {separation(pair, best, rivals[0], unit)}")
    return Verdict("ambiguous", (*reasons, ADVICE), tuple(rivals))


def _objection(candidate: Candidate, unit: float) -> str:
    """Why a pose does not fit."""
    if _barely_touches(candidate):
        return "the scans share next to no surface"
    if candidate.doubt > MOST_DOUBT:
        return "too much of one scan stands where the other found open space"
    gap = 1000 * unit * np.median(np.abs(candidate.contact.gaps))
    return f"the surfaces differ in shape: they stay {gap:.1f} mm apart, more than noise explains"


def _barely_touches(candidate: Candidate) -> bool:
    """Any two scans can be made to share a patch of floor."""
    if candidate.constraint is None:
        return True
    least = LEAST_CONFIRMED * (4 if candidate.constraint.loose.sum() > 1 else 1)
    return bool(candidate.testimony.confirmed.max() < least)


def _outshone(other: Candidate, best: Candidate) -> bool:
    """Relief that differs is no rival to relief that agrees, however little else contradicts it."""
    assert best.constraint is not None
    differs = other.contact.misfit > max(SNUG, 2 * AS_SNUG * best.contact.misfit)
    return best.constraint.unmistakable and differs and _loose(other)


def _on_a_landmark(pair: Pair, candidate: Candidate) -> bool:
    """Whether both scans show the same thing across the weak axis, and it cannot have moved."""
    confirmed, contradicted = candidate.facing
    fixed = all(without_movable_objects(scan) is scan for scan in (pair.source, pair.target))
    return fixed and confirmed > max(LANDMARK, 20 * contradicted)


def _loose(candidate: Candidate) -> bool:
    return candidate.constraint is None or candidate.constraint.agreement[0] < SAME_SHAPES


def separation(pair: Pair, first: Candidate, second: Candidate, unit: float) -> str:
    degrees, length = pair.difference(first.pose, second.pose)
    turned = (
        " and turned end for end"
        if degrees > 170
        else f" and {degrees:.0f} degrees" * (degrees > 2)
    )
    return f"{length * unit:.2f} m apart{turned}"


def name_motion(candidate: Candidate, twists: np.ndarray) -> str:
    """What to call the freedom that (6, H) twists describe."""
    if twists.shape[1] > 2:
        return "the position on the shared surface"
    kinds = {se3.screw(twist, candidate.contact.centre)[0] for twist in twists.T}
    if twists.shape[1] == 2:
        return "the position along the bore, and the turn about it,"
    return (
        "the position along the tunnel" if kinds == {"shift"} else "the turn about the shared axis"
    )
