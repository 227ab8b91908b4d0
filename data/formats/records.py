"""Points as fixed-size records with named fields, the layout that PLY, PCD and KITTI share."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from ..reading import ContentError, surplus_error
from ..rigid import BLOCK
from .stream import Chunk, cast, slices
from .table import Layout, read_rows, text_lines

MAX_HEADER_BYTES = 1_000_000
MAX_VALUES = 4000  # in one record; PCL's longest descriptor has 1,989
_NUMBER = re.compile(r"\s*[-+]?(\.?\d|nan|inf)", re.IGNORECASE)
_PADDING = b"\0\t\n\r\x1a "


def read_header(path: Path, last_word: bytes) -> tuple[list[bytes], int]:
    """The non-blank lines up to the one that starts with `last_word`, and the offset after it."""
    lines = []
    with path.open("rb") as file:
        while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
            if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                lines.append(line)
                if line.split()[0] == last_word:
                    return lines, file.tell()
    raise ContentError(f"truncated or of another format: no {last_word.decode()} ends the header")


def require_narrow(values: int) -> None:
    if values > MAX_VALUES:
        raise ContentError(
            f"the header gives a point {values:,} values; the limit is {MAX_VALUES:,}"
        )


def field_names(dtype: np.dtype) -> tuple[list[str], list[str]]:
    """The names of x, y and z as the file spells them, and those of the other fields."""
    names = dtype.names or ()
    spelled = {name.lower(): name for name in sorted(names)}
    if not {"x", "y", "z"} <= spelled.keys():
        raise ContentError("the points have no x, y and z")
    axes = [spelled[axis] for axis in "xyz"]
    if any(dtype[axis].shape for axis in axes):
        raise ContentError("x, y and z must each be one number")
    return axes, [name for name in names if name not in axes]


def retyped(dtype: np.dtype, coordinate: str) -> np.dtype:
    """`dtype` with x, y and z of another type."""
    axes, _ = field_names(dtype)
    names = dtype.names or ()
    return np.dtype([(name, coordinate if name in axes else dtype[name]) for name in names])


def spare_records(path: Path, end: int, size: int) -> int:
    """How many records of `size` bytes follow where the header says the file ends."""
    with path.open("rb") as file:
        file.seek(end)
        while block := file.read(1 << 20):
            if block.strip(_PADDING):
                return (path.stat().st_size - end) // size
    return 0


def require_no_more_rows(lines: Iterable[str], promised: int, what: str = "points") -> None:
    """`lines` are those after the last that the header counts."""
    if _NUMBER.match(next(iter(lines), "")):
        raise surplus_error(promised, what=what)


def binary_chunks(
    path: Path, offset: int, dtype: np.dtype, count: int, attributes: Collection[str]
) -> Iterator[Chunk]:
    with path.open("rb") as file:
        file.seek(offset)
        for rows in slices(count):
            yield unpack(np.fromfile(file, dtype, rows.stop - rows.start), dtype, attributes)


def ascii_chunks(
    path: Path, skip: int, dtype: np.dtype, count: int, attributes: Collection[str], last: bool
) -> Iterator[Chunk]:
    """Coordinates are read as float64 whatever the header declares: the digits are there.

    `last` says that no rows should follow these.
    """
    dtype = retyped(dtype, "f8")
    widths = {name: int(np.prod(dtype[name].shape)) for name in dtype.names or ()}
    with text_lines(path, skip) as lines:
        for columns in read_rows(path, lines, Layout(sum(widths.values())), count):
            fields = {}
            for name, width in widths.items():
                values = np.stack(columns[:width], -1) if dtype[name].shape else columns[0]
                fields[name], columns = cast(values, dtype[name].base), columns[width:]
            yield unpack(fields, dtype, attributes)
        if last:
            require_no_more_rows(lines, count)


@np.errstate(invalid="ignore")  # a signalling NaN is only another point with no return
def unpack(
    records: np.ndarray | Mapping[str, np.ndarray], dtype: np.dtype, attributes: Collection[str]
) -> Chunk:
    axes, _ = field_names(dtype)
    points = np.empty((len(records[axes[0]]), 3))
    for rows in slices(len(points), BLOCK):  # each block is still in the cache for y and z
        for column, axis in enumerate(axes):
            points[rows, column] = records[axis][rows]
    native = {name: dtype[name].base.newbyteorder("=") for name in attributes}
    return Chunk(points, {name: np.asarray(records[name], native[name]) for name in attributes})


@np.errstate(over="ignore")
def pack(chunk: Chunk, dtype: np.dtype) -> np.ndarray:
    axes, others = field_names(dtype)
    records = np.empty(len(chunk.points), dtype)
    columns = dict(zip(axes, chunk.points.T, strict=True))
    columns |= {name: chunk.attributes[name] for name in others}
    for rows in slices(len(records), BLOCK):
        for name, values in columns.items():
            records[name][rows] = values[rows]
    return records
