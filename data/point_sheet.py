"""A typed table of named points: which columns are the coordinates, and in what order and unit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from .formats import table
from .formats.names import undecorated
from .formats.table import Layout, number, split
from .formats.text import _unit, axis_of, headings
from .reading import ContentError, read_small_text

MOST_POINTS = 10_000
_NAME = re.compile(r"(point|pt|punkt|target|mark)?(name|id|no|nr|num|number|nummer|label)?|p|pn")
_ORDER = re.compile(r"\bP?(NE|EN)[ZH]D?\b")
HEAD_THEM = "head the columns Point, Easting, Northing and Height in a first row"


@dataclass(frozen=True)
class PointSheet:
    lines: list[tuple[int, list[str]]]  # each one's number and cells
    layout: Layout
    names: list[str]  # the headings, if there are any
    axes: list[int]  # the columns of easting, northing and height
    order_stated: bool

    @classmethod
    def read(cls, path: Path, labels: int = 1) -> "PointSheet":
        """`labels` is how many names stand before the coordinates, unless headings say."""
        text = [*enumerate(read_small_text(path).splitlines(), 1)]
        text = [(count, line) for count, line in text if line.strip()]
        if len(text) > MOST_POINTS + 100:
            raise ContentError(f"over {MOST_POINTS:,} rows: list only the points near the job")
        layout = table.find_layout([line for _, line in text[: table.SAMPLE_LINES]])
        lines = [
            (count, split(line, layout.separator))
            for count, line in text
            if not (table._COMMENT.match(line) or table._TOTAL.match(line))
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
        units = split(layout.preamble[-1], layout.separator)
        if layout.separator != " " and len(units) > 2 and not set(units) & set(names):
            # A row of units under the headings speaks for each column, and not for them all.
            names = [f"{a} ({b})" if b else a for a, b in zip_longest(names, units, fillvalue="")]
            layout = replace(layout, preamble=layout.preamble[:-1])
        found = [[n for n, name in enumerate(names) if axis_of(name) == axis] for axis in "xyz"]
        if any(len(columns) != 1 for columns in found):
            raise ContentError(f"cannot tell the coordinates by {', '.join(names)!r}: {HEAD_THEM}")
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
                for axis in self.axes:
                    self.measure(line, padded[axis])
                yield line, padded, None

    def value(self, cell: str) -> float | None:
        value = number(cell, self.layout.decimal)
        return value if value is not None and abs(value) < 1e12 else None

    def measure(self, line: int, cell: str) -> float:
        """0 for an empty cell."""
        if (value := self.value(cell)) is None and cell.lower() not in table._MISSING:
            raise ContentError(f"line {line}: {cell[:30]!r} is not a number")
        return value or 0.0

    def unit_in(self, heading: str) -> float | None:
        return _unit(heading, replace(self.layout, preamble=()))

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
        raise ContentError(f"cannot tell which columns are the coordinates: {HEAD_THEM}")
    return next((n for n in starts if n >= labels), starts[0])
