"""Faults of the input that no rigid pose can mend, named ahead of the verdict's own reasons."""

from dataclasses import replace

import numpy as np

from ..geometry.voxels import middle
from ..hypotheses import Hypotheses
from ..preprocess.pair import Pair
from ..preprocess.scan import Scan
from ..reasons import Finding, Reason
from .verdict import Verdict, could_be_bettered, decide

OTHER_UNIT = 30  # times the size: more than one site's scans differ by, and less than cm to m
FLAT = 0.01  # thickness over width


def could_be_mirrored(pair: Pair, verdict: Verdict) -> bool:
    """A site that is nearly symmetric fits its own mirror image, but not perfectly."""
    return verdict.status == "failed" or could_be_bettered(pair, verdict.best)


def unless_mirrored(pair: Pair, verdict: Verdict, reflections: Hypotheses) -> Verdict:
    """Failed, if the first of the verified `reflections` would align, and fits far better."""
    if not reflections or decide(pair, reflections.best, reflections[1:]).status != "aligned":
        return verdict
    cost = pair.config.ranking.rival_cost_ratio * reflections.best.evidence.cost
    if cost >= verdict.best.evidence.cost:
        return verdict
    return Verdict.of(verdict.best, "failed", Reason.MIRRORED)


def with_cause(pair: Pair, verdict: Verdict) -> Verdict:
    """A refusal, led by what is wrong with the scans themselves, if anything is."""
    if verdict.status == "aligned" or (cause := _cause(pair)) is None:
        return verdict
    return replace(verdict, findings=(cause, *verdict.findings))


def _cause(pair: Pair) -> Finding | None:
    scans = {"source": pair.source, "target": pair.target}
    sizes = {name: _size(scan) for name, scan in scans.items()}
    smaller, larger = sorted(sizes, key=sizes.__getitem__)
    if (ratio := sizes[larger] / sizes[smaller]) > OTHER_UNIT:
        return Finding(Reason.SIZES_DIFFER, (larger, float(f"{ratio:.1g}"), smaller))
    for name, scan in scans.items():
        if not np.ptp(scan.excerpt[:, 2]):
            return Finding(Reason.NO_HEIGHTS, (name,))
        variances = np.linalg.eigvalsh(np.cov(scan.surface.points.T, bias=True))
        if variances[0] < FLAT**2 * variances[1]:
            return Finding(Reason.FLAT, (name,))
    return None


def _size(scan: Scan) -> float:
    """From its own points, as a scan in a far larger unit may be a single voxel."""
    distances = np.linalg.norm(scan.excerpt - middle(scan.excerpt), axis=1)
    return float(np.median(distances[distances > 0]))
