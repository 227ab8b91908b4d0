"""What every reader gives and every writer takes: a file's records, a chunk at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import Cloud
from ..crs import Crs
from ..errors import InputError
from ..reading import reading
from ..rigid import move_points
from .names import directions

CHUNK_POINTS = 500_000


@dataclass(frozen=True)
class Chunk:
    points: np.ndarray  # (N, 3) float64, not finite where the scanner had no return
    attributes: dict[str, np.ndarray] = field(default_factory=dict)  # (N,) or (N, K) each
    scan: int = 0
    raw: Any = None  # the records as stored, for a writer of the same format

    def has_position(self) -> np.ndarray:
        """(N,) bool."""
        finite = np.isfinite(self.points)
        return finite[:, 0] & finite[:, 1] & finite[:, 2]  # faster than `all(axis=1)`

    def valid(self) -> "Chunk":
        """Without the records that have no position."""
        if np.isfinite(self.points).all():
            return self
        keep = self.has_position()
        attributes = {name: values[keep] for name, values in self.attributes.items()}
        return Chunk(self.points[keep], attributes, self.scan)

    @np.errstate(invalid="ignore")
    def moved(self, transform: np.ndarray) -> "Chunk":
        """Moved by a 4x4, with normals and waveform directions turned."""
        if np.array_equal(transform, np.eye(4)):
            return self
        attributes, turn = dict(self.attributes), np.c_[transform[:3, :3], np.zeros(3)]
        numeric = [name for name, values in attributes.items() if values.dtype != object]
        for names in directions(numeric):
            turned = move_points(turn, np.stack([attributes[name] for name in names], axis=1))
            for name, values in zip(names, turned.T, strict=True):
                attributes[name] = cast(values, attributes[name].dtype)
        return replace(self, points=move_points(transform, self.points), attributes=attributes)


@dataclass(frozen=True)
class Stream:
    """An opened file. `read(scans, attributes)` yields at least those attributes of those scans."""

    path: Path | None
    format: str
    read: Callable[[Sequence[int], Collection[str]], Iterator[Chunk]]
    attributes: Sequence[str] = ()
    counts: Sequence[int] | None = None  # records in each scan, where the header says
    poses: Sequence[np.ndarray | None] = (None,)  # each scan's 4x4 file-from-scanner, if known
    crs: Crs | None = None
    metres_per_unit: float | None = None
    header: Any = None  # for a writer of the same format
    extras: Sequence[str] = ()  # names of what only such a writer keeps, such as "faces"
    scan: int | None = None  # the one scan to read; None for all
    columns: str | None = None  # what the user said the columns of a text file are
    transform: np.ndarray | None = None  # 4x4, applied while reading

    @classmethod
    def of(cls, cloud: Cloud) -> "Stream":
        points = np.asarray(cloud.points, dtype=np.float64)
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"points must have shape (N, 3), not {points.shape}")
        pose = None
        if cloud.scanner is not None:
            pose = np.eye(4)
            pose[:3, 3] = cloud.scanner

        def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
            return (Chunk(points[rows]) for rows in slices(len(points)))

        return cls(None, "array", read, (), [len(points)], [pose], cloud.crs, cloud.metres_per_unit)

    @property
    def scans(self) -> Sequence[int]:
        return range(len(self.poses)) if self.scan is None else [self.scan]

    @property
    def records(self) -> int | None:
        return None if self.counts is None else sum(self.counts[scan] for scan in self.scans)

    def scanner(self, scan: int, box: np.ndarray) -> np.ndarray | None:
        """Where a scan with these (2, 3) bounds was taken, unless its pose is just a far offset."""
        pose = self.poses[scan]
        if pose is None or not np.isfinite(box).all():
            return None
        distance = np.linalg.norm(pose[:3, 3] - pose[:3, 3].clip(*box))
        return pose[:3, 3].copy() if distance <= 5 * np.linalg.norm(box[1] - box[0]) else None

    def moved_pose(self, scan: int) -> np.ndarray | None:
        pose = self.poses[scan]
        return pose if pose is None or self.transform is None else self.transform @ pose

    def chunks(self, attributes: Collection[str] | None = None) -> Iterator[Chunk]:
        """The records in the file's order, with the named attributes or all of them."""
        with reading(self.path) if self.path else nullcontext():
            for chunk in self.read(
                self.scans, self.attributes if attributes is None else attributes
            ):
                yield chunk if self.transform is None else chunk.moved(self.transform)


def slices(count: int, size: int | None = None) -> Iterator[slice]:
    size = size or CHUNK_POINTS
    return (slice(at, min(at + size, count)) for at in range(0, count, size))


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`astype`, but rounding and clipping where floats become integers."""
    if values.dtype.kind == "f" and dtype.kind in "iu":
        values = np.nan_to_num(values).round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)
