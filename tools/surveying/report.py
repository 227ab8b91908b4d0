"""The report of a survey: a map of the stations, the links and the loops' misclosures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...data.rigid import move_points
from ...data.units import unit_name
from ...registration.geometry import sample
from ...registration.survey import Basis, Survey
from ..commands.drawing_options import TOLERANCE_MM, check_report
from ..viewing.page import write_page
from ..viewing.plots import draw_clouds, fit_height, station_colours
from ..viewing.route import Route
from ..viewing.thinning import PLOTTED
from .summary import figures, headline, warnings

LINK_STYLES = {"used": ("black", "solid"), "rejected": ("#d55e00", "dashed")}
FOUND_BY = {
    Basis.SEARCH: "search",
    Basis.GIVEN: "given matrix",
    Basis.PREDICTED: "other links",
    Basis.HYPOTHESIS: "other links",
    Basis.NEIGHBOURS: "neighbours",
}


def write_survey_report(survey: Survey, path: str | Path, *, colour_blind: bool = False) -> None:
    """Save one self-contained HTML page. It reads none of the scans again."""
    check_report(path, [station.path for station in survey.stations], TOLERANCE_MM)
    numbers = {station.name: number for number, station in enumerate(survey.stations, 1)}
    write_page(
        "surveying/report.html.jinja",
        path,
        survey=survey,
        headline=headline(survey),
        # A remark must not start with a file's name, whose first letter would be made a capital.
        remarks=[f"Note: {text}" for text in warnings(survey)],
        figures=figures(survey),
        station_map=_station_map(survey, numbers, colour_blind),
        unit=unit_name(survey.settings["metres_per_unit"]),
        stations=_station_rows(survey, numbers),
        links=_link_rows(survey),
        loops=_loop_rows(survey, numbers),
        model=Path(survey.settings["model"]).name,
    )


def _station_map(survey: Survey, numbers: dict[str, int], colour_blind: bool) -> Figure:
    placed = [each for each in survey.stations if each.pose is not None]
    colours, unit = station_colours(len(placed), colour_blind), survey.settings["metres_per_unit"]
    outlines = [
        move_points(survey.poses[each.name], sample(each.outline, PLOTTED // len(placed)))
        for each in placed
    ]
    route = Route.of(np.vstack(outlines))
    positions = unit * route.local(np.array([each.position for each in placed]))[:, :2]
    places = dict(zip(survey.poses, positions, strict=True))

    figure = Figure(figsize=(11, 5), layout="constrained")
    axes = figure.subplots()
    draw_clouds(axes, list(zip(outlines, colours, strict=True)), route, "plan", unit)
    for link in survey.links:
        if link.outcome in LINK_STYLES and {link.source, link.target} <= places.keys():
            colour, style = LINK_STYLES[link.outcome]
            ends = np.transpose([places[link.source], places[link.target]])
            axes.plot(*ends, color=colour, linestyle=style, linewidth=0.8)
    size = np.clip(240 / len(placed), 5, 9)
    for (name, (x, y)), colour in zip(places.items(), colours, strict=True):
        ring = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": colour}
        axes.text(x, y, str(numbers[name]), size=size, ha="center", va="center", bbox=ring)
    axes.set(xlabel="along, m", ylabel="across, m")
    fit_height(figure, [axes], 10)
    return figure


def _station_rows(survey: Survey, numbers: dict[str, int]) -> Iterator[tuple]:
    used = [(link.source, link.target) for link in survey.links if link.outcome == "used"]
    for each in survey.stations:
        name = each.name + " (fixed)" * (each.name == survey.reference)
        place = ["unplaced", "", ""]
        if each.position is not None:
            place = [f"{value:.3f}" for value in each.position]
        yield numbers[each.name], name, *place, sum(each.name in ends for ends in used)


def _link_rows(survey: Survey) -> Iterator[tuple]:
    for link in survey.links:
        measures = link.rms_mm, link.correction_mm, link.correction_mdeg
        unremarkable = link.outcome == "used" and link.unambiguous
        yield (
            link.source,
            link.target,
            FOUND_BY[link.basis],
            f"{link.overlap:.0%}",
            *("" if value is None else f"{value:.1f}" for value in measures),
            link.outcome if unremarkable else f"{link.outcome}: {link.reason}",
        )


def _loop_rows(survey: Survey, numbers: dict[str, int]) -> Iterator[tuple]:
    for loop in sorted(survey.loops, key=lambda loop: (loop.closes, -loop.misclosure_mm)):
        yield (
            " - ".join(str(numbers[name]) for name in (*loop.stations, loop.stations[0])),
            f"{loop.misclosure_mm:.1f}",
            f"{loop.misclosure_mdeg:.1f}",
            "closes" if loop.closes else "does not close",
        )
