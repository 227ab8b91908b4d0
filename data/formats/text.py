"""Delimited text: which columns are the coordinates, and what the others are."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..crs import Crs
from ..reading import ContentError, require_count, require_text
from ..units import METRES_PER_UNIT
from .convert import Conversion
from .names import COLOURS, NORMALS, canonical, unique
from .stream import Chunk, Stream
from .table import SAMPLE_LINES, Layout, find_layout, parse_rows, read_rows, text_lines

_DECIMALS = 8  # with seven digits before the point, all that float64 holds
_SEPARATOR_OF = {".csv": ",", ".tsv": "\t"}
FORMULA = r"^([=@\t\r]|[+-].*[^\d.,])"  # what a spreadsheet would run, unlike "-12"
_POINT_NAME = re.compile(r'0\d|"?\d{1,3}[.,]\d{3}[";\t]')  # 0012 or 1,001: to keep as spelled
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


def open_stream(path: Path) -> Stream:
    with text_lines(path) as lines:
        sample = [require_text(line) for line in islice(lines, SAMPLE_LINES)]
    layout = find_layout(sample)
    rows = sample[len(layout.preamble) :]
    columns = find_columns(path, layout, rows)
    if 0 not in columns.axes and any(map(_POINT_NAME.match, rows)):
        layout = replace(layout, labels=layout.labels | {0})
    promised = int(layout.preamble[-1]) if layout.preamble and layout.preamble[-1].isdigit() else 0

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        found = 0
        with text_lines(path, len(layout.preamble)) as lines:
            for values in read_rows(path, lines, layout, wanted=columns.wanted(attributes)):
                found += len(values[0])
                yield columns.chunk(values, attributes)
        require_count(promised, found)

    x_name = columns.names[columns.axes[0]]
    crs = Crs("longitude and latitude", degrees=True) if x_name.lower().startswith("lon") else None
    unit, z_unit = (_unit(columns.names[axis], layout) for axis in columns.axes[::2])
    if unit and z_unit and unit != z_unit:
        crs = Crs("local", unit, z_unit)
    titled = len(layout.preamble) > columns.headed + bool(promised)
    return Stream(
        path,
        "text",
        read,
        columns.attributes,
        crs=crs,
        metres_per_unit=unit,
        header=columns,
        extras=["title lines"] if titled else [],
    )


def find_columns(path: Path, layout: Layout, rows: Sequence[str]) -> Columns:
    """By the headings if they name x, y and z, and else by the look of the first rows."""
    for names in layout.headings():
        if {"x", "y", "z"} <= set(map(canonical, names)):
            if len(names) < layout.width and _may_be_split(layout):
                break
            first = min(_axis_column(axis, names) for axis in "xyz")
            if len(names) < layout.width and first == 0 and _is_numbered(path, layout, rows):
                names = ["id", *names]  # R gives row names no heading
            elif len(names) > layout.width and first > 1 and layout.separator == " ":
                words = min(first, len(names) - layout.width + 1)  # "Point ID" is one heading
                names = [" ".join(names[:words]), *names[words:]]
            axes = [_axis_column(axis, names) for axis in "xyz"]
            if bad := [names[axis] for axis in axes if axis not in layout.numeric]:
                raise ContentError(f"the column {bad[0]!r} does not hold plain numbers")
            return Columns(_completed(names, layout.width), axes, headed=True)

    if _may_be_split(layout):
        raise ContentError(
            "commas may be both separators and decimal marks here: "
            "save it with semicolons, or name every column in a first row such as X,Y,Z,R,G,B"
        )
    axes = layout.numeric[_is_numbered(path, layout, rows) :][:3]
    if len(axes) < 3 or axes[2] - axes[0] != 2:
        raise ContentError("cannot tell which columns are x, y and z: name them in a first row")
    headings = next((names for names in layout.headings() if len(names) == layout.width), None)
    names = _guess_names(layout, axes, parse_rows(path, rows, layout))
    # Headings in another language are kept, but a title of as many words must not hide normals.
    headed = bool(headings) and (layout.separator != " " or "nx" not in names)
    return Columns(
        _completed(headings if headings and headed else names, layout.width), axes, headed
    )


def write(stream: Stream, path: Path) -> list[str]:
    separator = _SEPARATOR_OF.get(path.suffix.lower(), " ")
    source = stream.header if isinstance(stream.header, Columns) else None
    if source:  # text to text keeps the columns' names and order
        names, axes, chunks = source.names, source.axes, stream.chunks()
        lost = [*stream.extras, *(["CRS"] if stream.crs and stream.crs.wkt else [])]
    else:
        plan = Conversion(stream, text=True)
        names, axes, lost = ["X", "Y", "Z", *plan.dtypes], [0, 1, 2], plan.losses()
        chunks = (chunk.valid() for chunk in plan.chunks())
    with path.open("wb") as file:
        if separator != " " or (source.headed if source else len(names) > 3):
            write_rows(file, {name: np.array([name], object) for name in names}, separator)
        for chunk in chunks:
            coordinates = zip(axes, chunk.points.T.round(_DECIMALS), strict=True)
            values = chunk.attributes | {names[axis]: column for axis, column in coordinates}
            write_rows(file, {name: values[name] for name in names}, separator)
    return lost


def write_rows(file: BinaryIO, columns: Mapping[str, np.ndarray], separator: str) -> None:
    """Each number with the fewest digits that read back the same; text that stays text."""
    import polars as pl

    series = []
    for name, values in columns.items():
        if values.dtype == object:
            text = pl.Series(name, values.tolist(), pl.String).str.strip_chars()
            text = text.str.replace(FORMULA, "'${1}")
            series.append(text if separator == " " else text.replace("", None))
        elif values.dtype.kind == "f" and _is_whole(values) and canonical(name) not in tuple("xyz"):
            series.append(pl.Series(name, values.astype(np.int64)))
        else:
            series.append(pl.Series(name, values))
    file.flush()
    pl.DataFrame(series).write_csv(file, include_header=False, separator=separator)


@np.errstate(invalid="ignore")
def _is_whole(values: np.ndarray) -> bool:
    return bool((values.astype(np.int64) == values).all())


def _axis_column(axis: str, names: list[str]) -> int:
    """A column called X wins over one called E, and Northing over an N that counts the points."""
    candidates = [column for column, name in enumerate(names) if canonical(name) == axis]
    return min(candidates, key=lambda c: (names[c].lower() != axis, len(names[c]) == 1))


def _may_be_split(layout: Layout) -> bool:
    """Whether 1,5,2,5,3,5 could be three numbers."""
    return layout.separator == "," and len(layout.integers) == len(layout.numeric) >= 6


def _is_numbered(path: Path, layout: Layout, rows: Sequence[str]) -> bool:
    """Whether the first numeric column holds point numbers rather than x."""
    first, *others = layout.numeric
    if len(others) < 3:
        return False
    numbers = parse_rows(path, rows, layout)[first]
    steps = np.diff(numbers)
    counting = len(steps) > 1 and bool((steps == 1).all())
    if first not in layout.integers:
        numbered, doubtful = False, counting
    elif layout.integers >= set(others[:2]):  # whole millimetres, perhaps
        numbered, doubtful = counting, not counting and len(steps) > 1 and bool((steps > 0).all())
    else:
        numbered, doubtful = True, len(set(numbers)) < len(numbers)
    if doubtful:
        raise ContentError(
            "the first column could be x or a point number: name the columns in a first row"
        )
    return numbered


def _guess_names(layout: Layout, axes: list[int], values: list[np.ndarray]) -> list[str]:
    names = dict(zip(axes, "XYZ", strict=True)) | ({0: "id"} if axes[0] else {})
    for start in reversed(range(axes[2] + 1, layout.width - 2)):
        triple = range(start, start + 3)
        if set(triple) & (layout.labels | names.keys()):
            continue
        sample = np.stack([values[column] for column in triple])
        lengths = np.linalg.norm(sample, axis=0)
        lengths = lengths[lengths > 0]
        if len(lengths) and np.allclose(lengths, 1, atol=0.02) and "nx" not in names.values():
            names.update(zip(triple, NORMALS, strict=True))
        elif layout.integers >= set(triple) and sample.min() >= 0 and "red" not in names.values():
            names.update(zip(triple, COLOURS, strict=True))
    if axes[2] + 1 in layout.numeric:
        names.setdefault(axes[2] + 1, "intensity")
    return [names.get(column, "") for column in range(layout.width)]


def _completed(names: list[str], width: int) -> list[str]:
    """One distinct name for each column."""
    result: list[str] = []
    for column, name in enumerate([*names, *[""] * width][:width], 1):
        result.append(unique(name or f"column_{column}", result))
    return result


def _unit(heading: str, layout: Layout) -> float | None:
    """From a heading such as `X (mm)` or a line such as `Units: feet`."""
    for unit, words in _UNIT_WORDS.items():
        if re.search(rf"[(\[_ ]({words})[)\]]?$", heading, re.IGNORECASE):
            return METRES_PER_UNIT[unit]
    for unit, words in _UNIT_WORDS.items():
        if re.search(rf"^\W*units?\W+({words})\W*$", "\n".join(layout.preamble), re.I | re.M):
            return METRES_PER_UNIT[unit]
    return None
