"""A survey's result in a few lines, for a terminal and for the head of its report."""

from collections import Counter
from collections.abc import Iterator

from ...registration.survey import Survey
from ..terminal.columns import in_columns, printable


def headline(survey: Survey) -> str:
    placed, count = len(survey.poses), len(survey.stations)
    return f"{placed} of {count} stations placed, in the frame of {survey.reference}"


def warnings(survey: Survey) -> Iterator[str]:
    for station in survey.stations:
        if station.note:
            state = "unplaced" if station.pose is None else "placed, but"
            yield f"{station.name} is {state}{':' * (station.pose is None)} {station.note}"
    for link in survey.links:
        if link.outcome == "rejected":
            yield f"the link from {link.source} to {link.target} is rejected: {link.reason}"
    if len(survey.poses) == 1 and any(link.outcome == "used" for link in survey.links):
        yield "nothing is tied to the reference; name another with --reference"


def figures(survey: Survey) -> Iterator[tuple[str, str]]:
    outcomes = Counter(link.outcome for link in survey.links)
    yield "links", ", ".join(f"{count} {name}" for name, count in outcomes.most_common()) or "none"
    if closed := [loop for loop in survey.loops if loop.closes]:
        mm = max(loop.misclosure_mm for loop in closed)
        mdeg = max(loop.misclosure_mdeg for loop in closed)
        count = f"{len(closed)} of {len(survey.loops)}"
        yield "loops", f"{count} close, to within {mm:.1f} mm and {mdeg:.1f} millidegrees"
    else:
        yield "loops", "none close, so no link is checked by another"


def summary_lines(survey: Survey) -> list[str]:
    work = f"{survey.alignments_made} made, {survey.alignments_reused} kept from an earlier run"
    rows = [*figures(survey), ("alignments", work)]
    lines = [headline(survey), *(f"  {line}" for line in warnings(survey))]
    return [*map(printable, lines), *in_columns(rows, labels=2, gap=1)]
