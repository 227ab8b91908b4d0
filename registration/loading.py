"""Reading a scan in memory that follows the site's size, not the file's."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from ..data import Cloud
from ..data.files import cloud_of, valid_chunks
from ..data.formats import open_stream
from .voxels import REACH, Voxels, choose_voxel, middle, sample, voxelise

HELD_WHOLE = 3_000_000  # points
SAMPLED = 2_000_000  # points at most, and at least half as many
DETAIL = 1 / 8  # of the working voxel that suits the scan


@dataclass(frozen=True, eq=False, kw_only=True)
class Condensed(Cloud):
    """A scan too large to hold. Its `points` are an even sample, and `voxels` sum them all."""

    voxels: Voxels  # in the file's coordinates; one voxel may have several rows
    size: float  # of the largest of them
    count: int


def load(path: str | Path, scan: int | None = None) -> Cloud:
    """`read_cloud`, but a large file is condensed while it is read."""
    stream = open_stream(Path(path), scan)
    chunks, head, count = valid_chunks(stream), [np.empty((0, 3))], 0
    for points in chunks:
        head.append(points)
        if (count := count + len(points)) > HELD_WHOLE:
            break
    else:
        return cloud_of(stream, np.concatenate(head))
    sampler, sums = _Sampler(), _Sums()
    for points in chain([np.concatenate(head)], chunks):
        head.clear()
        if sampler.add(points) or not sums.size:
            sums.size = max(sums.size, DETAIL * choose_voxel([sampler.points()]))
        sums.add(points)
    cloud = cloud_of(stream, sampler.points())
    return Condensed(**vars(cloud), voxels=sums.voxels(), size=sums.size, count=sampler.seen)


def point_count(cloud: Cloud) -> int:
    return cloud.count if isinstance(cloud, Condensed) else len(cloud.points)


def voxels_of(cloud: Cloud, size: float, origin: np.ndarray) -> Voxels:
    """`voxelise`, on all of a scan's points."""
    if not isinstance(cloud, Condensed):
        return voxelise(cloud.points, size, origin=origin)
    voxels = cloud.voxels
    if cloud.size > size:  # beside a far smaller scan, more detail is needed than was kept
        assert cloud.path is not None
        voxels = _Sums(size).of(valid_chunks(open_stream(cloud.path, cloud.scan)))
    return voxelise(voxels.points, size, voxels.weights, origin)


class _Sampler:
    """An even sample of a stream whose length is not known."""

    def __init__(self) -> None:
        self.parts: list[np.ndarray] = []
        self.seen, self.stride = 0, 1

    def add(self, points: np.ndarray) -> bool:
        """Gives whether the stream has doubled, so that the sample was halved."""
        before, self.seen = self.seen, self.seen + len(points)
        self.parts.append(sample(points, self.seen // self.stride - before // self.stride))
        if halved := self.seen > SAMPLED * self.stride:
            self.stride *= 2
            self.parts = [sample(self.points(), self.seen // self.stride)]
        return halved

    def points(self) -> np.ndarray:
        self.parts = [np.concatenate(self.parts)]
        return self.parts[0]


class _Sums:
    """Each chunk is thinned alone, which stays in a CPU's cache, and they are merged seldom."""

    def __init__(self, size: float = 0.0) -> None:
        self.size, self.room = size, HELD_WHOLE
        self.parts: list[Voxels] = []

    def of(self, chunks: Iterable[np.ndarray]) -> Voxels:
        for points in chunks:
            self.add(points)
        return self.voxels()

    def add(self, points: np.ndarray) -> None:
        self._thin(points, None)
        if sum(len(part.weights) for part in self.parts) > self.room:
            held, self.parts = self.voxels(), []
            self._thin(*held)
            self.room = max(self.room, 2 * sum(len(part.weights) for part in self.parts))

    def voxels(self) -> Voxels:
        return Voxels(*map(np.concatenate, zip(*self.parts, strict=True)))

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
