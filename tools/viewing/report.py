"""The report of one alignment: a page that a surveyor can hand to a client."""

from collections.abc import Iterator
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Cloud
from ...data.rigid import move_points
from ...data.units import unit_name
from ...registration import Result, measure_residuals
from ...registration.preprocess import Pair, point_count
from ..commands.drawing_options import TOLERANCE_MM, check_report
from ..terminal.summary import describe_weakest
from .fit_plots import cross_sections, histogram, residual_map
from .page import Page
from .plots import PLOTTED, before_and_after, choose_palette
from .route import Route
from .subject import Subject, file_name
from .thinning import thin

SECTIONED = 400_000  # points of each scan from which sections are cut
MEASURED = 20_000  # places in the overlap
FEWEST_PLACES = 20
HEADLINES = {
    "aligned": "Aligned",
    "ambiguous": "Ambiguous: this pose is not to be relied on",
    "failed": "Failed: this pose is not to be relied on",
}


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
    clouds = subject.source, subject.target
    unit, aligned = subject.unit, result.status == "aligned"
    palette, names = (
        choose_palette(colour_blind),
        [file_name(cloud) or "in memory" for cloud in clouds],
    )
    moving, fixed = (thin(cloud, SECTIONED) for cloud in clouds)
    backdrop = thin(subject.target, PLOTTED)
    route = Route.of(backdrop)
    places, millimetres = _residuals(clouds, result)

    page = Page("Scan alignment report", "{} into {}".format(*names) if all(subject.paths) else "")
    page.verdict(HEADLINES[result.status], result.reasons, good=aligned)
    page.heading("Fit" if aligned else "Fit of the best guess")
    if not aligned:
        page.paragraph(
            "A wrong pose can fit closely: small residuals do not show that it is right."
        )
    page.table(_fit_rows(result, millimetres, tolerance_mm))
    page.heading("Transform" if aligned else "Best guess, not to be relied on")
    page.paragraph(f"Takes the source's coordinates into the target's, in {unit_name(unit)}.")
    page.matrix(result.transform)

    page.heading("Plan and long section")
    caption = "Turned so that the site runs from left to right, with distances from its middle."
    page.figure(before_and_after(subject, palette), caption)
    if len(places) >= FEWEST_PLACES:
        page.heading("Cross-sections")
        both = [fixed, move_points(result.transform, moving)]
        caption = f"In metres, {unit * route.section:.2g} m thick, looking to the plan's right."
        page.figure(cross_sections(both, places, route, unit, palette), caption)
        page.heading("Residuals")
        caption = (
            f"Gaps between the two surfaces at {len(places):,} places in the overlap, each from "
            "planes fitted to both scans there. The rest of the target is grey."
        )
        page.figure(residual_map(backdrop, places, millimetres, route, unit), caption)
        caption = "The same residuals. The last bar holds all that are larger."
        page.figure(histogram(millimetres, tolerance_mm, palette.aligned), caption)

    page.heading("Inputs")
    rows = [
        (role, name, f"{point_count(cloud):,}", cloud.crs.name if cloud.crs else "not stated")
        for role, name, cloud in zip(
            ("Source (moved)", "Target (fixed)"), names, clouds, strict=True
        )
    ]
    page.table(rows, header=("Scan", "File", "Points", "Coordinate system"))
    page.heading("Model and settings")
    page.table(_settings_rows(result))
    page.write(path)


def _residuals(clouds: tuple[Cloud, Cloud], result: Result) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3) places in the overlap and the (M,) millimetres there, measured as `align` does."""
    unit = result.settings["metres_per_unit"]
    voxel = result.settings["voxel_metres"] / unit
    pair = Pair.of(*clouds, voxel)
    places, residuals = measure_residuals(pair, result.transform, MEASURED)
    return places, 1000 * unit * np.abs(residuals)


def _fit_rows(
    result: Result, millimetres: np.ndarray, tolerance_mm: float
) -> Iterator[tuple[str, str]]:
    overlap, movement = result.overlap, result.movement
    yield "Overlap", f"{overlap.source:.0%} of the source, {overlap.target:.0%} of the target"
    if (gaps := result.residuals) and len(millimetres):
        yield "RMS residual", f"{gaps.rms_mm:.1f} mm"
        yield "Median residual", f"{gaps.median_mm:.1f} mm"
        yield "95th percentile", f"{gaps.p95_mm:.1f} mm"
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
        yield key.replace("_", " ").capitalize(), text
    yield "Made with", f"pointlk {version('pointlk')}, {date.today():%d %B %Y}"
