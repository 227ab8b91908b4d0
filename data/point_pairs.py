"""Files of points picked in both scans."""

import re
from pathlib import Path

import numpy as np

from .formats.names import canonical
from .formats.table import Layout, read_small_table
from .reading import ContentError, read_small_text, reading

_SOURCE = "source|src|from|moving|aligned"
_TARGET = "target|tgt|dst|to|fixed|reference|ref"
_SIDE = re.compile(rf"{_SOURCE}|{_TARGET}|\d|'")


def read_point_pairs(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """(K, 3) source points and the same (K, 3) in the target, from rows of x y z x y z."""
    path = Path(path)
    with reading(path):
        layout, columns = read_small_table(path, read_small_text(path).splitlines())
        chosen = _by_heading(layout) or _by_position(layout)
        pairs = np.column_stack([columns[column] for column in chosen])
        if len(gaps := np.flatnonzero(~np.isfinite(pairs).all(axis=1))):
            raise ContentError(f"pair {gaps[0] + 1} lacks a coordinate")
        if len(pairs) < 3:
            raise ContentError(f"at least 3 point pairs are needed, but there are {len(pairs)}")
    return pairs[:, :3].copy(), pairs[:, 3:].copy()


def _by_heading(layout: Layout) -> list[int] | None:
    """For headings such as `source_x`, `N2` or `Target Easting`, in any order."""
    for names in layout.headings():
        if len(names) != layout.width:
            continue
        found: dict[str, list[int]] = {axis: [] for axis in "xyz"}
        for column in layout.numeric:
            bare = _SIDE.sub(
                "", re.sub(r"^([xyz])_?[st]$|^[st]_?([xyz])$", r"\1\2", names[column].lower())
            )
            found.get(canonical(bare), []).append(column)
        if all(len(columns) == 2 for columns in found.values()):
            sides = [
                sorted(c, key=lambda column: _is_target(names[column])) for c in found.values()
            ]
            return [columns[side] for side in (0, 1) for columns in sides]
    return None


def _is_target(heading: str) -> bool:
    return bool(re.search(rf"{_TARGET}|^t_?[xyz]$|^[xyz]_?t$", heading.lower()))


def _by_position(layout: Layout) -> list[int]:
    numeric = layout.numeric
    # Point numbers may stand before the first point, or before both.
    numbered = {6: [], 7: numeric[:1], 8: numeric[::4]}.get(len(numeric))
    if numbered is None or not layout.integers >= set(numbered):
        raise ContentError(
            f"expected x y z in the source, then x y z in the target, but rows have {len(numeric)} "
            "numbers: name the columns source_x ... target_z in a first row"
        )
    return [column for column in numeric if column not in numbered]
