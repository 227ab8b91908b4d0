"""The text files of shape data sets: lists of names, and one point a line."""

from itertools import islice
from pathlib import Path

import numpy as np

from ..reading import ContentError, open_text, read_small_text, reading, require_text


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank. There is at least one."""
    with reading(path):
        lines = [line.strip() for line in read_small_text(path).splitlines() if line.strip()]
        if not lines:
            raise ContentError("lists nothing")
    return lines


def read_numbers(path: Path, columns: int, rows: int | None = None) -> np.ndarray:
    """The first `rows` of a table with at least `columns`, parted by commas or by spaces."""
    with reading(path), open_text(path) as file:
        lines = [require_text(line) for line in islice(filter(str.strip, file), rows)]
        if not lines:
            raise ContentError("holds no points")
        separator = "," if "," in lines[0] else None
        try:
            table = np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)
        except ValueError as error:
            cause = str(error).partition(";")[0]
            raise ContentError(f"not numbers parted by commas or spaces: {cause}") from None
        if table.shape[1] < columns or not np.isfinite(table).all():
            raise ContentError(f"each line needs {columns} or more finite numbers")
    return table
