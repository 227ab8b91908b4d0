"""Reading a scan in memory that follows the site's size, not the file's."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from ...data import Cloud
from ...data.cloud import HELD_WHOLE
from ...data.files import cloud_of, gathered, joined
from ...data.formats import open_stream
from ...data.formats.intensity import INTENSITY, with_chunks
from ...data.formats.stream import Chunk
from ...data.mesh import sample_faces
from ...data.reading import reading
from ..geometry.voxels import REACH, Voxels, choose_voxel, middle, sample, voxelise

SAMPLED = 1_500_000  # points at most
ON_FACES = 1_000_000  # points on a mesh, unless it has more vertices
DETAIL = 1 / 8  # of the working voxel that suits the scan


@dataclass(frozen=True, eq=False, kw_only=True)
class Condensed(Cloud):
    """A scan too large to hold. Its `points` are an even sample, and `parts` sum them all."""

    parts: list[Voxels]  # in the file's coordinates, then any intensity; a voxel may be in several
    size: float  # of the largest voxels
    count: int


def load(
    path: str | Path, scan: int | None = None, columns: str | None = None, intensity: bool = True
) -> Cloud:
    """`read_cloud`, but a large file is condensed while it is read, and a mesh is sampled."""
    stream = open_stream(Path(path), scan, columns)
    if stream.triangles:
        with reading(Path(path)):
            triangles = stream.triangles()
        read = with_chunks(stream, lambda _, chunks: _surface(chunks, triangles), intensity)
    else:
        read = gathered(stream, partial(_held, stream.records or 0), intensity)
    return cloud_of(stream, read)


def point_count(cloud: Cloud) -> int:
    return cloud.count if isinstance(cloud, Condensed) else len(cloud.points)


def voxels_of(cloud: Cloud, size: float, origin: np.ndarray) -> Voxels:
    """`voxelise`, on all of a scan's points. Any intensity is a fourth column."""
    if not isinstance(cloud, Condensed):
        return voxelise(cloud.rows(), size, origin=origin)
    parts, lit = cloud.parts, cloud.intensity is not None
    if cloud.size > size:  # beside a far smaller scan, more detail is needed than was kept
        assert cloud.path is not None
        stream = open_stream(cloud.path, cloud.scan, cloud.columns)
        parts = gathered(stream, partial(_summed, size / 2), lit)
    means, weights = _joined([voxelise(rows, size, weights, origin) for rows, weights in parts])
    return voxelise(means if lit else means[:, :3], size, weights)


def _held(expected: int, pieces: Iterator[Cloud]) -> Cloud:
    """Whole, or condensed if there turn out to be too many points."""
    head, count = deque[Cloud](), 0
    for piece in pieces:
        head.append(piece)
        if (count := count + len(piece.points)) > HELD_WHOLE:
            break
    else:
        return joined(_drained(head))
    sampler = _Sampler(expected, width=3 if head[0].intensity is None else 4)
    sums, measured = _Sums(0.0), 0
    for piece in head:
        sampler.add(piece.rows())
    for rows in chain(map(Cloud.rows, _drained(head)), map(sampler.add, map(Cloud.rows, pieces))):
        if sampler.seen > 1.5 * measured:  # the site grows as more of it is read
            sums.size = max(sums.size, DETAIL * choose_voxel([sampler.points[:, :3]]))
            measured = sampler.seen
        sums.add(rows)
    condensed = Condensed(np.empty((0, 3)), parts=sums.parts, size=sums.size, count=sampler.seen)
    return condensed.with_rows(sampler.points)


def _drained(pieces: deque[Cloud]) -> Iterator[Cloud]:
    """Each is let go as it is used."""
    return (pieces.popleft() for _ in range(len(pieces)))


def _summed(size: float, pieces: Iterable[Cloud]) -> list[Voxels]:
    sums = _Sums(size)
    for piece in pieces:
        sums.add(piece.rows())
    return sums.parts


def _surface(chunks: Iterable[Chunk], triangles: np.ndarray) -> Cloud:
    """Points on the faces of a mesh, the same each time, and any vertices of no face."""
    mesh = joined(Cloud(c.points, intensity=c.attributes.get(INTENSITY)) for c in chunks)
    vertices, loose = mesh.rows(), np.ones(len(mesh.points), bool)
    loose[triangles] = False
    count = int(min(max(ON_FACES, len(vertices)), HELD_WHOLE) * (~loose).sum() / max(len(loose), 1))
    on_faces = sample_faces(vertices, triangles, count, np.random.default_rng(0))
    rows = np.r_[on_faces, vertices[loose]] if len(on_faces) else vertices
    return mesh.with_rows(rows[np.isfinite(rows).all(axis=1)])


class _Sampler:
    """An even sample of a stream, which may be longer than `expected`."""

    def __init__(self, expected: int, width: int) -> None:
        self.seen, self._stride = 0, expected // SAMPLED + 1
        self._kept = np.empty((SAMPLED, width))

    @property
    def points(self) -> np.ndarray:
        return self._kept[: self.seen // self._stride]

    def add(self, points: np.ndarray) -> np.ndarray:
        """Passes the (N, width) points on."""
        while self.seen + len(points) > SAMPLED * self._stride:
            before, self._stride = self.points, 2 * self._stride
            self.points[:] = sample(before, len(self.points))
        first, self.seen = len(self.points), self.seen + len(points)
        self.points[first:] = sample(points, len(self.points) - first)
        return points


class _Sums:
    """Each chunk is thinned alone, which stays in a CPU's cache, and they are merged seldom."""

    def __init__(self, size: float) -> None:
        self.size, self._room = size, HELD_WHOLE
        # These grow in place. Many small arrays would need joining, and their memory stays taken.
        self._points, self._weights, self._ends = bytearray(), bytearray(), [0]

    @property
    def parts(self) -> list[Voxels]:
        points, weights = self._all()
        return [Voxels(points[a:b], weights[a:b]) for a, b in pairwise(self._ends)]

    def add(self, points: np.ndarray) -> None:
        self._thin(points, None)
        if self._ends[-1] > self._room:
            held = self._all()
            self._points, self._weights, self._ends = bytearray(), bytearray(), [0]
            self._thin(*held)
            self._room = max(self._room, 2 * self._ends[-1])

    def _all(self) -> Voxels:
        weights = np.frombuffer(self._weights)
        return Voxels(np.frombuffer(self._points).reshape(len(weights) or 1, -1), weights)

    def _append(self, points: np.ndarray, weights: np.ndarray) -> None:
        self._points += points.reshape(-1).data
        self._weights += weights.data
        self._ends.append(self._ends[-1] + len(weights))

    def _thin(self, points: np.ndarray, weights: np.ndarray | None) -> None:
        if not len(points):
            return
        origin = middle(points)[:3]
        means, sums = voxelise(points, self.size, weights, origin)
        means[:, :3] += origin
        self._append(means, sums)
        if sums.sum() < (len(points) if weights is None else weights.sum()):
            # Where most of a chunk is filler at zero, it is the real points that lie out of reach.
            far = np.abs(points[:, :3] - origin).sum(1) >= REACH * self.size
            self._append(points[far], np.ones(far.sum()) if weights is None else weights[far])


def _joined(parts: list[Voxels]) -> Voxels:
    return Voxels(*map(np.concatenate, zip(*parts, strict=True)))
