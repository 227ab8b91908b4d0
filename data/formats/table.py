"""Rows of numbers in text, as surveyors and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, filterfalse, islice, pairwise, product, zip_longest
from pathlib import Path

import numpy as np

from ..reading import ContentError, open_text, require_count

SEPARATORS = (";", "\t", "|", ",", " ")  # " " stands for any run of white space
SAMPLE_LINES = 1000
MAX_LINE_LENGTH, MAX_COLUMNS = 100_000, 2000
NOT_POINTS = "titles, comments or totals"
_BLOCK_LINES = 50_000
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|//|```)")  # "#DIV/0!" is a fault to report
_TOTAL = re.compile(r"\W*(totals?|sum|mean|average)\b", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_INTEGER = re.compile(r"[-+]?\d+")
_FRACTION = re.compile(r"[-+]?\d[\d.,' \xa0]*[.,]\d+")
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
    required: int | None = None  # how many cells a row must have, if not all
    preamble: tuple[str, ...] = ()  # the non-blank lines above the first row

    @property
    def numeric(self) -> list[int]:
        return [column for column in range(self.width) if column not in self.labels]


@contextmanager
def text_lines(path: Path, skip: int = 0, errors: str = "replace") -> Iterator[Iterator[str]]:
    """The non-blank lines of a file after the first `skip` of them."""

    def blocks() -> Iterator[list[str]]:
        while text := file.read(MAX_LINE_LENGTH) + file.readline(MAX_LINE_LENGTH + 1):
            if len((lines := text.splitlines(keepends=True))[-1]) > MAX_LINE_LENGTH:
                raise ContentError(f"a line is over {MAX_LINE_LENGTH:,} characters long")
            yield lines

    with path.open(encoding="utf-8-sig", errors=errors) as file:
        try:
            yield islice(filterfalse(str.isspace, chain.from_iterable(blocks())), skip, None)
        except UnicodeDecodeError:
            raise ContentError("not UTF-8 text: save it as UTF-8, or as CSV UTF-8") from None


def skip_lines(lines: Iterator[str], count: int) -> int:
    """Pass over `count` lines, and return how many there were."""
    return sum(map(bool, islice(lines, max(count, 0))))


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without the empty ones at its end."""
    line = " ".join(line.split()) if separator == " " else line.rstrip().rstrip(separator)
    if line.count(separator) >= MAX_COLUMNS or len(line) > MAX_LINE_LENGTH:
        raise ContentError(f"not a table of points: the line {line[:20]!r}... is far too long")
    quoted = '"' in line and next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in quoted or line.split(separator)]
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
    content = ["" if _COMMENT.match(line) else line for line in lines]
    last = [*filter(None, content)][-30:]

    def numbers_found(dialect: tuple[str, str]) -> int:
        counts = [sum(_numeric(split(line, dialect[0]), dialect[1])) for line in last]
        return sum(count for count in counts if count >= 3)

    separator, decimal = max(product(SEPARATORS, ".,"), key=numbers_found)
    table = [split(line, separator) for line in content]
    shapes = [_numeric(cells, decimal) for cells in table]
    if not (common := Counter(shape for shape in shapes if sum(shape) >= 3).most_common(1)):
        raise ContentError("found no row of three or more numbers")
    usual = common[0][0]

    def is_row(shape: tuple[bool, ...]) -> bool:
        """A damaged first row must be reported, not taken for a title that holds a date."""
        agreeing = sum(a and b for a, b in zip(shape, usual, strict=False))
        return agreeing >= 2 and (len(shape) == len(usual) or shape[:2] == usual[:2])

    found = [index for index, shape in enumerate(shapes) if is_row(shape)]
    rows = [table[index] for index in found]
    width, required = max(map(len, rows)), len(usual) - usual[::-1].index(True)
    if separator == " ":  # words after the last number are one description
        width = required + any(shapes[index][required:][:1] == (False,) for index in found)
    fractions = any(_FRACTION.fullmatch(cell) for row in rows for cell in row)
    labels, integers = set(), set()
    for column, padded in enumerate(islice(zip_longest(*rows, fillvalue=""), width)):
        cells = [cell for cell in padded if cell.lower() not in _MISSING]
        others = [cell for cell in cells if not _INTEGER.fullmatch(cell)]
        # A few words among measurements are damage; among point numbers or codes they are names.
        measured = any(_FRACTION.fullmatch(c) or number(c, decimal) is not None for c in others)
        if cells and not others:
            integers.add(column)
        elif not measured and (fractions or 2 * len(others) >= len(cells)):
            labels.add(column)
    kinds, preamble = (frozenset(labels), frozenset(integers)), map(str.strip, lines[: found[0]])
    return Layout(width, separator, decimal, *kinds, required, tuple(preamble))


