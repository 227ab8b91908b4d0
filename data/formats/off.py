"""OFF meshes."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..mesh import text_polygons, triangulate
from ..reading import ContentError, open_text, parse_count, reading, require_count
from .names import COLOURS, NORMALS
from .records import require_no_more_rows
from .stream import Chunk, Stream

# ModelNet joins the counts to the keyword, as in "OFF3514 3546 0".
_HEADER = re.compile(r"\s*(?:ST)?(C?)(N?)OFF\s*(\d+)\s+(\d+)[ \t]*(\d*).*")
_COMMENT = re.compile(r"#.*")


def read_mesh(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """(V, 3) float64 vertices and (T, 3) int64 triangles. Polygons become fans."""
    path = Path(path)
    with reading(path):
        vertices, faces = _read(path)
        return vertices.points, triangulate(text_polygons(faces), len(vertices.points))


def open_stream(path: Path) -> Stream:
    vertices, faces = _read(path)

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        yield Chunk(vertices.points.copy(), vertices.attributes)

    names, counts = list(vertices.attributes), [len(vertices.points)]
    stream = Stream(path, "OFF", read, names, counts, extras=["faces"] if faces else [])
    return stream.as_mesh(lambda: text_polygons(faces)) if faces else stream


def _read(path: Path) -> tuple[Chunk, list[str]]:
    """The vertices, and the lines of the faces."""
    with open_text(path) as file:
        content = _COMMENT.sub("", file.read())
    if not (header := _HEADER.match(content)):
        raise ContentError("not an OFF file, or truncated within its header")
    vertices, faces, edges = (parse_count(text or "0", "a count") for text in header.groups()[2:])
    lines = list(filter(str.strip, content[header.end() :].splitlines()))
    require_count(vertices, len(lines), "vertices")
    require_count(faces, len(lines) - vertices, "faces")
    rest = lines[vertices + faces :]
    if len(rest) != edges:  # a few writers list the edges that they count
        require_no_more_rows(rest, vertices + faces, "vertices and faces")
    try:
        table = np.loadtxt(lines[:vertices], ndmin=2) if vertices else np.empty((0, 3))
    except ValueError:
        raise ContentError("the vertices are not rows of equally many numbers") from None
    if table.shape[1] < 3:
        raise ContentError("the vertices have no x, y and z")
    names = [*(NORMALS if header[2] else ()), *((*COLOURS, "alpha") if header[1] else ())]
    attributes = dict(zip(names, table.T[3:], strict=False))
    return Chunk(table[:, :3].copy(), attributes), lines[vertices : vertices + faces]
