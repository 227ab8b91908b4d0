"""The change cloud: points with `change_mm` and `lod_mm`, in any format that holds fields."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .cloud import Cloud
from .formats import open_stream, writer_for
from .formats.stream import Chunk, Stream, slices
from .output import atomic_output

CHANGE, LOD, SEEN = "change_mm", "lod_mm", "seen"


def write_fields(path: Path, cloud: Cloud, fields: Mapping[str, np.ndarray]) -> list[str]:
    """A cloud in memory with named (N,) fields. Gives what the format could not hold."""
    if path.suffix.lower() == ".ply":  # CloudCompare loads no other property unasked
        fields = {f"scalar_{name}": values for name, values in fields.items()}

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        for rows in slices(len(cloud.points)):
            yield Chunk(cloud.points[rows], {name: each[rows] for name, each in fields.items()})

    stream = replace(Stream.of(cloud), read=read, attributes=[*fields], transform=np.eye(4))
    with atomic_output(path) as temporary:
        return writer_for(temporary)(stream, temporary)


def is_change_cloud(path: Path) -> bool:
    return {CHANGE, LOD} <= _spellings(open_stream(path)).keys()


def read_change_cloud(path: Path) -> tuple[Cloud, dict[str, np.ndarray]]:
    """Its points, and those of the three (N,) fields that it has."""
    names = _spellings(stream := open_stream(path))
    chunks = [chunk.valid() for chunk in stream.chunks(names.values())]
    points = np.concatenate([chunk.points for chunk in chunks])
    fields = {
        name: np.concatenate([chunk.attributes[spelled] for chunk in chunks])
        for name, spelled in names.items()
    }
    return Cloud(points, None, stream.metres_per_unit, stream.crs, path), fields


def _spellings(stream: Stream) -> dict[str, str]:
    """In PLY and E57, a field's name has a prefix."""
    bare = {name.removeprefix("scalar_").rpartition(":")[2]: name for name in stream.attributes}
    return {name: bare[name] for name in (CHANGE, LOD, SEEN) if name in bare}
