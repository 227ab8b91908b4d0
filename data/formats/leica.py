"""PTX and PTS: text files of one or more scans, each under a header that gives its size."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..reading import ContentError, require_count, require_text
from . import text
from .stream import Chunk, Stream
from .table import SAMPLE_LINES, Layout, find_layout, read_rows, skip_lines, text_lines

_PTX_HEADER_LINES = 10
_NAMES = {
    3: "",
    4: "intensity",
    7: "intensity red green blue",
    10: "intensity red green blue nx ny nz",
}


@dataclass(frozen=True)
class _Scan:
    start: int  # the line of its first point
    count: int
    layout: Layout
    columns: text.Columns
    matrix: np.ndarray | None  # 4x4, into the file's frame
    pose: np.ndarray | None


def open_stream(path: Path, **options: str) -> Stream:
    is_ptx = path.suffix.lower() == ".ptx"
    with text_lines(path) as lines:
        if not is_ptx and not next(lines, "").strip().isdigit():
            return text.open_stream(path, **options)  # many programs leave the count out
    found = list(_find_scans(path, is_ptx))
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
                for values in read_rows(path, lines, scan.layout, scan.count, wanted):
                    chunk = scan.columns.chunk(values, attributes, index)
                    if scan.matrix is not None:
                        chunk.points[~chunk.points.any(axis=1)] = np.nan  # 0 0 0 is no return
                        chunk = chunk.moved(scan.matrix)
                    yield chunk

    attributes = list(dict.fromkeys(name for scan in found for name in scan.columns.attributes))
    counts, poses = [scan.count for scan in found], [scan.pose for scan in found]
    return Stream(path, "PTX" if is_ptx else "PTS", read, attributes, counts, poses)


def _find_scans(path: Path, is_ptx: bool) -> Iterator[_Scan]:
    at = 0
    with text_lines(path) as lines:
        while header := list(map(require_text, islice(lines, _PTX_HEADER_LINES if is_ptx else 1))):
            count, matrix, pose = _parse_ptx(header) if is_ptx else (_count(header[0]), None, None)
            sample = list(islice(lines, min(count, SAMPLE_LINES)))
            require_count(count, skip_lines(chain(sample, lines), count))
            layout = find_layout(sample) if count else Layout(3)
            if layout.width in _NAMES and not layout.labels:
                names = ["X", "Y", "Z", *_NAMES[layout.width].split()]
                columns = text.Columns(names, [0, 1, 2], headed=False)
            else:
                columns = text.find_columns(path, layout, sample)
            yield _Scan(at + len(header), count, layout, columns, matrix, pose)
            at += len(header) + count


def _count(line: str) -> int:
    if not line.strip().isdigit():
        raise ContentError(f"expected a scan's point count, but found {line.strip()[:40]!r}")
    return int(line)


def _parse_ptx(header: list[str]) -> tuple[int, np.ndarray, np.ndarray]:
    """Columns, rows, the scanner's position, its three axes, and a transposed matrix."""
    rows = [line.replace(",", ".").split() for line in header]
    if list(map(len, rows)) != [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]:
        raise ContentError("truncated or damaged: a scan does not start with a ten-line PTX header")
    position, matrix = np.array(rows[2], float), np.array(rows[6:], float).T
    pose = matrix.copy()
    if not matrix[:3, 3].any():  # the points were exported already registered
        pose[:3, 3] = position
    return _count(header[0]) * _count(header[1]), matrix, pose
