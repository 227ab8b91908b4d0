"""Lists of named points as surveyors save them: control, and places picked in scans."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .formats import table
from .formats.names import undecorated
from .formats.table import Layout, number, split
from .formats.text import _unit, axis_of, headings
from .reading import ContentError, read_small_text, reading

MOST_POINTS = 10_000
_NAME = re.compile(r"(point|pt|punkt|target|mark)?(name|id|no|nr|num|number|nummer|label)?|p|pn")
_SCAN = re.compile(r"(scan|file|setup|station)(name|file)?")
_CHECK = re.compile(r"(check|chk|verification|kontroll)\W?(point|pt|punkt|only)?", re.IGNORECASE)
_STATION = re.compile(r"scanner|set\W?up", re.IGNORECASE)
_YES = re.compile(r"y|yes|x|1|true|ja", re.IGNORECASE)
_SIGMA = re.compile(r"sigma|σ|accuracy|acc|stdev|stddev|std|sd|precision|^s(?=[enxyzhv]$)")  # noqa: RUF001
_UPWARDS = re.compile(r"v|vert(ical)?|z|u|up|ht|height|el|elev(ation)?")
_RAISED = re.compile(r"hi|ih|(instrument|inst|target)(height|ht)")
_ORDER = re.compile(r"\bP?(NE|EN)[ZH]D?\b")
_HEAD_THEM = "head the columns Point, Easting, Northing and Height in a first row"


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
        sheet = _Sheet.read(path)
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
            raise ContentError(f"no row has all three coordinates: {_HEAD_THEM}")
        unit = sheet.unit
    return ControlList(tuple(points.values()), sheet.order_stated, unit, tuple(incomplete))


def read_picks(path: str | Path) -> list[Pick]:
    """Rows of a scan, a point's name, and its x, y and z in that scan."""
    path, picks = Path(path), []
    with reading(path):
        sheet = _Sheet.read(path, labels=2)
        scans = sheet.headed(_SCAN) or [0]
        for line, cells, position in sheet.rows():
            name = sheet.name_in(cells, without=scans[0])
            if position is None or not name or not cells[scans[0]]:
                raise ContentError(f"line {line}: a pick needs a scan, a point's name, x, y and z")
            # A name that a spreadsheet would run was written with an apostrophe before it.
            picks.append(Pick(cells[scans[0]].removeprefix("'"), name.removeprefix("'"), position))
    return picks


