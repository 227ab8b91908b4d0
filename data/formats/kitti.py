"""KITTI Velodyne sweeps: bare float32 records of x, y, z and reflectance."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..reading import ContentError
from .records import binary_chunks
from .stream import Chunk, Stream

_RECORD = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])
_FARTHEST = 1e5  # metres; the bytes of other files, read as floats, go far beyond


def open_stream(path: Path) -> Stream:
    count, rest = divmod(path.stat().st_size, _RECORD.itemsize)
    x, y, z, intensity = np.fromfile(path, "<f4", 4 * min(count, 1000)).reshape(-1, 4).T
    # With five values a point, as in nuScenes, negative coordinates turn up as reflectances.
    if rest or (np.abs([x, y, z]) > _FARTHEST).any() or (intensity < 0).any():
        raise ContentError("truncated, or not a KITTI file of four float32 values a point")

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        return binary_chunks(path, 0, _RECORD, count, attributes)

    return Stream(
        path, "KITTI", read, ["intensity"], [count], metres_per_unit=1.0, unit_assumed=True
    )
