"""Files that list the points of a tunnel's centre line."""

import re
from pathlib import Path

import numpy as np

from .formats.names import undecorated
from .formats.table import read_small_table
from .formats.text import find_columns
from .reading import ContentError, read_small_text, reading

CHAINAGE = re.compile(r"ch|chain(age)?|sta|stationing")
HEAD_THEM = "head the columns Easting, Northing and Level, and any Chainage, in a first row"
PLUS = re.compile(r"(?<=\d)\+(?=\d)")  # as in 1+250.5, or 12+50.5 in feet


def read_centre_line(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """(K, 3) points in order, and their (K,) chainages if a heading names such a column."""
    with reading(path):
        lines = [PLUS.sub("", line) for line in read_small_text(path).splitlines() if line.strip()]
        layout, columns = read_small_table(path, lines)
        try:
            plan = find_columns(path, layout, lines[len(layout.preamble) :])
        except ContentError as error:  # its advice is for clouds
            raise ContentError(
                f"{str(error).rpartition(': give')[0] or error}: {HEAD_THEM}"
            ) from None
        points = np.column_stack([columns[axis] for axis in plan.axes])
        if len(gaps := np.flatnonzero(~np.isfinite(points).all(axis=1))):
            raise ContentError(f"point {gaps[0] + 1} lacks a coordinate")
        named = [at for at, name in enumerate(plan.names) if CHAINAGE.fullmatch(undecorated(name))]
        if not named:
            return points, None
        if named[0] in layout.labels or not np.isfinite(chainages := columns[named[0]]).all():
            raise ContentError(f"not every row has a number under {plan.names[named[0]]!r}")
    order = chainages.argsort(kind="stable")
    return points[order], chainages[order]
