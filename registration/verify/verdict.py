"""From the evidence on the best pose and the others to "aligned", "ambiguous" or "failed"."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..config import Config, VerdictConfig
from ..geometry import se3
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair
from ..reasons import Finding, Reason
from ..result import Status
from .evidence import Evidence, cost
from .landmarks import landmarks_against, own_landmarks


@dataclass(frozen=True)
class Verdict:
    best: Hypothesis
    status: Status
    findings: tuple[Finding, ...]
    rivals: Hypotheses = field(default_factory=Hypotheses)
    prior_error: float | None = None  # the length by which a prior that it rests on may be off

    @classmethod
    def of(cls, best: Hypothesis, status: Status, reason: Reason, *details: object) -> "Verdict":
        return cls(best, status, (Finding(reason, details),))


def decide(
    pair: Pair,
    best: Hypothesis,
    others: Hypotheses,
    elsewhere: Callable[[Hypotheses], Hypotheses] = lambda rivals: rivals,
) -> Verdict:
    """It only weighs the evidence that the hypotheses carry.

    `elsewhere` drops those that are `best` again. That takes ICP, so it is given only the rivals.
    """
    evidence, verified = best.evidence, others + Hypotheses((best,))
    if objection := find_objection(pair, best):
        return Verdict(best, "failed", (objection,))
    rivals = elsewhere(others.where(lambda other: _is_rival(pair, other, best, verified)))
    rivals = Hypotheses.of(sorted(rivals, key=lambda each: each.evidence.cost))
    if rivals and pair.config.ranking.rival_cost_ratio * rivals.best.evidence.cost < evidence.cost:
        finding = Finding(Reason.BETTER_POSE, (_separation(pair, best, rivals.best),))
        return Verdict(best, "failed", (finding,), rivals[:1])
    findings = []
    if motion := degenerate_motion(evidence):
        findings.append(Finding(Reason.DEGENERATE, (motion,)))
    elif _rests_on_one_place(pair, best, verified):
        findings.append(Finding(Reason.ONE_PLACE))
    if rivals:
        findings.append(Finding(Reason.RIVAL, (_separation(pair, best, rivals.best),)))
    if findings:
        return Verdict(best, "ambiguous", (*findings, Finding(Reason.NEEDS_PRIOR)), rivals)
    reason = Reason.REFLECTANCE_AGREES if best.reflectance_matches else Reason.SURFACES_AGREE
    return Verdict.of(best, "aligned", reason)


def fits(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether a pose could be right, whatever its rivals."""
    return find_objection(pair, hypothesis) is None


