"""Rows of numbers in text, as surveyors and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ..reading import ContentError, open_text, require_count

SEPARATORS = (";", "\t", "|", ",", " ")  # " " stands for any run of white space
SAMPLE_LINES = 1000
_BLOCK_LINES = 50_000
_MAX_LINE_LENGTH = 20_000
# A spreadsheet's row of totals is no point either, but its "#DIV/0!" is a fault to report.
_COMMENT = re.compile(r'\s*(#(?![A-Z/0]+[!?]|N/A)|//|```|"?(?i:totals?|sum|mean|average)[\s",;|:])')
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_INTEGER = re.compile(r"[-+]?\d+")
_NUMBER_LIKE = re.compile(r"[-+]?\d[\d.,' \xa0]*[.,]\d+")
_GROUPED = {
    ".": re.compile(r"[-+]?\d{1,3}([,' \xa0\u202f]\d{3})+\.\d+"),
    ",": re.compile(r"[-+]?\d{1,3}([.' \xa0\u202f]\d{3})+,\d+"),
}


@dataclass(frozen=True)
class Layout:
    width: int
    separator: str = " "
    decimal: str = "."
    labels: frozenset[int] = frozenset()  # columns that are kept as text
    integers: frozenset[int] = frozenset()  # columns written without decimals in the sample
    optional: frozenset[int] = frozenset()  # numeric columns that may have gaps
    preamble: tuple[str, ...] = ()  # the non-blank lines above the first row

    @property
    def numeric(self) -> list[int]:
        return [column for column in range(self.width) if column not in self.labels]

    def headings(self) -> Iterator[list[str]]:
        """Each way to read a line of the preamble as column names, the nearest line first."""
        for line in reversed(self.preamble):
            for separator in self.separator, *SEPARATORS:
                names = split(line.lstrip("#/ "), separator)
                if separator == " ":  # "X (m)" is one name
                    names = re.findall(r"[^\0]+(?:\0[(\[][^\0]*)?", "\0".join(names))
                    names = [name.replace("\0", " ") for name in names]
                if len(names) > 2:
                    yield names


@contextmanager
def text_lines(path: Path, skip: int = 0) -> Iterator[Iterator[str]]:
    """The non-blank lines of a file after the first `skip` of them."""
    with open_text(path) as file:
        yield islice(filter(str.strip, file), skip, None)


def skip_lines(lines: Iterator[str], count: int) -> int:
    """Pass over `count` lines, and return how many there were."""
    return sum(map(bool, islice(lines, max(count, 0))))


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without the empty ones at its end."""
    line = " ".join(line.split()) if separator == " " else line.rstrip()
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def number(cell: str, decimal: str) -> float | None:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED[decimal].fullmatch(cell):
        cell = cell.replace(grouped[1][0], "")
    if "_" in cell or cell.endswith(",") or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(decimal, "."))
    except ValueError:
        return None


def find_layout(lines: Sequence[str]) -> Layout:
    """The layout of a table of at least three numbers a row, from its first non-blank lines."""
    if max(map(len, lines), default=0) > _MAX_LINE_LENGTH:
        raise ContentError(f"not a table: a line is over {_MAX_LINE_LENGTH:,} characters long")
    content = [line for line in lines if not _COMMENT.match(line)]

    def numbers_found(dialect: tuple[str, str]) -> int:
        counts = [sum(_numeric(split(line, dialect[0]), dialect[1])) for line in content[-30:]]
        return sum(count for count in counts if count >= 3)

    dialects = [(separator, decimal) for separator in SEPARATORS for decimal in ".,"]
    separator, decimal = max(dialects, key=numbers_found)
    table = [[] if _COMMENT.match(line) else split(line, separator) for line in lines]
    shapes = [_numeric(cells, decimal) for cells in table]
    common = Counter(shape for shape in shapes if sum(shape) >= 3).most_common(1)
    if not common:
        raise ContentError("found no row of three or more numbers")
    usual = common[0][0]

    def is_row(shape: tuple[bool, ...]) -> bool:
        """A damaged first row must be reported, not taken for a title that holds a date."""
        agreeing = sum(a and b for a, b in zip(shape, usual, strict=False))
        return agreeing >= 2 and (len(shape) == len(usual) or shape[:2] == usual[:2])

    start = next(index for index, shape in enumerate(shapes) if is_row(shape))
    rows = [cells for cells, shape in zip(table, shapes, strict=True) if is_row(shape)]
    width = max(map(len, rows)) if separator != " " else _spaced_width(rows, usual, decimal)
    fractions = any(_NUMBER_LIKE.fullmatch(cell) for row in rows for cell in row)
    labels, integers = set(), set()
    for column in range(width):
        cells = [row[column] for row in rows if len(row) > column]
        cells = [cell for cell in cells if cell.lower() not in _MISSING]
        words = [cell for cell in cells if number(cell, decimal) is None]
        whole = all(_INTEGER.fullmatch(cell) for cell in cells if cell not in words)
        # A few words among measurements are damage; among point numbers or codes they are names.
        named = whole and (fractions or 2 * len(words) > len(cells))
        if not cells or (words and named and not any(map(_NUMBER_LIKE.fullmatch, words))):
            labels.add(column)
        elif whole and not words:
            integers.add(column)
    optional = frozenset(range(len(usual), width)) | {c for c, is_ in enumerate(usual) if not is_}
    preamble = tuple(line.strip() for line in lines[:start])
    return Layout(
        width, separator, decimal, frozenset(labels), frozenset(integers), optional, preamble
    )


