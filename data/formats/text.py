"""Delimited text: which columns are the coordinates, and what the others are."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..crs import Crs
from ..reading import ContentError, require_count, require_text
from ..units import METRES_PER_UNIT
from . import table
from .convert import Conversion
from .names import COLOURS, NORMALS, canonical, unique
from .stream import Chunk, Stream
from .table import SAMPLE_LINES, SEPARATORS, Layout, split

_DECIMALS = 8  # with seven digits before the point, all that float64 holds
FORMULA = r"^([=@\t\r]|[+-].*[^\d.,])"  # what a spreadsheet would run, unlike "-12"
_POINT_NAME = re.compile(r'0\d|"?\d{1,3}[.,]\d{3}[";\t]')  # 0012 or 1,001: to keep as spelled
_GRID = re.compile(r"\s*(ncols|nrows|cols:|DSAA)", re.IGNORECASE)  # Esri, GRASS and Surfer
_PROSE = re.compile(r"[-+\d.,/:]+|.*:|of|by|from|the|with")  # a word that no heading is
_CHOOSE = "give x (easting), y and z with --columns, by heading or by number from 1"
_UNIT_WORDS = {
    "m": "m|met(?:re|er)s?",
    "mm": "mm|millimet(?:re|er)s?",
    "cm": "cm|centimet(?:re|er)s?",
    "us-ft": "us[- ]?(?:survey )?(?:ft|f[eo]{2}t)|ftus",
    "ft": "ft|f[eo]{2}t",
}


@dataclass(frozen=True)
class Columns:
    names: list[str]
    axes: list[int]  # the columns of x, y and z
    headed: bool  # whether the names come from the file

    @property
    def attributes(self) -> list[str]:
        return [name for column, name in enumerate(self.names) if column not in self.axes]

    def wanted(self, attributes: Collection[str]) -> list[int]:
        return [c for c, name in enumerate(self.names) if c in self.axes or name in attributes]

    def chunk(self, values: list[np.ndarray], attributes: Collection[str], scan: int = 0) -> Chunk:
        points = np.stack([values[axis] for axis in self.axes], axis=1)
        named = zip(self.names, values, strict=True)
        return Chunk(points, {name: column for name, column in named if name in attributes}, scan)


def open_stream(path: Path, columns: str | None = None) -> Stream:
    """`columns` gives x, y and z by heading or by number from 1: `Est,Nord,Quota` or `3,2,4`."""
    with table.text_lines(path, errors="strict") as lines:
        sample = [require_text(line) for line in islice(lines, SAMPLE_LINES)]
    if any(map(_GRID.match, sample[:8])):
        raise ContentError("is a grid of heights, not a list of points: export it as x y z rows")
    layout = table.find_layout(sample)
    rows = sample[len(layout.preamble) :]
    plan = find_columns(path, layout, rows, columns)
    if 0 not in plan.axes and any(map(_POINT_NAME.match, rows)):
        layout = replace(layout, labels=layout.labels | {0})
    promised = [int(line) for line in layout.preamble[-1:] if re.fullmatch(r"\d{1,18}", line)]
    extras = [table.NOT_POINTS] if len(layout.preamble) > plan.headed + len(promised) else []

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        found, wanted = 0, plan.wanted(attributes)
        with table.text_lines(path, len(layout.preamble), "strict") as lines:
            for values in table.read_rows(path, lines, layout, wanted=wanted, lost=extras):
                found += len(values[0])
                yield plan.chunk(values, attributes)
        require_count(sum(promised), found)

    x_name, _, z_name = (plan.names[axis] for axis in plan.axes)
    crs = Crs("longitude and latitude", degrees=True) if x_name.lower().startswith("lon") else None
    unit, z_unit = _unit(x_name, layout), _unit(z_name, layout)
    if unit and z_unit and unit != z_unit:
        crs = Crs("local", unit, z_unit)
    stream = Stream(path, "text", read, plan.attributes, header=plan, extras=extras)
    return replace(stream, crs=crs, metres_per_unit=unit)


def find_columns(path: Path, layout: Layout, rows: list[str], chosen: str | None = None) -> Columns:
    """As chosen, or as the headings say. Only a file with no headings is read by position."""
    asked, names = split(chosen or "x,y,z", ","), headings(layout)
    if len(asked) != 3:
        raise ContentError(f"--columns takes three headings or numbers, for x,y,z, not {chosen!r}")
    values = partial(table.parse_rows, path, rows, layout)  # parsed only where there is a guess
    if all(map(str.isdecimal, asked)):
        axes, names = [int(n) - 1 for n in asked], names if len(names) == layout.width else []
    elif names or chosen:
        axes, spare = [_by_heading(each, names) for each in asked], layout.width - len(names)
        if spare > 0 or (spare < 0 and min(axes) > 1 and layout.separator == " "):
            # R gives row names no heading, and "Point ID" is two words: see where the numbers are.
            shift = _by_position(layout, values())[0] - min(axes)
            if not min(spare, 0) <= shift <= max(spare, 0):
                raise ContentError(f"{len(names)} headings for {layout.width} columns: {_CHOOSE}")
            axes, names = [axis + shift for axis in axes], ["id"] * shift + names[max(-shift, 0) :]
    else:
        axes = _by_position(layout, values())
    if len(set(axes) & set(layout.numeric)) < 3:
        raise ContentError(f"{', '.join(asked)} are not three columns of plain numbers: {_CHOOSE}")
    given, distinct = dict(enumerate(names)) or _guess_names(layout, axes, values()), list[str]()
    for column in range(layout.width):
        distinct.append(unique(given.get(column) or f"column_{column + 1}", distinct))
    return Columns(distinct, axes, headed=bool(names))


def headings(layout: Layout) -> list[str]:
    """The line above the rows that names x and y, or else one that could name the columns."""
    found = []
    for line, separator in product(reversed(layout.preamble), (layout.separator, *SEPARATORS)):
        names = split(line.lstrip("#/ "), separator)
        if separator == " ":  # "X (m)" is one name
            names = re.sub(r"\0(?=[(\[])", " ", "\0".join(names)).split("\0")
        if {"x", "y"} <= set(map(axis_of, names)) and len(names) > 2:
            return names
        fits = separator != " " or len(layout.numeric) <= len(names) <= layout.width + 1
        if fits and len(names) > 2 and not any(map(_PROSE.fullmatch, names)):
            found.append(names)
    return max(found, key=lambda names: len(set(names)), default=[])  # not a row of units


def axis_of(heading: str) -> str:
    """`canonical`, but `X (north)` is a northing."""
    return canonical(re.sub(r"(?i)^\w ?[(\[](east|north).*", r"\1", heading[:80]))


@np.errstate(over="ignore")
def write(stream: Stream, path: Path) -> list[str]:
    separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), " ")
    source = stream.header if isinstance(stream.header, Columns) else None
    if source:  # text to text keeps the columns' names and order
        names, axes, chunks = source.names, source.axes, stream.chunks()
    else:
        plan = Conversion(stream, text=True)
        names, axes = ["X", "Y", "Z", *plan.dtypes], [0, 1, 2]
        chunks = (chunk.valid() for chunk in plan.chunks())
    with path.open("wb") as file:
        if separator != " " or (source.headed if source else len(names) > 3):
            write_rows(file, {name: np.array([name], object) for name in names}, separator)
        for chunk in chunks:
            coordinates = zip(axes, chunk.points.T.round(_DECIMALS), strict=True)
            values = chunk.attributes | {names[axis]: column for axis, column in coordinates}
            write_rows(file, {name: values[name] for name in names}, separator)
    crs = ["CRS"] if stream.crs and stream.crs.wkt else []
    return [*stream.extras, *crs] if source else plan.losses()


@np.errstate(invalid="ignore")
def write_rows(file: BinaryIO, columns: Mapping[str, np.ndarray], separator: str) -> None:
    """Each number with the fewest digits that read back the same; text that stays text."""
    import polars as pl

    series = []
    for name, values in columns.items():
        if values.dtype == object:
            text = pl.Series(name, values.tolist(), pl.String).str.strip_chars()
            text = text.str.replace(FORMULA, "'${1}")
            series.append(text if separator == " " else text.replace("", None))
        else:
            whole = values.dtype.kind == "f" and canonical(name) not in tuple("xyz")
            whole = whole and bool((values.astype(np.int64) == values).all())
            series.append(pl.Series(name, values.astype(np.int64) if whole else values))
    file.flush()
    pl.DataFrame(series).write_csv(file, include_header=False, separator=separator)


def _by_heading(asked: str, names: list[str]) -> int:
    found = [c for c, name in enumerate(names) if name.lower() == asked.lower()]  # X before E
    found = found or [c for c, name in enumerate(names) if axis_of(name) == canonical(asked)]
    if len(found) != 1:
        fault = f"{'more than one' if found else 'none'} of the headings {', '.join(names)[:200]!r}"
        raise ContentError(f"{fault} is known to mean {asked}: {_CHOOSE}")
    return found[0]


@np.errstate(all="ignore")
def _by_position(layout: Layout, values: list[np.ndarray]) -> list[int]:
    """The first three numbers after any point number, unless others could as well be meant."""
    numeric, integers = layout.numeric, layout.integers
    if layout.separator == "," and len(integers) == len(numeric) >= 6:
        raise ContentError(f"commas may be both separators and decimal marks here: {_CHOOSE}")
    axes, first = numeric[:3], values[numeric[0]] if numeric else np.zeros(1)
    counting = len(first) > 2 and bool((np.diff(first) == 1).all())
    signs = counting, len(numeric) > 3, not integers >= set(numeric[:2])
    if numbered := integers >= set(numeric[:1]) and sum(signs) >= 2:
        axes = numeric[1:4]
    if len(axes) < 3 or axes[2] - axes[0] != 2 or len(numeric) > 32:  # a grid has more
        raise ContentError(f"the rows do not look like points: {_CHOOSE}")
    x, y, after = values[axes[0]], values[axes[1]], axes[2] + 1
    more = after in numeric and _guess_names(layout, axes, values)[after] != "nx"
    rising = len(x) > 2 and (np.diff(x) >= 0).all()
    is_index = (x == x.round()).all() and (after not in integers or rising)
    # A clock's reading rises, or is far larger than the coordinate beside it.
    is_time = after not in integers and (rising or x[0] > min(1e8, 1e3 * (1 + abs(y).max())))
    if (numbered and len(set(first)) < len(first)) or (more and (is_index or is_time)):
        raise ContentError(f"a first column could be x or a point number, row or time: {_CHOOSE}")
    return axes


def _guess_names(layout: Layout, axes: list[int], values: list[np.ndarray]) -> dict[int, str]:
    names, after = {0: "id"} | dict(zip(axes, "XYZ", strict=True)), max(axes) + 1
    for start in reversed(range(after, layout.width - 2)):
        if set(triple := range(start, start + 3)) & (layout.labels | names.keys()):
            continue
        sample = np.stack([values[column] for column in triple])
        lengths = np.hypot.reduce(sample[:, sample.any(axis=0) & np.isfinite(sample).all(axis=0)])
        if len(lengths) and np.allclose(lengths, 1, atol=0.02) and "nx" not in names.values():
            names.update(zip(triple, NORMALS, strict=True))
        elif layout.integers >= set(triple) and sample.min() >= 0 and "red" not in names.values():
            names.update(zip(triple, COLOURS, strict=True))
    return {after: "intensity" if after in layout.numeric else ""} | names


def _unit(heading: str, layout: Layout) -> float | None:
    """From a heading such as `X (mm)`, or else a line such as `Units: feet` or `mm;mm;mm`."""
    for text, (unit, words) in product([heading, *layout.preamble], _UNIT_WORDS.items()):
        suffix, line = rf"[(\[_ ]({words})[)\]]?$", rf"^\W*(units?\W+)?(({words})\b\W*)+$"
        if re.search(suffix if text is heading else line, text, re.IGNORECASE):
            return METRES_PER_UNIT[unit]
    return None
