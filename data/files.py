"""Reading and writing clouds, whatever the format."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from .cloud import Cloud, bounds
from .errors import InputError
from .formats import open_stream, writer_for
from .formats.stream import Stream
from .output import atomic_output, check_output
from .rigid import require_rigid

MAX_POINTS = 500_000_000  # 12 GB of coordinates


def read_cloud(path: str | Path, scan: int | None = None, columns: str | None = None) -> Cloud:
    """The valid points of a file: of scan number `scan` (from 0), or of all its scans."""
    stream = open_stream(Path(path), scan, columns)
    buffer = bytearray()  # grows in place, where joining a list of chunks would need twice the room
    for points in valid_chunks(stream):
        buffer += points.reshape(-1).data
    return cloud_of(stream, np.frombuffer(buffer, dtype=np.float64).reshape(-1, 3))


def valid_chunks(stream: Stream) -> Iterator[np.ndarray]:
    """A file's valid points, (N, 3) at a time."""
    _require_room(stream, stream.records or 0)
    count = 0
    for chunk in stream.chunks(attributes=()):
        points = np.ascontiguousarray(chunk.valid().points)
        _require_room(stream, count := count + len(points))
        yield points


def cloud_of(stream: Stream, points: np.ndarray) -> Cloud:
    """(N, 3) points that were read from `stream`, with what the file says about them."""
    box = bounds(points[:: len(points) // 100_000 + 1])
    scanner = stream.scanner(stream.scans[0], box) if len(stream.scans) == 1 else None
    pose = None if scanner is None else stream.poses[stream.scans[0]]
    return Cloud(
        points,
        scanner,
        stream.metres_per_unit,
        stream.crs,
        stream.path,
        stream.scan,
        stream.columns,
        stream.unit_assumed,
        None if pose is None else pose[:3, 1].copy(),
    )


def write_moved(
    source: Cloud | str | Path,
    transform: np.ndarray,
    output: str | Path,
    *,
    target: Cloud | str | Path | None = None,
    scan: int | None = None,
    columns: str | None = None,
) -> list[str]:
    """Stream the file behind `source` to `output`, moved by a 4x4 exactly as given.

    The output has the CRS of `target`, if there is a target, and else its own. `scan` picks a scan
    where `source` is a path, and `columns` speaks for the paths of text files. Returns the names of
    what the output's format could not hold.
    """
    stream = replace(_stream_of(source, scan, columns), transform=require_rigid(transform))
    inputs = [stream.path]
    if target is not None:
        frame = target if isinstance(target, Cloud) else open_stream(Path(target), None, columns)
        stream = replace(stream, crs=frame.crs)
        inputs.append(frame.path)
    check_output(output, inputs, cloud=True)
    with atomic_output(output) as temporary:
        return writer_for(temporary)(stream, temporary)


def write_points(path: str | Path, points: np.ndarray) -> None:
    """Write bare (N, 3) points in the format that the extension names."""
    write_moved(Cloud(points), np.eye(4), path)


def _stream_of(source: Cloud | str | Path, scan: int | None, columns: str | None) -> Stream:
    if not isinstance(source, Cloud):
        return open_stream(Path(source), scan, columns)
    if source.path is not None:
        return open_stream(source.path, source.scan, source.columns)
    return Stream.of(source)


def _require_room(stream: Stream, count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"{stream.path}: over the limit of {MAX_POINTS:,} points; thin it first")
