"""What became of each control point, and what a user should know of the control as a whole."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...data.units import unit_name
from .result import PointReport
from .settings import Settings
from .solution import Solution, listed_scanners
from .stations import Stations

UNCHECKED_TOLERANCES = 5.0  # an error of so many, if it could go unseen, is worth a remark
NAMED = 6  # points in one remark


def point_reports(
    solution: Solution, stations: Stations, tolerance: float
) -> Iterator[PointReport]:
    placement, screened, seen = solution.placement, solution.screened, solution.network.marks
    if placement.control is None:
        return
    listed, mm = placement.control.positions, 1000 * stations.unit
    residuals = {
        mark: mm * (solution.fit.positions[mark] - placement.grid.to_ground(listed[row]))
        for mark, row in placement.matched.items()
    }
    # Groups that no link joins each have a mark of their own on a point; the worse one counts.
    marks = {
        placement.matched[m]: m
        for m in sorted(residuals, key=lambda m: residuals[m] @ residuals[m])
    }
    for row, point in enumerate(placement.control.points):
        if (mark := marks.get(row)) is None:
            yield PointReport(point.name, "not found", listed[row])
            continue
        outcome: Any = "check" if point.check else "control"
        passes: bool | None = bool(np.linalg.norm(residuals[mark]) <= tolerance)
        if mark in screened.blunders | screened.suspects:
            outcome, passes = ("blunder", None) if mark in screened.blunders else ("suspect", False)
        undetectable = screened.undetectable.get(mark)
        yield PointReport(
            *(point.name, outcome, listed[row], residuals[mark], passes, seen.kinds[mark]),
            seen_from=tuple(stations.names[n] for n in seen.stations[seen.marks == mark]),
            undetectable_mm=undetectable and mm * undetectable,
        )


def control_remarks(
    points: Sequence[PointReport],
    solution: Solution,
    stations: Stations,
    settings: Settings,
    tolerance: float,
) -> Iterator[str]:
    seen, given, used = solution.network.marks, settings.control, solution.placement.control
    for station, mark, miss in solution.strays:
        yield (
            f"the {seen.kinds[mark]} {seen.names[mark]}".strip()
            + f" in {stations.names[station]} is at least {1000 * stations.unit * miss:.0f} mm "
            "from where other scans have it, and is left out there"
        )
    if not (given and used):
        return
    limit = UNCHECKED_TOLERANCES * tolerance
    if unchecked := [each.name for each in points if (each.undetectable_mm or 0) > limit]:
        yield f"the other points do not check {_some(unchecked)}: over {limit:g} mm could go unseen"
    if given.incomplete:
        yield f"left out of the control for lack of a coordinate: {_some(given.incomplete)}"
    scanners = listed_scanners(stations, settings)
    if guessed := [name for n, name in scanners.items() if stations.estimated[n]]:
        yield f"not used, as the scan does not say where its scanner stood: {_some(guessed)}"
    first = given.points[0].name
    if not given.order_stated:
        east = next(each.position[0] for each in used.points if each.name == first)
        swapped = not np.isclose(east, settings.listed_in(stations.unit).points[0].position[0], 0)
        yield f"the control is read with {'northings' if swapped else 'eastings'} first"
    if given.metres_per_unit not in (None, stations.unit):
        yield f"the control is converted to the scans' unit, {unit_name(stations.unit)}"
    if (scale := solution.placement.grid.scale) != 1:
        yield f"each scanner is put on the grid with a scale factor of {scale:.6f}"
    elif settings.crs_code and solution.placement.datum == "control":
        yield "the control has true lengths, so no scale factor is applied"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED} more" * (len(names) > NAMED)