@dataclass(frozen=True)
class _Sheet:
    lines: list[tuple[int, list[str]]]  # each one's number and cells
    layout: Layout
    names: list[str]  # the headings, if there are any
    axes: list[int]  # the columns of easting, northing and height
    order_stated: bool

    @classmethod
    def read(cls, path: Path, labels: int = 1) -> "_Sheet":
        """`labels` is how many names stand before the coordinates, unless headings say."""
        text = [*enumerate(read_small_text(path).splitlines(), 1)]
        text = [(count, line) for count, line in text if line.strip()]
        if len(text) > MOST_POINTS + 100:
            raise ContentError(f"over {MOST_POINTS:,} rows: list only the points near the job")
        layout = table.find_layout([line for _, line in text[: table.SAMPLE_LINES]])
        lines = [
            (count, split(line, layout.separator))
            for count, line in text
            if not table._COMMENT.match(line)
        ]
        names = headings(layout)
        if not {"x", "y"} <= set(map(axis_of, names)):
            first = _first_coordinate(layout, labels)
            stated = _ORDER.search(" ".join(layout.preamble))
            order = (1, 0, 2) if stated and stated[1] == "NE" else (0, 1, 2)
            names = names if len(names) == layout.width else []
            return cls(lines, layout, names, [first + each for each in order], bool(stated))
        if layout.separator == " ":  # "Point ID" is one heading
            names = re.sub(r"(?i)^(point|pt)\0(?=id|no|nu|name)", "", "\0".join(names)).split("\0")
        found = [[n for n, name in enumerate(names) if axis_of(name) == axis] for axis in "xyz"]
        if any(len(columns) != 1 for columns in found):
            raise ContentError(f"cannot tell the coordinates by {', '.join(names)!r}: {_HEAD_THEM}")
        east = names[found[0][0]].lower()
        if east.startswith("lon"):
            raise ContentError("is in degrees: project it to a grid first")
        # In many countries x is the northing.
        stated_order = undecorated(east) != "x" or "east" in east
        return cls(lines, layout, names, [columns[0] for columns in found], stated_order)

    @property
    def unit(self) -> float | None:
        named = [self.names[axis] if self.names else "" for axis in self.axes]
        across, up = _unit(named[0], self.layout), _unit(named[2], self.layout)
        if across and up and across != up:
            raise ContentError("has heights in another unit than eastings and northings")
        return across or up

    def rows(self) -> Iterator[tuple[int, list[str], tuple[float, float, float] | None]]:
        """Each point's line, its cells, and its position unless a coordinate is missing."""
        titles, started = [], False
        for line, cells in self.lines:
            padded = cells + [""] * (max(self.layout.width, len(self.names)) - len(cells))
            x, y, z = values = [self.value(padded[axis]) for axis in self.axes]
            if not started and values.count(None) > 1:
                titles.append(cells)
            elif x is not None and y is not None and z is not None:
                started = True
                yield line, padded, (x, y, z)
            elif cells and cells not in titles:  # joined files repeat their headings
                for axis, value in zip(self.axes, values, strict=True):
                    if value is None and padded[axis].lower() not in table._MISSING:
                        raise ContentError(f"line {line}: {padded[axis][:30]!r} is not a number")
                yield line, padded, None

    def value(self, cell: str) -> float | None:
        value = number(cell, self.layout.decimal)
        return value if value is not None and abs(value) < 1e12 else None

    def headed(self, pattern: re.Pattern) -> list[int]:
        return [n for n, name in enumerate(self.names) if pattern.fullmatch(undecorated(name))]

    def name_in(self, cells: list[str], without: int | None = None) -> str:
        headed = [n for n in self.headed(_NAME) if self.names[n].strip()]
        columns = [n for n in (*headed, *range(min(self.axes))) if n != without]
        return cells[columns[0]] if columns else ""


def _first_coordinate(layout: Layout, labels: int) -> int:
    """The first of three columns in a row, which is told from numbers and codes by its decimals."""
    numeric = set(layout.numeric)
    if layout.separator == "," and layout.integers >= numeric and len(numeric) >= 6:
        raise ContentError("commas seem to be both separators and decimal marks: use semicolons")
    measured = numeric - layout.integers
    starts = [n for n in sorted(numeric) if {n + 1, n + 2} <= numeric]
    most = max((len(measured & {n, n + 1, n + 2}) for n in starts), default=0)
    starts = [n for n in starts if len(measured & {n, n + 1, n + 2}) == most]
    if not starts or (most == 3 and starts[:2] == [0, 1]):
        raise ContentError(f"cannot tell which columns are the coordinates: {_HEAD_THEM}")
    return next((n for n in starts if n >= labels), starts[0])


def _point(
    sheet: _Sheet, line: int, name: str, cells: list[str], position: tuple[float, float, float]
) -> ControlPoint:
    words = [cell for cell in cells if cell is not name]
    ticked = any(_YES.fullmatch(cells[column]) for column in sheet.headed(_CHECK))
    raised = sum(_measure(sheet, line, cells[column]) for column in sheet.headed(_RAISED)[:1])
    return ControlPoint(
        name,
        (*position[:2], position[2] + raised),
        check=ticked or any(map(_CHECK.fullmatch, words)),
        sigma_mm=_sigma_mm(sheet, line, cells),
        station=any(map(_STATION.fullmatch, words)),
    )


def _sigma_mm(sheet: _Sheet, line: int, cells: list[str]) -> tuple[float, float] | None:
    """From one column for all three coordinates, or from one for each."""
    found = {}
    for heading, cell in zip(sheet.names, cells, strict=False):
        axis, is_sigma = _SIGMA.subn("", undecorated(heading), count=1)
        if is_sigma and (value := _measure(sheet, line, cell)):
            unit = _unit(heading, replace(sheet.layout, preamble=()))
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


def _measure(sheet: _Sheet, line: int, cell: str) -> float:
    """0 for an empty cell."""
    if (value := sheet.value(cell)) is None and cell.lower() not in table._MISSING:
        raise ContentError(f"line {line}: {cell[:30]!r} is not a number")
    return value or 0.0
