"""The report of one alignment: a page that a surveyor can hand to a client."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Cloud
from ...data.rigid import move_points
from ...data.units import unit_name
from ...registration import Result, measure_residuals
from ...registration.preprocess import Pair, point_count
from ..commands.drawing_options import TOLERANCE_MM, check_report
from ..terminal.summary import describe_ground, describe_scanner, describe_weakest
from .fit_plots import cross_sections, histogram, residual_map
from .page import write_page
from .plots import Palette, before_and_after, choose_palette
from .subject import Subject, file_name
from .thinning import thinned
from .unrolled import unrolled_walls

SECTIONED = 400_000  # points of each scan from which sections are cut
MEASURED = 20_000  # places in the overlap
FEWEST_PLACES = 20
ROLES = "Source (moved)", "Target (fixed)"


def write_report(
    source: Any,
    target: Any,
    result: Result,
    path: str | Path,
    *,
    tolerance_mm: float = TOLERANCE_MM,
    colour_blind: bool = False,
) -> None:
    """Save one self-contained HTML page about `result`, whatever its status.

    `source` and `target` are what `align` was given. Files are named without their folders.
    """
    subject = Subject.of(source, target, result)
    check_report(path, subject.paths, tolerance_mm)
    clouds, palette = (subject.source, subject.target), choose_palette(colour_blind)
    names = [file_name(cloud) or "in memory" for cloud in clouds]
    places, millimetres = _residuals(clouds, result)
    write_page(
        "viewing/report.html.jinja",
        path,
        subtitle=" into ".join(names) if all(subject.paths) else "",
        result=result,
        fit=_fit_rows(result, millimetres, tolerance_mm),
        unit=unit_name(subject.unit),
        matrix=_matrix_text(result.transform),
        plan=before_and_after(subject, palette),
        overlap=_overlap_plots(subject, result, places, millimetres, tolerance_mm, palette),
        inputs=[
            (role, name, f"{point_count(cloud):,}", cloud.crs.name if cloud.crs else "not stated")
            for role, name, cloud in zip(ROLES, names, clouds, strict=True)
        ],
        settings=list(_settings_rows(result)),
        today=date.today(),
    )


def _residuals(clouds: tuple[Cloud, Cloud], result: Result) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3) places in the overlap and the (M,) millimetres there, measured as `align` does."""
    unit = result.settings["metres_per_unit"]
    voxel = result.settings["voxel_metres"] / unit
    pair = Pair.of(*clouds, voxel)
    places, residuals = measure_residuals(pair, result.transform, MEASURED)
    return places, 1000 * unit * np.abs(residuals)


def _overlap_plots(
    subject: Subject,
    result: Result,
    places: np.ndarray,
    millimetres: np.ndarray,
    tolerance_mm: float,
    palette: Palette,
) -> dict[str, Any] | None:
    """Of (M,) residuals at (M, 3) places, unless the scans barely touch."""
    if len(places) < FEWEST_PLACES:
        return None
    route, unit = subject.route, subject.unit
    source, target = thinned(subject.source, SECTIONED), thinned(subject.target, SECTIONED)
    both = [target, replace(source, points=move_points(result.transform, source.points))]
    lit = all(cloud.intensity is not None for cloud in both)
    return {
        "sections": cross_sections([cloud.points for cloud in both], places, route, unit, palette),
        "section_metres": unit * route.section,
        "map": residual_map(subject.plotted_target, places, millimetres, route, unit),
        "walls": unrolled_walls(both, places, route, unit) if lit else None,
        "places": len(places),
        "histogram": histogram(millimetres, tolerance_mm, palette.aligned),
    }


def _matrix_text(matrix: np.ndarray) -> str:
    """At full precision and in columns, so that it can be copied into a matrix file."""
    rows = [[repr(value) for value in row] for row in matrix.tolist()]
    width = max(len(number) for row in rows for number in row)
    return "\n".join(" ".join(number.rjust(width) for number in row) for row in rows)


def _fit_rows(
    result: Result, millimetres: np.ndarray, tolerance_mm: float
) -> Iterator[tuple[str, str]]:
    overlap, movement = result.overlap, result.movement
    yield "Overlap", f"{overlap.source:.0%} of the source, {overlap.target:.0%} of the target"
    if result.ground:
        yield "Ground in the overlap", describe_ground(result.ground)
    if (residuals := result.residuals) and len(millimetres):
        yield "RMS residual", f"{residuals.rms_mm:.1f} mm"
        yield "Median residual", f"{residuals.median_mm:.1f} mm"
        yield "95th percentile", f"{residuals.p95_mm:.1f} mm"
        within = np.mean(millimetres <= tolerance_mm)
        yield f"Within {tolerance_mm:g} mm", f"{within:.1%} of the overlap"
    else:
        yield "Residuals", "none, since the scans do not touch"
    if bounds := result.uncertainty:
        yield "Weakest direction", describe_weakest(bounds)
        if result.status == "aligned" and None not in (bounds.position_mm, bounds.rotation_mdeg):
            both = f"{bounds.position_mm:.2f} mm and {bounds.rotation_mdeg:.2f} millidegrees"
            yield "Estimated precision", f"{both} at the source's centre (95%)"
    yield "Movement", f"{movement.metres:.4f} m at its centre, {movement.degrees:.3f} degrees"
    if result.scanner:
        yield "Source's scanner", describe_scanner(result.scanner)
    for number, rival in enumerate(result.rivals, 1):
        apart = f"{rival.metres_apart:.2f} m and {rival.degrees_apart:.1f} degrees"
        yield f"Rival pose {number}", f"{apart} from this one"


def _settings_rows(result: Result) -> Iterator[tuple[str, str]]:
    for key, value in result.settings.items():
        if key == "model":
            value = Path(value).name
        elif isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, list):
            value = ", ".join(value) or "none"
        text = f"{value:.4g}" if isinstance(value, float) else str(value)
        yield key.replace("_", " "), text