def read_rows(
    path: Path,
    lines: Iterator[str],
    layout: Layout,
    count: int | None = None,
    wanted: Collection[int] | None = None,
) -> Iterator[list[np.ndarray]]:
    """Blocks of (N,) columns, float64 or text, from the next `count` lines or from all of them."""
    left, found = np.inf if count is None else count, 0
    while block := list(islice(lines, int(min(left, _BLOCK_LINES)))):
        left -= len(block)
        columns = parse_rows(path, block, layout, wanted)
        found += len(columns[0])
        yield columns
    require_count(count or 0, found)


def read_small_table(path: Path, lines: Sequence[str]) -> tuple[Layout, list[np.ndarray]]:
    lines = [line for line in lines if line.strip()]
    layout = find_layout(lines[:SAMPLE_LINES])
    return layout, parse_rows(path, lines[len(layout.preamble) :], layout)


def parse_rows(
    path: Path, lines: Sequence[str], layout: Layout, wanted: Collection[int] | None = None
) -> list[np.ndarray]:
    """One array a column. Those not `wanted` are only counted, which saves converting them."""
    kinds = ["O" if column in layout.labels else "f8" for column in range(layout.width)]
    kinds = [kind if wanted is None or c in wanted else "U1" for c, kind in enumerate(kinds)]
    dtype = np.dtype([(str(column), kind) for column, kind in enumerate(kinds)])
    try:
        rows = _parse_regular(lines, layout, dtype)
    except ValueError:
        parsed = (_parse_line(path, line, layout) for line in lines if not _COMMENT.match(line))
        rows = np.array([row for row in parsed if row], dtype)
    return [rows[name] for name in dtype.names or ()]


def _parse_regular(lines: Sequence[str], layout: Layout, dtype: np.dtype) -> np.ndarray:
    """The fast way, for a block in which every line is a full row."""
    separator = layout.separator
    if layout.decimal == ",":
        text = "\n".join(lines)
        if "." in text or separator == ",":
            raise ValueError("not every comma is a decimal mark")
        lines = text.replace(",", ".").split("\n")
    if dtype[0].kind != "f" and any(map(_COMMENT.match, lines)):
        raise ValueError("a comment could pass for a label")
    delimiter = None if separator == " " else separator
    rows = np.loadtxt(lines, dtype, None, delimiter, ndmin=1, quotechar='"')
    if layout.decimal == ",":
        for column in map(str, layout.labels):
            rows[column] = np.strings.replace(rows[column].astype(str), ".", ",")
    return rows


def _parse_line(path: Path, line: str, layout: Layout) -> tuple[float | str, ...]:
    """The slow way, which mends gaps and names a fault. An empty row gives an empty tuple."""
    cells, last = split(line, layout.separator), layout.width - 1
    if not cells or line.strip() in layout.preamble:  # joined files repeat their headings
        return ()
    if last in layout.labels:  # a description may hold the separator
        cells[last:] = [layout.separator.join(cells[last:])]
    gaps = layout.labels | layout.optional
    closed = line.count(layout.separator) >= last and layout.separator != " "
    if len(cells) > layout.width or not (closed or gaps >= set(range(len(cells), layout.width))):
        fault = f"has {len(cells)} values, not {layout.width}"
        cut = " (is the file truncated?)" if len(cells) < layout.width else ""
        raise ContentError(f"{_place(path, line)} {fault}{cut}")
    row: list[float | str] = []
    for column, cell in enumerate(cells + [""] * (layout.width - len(cells))):
        value = cell if column in layout.labels else number(cell, layout.decimal)
        if value is None and cell.lower() not in _MISSING:
            mark = " with a decimal comma" if layout.decimal == "," else ""
            raise ContentError(f"{_place(path, line)}: {cell[:30]!r} is not a number{mark}")
        row.append(np.nan if value is None else value)
    return tuple(row)


def _place(path: Path, line: str) -> str:
    """Lines are counted only when one is at fault."""
    with open_text(path) as file, suppress(StopIteration):
        return next(f"line {n}" for n, text in enumerate(file, 1) if text.strip() == line.strip())
    return f"the row {line.strip()[:40]!r}"


def _spaced_width(rows: list[list[str]], usual: tuple[bool, ...], decimal: str) -> int:
    """Words after the last number are one description, however many they are."""
    numbers = len(usual) - usual[::-1].index(True)
    return numbers + any(len(r) > numbers and number(r[numbers], decimal) is None for r in rows)


def _numeric(cells: list[str], decimal: str) -> tuple[bool, ...]:
    return tuple(number(cell, decimal) is not None for cell in cells)
