"""The report of one alignment: a page that a surveyor can hand to a client."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...data.rigid import move_points
from ...data.units import unit_name
from ...registration import Result, measure_residuals
from ...registration.change import CentreLine, classify_ground, find_centre_line
from ...registration.preprocess import Pair, point_count
from ..commands.drawing_options import TOLERANCE_MM, check_report
from ..terminal.summary import describe_ground, describe_scanner, describe_weakest
from ..window.paint import UNMEASURED
from .fit_plots import GROUND, cross_sections, ground_map, histogram, residual_map
from .page import describe_crs, matrix_text, write_page
from .plots import Palette, add_legend, before_and_after, choose_palette
from .site_plan import Plan, long_section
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
    title: str | None = None,
    details: Mapping[str, str] | None = None,
) -> None:
    """Save one self-contained HTML page about `result`, whatever its status.

    `source` and `target` are what `align` was given. Files are named without their folders.
    `title` and the named `details` of the job head the page.
    """
    subject = Subject.of(source, target, result)
    check_report(path, subject.paths, tolerance_mm)
    clouds, palette = (subject.source, subject.target), choose_palette(colour_blind)
    names = [file_name(cloud) or "in memory" for cloud in clouds]
    pair = Pair.of(*clouds, result.settings["voxel_metres"] / subject.unit)
    places, residuals = measure_residuals(pair, result.transform, MEASURED)
    millimetres = 1000 * subject.unit * residuals
    ground = classify_ground(pair, result.transform, MEASURED)
    line = find_centre_line(subject.plotted_both, subject.unit)
    write_page(
        "viewing/report.html.jinja",
        path,
        title=title,
        details=details,
        crs=describe_crs(subject.target.crs, subject.unit),
        subtitle=" into ".join(names) if all(subject.paths) else "",
        result=result,
        fit=_fit_rows(result, np.abs(millimetres), tolerance_mm),
        unit=unit_name(subject.unit),
        matrix=matrix_text(result.transform),
        before_and_after=before_and_after(subject, palette),
        site=_site_plots(subject, line, ground),
        overlap=_overlap_plots(subject, line, ground, places, millimetres, tolerance_mm, palette),
        inputs=[
            (role, name, f"{point_count(cloud):,}", cloud.crs.name if cloud.crs else "not stated")
            for role, name, cloud in zip(ROLES, names, clouds, strict=True)
        ],
        settings=list(_settings_rows(result)),
    )


def _site_plots(
    subject: Subject, line: CentreLine | None, ground: dict[str, np.ndarray]
) -> dict[str, Figure]:
    """The plan and the long section of both scans, with the (M, 3) places of each kind marked."""
    both, unit = subject.plotted_both, subject.unit
    clouds = [(both, UNMEASURED)] + [(ground[kind], GROUND[kind]) for kind in ground]
    plan = Plan.of(both, unit, subject.target.crs)
    plan.draw(clouds[:1])
    plan.draw(clouds[1:], 2.5)
    if line:
        plan.draw_centre_line(line)
    add_legend(plan.figure, GROUND | {"outside the overlap": UNMEASURED})
    return {"plan": plan.figure, "section": long_section(clouds, line, unit)}


def _overlap_plots(
    subject: Subject,
    line: CentreLine | None,
    ground: dict[str, np.ndarray],
    places: np.ndarray,
    millimetres: np.ndarray,
    tolerance_mm: float,
    palette: Palette,
) -> dict[str, Any] | None:
    """Of (M,) signed residuals at (M, 3) places, unless the scans barely touch."""
    if len(places) < FEWEST_PLACES:
        return None
    assert subject.transform is not None
    route, unit = subject.route, subject.unit
    source, target = thinned(subject.source, SECTIONED), thinned(subject.target, SECTIONED)
    both = [target, replace(source, points=move_points(subject.transform, source.points))]
    lit = all(cloud.intensity is not None for cloud in both)
    return {
        "sections": cross_sections(
            [cloud.points for cloud in both], places, route, line, unit, palette
        ),
        "section_metres": unit * route.section,
        "unrolled": line is not None,
        "ground": ground_map(subject, line, ground) if line else None,
        "map": residual_map(subject, line, places, millimetres),
        "walls": unrolled_walls(both, places, route, unit) if lit else None,
        "places": len(places),
        "histogram": histogram(np.abs(millimetres), tolerance_mm, palette.aligned),
    }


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
