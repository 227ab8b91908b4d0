"""Lists of named points as surveyors save them: control, and places picked in scans."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .formats.names import undecorated
from .point_sheet import HEAD_THEM, PointSheet
from .reading import ContentError, reading

_SCAN = re.compile(r"(scan|file|setup|station)(name|file)?")
_CHECK = re.compile(r"(check|chk|verification|kontroll)\W?(point|pt|punkt|only)?", re.IGNORECASE)
_STATION = re.compile(r"scanner|set\W?up", re.IGNORECASE)
_YES = re.compile(r"y|yes|x|1|true|ja", re.IGNORECASE)
_SIGMA = re.compile(r"sigma|σ|accuracy|acc|stdev|stddev|std|sd|precision|^s(?=[enxyzhv]$)")  # noqa: RUF001
_UPWARDS = re.compile(r"v|vert(ical)?|z|u|up|ht|height|el|elev(ation)?")
_RAISED = re.compile(r"hi|ih|(instrument|inst|target)(height|ht)")


@dataclass(frozen=True)
class ControlPoint:
    name: str
    position: tuple[float, float, float]  # easting, northing, height
    check: bool = False  # to be compared with, and not held to
    sigma_mm: tuple[float, float] | None = None  # one standard deviation, across and up
    station: bool = False  # said to be where the scanner of that name stood


@dataclass(frozen=True)
class ControlList:
    points: tuple[ControlPoint, ...]
    order_stated: bool = True  # if not, eastings and northings may be the other way round
    metres_per_unit: float | None = None
    incomplete: tuple[str, ...] = ()  # names of points that lack a coordinate, and are left out

    @property
    def positions(self) -> np.ndarray:
        """(N, 3)"""
        return np.reshape([point.position for point in self.points], (-1, 3))

    def moved_to(self, positions: np.ndarray) -> "ControlList":
        places = zip(self.points, positions.tolist(), strict=True)
        return replace(self, points=tuple(replace(p, position=tuple(at)) for p, at in places))

    def swapped(self) -> "ControlList":
        return self.moved_to(self.positions[:, [1, 0, 2]])


class Pick(NamedTuple):
    scan: str
    point: str
    position: tuple[float, float, float]  # in the scan's file


def read_control(path: str | Path) -> ControlList:
    """Rows of a name and three coordinates, and optionally a role and an accuracy."""
    path, points, incomplete = Path(path), dict[str, ControlPoint](), []
    with reading(path):
        sheet = PointSheet.read(path)
        for count, (line, cells, position) in enumerate(sheet.rows(), 1):
            name = sheet.name_in(cells) or f"row {count}"
            if position is None:
                incomplete.append(name)
                continue
            point = _point(sheet, line, name, cells, position)
            if points.setdefault(name, point) != point:
                raise ContentError(
                    f"line {line}: {name[:40]!r} is listed before, with other values"
                )
        if not points:
            raise ContentError(f"no row has all three coordinates: {HEAD_THEM}")
        unit = sheet.unit
    return ControlList(tuple(points.values()), sheet.order_stated, unit, tuple(incomplete))


def read_picks(path: str | Path) -> list[Pick]:
    """Rows of a scan, a point's name, and its x, y and z in that scan."""
    path, picks = Path(path), []
    with reading(path):
        sheet = PointSheet.read(path, labels=2)
        scans = sheet.headed(_SCAN) or [0]
        for line, cells, position in sheet.rows():
            name = sheet.name_in(cells, without=scans[0])
            if position is None or not name or not cells[scans[0]]:
                raise ContentError(f"line {line}: a pick needs a scan, a point's name, x, y and z")
            # A name that a spreadsheet would run was written with an apostrophe before it.
            picks.append(Pick(cells[scans[0]].removeprefix("'"), name.removeprefix("'"), position))
    return picks


def _point(
    sheet: PointSheet, line: int, name: str, cells: list[str], position: tuple[float, float, float]
) -> ControlPoint:
    words = [cell for cell in cells if cell is not name]
    ticked = any(_YES.fullmatch(cells[column]) for column in sheet.headed(_CHECK))
    raised = sum(sheet.measure(line, cells[column]) for column in sheet.headed(_RAISED)[:1])
    return ControlPoint(
        name,
        (*position[:2], position[2] + raised),
        check=ticked or any(map(_CHECK.fullmatch, words)),
        sigma_mm=_sigma_mm(sheet, line, cells),
        station=any(map(_STATION.fullmatch, words)),
    )


def _sigma_mm(sheet: PointSheet, line: int, cells: list[str]) -> tuple[float, float] | None:
    """From one column for all three coordinates, or from one for each."""
    found = {}
    for heading, cell in zip(sheet.names, cells, strict=False):
        axis, is_sigma = _SIGMA.subn("", undecorated(heading), count=1)
        if is_sigma and (value := sheet.measure(line, cell)):
            unit = sheet.unit_in(heading)
            if value < 0 or (unit is None and value >= 0.5):
                raise ContentError(
                    f"line {line}: an accuracy of {cell} needs a unit, as in '{heading} (mm)', "
                    "and must be above 0"
                )
            found[axis] = 1000 * value * (unit or sheet.unit or 1)
    # Beside a northing's or an easting's, H is the height. Otherwise it is horizontal.
    up = [axis for axis in found if _UPWARDS.fullmatch(axis)]
    up = up or [axis for axis in found if axis == "h" and len(found) > 1]
    across = [axis for axis in found if axis not in up]
    if not found:
        return None
    return max(found[axis] for axis in across or up), max(found[axis] for axis in up or across)
