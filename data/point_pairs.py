"""Files of points picked in both scans."""

import re
from pathlib import Path

import numpy as np

from .formats.table import Layout, read_small_table
from .formats.text import axis_of, headings
from .reading import ContentError, read_small_text, reading

SOURCE_WORDS = re.compile(
    r"source|src|from|moving|(?:to[ _]?(?:be)?[ _]?)?align(?:ed)?|local", re.I
)
TARGET_WORDS = re.compile(
    r"target|tgt|dst|fixed|ref(?:erence)?|control|global|(?<![a-z])to(?![a-z])", re.I
)
_INITIAL = re.compile(r"^([abst])_?([xyz])$|^([xyz])_?([abst])$")  # as in xs, xt or a_x, b_x
_NAME_THEM = "name the columns source_x ... target_z in a first row"


def read_point_pairs(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """(K, 3) source points and the same (K, 3) in the target, from rows of x y z x y z."""
    path = Path(path)
    with reading(path):
        layout, columns = read_small_table(path, read_small_text(path).splitlines())
        names = headings(layout)
        chosen = _by_heading(layout, names) if names else _by_position(layout)
        pairs = np.column_stack([columns[column] for column in chosen])
        if len(gaps := np.flatnonzero(~np.isfinite(pairs).all(axis=1))):
            raise ContentError(f"pair {gaps[0] + 1} lacks a coordinate")
        if len(pairs) < 3:
            raise ContentError(f"at least 3 point pairs are needed, but there are {len(pairs)}")
    return pairs[:, :3].copy(), pairs[:, 3:].copy()


def _by_heading(layout: Layout, names: list[str]) -> list[int]:
    """For headings such as `source_x`, `N2` or `Target Easting`, in any order."""
    if len(names) < layout.width or (len(names) > layout.width and layout.separator == " "):
        raise ContentError(f"{len(names)} headings for {layout.width} columns: {_NAME_THEM}")
    found: dict[str, list[tuple[tuple, int]]] = {axis: [] for axis in "xyz"}
    for column in layout.numeric:
        axis, rank = _axis_and_rank(names[column])
        found.get(axis, []).append((rank, column))
    if any(len(columns) != 2 for columns in found.values()):
        listed = ", ".join(names)[:200]
        raise ContentError(f"cannot tell source from target by {listed!r}: {_NAME_THEM}")
    sources, targets = zip(*map(sorted, found.values()), strict=True)
    (source, *others), (target, *more) = ({rank for rank, _ in side} for side in (sources, targets))
    if others or more or (source == target and (source[0] or _target_is_first(layout))):
        raise ContentError(f"the headings leave open which side is the source: {_NAME_THEM}")
    return [column for _, column in sources + targets]


def _axis_and_rank(heading: str) -> tuple[str, tuple]:
    """The source's rank is the lower: by a word, or else by a letter, a number or a prime."""
    if initial := _INITIAL.match(heading.lower()):
        return initial[2] or initial[3], (0, initial[1] or initial[4])
    bare, is_source = SOURCE_WORDS.subn("", heading)
    bare, is_target = TARGET_WORDS.subn("", bare)
    marks = "".join(re.findall(r"[\d']", bare))
    return axis_of(re.sub(r"[\d']|(?i:scan|cloud)", "", bare)), (is_target - is_source, marks)


def _target_is_first(layout: Layout) -> bool:
    """Whether a line such as `Reference,,,Aligned,,` puts the sides in the other order."""
    lines = ((TARGET_WORDS.search(line), SOURCE_WORDS.search(line)) for line in layout.preamble)
    return any(target and source and target.start() < source.start() for target, source in lines)


def _by_position(layout: Layout) -> list[int]:
    if _target_is_first(layout):
        raise ContentError(f"the title puts the target before the source: {_NAME_THEM}")
    numeric = layout.numeric
    # Point numbers may stand before the first point, or before both.
    numbered = {6: [], 7: numeric[:1], 8: numeric[::4]}.get(len(numeric))
    if numbered is None or not layout.integers >= set(numbered):
        raise ContentError(
            f"expected x y z in the source, then x y z in the target, but rows have {len(numeric)} "
            f"numbers: {_NAME_THEM}"
        )
    return [column for column in numeric if column not in numbered]
