"""The report of a survey: a map of the stations, the links and the loops' misclosures."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...data.rigid import move_points
from ...data.units import unit_name
from ...registration.geometry import sample
from ...registration.survey import Survey
from ..commands.drawing_options import TOLERANCE_MM, check_report
from ..viewing.page import Page
from ..viewing.plots import PLOTTED, draw_clouds, fit_height, station_colours
from ..viewing.route import Route
from .summary import figures, headline, warnings

LINK_STYLES = {"used": ("black", "solid"), "rejected": ("#d55e00", "dashed")}
FOUND_BY = {
    "search": "search",
    "given": "given matrix",
    "predicted": "other links",
    "trial": "other links",
    "neighbours": "neighbours",
}


def write_survey_report(survey: Survey, path: str | Path, *, colour_blind: bool = False) -> None:
    """Save one self-contained HTML page. It reads none of the scans again."""
    check_report(path, [station.path for station in survey.stations], TOLERANCE_MM)
    numbers = {station.name: number for number, station in enumerate(survey.stations, 1)}
    page = Page("Survey report", f"{len(numbers)} stations")
    # A remark must not start with a file's name, whose first letter would be made a capital.
    remarks = [f"Note: {text}" for text in warnings(survey)]
    page.verdict(headline(survey), remarks, good=not survey.unplaced)
    page.table((name.capitalize(), text) for name, text in figures(survey))

    page.heading("Stations")
    caption = "The placed stations in plan. Solid lines are links in use, dashed ones rejected."
    page.figure(_station_map(survey, numbers, colour_blind), caption)
    unit = unit_name(survey.settings["metres_per_unit"])
    axes = [f"{axis}, {unit}" for axis in "xyz"]
    page.table(_station_rows(survey, numbers), header=("No.", "Scan", *axes, "Links"))

    page.heading("Links")
    page.paragraph("The correction is how far the adjustment moved a link, in its overlap.")
    header = "Source", "Target", "Found by", "Overlap", "RMS, mm", "Correction, mm", "mdeg"
    page.table(_link_rows(survey), header=(*header, "Outcome"))

    page.heading("Loop misclosures")
    if survey.loops:
        page.paragraph("How far each round of links misses its start, before the adjustment.")
        page.table(_loop_rows(survey, numbers), header=("Stations", "mm", "mdeg", "Outcome"))
    else:
        page.paragraph("The links form no loop.")
    model = Path(survey.settings["model"]).name
    held = ", with all scans held level" * survey.settings["levelled"]
    page.paragraph(f"Made with pointlk {version('pointlk')} and the model {model}{held}.")
    page.write(path)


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
