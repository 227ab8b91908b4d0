"""From the evidence on the best pose and the others to "aligned", "ambiguous" or "failed"."""

from dataclasses import dataclass, field

import numpy as np

from ..config import VerdictConfig
from ..geometry import se3
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.movable_objects import has_movable_objects
from ..preprocess.pair import Pair
from ..reasons import Finding, Reason
from ..result import Status
from .evidence import Evidence


@dataclass(frozen=True)
class Verdict:
    best: Hypothesis
    status: Status
    findings: tuple[Finding, ...]
    rivals: Hypotheses = field(default_factory=Hypotheses)

    @classmethod
    def of(cls, best: Hypothesis, status: Status, reason: Reason, *details: object) -> "Verdict":
        return cls(best, status, (Finding(reason, details),))


def decide(pair: Pair, best: Hypothesis, others: Hypotheses) -> Verdict:
    """It measures nothing: the same evidence always gives the same verdict."""
    evidence, ratio = best.evidence, pair.config.ranking.rival_cost_ratio
    if objection := find_objection(pair, evidence):
        return Verdict(best, "failed", (objection,))
    rivals = find_rivals(pair, best, others)
    if rivals and ratio * rivals.best.evidence.cost < evidence.cost:
        finding = Finding(Reason.BETTER_POSE, (_separation(pair, best, rivals.best),))
        return Verdict(best, "failed", (finding,), rivals[:1])
    findings = []
    if motion := degenerate_motion(evidence):
        findings.append(Finding(Reason.DEGENERATE, (motion,)))
    if rivals:
        findings.append(Finding(Reason.RIVAL, (_separation(pair, best, rivals.best),)))
    if findings:
        return Verdict(best, "ambiguous", (*findings, Finding(Reason.NEEDS_PRIOR)), rivals)
    return Verdict.of(best, "aligned", Reason.SURFACES_AGREE)


def fits(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether a pose could be right, whatever its rivals."""
    return find_objection(pair, hypothesis.evidence) is None


def is_convincing(pair: Pair, hypothesis: Hypothesis) -> bool:
    """Whether it fits, and what faces along its weakest direction does not dispute it."""
    return fits(pair, hypothesis) and not hypothesis.evidence.disputed


def find_objection(pair: Pair, evidence: Evidence) -> Finding | None:
    config = pair.config.verdict
    if _barely_touches(evidence, config):
        return Finding(Reason.NO_OVERLAP)
    if evidence.violation_ratio > config.max_violation_ratio:
        return Finding(Reason.FREE_SPACE_VIOLATED)
    same_relief = _relief_agrees(evidence, config)
    limit = config.max_normalised_residual if same_relief else config.max_noise_residual
    if evidence.normalised_residual > limit or evidence.cost > config.max_cost:
        millimetres = 1000 * pair.unit * np.median(np.abs(evidence.planes.residuals))
        return Finding(Reason.SHAPES_DIFFER, (millimetres,))
    return None


def find_rivals(pair: Pair, best: Hypothesis, others: Hypotheses) -> Hypotheses:
    """Those that fit about as well as `best`, or better, in order of cost."""
    rivals = others.where(lambda other: _is_rival(pair, other.evidence, best.evidence))
    return Hypotheses.of(sorted(rivals, key=lambda each: each.evidence.cost))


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


def _is_rival(pair: Pair, other: Evidence, best: Evidence) -> bool:
    config, ranking = pair.config.verdict, pair.config.ranking
    if _barely_touches(other, config):
        return False
    if not _relief_agrees(other, config) and _is_outweighed(pair, other, best):
        return False
    if other.cost < ranking.rival_cost_ratio * best.cost:
        return True
    # Something may have moved. But where the walls fit elsewhere too, only such things can tell.
    residual = max(best.normalised_residual, ranking.min_normalised_residual)
    return best.disputed and other.normalised_residual < config.similar_residual_ratio * residual


def _is_outweighed(pair: Pair, other: Evidence, best: Evidence) -> bool:
    """Whether a pose on unlike relief is no rival, as `best` has like relief or a landmark."""
    assert best.degeneracy is not None
    config = pair.config.verdict
    limit = 2 * config.similar_residual_ratio * best.normalised_residual
    if best.degeneracy.distinctive and other.normalised_residual > max(
        config.max_noise_residual, limit
    ):
        return True
    # A landmark faces along the weak direction in both scans, and cannot have moved.
    landmark = best.confirmed_along_weakest
    on_landmark = landmark > max(config.min_landmark_share, 20 * best.violated_along_weakest)
    on_bare_walls = other.confirmed_along_weakest <= 0.05 * landmark
    return on_landmark and on_bare_walls and not has_movable_objects(pair)


def _barely_touches(evidence: Evidence, config: VerdictConfig) -> bool:
    """Any two scans can be made to share a patch of floor."""
    if evidence.degeneracy is None:
        return True
    on_one_plane = evidence.degeneracy.degenerate.shape[1] > 1
    return evidence.confirmed < config.min_confirmed_share * (4 if on_one_plane else 1)


def _relief_agrees(evidence: Evidence, config: VerdictConfig) -> bool:
    degeneracy = evidence.degeneracy
    return degeneracy is not None and degeneracy.least_correlation >= config.min_relief_correlation


def _separation(pair: Pair, first: Hypothesis, second: Hypothesis) -> str:
    degrees, length = se3.pose_error(first.pose, second.pose, pair.source.centre)
    apart = f"{length * pair.unit:.2f} m apart"
    if degrees > 170:
        return f"{apart} and turned end for end"
    return f"{apart} and {degrees:.0f} degrees" if degrees > 2 else apart
