"""The rows of a PLY file's elements: where they end, and the corners of its faces."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from ..mesh import text_polygons
from ..reading import ContentError, parse_count, require_count, require_room, surplus_error
from .records import require_no_more_rows
from .table import skip_lines, text_lines


@dataclass
class Element:
    name: str
    count: int
    # Each property's name, its type and, for a list, the type of its length.
    properties: list[tuple[str, np.dtype, np.dtype | None]] = field(default_factory=list)

    @property
    def rows(self) -> str:
        return f"{self.name[:30]} rows"

    @property
    def least_size(self) -> int:
        """The bytes of a row whose lists are triangles."""
        return sum(
            t.itemsize if n is None else n.itemsize + 3 * t.itemsize for _, t, n in self.properties
        )

    @property
    def corner_list(self) -> int | None:
        """Which property lists the vertices of a face."""
        lists = [name if length else "" for name, _, length in self.properties]
        return next((i for i, name in enumerate(lists) if name.startswith("vertex_ind")), None)


def line_ends(path: Path, start: int, elements: list[Element]) -> list[int]:
    """`start`, and the line after each element."""
    ends = [start]
    for element in elements:
        require_room(path, element.count, max(len(element.properties), 1), element.rows)
    with text_lines(path, start) as lines:
        for element in elements:
            require_count(element.count, skip_lines(lines, element.count), element.rows)
            ends.append(ends[-1] + element.count)
        require_no_more_rows(lines, ends[-1] - start, "rows")
    return ends


def byte_ends(path: Path, start: int, elements: list[Element]) -> list[int]:
    """`start`, and the byte after each element."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    ends = [start]
    for element in elements:
        ends.append(ends[-1] + sum(block.size for block, _ in _runs(data, ends[-1], element)))
    return ends


def too_many_rows(elements: list[Element], spare: int) -> ContentError:
    count = sum(element.count for element in elements)
    only_points = all(element.name == "vertex" for element in elements if element.count)
    return (
        surplus_error(count, f"{count + spare:,}")
        if only_points
        else surplus_error(count, what="rows")
    )


def binary_polygons(path: Path, start: int, faces: Element) -> Iterator[np.ndarray]:
    """(P, K) corners at a time."""
    index = faces.corner_list or 0
    for block, spans in _runs(np.asarray(np.memmap(path, np.uint8, "r")), start, faces):
        yield block[:, spans[index]].copy().view(faces.properties[index][1])


def ascii_polygons(path: Path, start: int, faces: Element) -> Iterator[np.ndarray]:
    """(P, K) corners at a time."""
    with text_lines(path, start) as lines:
        rows = list(islice(lines, faces.count))
    for _, _, length in faces.properties[: faces.corner_list]:
        rows = [_without_first(row.split(), length is not None) for row in rows]
    return text_polygons(rows)


def _without_first(words: list[str], is_list: bool) -> str:
    items = parse_count(" ".join(words[:1]), "the length of a list") if is_list else 0
    return " ".join(words[1 + items :])


def _runs(data: np.ndarray, at: int, element: Element) -> Iterator[tuple[np.ndarray, list[slice]]]:
    """Blocks of rows whose lists are equally long, as bytes, and where each property's values are.

    Most meshes are one such block.
    """
    done, run = 0, element.count
    while element.properties and done < element.count:
        spans, lengths = _row_shape(data, at, element)
        size = spans[-1].stop
        rows = min(run, element.count - done, (len(data) - at) // size)
        if rows == 0:
            break
        block = data[at : at + rows * size].reshape(rows, size)
        if lengths:
            rows = int((block[:, lengths] != block[0, lengths]).any(axis=1).argmax()) or rows
        yield block[:rows], spans
        at, done, run = at + rows * size, done + rows, 2 * rows + 16
    require_count(element.count, done, element.rows)


def _row_shape(data: np.ndarray, at: int, element: Element) -> tuple[list[slice], list[int]]:
    """The bytes of each property's values in the row at `at`, and those of the lists' lengths."""
    size, spans, lengths = 0, [], list[int]()
    for _, dtype, length in element.properties:
        items = 1
        if length is not None:
            stored = data[at + size : at + size + length.itemsize].tobytes()
            items = int.from_bytes(stored, "big" if length.str[0] == ">" else "little")
            lengths += range(size, size + length.itemsize)
            size += length.itemsize
        spans.append(slice(size, size := size + items * dtype.itemsize))
    return spans, lengths