def read_rows(
    path: Path,
    lines: Iterator[str],
    layout: Layout,
    count: int | None = None,
    wanted: Collection[int] | None = None,
    lost: list[str] | None = None,  # gets `NOT_POINTS` if lines are passed over
) -> Iterator[list[np.ndarray]]:
    """Blocks of (N,) columns, float64 or text, from the next `count` lines or from all of them."""
    both = [("O", "U1") if c in layout.labels else ("f8", "S1") for c in range(layout.width)]
    kinds = [full if wanted is None or c in wanted else stub for c, (full, stub) in enumerate(both)]
    dtype = np.dtype([(str(column), kind) for column, kind in enumerate(kinds)])
    sums = {column: 0.0 for column, kind in enumerate(kinds) if kind == "f8"}
    lines, found = lines if count is None else islice(lines, count), 0
    while block := list(islice(lines, _BLOCK_LINES)):
        footers = [at for at in range(len(block))[-10:] if _TOTAL.match(block[at])]
        for start, stop in pairwise([0, *footers, len(block)]):
            is_total = start in footers and _is_total(block[start], layout, sums, found)
            rows = _parse(path, block[start + is_total : stop] if footers else block, layout, dtype)
            if len(rows) < stop - start and lost is not None:
                lost[:] = [NOT_POINTS]
            found += len(rows)
            for column in sums:  # `einsum` is faster than `nansum`, and silent if it overflows
                if np.isnan(total := np.einsum("i->", values := rows[str(column)])):
                    total = np.einsum("i->", values[~np.isnan(values)])
                sums[column] += float(total)
            yield [rows[name] for name in dtype.names or ()]
    require_count(count or 0, found)


def read_small_table(path: Path, lines: Sequence[str]) -> tuple[Layout, list[np.ndarray]]:
    lines = [line for line in lines if line.strip()]
    layout = find_layout(lines[:SAMPLE_LINES])
    return layout, parse_rows(path, lines[len(layout.preamble) :], layout)


def parse_rows(path: Path, lines: Sequence[str], layout: Layout) -> list[np.ndarray]:
    return list(map(np.concatenate, zip(*read_rows(path, iter(lines), layout), strict=True)))


def _parse(path: Path, lines: Sequence[str], layout: Layout, dtype: np.dtype) -> np.ndarray:
    """One record a row. Only the lines near an irregular one are parsed the slow way."""
    if lines and (dtype[0].kind == "f" or not any(map(_COMMENT.match, lines))):
        with suppress(ValueError):  # with fewer rows, an unclosed quote took in the ones after it
            if len(regular := _parse_regular(lines, layout, dtype)) == len(lines):
                return regular
    if len(lines) > 40:
        parts = np.array_split(np.array(lines, object), min(32, len(lines) // 20))
        return np.concatenate([_parse(path, part.tolist(), layout, dtype) for part in parts])
    rows = (_parse_line(path, line, layout) for line in lines if not _COMMENT.match(line))
    return np.array(list(filter(None, rows)), dtype)


def _parse_regular(lines: Sequence[str], layout: Layout, dtype: np.dtype) -> np.ndarray:
    separator = layout.separator.strip(" ")
    if padding := separator * (lines[0].count(separator) + 1 - layout.width):  # a spreadsheet's
        lines = [line.rstrip("\n").removesuffix(padding) or separator for line in lines]
    if layout.decimal == ",":
        if separator == "," or "." in "".join(lines):
            raise ValueError("not every comma is a decimal mark")
        lines = [line.replace(",", ".") for line in lines]
    rows = np.loadtxt(lines, dtype, None, separator or None, ndmin=1, quotechar='"')
    for column in map(str, layout.labels if layout.decimal == "," else ()):
        rows[column] = np.strings.replace(rows[column].astype(str), ".", ",")
    return rows


def _parse_line(path: Path, line: str, layout: Layout) -> tuple[float | str, ...]:
    """The slow way, which mends gaps and names a fault. An empty row gives an empty tuple."""
    cells, last = split(line, layout.separator), layout.width - 1
    if not cells or line.strip() in layout.preamble:  # joined files repeat their headings
        return ()
    if last in layout.labels and len(cells) > last:  # a description may hold the separator
        cells[last:] = [layout.separator.join(cells[last:])]
    closed = line.count(layout.separator) >= last and layout.separator != " "
    if not (0 if closed else layout.required or layout.width) <= len(cells) <= layout.width:
        cut = " (truncated, or a line break in a cell?)" if len(cells) < layout.width else ""
        raise ContentError(f"{_place(path, line)} has {len(cells)} values, not {layout.width}{cut}")
    row: list[float | str] = []
    for column, cell in enumerate(cells + [""] * (layout.width - len(cells))):
        value = cell if column in layout.labels else number(cell, layout.decimal)
        if value is None and cell.lower() not in _MISSING:
            mark = " with a decimal comma" if layout.decimal == "," else ""
            raise ContentError(f"{_place(path, line)}: {cell[:30]!r} is not a number{mark}")
        row.append(np.nan if value is None else value)
    return tuple(row)


def _is_total(line: str, layout: Layout, sums: dict[int, float], count: int) -> bool:
    """A row called Sum or Mean is a point, unless it has no position or does total those above."""
    cells = enumerate(number(cell, layout.decimal) for cell in split(line, layout.separator))
    given = [(cell, sums[c]) for c, cell in cells if c in sums and cell is not None][:3]
    agree = (all(np.isclose(a, b / n, 1e-9, 0.006) for a, b in given) for n in (1, count))
    return len(given) < 3 or (count > 1 and any(agree))


def _place(path: Path, line: str) -> str:
    """Lines are counted only when one is at fault."""
    with open_text(path) as file:
        places = (f"line {n}" for n, text in enumerate(file, 1) if text.strip() == line.strip())
        return next(places, f"the row {line.strip()[:40]!r}")


def _numeric(cells: list[str], decimal: str) -> tuple[bool, ...]:
    return tuple(number(cell, decimal) is not None for cell in cells)
