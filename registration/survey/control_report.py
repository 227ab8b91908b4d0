"""What became of each control point, and what a user should know of the control as a whole."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ...data.control_list import ControlPoint
from ...data.units import unit_name
from ..geometry import se3
from .result import PointReport
from .settings import Settings
from .solution import Solution, listed_scanners
from .stations import Stations

UNCHECKED_TOLERANCES = 5.0  # an error of so many, if it could go unseen, is worth a remark
IN_VIEW_METRES = 10.0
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
    spare = [mark for mark in np.unique(seen.marks).tolist() if mark not in placement.matched]
    for row, point in enumerate(placement.control.points):
        if (mark := marks.get(row)) is None:
            gaps = mm * (solution.fit.positions[spare] - placement.grid.to_ground(listed[row]))
            yield _unmatched(point, gaps, tolerance)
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


def _unmatched(point: ControlPoint, gaps: np.ndarray, tolerance: float) -> PointReport:
    """It is mistyped if two coordinates are those of a mark at (N, 3) mm that is on no point."""
    listed, alike = np.array(point.position), gaps[(np.abs(gaps) < tolerance).sum(1) >= 2]
    if len(alike) != 1:
        return PointReport(point.name, "not found", listed)
    if point.check:
        return PointReport(point.name, "check", listed, alike[0], passes=False)
    return PointReport(point.name, "blunder", listed, alike[0])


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
    scanners = se3.apply(solution.fit.poses, stations.positions[:, None])[
        solution.placement.placed, 0
    ]
    ranges = KDTree(scanners).query(solution.placement.grid.to_ground(used.positions))[0]
    near = compress(points, stations.unit * ranges < IN_VIEW_METRES)
    if missed := [each.name for each in near if each.outcome == "not found"]:
        yield f"listed near a scanner, but with no target there: {_some(missed)}"
    if given.incomplete:
        yield f"left out of the control for lack of a coordinate: {_some(given.incomplete)}"
    stood = listed_scanners(stations, settings)
    if guessed := [name for n, name in stood.items() if stations.estimated[n]]:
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
