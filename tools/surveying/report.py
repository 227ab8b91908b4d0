"""The report of a survey: its stations, control, links and loops, each against the tolerance."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...data import Crs
from ...data.rigid import move_points
from ...data.units import unit_name
from ...registration.geometry import sample
from ...registration.survey import Basis, Survey
from ..commands.drawing_options import check_report
from ..terminal.columns import cell
from ..viewing.page import describe_crs, write_page
from ..viewing.plots import station_colours
from ..viewing.site_plan import site_figures
from ..viewing.thinning import PLOTTED
from .merge import crs_of
from .summary import figures, headline, warnings

OUTLINED = 2 * PLOTTED  # points of all the scans
LINK_STYLES = {"used": ("black", "solid"), "rejected": ("#d55e00", "dashed")}
FOUND_BY = {
    Basis.SEARCH: "search",
    Basis.GIVEN: "given matrix",
    Basis.PREDICTED: "other links",
    Basis.HYPOTHESIS: "other links",
    Basis.NEIGHBOURS: "neighbours",
    Basis.TARGETS: "targets",
}
VERDICTS = {True: "pass", False: "FAIL", None: ""}


def write_survey_report(
    survey: Survey,
    path: str | Path,
    *,
    colour_blind: bool = False,
    title: str | None = None,
    details: Mapping[str, str] | None = None,
) -> None:
    """Save one self-contained HTML page. It reads none of the scans' points again."""
    check_report(path, [station.path for station in survey.stations])
    drawn = any(len(each.outline) for each in survey.stations if each.pose is not None)
    crs, unit = crs_of(survey), survey.settings["metres_per_unit"]
    write_page(
        "surveying/report.html.jinja",
        path,
        title=title,
        details=details,
        crs=describe_crs(crs, unit),
        survey=survey,
        headline=headline(survey),
        # A remark must not start with a file's name, whose first letter would be made a capital.
        remarks=[f"Note: {text}" for text in warnings(survey)],
        figures=figures(survey),
        site=_site_plots(survey, crs, colour_blind) if drawn else None,
        unit=unit_name(unit),
        stations=_station_rows(survey),
        control=_point_rows(survey),
        links=_link_rows(survey),
        loops=_loop_rows(survey),
        model=Path(survey.settings["model"]).name,
    )


def _site_plots(survey: Survey, crs: Crs | None, colour_blind: bool) -> dict[str, Figure]:
    """The plan, with the stations and their links, and the long section."""
    placed = [each for each in survey.stations if each.pose is not None]
    colours, unit = station_colours(len(placed), colour_blind), survey.settings["metres_per_unit"]
    scanners = np.array([each.position for each in placed])
    samples = (sample(each.outline, OUTLINED // len(placed)) for each in placed)
    outlines = [  # a scan that has gone shows as its scanner alone
        np.vstack([move_points(survey.poses[each.name], points), scanner])
        for each, points, scanner in zip(placed, samples, scanners, strict=True)
    ]
    plan, section = site_figures(list(zip(outlines, colours, strict=True)), unit, crs)
    places = dict(zip(survey.poses, plan.flat(scanners), strict=True))
    for link in survey.links:
        if link.outcome in LINK_STYLES and {link.source, link.target} <= places.keys():
            colour, style = LINK_STYLES[link.outcome]
            ends = np.transpose([places[link.source], places[link.target]])
            plan.axes.plot(*ends, color=colour, linestyle=style, linewidth=0.8)
    plan.mark(places, colours)
    return {"plan": plan.figure, "section": section}


def _station_rows(survey: Survey) -> Iterator[tuple]:
    used = [link for link in survey.links if link.outcome == "used"]
    counts = Counter(name for link in used for name in (link.source, link.target))
    for number, each in enumerate(survey.stations, 1):
        fixed = each.name == survey.reference and survey.datum != "control"
        place = ["unplaced", "", ""]
        if each.position is not None:  # an estimate is shown as no better than it is
            place = [
                f"~{value:.1f}" if each.estimated else f"{value:.3f}" for value in each.position
            ]
        bounds = (cell(value) for value in (each.precision_mm, each.precision_mdeg))
        yield number, each.name + " (fixed)" * fixed, *place, *bounds, counts[each.name]


def _point_rows(survey: Survey) -> Iterator[tuple]:
    for point in sorted(survey.control, key=lambda point: point.outcome == "not found"):
        residuals = [None] * 3 if point.residual_mm is None else point.residual_mm
        yield (
            point.name,
            point.outcome,
            *(f"{value:.3f}" for value in point.listed),
            *(cell(value, "+.1f") for value in residuals),
            VERDICTS[point.passes],
            point.kind or "",
            ", ".join(point.seen_from),
        )


def _link_rows(survey: Survey) -> Iterator[tuple]:
    for link in survey.links:
        measures = link.rms_mm, link.correction_mm, link.correction_mdeg
        unremarkable = link.outcome == "used" and link.unambiguous
        outcome = "forced" if link.forced else link.outcome
        yield (
            link.source,
            link.target,
            FOUND_BY[link.basis],
            f"{link.overlap:.0%}",
            *("" if value is None else f"{value:.1f}" for value in measures),
            VERDICTS[link.passes],
            outcome if unremarkable else f"{outcome}: {link.reason}",
        )
    for pair in survey.settings.get("disabled_links", ()):
        yield *pair, *[""] * 6, "disabled"


def _loop_rows(survey: Survey) -> Iterator[tuple]:
    for loop in sorted(survey.loops, key=lambda loop: (bool(loop.passes), -loop.misclosure_mm)):
        yield (
            " - ".join((*loop.stations, loop.stations[0])),
            f"{loop.misclosure_mm:.1f}",
            f"{loop.misclosure_mdeg:.1f}",
            VERDICTS[loop.passes] or "does not close, so a link was rejected",
        )
