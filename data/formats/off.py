"""OFF meshes. As a cloud, a mesh is its vertices."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..reading import ContentError, open_text, reading, require_count
from .names import COLOURS, NORMALS
from .stream import Chunk, Stream

# ModelNet joins the counts to the keyword, as in "OFF3514 3546 0".
_HEADER = re.compile(r"\s*(?:ST)?(C?)(N?)OFF\s*(\d+)\s+(\d+).*")
_COMMENT = re.compile(r"#.*")


def read_mesh(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """(V, 3) float64 vertices and (T, 3) int64 triangles. Polygons become fans."""
    path = Path(path)
    with reading(path):
        vertices, faces = _read(path)
        triangles = _triangulate(faces)
        if not ((triangles >= 0) & (triangles < len(vertices.points))).all():
            raise ContentError("a face refers to a vertex that is not there")
    return vertices.points, triangles


def open_stream(path: Path) -> Stream:
    vertices, faces = _read(path)

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        yield vertices

    names, counts = list(vertices.attributes), [len(vertices.points)]
    return Stream(path, "OFF", read, names, counts, extras=["faces"] if faces else [])


def _read(path: Path) -> tuple[Chunk, list[str]]:
    """The vertices, and the lines of the faces."""
    with open_text(path) as file:
        content = _COMMENT.sub("", file.read())
    if not (header := _HEADER.match(content)):
        raise ContentError("not an OFF file, or truncated within its header")
    vertex_count, face_count = int(header[3]), int(header[4])
    lines = list(filter(str.strip, content[header.end() :].splitlines()))
    require_count(vertex_count, len(lines), "vertices")
    require_count(face_count, len(lines) - vertex_count, "faces")
    table = np.loadtxt(lines[:vertex_count], ndmin=2) if vertex_count else np.empty((0, 3))
    if table.shape[1] < 3:
        raise ContentError("the vertices have no x, y and z")
    names = [*(NORMALS if header[2] else ()), *((*COLOURS, "alpha") if header[1] else ())]
    attributes = dict(zip(names, table.T[3:], strict=False))
    return Chunk(table[:, :3].copy(), attributes), lines[vertex_count : vertex_count + face_count]


def _triangulate(faces: list[str]) -> np.ndarray:
    if not faces:
        return np.empty((0, 3), np.int64)
    sizes = np.loadtxt(faces, np.int64, usecols=0, ndmin=1)
    lines, fans = np.array(faces, object), [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes >= 3]).tolist():
        group = lines[sizes == size].tolist()
        require_count(size, len(group[0].split()) - 1, "corners in a face")
        corners = np.loadtxt(group, np.int64, usecols=range(1, size + 1), ndmin=2)
        fans += [corners[:, [0, corner, corner + 1]] for corner in range(1, size - 1)]
    return np.concatenate(fans)
