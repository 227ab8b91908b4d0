"""Reading a scan in memory that follows the site's size, not the file's."""

from collections import deque
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from ...data import Cloud
from ...data.files import cloud_of, valid_chunks
from ...data.formats import open_stream
from ...data.formats.stream import Stream
from ...data.mesh import sample_faces
from ...data.reading import reading
from ..geometry.voxels import REACH, Voxels, choose_voxel, middle, sample, voxelise

HELD_WHOLE = 3_000_000  # points
SAMPLED = 1_500_000  # points at most
ON_FACES = 1_000_000  # points on a mesh, unless it has more vertices
DETAIL = 1 / 8  # of the working voxel that suits the scan


@dataclass(frozen=True, eq=False, kw_only=True)
class Condensed(Cloud):
    """A scan too large to hold. Its `points` are an even sample, and `parts` sum them all."""

    parts: list[Voxels]  # in the file's coordinates; a voxel may be in several
    size: float  # of the largest voxels
    count: int


def load(path: str | Path, scan: int | None = None, columns: str | None = None) -> Cloud:
    """`read_cloud`, but a large file is condensed while it is read, and a mesh is sampled."""
    stream = open_stream(Path(path), scan, columns)
    if stream.triangles:
        with reading(Path(path)):
            return cloud_of(stream, _surface(stream, stream.triangles()))
    chunks, head, count = valid_chunks(stream), deque[np.ndarray](), 0
    for points in chunks:
        head.append(points)
        if (count := count + len(points)) > HELD_WHOLE:
            break
    else:
        return cloud_of(stream, np.concatenate([np.empty((0, 3)), *head]))
    sampler, sums, measured = _Sampler(stream.records or 0), _Sums(0.0), 0
    for points in head:
        sampler.add(points)
    for points in chain((head.popleft() for _ in range(len(head))), map(sampler.add, chunks)):
        if sampler.seen > 1.5 * measured:  # the site grows as more of it is read
            sums.size = max(sums.size, DETAIL * choose_voxel([sampler.points]))
            measured = sampler.seen
        sums.add(points)
    cloud = cloud_of(stream, sampler.points)
    return Condensed(**vars(cloud), parts=sums.parts, size=sums.size, count=sampler.seen)


def point_count(cloud: Cloud) -> int:
    return cloud.count if isinstance(cloud, Condensed) else len(cloud.points)


def voxels_of(cloud: Cloud, size: float, origin: np.ndarray) -> Voxels:
    """`voxelise`, on all of a scan's points. Any intensity is a fourth column."""
    if not isinstance(cloud, Condensed):
        lit = cloud.points if cloud.intensity is None else np.c_[cloud.points, cloud.intensity]
        return voxelise(lit, size, origin=origin)
    parts = cloud.parts
    if cloud.size > size:  # beside a far smaller scan, more detail is needed than was kept
        assert cloud.path is not None
        sums = _Sums(size / 2)
        for points in valid_chunks(open_stream(cloud.path, cloud.scan, cloud.columns)):
            sums.add(points)
        parts = sums.parts
    means, weights = _joined([voxelise(points, size, weights, origin) for points, weights in parts])
    return voxelise(means, size, weights)


def _surface(stream: Stream, triangles: np.ndarray) -> np.ndarray:
    """(N, 3) points on the faces of a mesh, the same each time, and any vertices of no face."""
    vertices = np.concatenate([np.empty((0, 3)), *(c.points for c in stream.chunks(attributes=()))])
    loose = np.ones(len(vertices), bool)
    loose[triangles] = False
    count = int(min(max(ON_FACES, len(vertices)), HELD_WHOLE) * (~loose).sum() / max(len(loose), 1))
    on_faces = sample_faces(vertices, triangles, count, np.random.default_rng(0))
    points = np.r_[on_faces, vertices[loose]] if len(on_faces) else vertices
    return points[np.isfinite(points).all(axis=1)]


class _Sampler:
    """An even sample of a stream, which may be longer than `expected`."""

    def __init__(self, expected: int) -> None:
        self.seen, self._stride, self._kept = 0, expected // SAMPLED + 1, np.empty((SAMPLED, 3))

    @property
    def points(self) -> np.ndarray:
        return self._kept[: self.seen // self._stride]

    def add(self, points: np.ndarray) -> np.ndarray:
        """Passes the (N, 3) points on."""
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
        self.parts: list[Voxels] = []

    def add(self, points: np.ndarray) -> None:
        self._thin(points, None)
        if self._rows() > self._room:
            held, self.parts = _joined(self.parts), []
            self._thin(*held)
            self._room = max(self._room, 2 * self._rows())

    def _rows(self) -> int:
        return sum(len(part.weights) for part in self.parts)

    def _thin(self, points: np.ndarray, weights: np.ndarray | None) -> None:
        if not len(points):
            return
        origin = middle(points)
        means, sums = voxelise(points, self.size, weights, origin)
        self.parts.append(Voxels(np.add(means, origin, out=means), sums))
        if sums.sum() < (len(points) if weights is None else weights.sum()):
            # Where most of a chunk is filler at zero, it is the real points that lie out of reach.
            far = np.abs(points - origin).sum(1) >= REACH * self.size
            self.parts.append(
                Voxels(points[far], np.ones(far.sum()) if weights is None else weights[far])
            )


def _joined(parts: list[Voxels]) -> Voxels:
    return Voxels(*map(np.concatenate, zip(*parts, strict=True)))
