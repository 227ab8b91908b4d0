"""A survey's result in a few lines, for a terminal and for the head of its report."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...registration.survey import PointReport, Survey
from ..terminal.columns import in_columns, printable

MOST_LISTED = 5  # of one kind of warning; the report's tables have them all


def headline(survey: Survey) -> str:
    placed, count = len(survey.poses), len(survey.stations)
    frame = "the control" if survey.datum == "control" else survey.reference
    return f"{placed} of {count} stations placed, in the frame of {frame}"


def warnings(survey: Survey) -> Iterator[str]:
    for station in survey.stations:
        if station.pose is None:
            yield f"{station.name} is unplaced: {station.note}. To place it, {station.advice}"
        elif station.note and station.readable:
            yield f"{station.name} is placed, but {station.note}"
    absent = [each for each in survey.stations if each.pose is not None and not each.readable]
    yield from _few([f"{each.name} keeps its pose, but {each.note}" for each in absent])
    for link in survey.links:
        if link.outcome == "rejected":
            yield f"the link from {link.source} to {link.target} is rejected: {link.reason}"
    forced = {frozenset((link.source, link.target)) for link in survey.links if link.forced}
    for first, second in survey.settings.get("forced_links", ()):
        if {first, second} not in forced:
            yield f"the link between {first} and {second} cannot be forced: their scans do not meet"
    yield from filter(None, map(_about_point, survey.control))
    yield from _few(
        [
            f"the link from {link.source} to {link.target} is {link.correction_mm:.1f} mm off"
            for link in sorted(survey.links, key=lambda link: -(link.correction_mm or 0))
            if link.passes is False
        ]
    )
    yield from survey.remarks
    if not survey.passes and not survey.unplaced and any(each.kept for each in survey.stations):
        yield "earlier stations were held where they were; --readjust lets them move"


def figures(survey: Survey) -> Iterator[tuple[str, str]]:
    outcomes = Counter[str](link.outcome for link in survey.links)
    outcomes["disabled"] = len(survey.settings.get("disabled_links", ()))
    counts = ", ".join(f"{count} {name}" for name, count in (+outcomes).most_common())
    links = [each.correction_mm or 0 for each in survey.links if each.passes is not None]
    yield "links", f"{counts}; {_judged(survey, links)}" if links else counts or "none"
    loops = [loop.misclosure_mm for loop in survey.loops if loop.passes is not None]
    yield "loops", _judged(survey, loops) if loops else "none, so no link is checked by another"
    for label, outcome in ("control", "control"), ("checks", "check"):
        if misses := [_miss(each) for each in survey.control if each.outcome == outcome]:
            yield label, _judged(survey, misses)
    if unseen := sum(each.outcome == "not found" for each in survey.control):
        yield "not found", f"{unseen} of the {len(survey.control)} listed points"
    if arcsec := survey.settings.get("level_sigma_arcsec"):
        how = "as given" if survey.settings["level_arcsec"] else "as the links show"
        yield (
            "levelling",
            f"{survey.settings['level_stations']} stations to {arcsec:.0f} arcsec, {how}",
        )
    if bounds := [(each.precision_mm, each.name) for each in survey.stations if each.precision_mm]:
        yield "precision", "{:.1f} mm (95%) at worst, at {}".format(*max(bounds))
    yield (
        "result",
        f"{'pass' if survey.passes else 'FAIL'}, at a tolerance of {survey.tolerance_mm:g} mm",
    )


def summary_lines(survey: Survey) -> list[str]:
    work = f"{survey.alignments_made} made, {survey.alignments_reused} kept from an earlier run"
    rows = [("alignments", work), *figures(survey)]
    lines = [headline(survey), *(f"  {line}" for line in warnings(survey))]
    return [*map(printable, lines), *in_columns(rows, labels=2, gap=1)]


def _judged(survey: Survey, millimetres: list[float]) -> str:
    failed = sum(each > survey.tolerance_mm for each in millimetres)
    verdict = f"{failed} of {len(millimetres)} FAIL" if failed else f"{len(millimetres)} pass"
    return f"{verdict}, the worst {max(millimetres):.1f} mm off"


def _about_point(point: PointReport) -> str | None:
    if point.residual_mm is None or point.passes:
        return None
    off = "{:.0f} mm off (east {:+.0f}, north {:+.0f}, height {:+.0f})".format(
        _miss(point), *point.residual_mm.round() + 0.0
    )
    return {
        "blunder": f"control point {point.name} is a blunder, and is left out: it is {off}",
        "suspect": f"control point {point.name} may be a blunder: there are too few to tell",
        "control": f"control point {point.name} fails: it is {off}",
        "check": f"check point {point.name} fails: it is {off}",
    }[point.outcome]


def _miss(point: PointReport) -> float:
    return 0.0 if point.residual_mm is None else float(np.linalg.norm(point.residual_mm))


def _few(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_LISTED
    return lines[:MOST_LISTED] + [f"and {more} more like that"] * (more > 0)
