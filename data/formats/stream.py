"""What every reader gives and every writer takes: a file's records, a chunk at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import Cloud
from ..crs import Crs
from ..errors import InputError
from ..mesh import triangulate
from ..reading import reading
from ..rigid import move_points
from .names import canonical, directions

CHUNK_POINTS = 500_000
_NO_DATA = 1e30  # programs mark a missing coordinate by the largest float, 3.4e38
SCAN_GRID = "the grid of rows and columns"  # its name among the extras


@dataclass(frozen=True)
class Chunk:
    points: np.ndarray  # (N, 3) float64, not finite where the scanner had no return
    attributes: dict[str, np.ndarray] = field(default_factory=dict)  # (N,) or (N, K) each
    scan: int = 0
    raw: Any = None  # the records as stored, for a writer of the same format
    withheld: np.ndarray | None = None  # (N,) bool: deleted from the scan, yet still in its file

    def has_position(self) -> np.ndarray:
        """(N,) bool."""
        near = np.abs(self.points) < _NO_DATA
        return near[:, 0] & near[:, 1] & near[:, 2]  # faster than `all(axis=1)`

    def valid(self) -> "Chunk":
        """Without the records that have no position or are withheld."""
        farthest = max(-self.points.min(initial=0), self.points.max(initial=0))
        if self.withheld is None and farthest < _NO_DATA:  # NaN fails this too
            return self
        keep = (
            self.has_position() if self.withheld is None else self.has_position() & ~self.withheld
        )
        attributes = {name: values[keep] for name, values in self.attributes.items()}
        return Chunk(self.points.compress(keep, axis=0), attributes, self.scan)

    @np.errstate(invalid="ignore", over="ignore")
    def moved(self, transform: np.ndarray) -> "Chunk":
        """Moved by a 4x4, with normals and waveform directions turned."""
        if np.array_equal(transform, np.eye(4)):
            return self
        attributes, turn = dict(self.attributes), np.c_[transform[:3, :3], np.zeros(3)]
        numeric = [name for name, values in attributes.items() if values.dtype != object]
        for names in directions(numeric):
            vectors = np.column_stack([attributes[name] for name in names])
            if vectors.shape[1] < 3:
                continue
            turned = vectors.astype(np.float64)  # PCL pads a normal to four values
            turned[:, :3] = move_points(turn, turned[:, :3])
            for name, values in zip(names, turned.T if names[1:] else [turned], strict=False):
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
    unit_assumed: bool = False  # the unit is the format's custom, which a user may overrule
    notes: Sequence[str] = ()  # what a user should know of how the file is read
    # The coordinates that stand for no return where they are repeated; None if none do.
    no_return: np.ndarray | None = field(default_factory=lambda: np.zeros(3))
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # as the file states
    grid_rows: Sequence[int] | None = None  # of each scan, where points come column by column
    triangles: Callable[[], np.ndarray] | None = None  # (T, 3) rows of the records, for a mesh

    @classmethod
    def of(cls, cloud: Cloud) -> "Stream":
        points = np.asarray(cloud.points, dtype=np.float64)
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"points must have shape (N, 3), not {points.shape}")
        values = {} if cloud.intensity is None else {"intensity": np.asarray(cloud.intensity, "f4")}
        if any(column.shape != (len(points),) for column in values.values()):
            raise InputError(
                f"intensity must have one value for each of the {len(points):,} points"
            )
        pose = None
        if cloud.scanner is not None:
            pose = np.eye(4)
            pose[:3, 3] = cloud.scanner

        def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
            for rows in slices(len(points)):
                yield Chunk(points[rows], {name: column[rows] for name, column in values.items()})

        crs, unit = cloud.crs, cloud.metres_per_unit
        return cls(None, "array", read, [*values], [len(points)], [pose], crs, unit, no_return=None)

    def as_mesh(self, polygons: Callable[[], Iterable[np.ndarray]]) -> "Stream":
        """With faces, in groups of (P, K) corners. Vertices at the origin are true ones."""
        return replace(
            self, triangles=lambda: triangulate(polygons(), self.records or 0), no_return=None
        )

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
        wanted = self.attributes if attributes is None else attributes
        flags = [name for name in self.attributes if canonical(name) == "withheld"]
        with reading(self.path) if self.path else nullcontext():
            chunks = self.read(self.scans, list(dict.fromkeys([*wanted, *flags])))
            if self.no_return is not None:
                chunks = mark_no_returns(chunks, self.no_return)
            for chunk in chunks:
                flag = chunk.attributes.get(flags[0]) if flags else None
                if flag is not None and flag.ndim == 1 and (withheld := flag == 1).any():
                    chunk = replace(chunk, withheld=withheld)
                yield chunk if self.transform is None else chunk.moved(self.transform)

    def positions(self) -> Iterator[np.ndarray]:
        """(N, 3) at a time, of all that an output can hold, which includes withheld points."""
        return (replace(c, withheld=None).valid().points for c in self.chunks(attributes=()))


def mark_no_returns(
    chunks: Iterable[Chunk], origin: np.ndarray, lone: bool = False
) -> Iterator[Chunk]:
    """Take the position from records at `origin` (3,), where scanners put a beam with no return.

    One such record may be a true point, as a model's corner is, unless `lone` says otherwise.
    """
    seen = int(lone)
    for chunk in chunks:
        rows = np.flatnonzero(chunk.points[:, 0] == origin[0])
        rows = rows[(chunk.points[rows, 1] == origin[1]) & (chunk.points[rows, 2] == origin[2])]
        if (seen := seen + len(rows)) > 1:
            chunk.points[rows] = np.nan
        yield chunk


def slices(count: int, size: int | None = None) -> Iterator[slice]:
    size = size or CHUNK_POINTS
    return (slice(at, min(at + size, count)) for at in range(0, count, size))


@np.errstate(invalid="ignore", over="ignore")
def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`astype`, but rounding and clipping where floats become integers."""
    if values.dtype.kind == "f" and dtype.kind in "iu":
        values = np.nan_to_num(values).round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)
