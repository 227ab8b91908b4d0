"""From a verdict in the scans' local coordinates to the `Result` that a caller gets."""

from dataclasses import replace

import numpy as np

from .geometry import se3
from .preprocess.pair import Pair
from .preprocess.scan import Scan
from .reasons import Finding, Reason
from .result import MOST_RIVALS, Ground, Movement, Overlap, Residuals, Result, Rival, Scanner, Step
from .stopwatch import Stopwatch
from .verify.covariance import estimate_uncertainty
from .verify.verdict import Verdict

LEAST_LEVEL_PART = 0.1  # of a unit vector, for it to have a bearing


def as_result(pair: Pair, verdict: Verdict, clock: Stopwatch, settings: dict) -> Result:
    """In the files' coordinates and in true units."""
    best = verdict.best
    residuals = _residuals(1000 * pair.unit * best.evidence.planes.without_edges().residuals)

    def apart(pose: np.ndarray) -> tuple[float, float]:
        degrees, length = se3.pose_error(best.pose, pose, pair.source.centre)
        return degrees, length * pair.unit

    return Result(
        transform=pair.to_files(best.pose),
        status=verdict.status,
        reasons=tuple(map(str, verdict.findings)),
        reason_codes=tuple(finding.reason for finding in verdict.findings),
        overlap=Overlap(*best.evidence.overlap),
        residuals=residuals,
        uncertainty=estimate_uncertainty(pair, verdict),
        movement=Movement(*apart(pair.as_given)),
        rivals=tuple(
            Rival(pair.to_files(rival.pose), *apart(rival.pose)[::-1])
            for rival in verdict.rivals[:MOST_RIVALS]
        ),
        steps=tuple(Step(step.stage, pair.to_files(step.transform)) for step in best.history),
        seconds=clock.seconds(),
        settings=settings,
        ground=Ground(*map(float, best.evidence.ground)) if residuals else None,
        scanner=_scanner(pair.source, pair.to_files(best.pose)),
    )


def held_to_tolerance(tolerance_mm: float | None, result: Result) -> Result:
    """Ambiguous, if it is aligned but its position's bound is above the tolerance."""
    bound = result.uncertainty.position_mm if result.uncertainty else None
    if tolerance_mm is None or result.status != "aligned":
        return result
    if bound is not None and bound <= tolerance_mm:
        return result
    figures = "unknown" if bound is None else f"{bound:.2f} mm", tolerance_mm
    finding = Finding(Reason.ABOVE_TOLERANCE, figures)
    return replace(result.with_finding(finding, first=True), status="ambiguous")


def _scanner(scan: Scan, transform: np.ndarray) -> Scanner | None:
    if scan.sensor_origin is None:
        return None
    position = se3.apply(transform, (scan.origin + scan.sensor_origin)[None])[0]
    east, north, _ = transform[:3, :3] @ scan.heading
    bearing = float((np.degrees(np.arctan2(east, north)) + 360) % 360)
    level = np.hypot(east, north) > LEAST_LEVEL_PART
    return Scanner(position, bearing if level else None, scan.sensor_estimated)


def _residuals(millimetres: np.ndarray) -> Residuals | None:
    if not len(millimetres):
        return None
    median, p95 = np.quantile(np.abs(millimetres), [0.5, 0.95]).tolist()
    return Residuals(float(np.sqrt(np.mean(millimetres**2))), median, p95)