def won_clearly(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether it has far more votes than any other place, and fits on distinctive relief."""
    return hypothesis.clear_winner and hypothesis.evidence.distinctive and fits(pair, hypothesis)


def walls_say_nothing(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether they are bare, and one stretch mostly holds the pose or no relief confirms it."""
    evidence, config = hypothesis.evidence, pair.config
    found = evidence.degeneracy
    assert found is not None
    relief = found.distinctive_throughout or _relief_speaks_for(hypothesis, config)
    confirmed = relief and found.left_share >= config.change.max_left_share
    return not confirmed and evidence.bare_walls


def outweighs(pair: Pair, ours: Hypothesis, other: Hypothesis) -> bool:
    """Whether so much more speaks for a pose than for another that their costs do not matter.

    Two rooms can always be joined at a corner, and two hills at a slope, where little is left to
    contradict the pose. With a poor sensor, that can cost less than the true pose.
    """
    share = pair.config.verdict.outweighed_share
    signs = (
        ours.clear_winner,
        other.evidence.confirmed_share < share * ours.evidence.confirmed_share,
        not other.evidence.firmly_held,
    )
    return sum(signs) >= 2 and ours.evidence.firmly_held and fits(pair, ours)


def could_be_bettered(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether a pose leaves room for one that fits far better."""
    evidence, config = hypothesis.evidence, pair.config
    whole = cost(evidence.whole_violation_ratio, evidence.normalised_residual, config.ranking)
    imperfect = whole > config.verdict.imperfect_cost or not fits(pair, hypothesis)
    return imperfect and not hypothesis.singled_out


def ends_search(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether a pose is too good, or too well confirmed for its cost, to look for another."""
    evidence, limit = hypothesis.evidence, pair.config.verdict.sure_cost_per_confirmed
    sure = evidence.firmly_held and evidence.cost <= limit * evidence.confirmed_share
    return (sure and fits(pair, hypothesis)) or not could_be_bettered(pair, hypothesis)


def find_objection(pair: Pair, hypothesis: Hypothesis) -> Finding | None:
    evidence, config = hypothesis.evidence, pair.config.verdict
    if hypothesis.singled_out:
        return None
    if _barely_touches(evidence, config):
        return Finding(Reason.NO_OVERLAP)
    if evidence.violation_ratio > config.max_violation_ratio:
        return Finding(Reason.FREE_SPACE_VIOLATED)
    beyond_noise = evidence.normalised_residual > config.max_noise_residual
    if beyond_noise and not _poor_sensor(pair, hypothesis):
        millimetres = 1000 * pair.unit * np.median(np.abs(evidence.planes.residuals))
        return Finding(Reason.SHAPES_DIFFER, (millimetres,))
    return None


def degenerate_motion(evidence: Evidence) -> str | None:
    """What a surveyor would call the freedom that the scans leave, if any."""
    if evidence.degeneracy is None or not (twists := evidence.degeneracy.degenerate).size:
        return None
    if twists.shape[1] > 2:
        return "the position on the shared surface"
    if twists.shape[1] == 2:
        return "the position along the bore, and the turn about it,"
    kind, _ = se3.screw(twists[:, 0], evidence.planes.centre)
    return "the position along the tunnel" if kind == "shift" else "the turn about the shared axis"


def _is_rival(pair: Pair, other: Hypothesis, best: Hypothesis, verified: Hypotheses) -> bool:
    config = pair.config
    if best.reflectance_matches or other.reflectance_matches:
        return other.singled_out
    if _barely_touches(other.evidence, config.verdict):
        return False
    if best.singled_out:  # a coat can spoil the true pose's relief, but not its landmarks
        lost = landmarks_against(pair, other, best) - landmarks_against(pair, best, other)
        return other.singled_out or lost >= config.change.min_landmarks
    if _leads_in_relief(other, best, config):
        return True
    if _leads_in_relief(best, other, config) and _relief_speaks_for(best, config):
        return False
    if outweighs(pair, best, other):
        return False
    if (
        _cost_beside(other.evidence, best.evidence, config)
        >= config.ranking.rival_cost_ratio * best.evidence.cost
    ):
        return False
    if not best.explored:  # without the poses along the way, nothing shows what is a landmark
        return True
    won, lost = landmarks_against(pair, best, other), landmarks_against(pair, other, best)
    if not other.evidence.relief_agrees or degenerate_motion(other.evidence):  # on bare walls
        won = max(won, own_landmarks(pair, best, verified))
    return won < max(config.change.min_landmarks, 2 * lost)


def _leads_in_relief(ours: Hypothesis, other: Hypothesis, config: Config) -> bool:
    """Where gaps are more than noise, a cell's fit says more of the sensor than of the pose."""
    evidence = ours.evidence
    sharp = evidence.normalised_residual <= config.verdict.max_noise_residual
    lead = ours.relief_score - other.relief_score
    return sharp and evidence.relief_agrees and lead > config.change.min_relief_score


def _relief_speaks_for(hypothesis: Hypothesis, config: Config) -> bool:
    return hypothesis.relief_score > config.change.telling_relief_score


def _cost_beside(other: Evidence, best: Evidence, config: Config) -> float:
    """A pose whose own gaps are more than noise cannot hold larger ones against another."""
    if best.normalised_residual <= config.verdict.max_noise_residual:
        return other.cost
    return min(other.cost, cost(other.violation_ratio, best.normalised_residual, config.ranking))


def _rests_on_one_place(pair: Pair, best: Hypothesis, verified: Hypotheses) -> bool:
    """A face, a gantry or a vehicle may have moved, so none of them decides alone.

    It takes landmarks if the walls say nothing of the pose; if it only fits without one stretch;
    or if most of the walls do not fit it. Not even they will do where a lining fits other poses
    better: gantries in a train move together.
    """
    evidence, config = best.evidence, pair.config
    if best.settled or pair.stable or evidence.degeneracy is None:
        return False
    if _is_disputed(pair, best):
        return True
    if best.singled_out:  # reflectance tells the place, but without LK only to a voxel or so
        return best.reflectance_matches and evidence.degeneracy.rests_on_one_stretch
    if evidence.degeneracy.rests_on_one_stretch:  # landmarks tell it no better
        return True
    if best.relief_score < -config.change.telling_relief_score and evidence.bare_walls:
        return True
    doubts = (
        walls_say_nothing(pair, best),
        evidence.whole_violation_ratio > config.verdict.max_violation_ratio,
        evidence.ground[2] > config.change.max_different_share,
    )
    if not (best.explored and any(doubts)):
        return False
    return own_landmarks(pair, best, verified) < config.change.min_landmarks


def _is_disputed(pair: Pair, best: Hypothesis) -> bool:
    """Whether about as many places hold another fit, and not through a poor sensor's errors."""
    sharp = best.evidence.normalised_residual <= pair.config.verdict.max_noise_residual
    tolerance = pair.config.free_space.on_surface_voxels * pair.voxel
    return sharp and best.dispute is not None and best.dispute.error > tolerance


def _poor_sensor(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether gaps beyond noise can be the sensor's: the relief agrees, and much confirms the pose.

    Where a sensor moved, a violation is only a large gap, and the cost counts the gaps twice.
    Then the votes may confirm the pose instead.
    """
    evidence, config = hypothesis.evidence, pair.config.verdict
    by_surface = evidence.cost <= config.max_cost_per_confirmed * evidence.confirmed_share
    by_votes = not pair.oriented and hypothesis.clear_winner and evidence.firmly_held
    bearable = evidence.normalised_residual <= config.max_normalised_residual
    return evidence.relief_agrees and bearable and (by_surface or by_votes)


def _barely_touches(evidence: Evidence, config: VerdictConfig) -> bool:
    """Any two scans can be made to share a patch of floor."""
    if evidence.degeneracy is None:
        return True
    on_one_plane = evidence.degeneracy.degenerate.shape[1] > 1
    return evidence.confirmed_share < config.min_confirmed_share * (4 if on_one_plane else 1)


def _separation(pair: Pair, first: Hypothesis, second: Hypothesis) -> str:
    degrees, length = se3.pose_error(first.pose, second.pose, pair.source.centre)
    apart = f"{length * pair.unit:.2f} m apart"
    if degrees > 170:
        return f"{apart} and turned end for end"
    return f"{apart} and {degrees:.0f} degrees" if degrees > 2 else apart
