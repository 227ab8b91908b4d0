"""PTX and PTS: text files of one or more scans, each under a header that gives its size."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..reading import (
    ContentError,
    parse_count,
    require_count,
    require_room,
    require_text,
    surplus_error,
)
from ..rigid import move_points
from . import text
from .stream import SCAN_GRID, Chunk, Stream, mark_no_returns
from .table import SAMPLE_LINES, Layout, find_layout, number, read_rows, skip_lines, text_lines

_PTX_HEADER_LINES = 10
_NAMES = {
    3: "",
    4: "intensity",
    7: "intensity red green blue",
    10: "intensity red green blue nx ny nz",
}
_Header = tuple[int, int, np.ndarray | None, np.ndarray]  # points, rows, matrix, position


@dataclass(frozen=True)
class _Scan:
    start: int  # the line of its first point
    count: int
    rows: int  # of its grid
    layout: Layout
    columns: text.Columns
    matrix: np.ndarray | None  # 4x4, into the file's frame
    pose: np.ndarray | None


def open_stream(path: Path, columns: str | None = None) -> Stream:
    is_ptx = path.suffix.lower() == ".ptx"
    with text_lines(path) as lines:
        if not is_ptx and not next(lines, "").strip().isdigit():
            return text.open_stream(path, columns)  # many programs leave the count out
    found = list(_find_scans(path, is_ptx, columns))
    if not found:
        raise ContentError("the file is empty")

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        at = 0
        with text_lines(path) as lines:
            for index in scans:
                scan = found[index]
                skip_lines(lines, scan.start - at)
                at = scan.start + scan.count
                wanted = scan.columns.wanted(attributes)
                blocks = read_rows(path, lines, scan.layout, scan.count, wanted)
                chunks = map(partial(scan.columns.chunk, attributes=attributes, scan=index), blocks)
                for chunk in mark_no_returns(chunks, np.zeros(3), lone=is_ptx):
                    yield chunk if scan.matrix is None else chunk.moved(scan.matrix)

    attributes = list(dict.fromkeys(name for scan in found for name in scan.columns.attributes))
    counts, poses = [scan.count for scan in found], [scan.pose for scan in found]
    stream = Stream(
        path, "PTX" if is_ptx else "PTS", read, attributes, counts, poses, no_return=None
    )
    if any(1 < scan.rows < scan.count for scan in found):
        return replace(stream, grid_rows=[scan.rows for scan in found], extras=[SCAN_GRID])
    return stream


def _find_scans(path: Path, is_ptx: bool, chosen: str | None) -> Iterator[_Scan]:
    at = count = 0
    with text_lines(path) as lines:
        while header := list(map(require_text, islice(lines, _PTX_HEADER_LINES if is_ptx else 1))):
            if at and len(header[0].replace(",", " ").replace(";", " ").split()) >= 3:
                raise surplus_error(count)
            count, rows, matrix, position = _parse_ptx(header) if is_ptx else _parse_pts(header)
            require_room(path, count, 6)
            sample = list(islice(lines, min(count, SAMPLE_LINES)))
            require_count(count, skip_lines(chain(sample, lines), count))
            layout = find_layout(sample) if count else Layout(3)
            if layout.width in _NAMES and not layout.labels:
                names = ["X", "Y", "Z", *_NAMES[layout.width].split()]
                columns = text.Columns(names, [0, 1, 2], headed=False)
            else:
                columns = text.find_columns(path, layout, sample, chosen)
            pose = matrix
            if matrix is not None and position.any() and not matrix[:3, 3].any():
                blocks = read_rows(path, iter(sample), layout, wanted=columns.axes)
                first = [columns.chunk(values, ()).valid().points for values in blocks]
                pose = _find_scanner(np.concatenate([np.empty((0, 3)), *first]), matrix, position)
            if pose is not None and np.linalg.det(pose) < 0:  # no quaternion stands for a mirror
                pose = np.c_[np.eye(4, 3), pose[:, 3]]
            yield _Scan(at + len(header), count, rows, layout, columns, matrix, pose)
            at += len(header) + count


def _parse_pts(header: list[str]) -> _Header:
    return parse_count(header[0], "a scan's point count"), 1, None, np.zeros(3)


def _parse_ptx(header: list[str]) -> _Header:
    """Columns, rows, the scanner's position, its three axes, and a transposed matrix."""
    cells = [line.replace(",", ".").split() for line in header]
    if list(map(len, cells)) != [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]:
        raise ContentError("truncated or damaged: a scan does not start with a ten-line PTX header")
    numbers = np.array([number(cell, ".") for row in cells[2:] for cell in row], float)
    position, matrix = numbers[:3], numbers[12:].reshape(4, 4).T
    if not (np.abs(numbers) < 1e15).all() or not np.linalg.det(matrix[:3, :3]):
        raise ContentError("damaged: a scan's position or matrix is not made of usable numbers")
    matrix[3] = 0, 0, 0, 1
    columns, rows = (parse_count(line, "a scan's columns and rows") for line in header[:2])
    return columns * rows, max(rows, 1), matrix, position


def _find_scanner(
    points: np.ndarray, matrix: np.ndarray, position: np.ndarray
) -> np.ndarray | None:
    """The pose of a scan whose matrix has no shift, from its first (N, 3) points.

    Either they were exported already registered, and the scanner is at the header's position, or
    the file's frame is the scanner's own. Only from the scanner are the beams evenly spaced.
    """
    points = move_points(matrix, points[points.any(axis=1) & (np.abs(points) < 1e15).all(axis=1)])
    if not len(points):
        return None
    places = np.array([np.zeros(3), position])
    beams = points - places[:, None]  # (2, N, 3)
    ranges = np.linalg.norm(beams, axis=2)
    choice = np.median(ranges, axis=1).argmin()  # the nearer one, where the beams do not tell
    if len(points) > 10 and ranges.all():
        steps = np.linalg.norm(np.diff(beams / ranges[..., None], axis=1), axis=2)
        uneven = np.median(np.abs(np.diff(steps)) / (steps[:, 1:] + steps[:, :-1] + 1e-30), axis=1)
        choice = uneven.argmin() if 2 * uneven.min() < uneven.max() else choice
    pose = matrix.copy()
    pose[:3, 3] = places[choice]
    return pose
