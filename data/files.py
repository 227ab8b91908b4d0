"""Reading and writing clouds, whatever the format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from .cloud import Cloud, bounds
from .errors import InputError
from .formats import open_stream, writer_for
from .formats.intensity import INTENSITY, varies, with_chunks
from .formats.stream import Chunk, Stream
from .output import atomic_output, check_output
from .rigid import require_rigid

MAX_POINTS = 500_000_000  # 12 GB of coordinates


def read_cloud(
    path: str | Path, scan: int | None = None, columns: str | None = None, intensity: bool = True
) -> Cloud:
    """The valid points of a file: of scan number `scan` (from 0), or of all its scans."""
    stream = open_stream(Path(path), scan, columns)
    return cloud_of(stream, gathered(stream, joined, intensity))


def gathered[T](stream: Stream, gather: Callable[[Iterator[Cloud]], T], intensity: bool) -> T:
    """What `gather` makes of a file's valid points, which it gets a piece at a time."""
    _require_room(stream, stream.records or 0)
    return with_chunks(stream, lambda _, chunks: gather(_pieces(stream, chunks)), intensity)


def joined(pieces: Iterable[Cloud]) -> Cloud:
    # These grow in place, where joining a list of pieces would need twice the room.
    points, values = bytearray(), bytearray()
    for piece in pieces:
        points += piece.points.reshape(-1).data
        if piece.intensity is not None:
            values += piece.intensity.data
    intensity = np.frombuffer(values, np.float32) if values else None
    return Cloud(np.frombuffer(points, np.float64).reshape(-1, 3), intensity=intensity)


def valid_chunks(stream: Stream) -> Iterator[np.ndarray]:
    """A file's valid points, (N, 3) at a time."""
    return (np.ascontiguousarray(c.valid().points) for c in stream.chunks(attributes=()))


def cloud_of(stream: Stream, read: Cloud) -> Cloud:
    """What was read from `stream`, with what the file says about it."""
    points, values = read.points, read.intensity
    box = bounds(points[:: len(points) // 100_000 + 1])
    scanner = stream.scanner(stream.scans[0], box) if len(stream.scans) == 1 else None
    pose = None if scanner is None else stream.poses[stream.scans[0]]
    return replace(
        read,
        scanner=scanner,
        metres_per_unit=stream.metres_per_unit,
        crs=stream.crs,
        path=stream.path,
        scan=stream.scan,
        columns=stream.columns,
        unit_assumed=stream.unit_assumed,
        heading=None if pose is None else pose[:3, 1].copy(),
        intensity=values if varies(values) else None,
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


def write_points(path: str | Path, points: np.ndarray, intensity: np.ndarray | None = None) -> None:
    """Write (N, 3) points, and any (N,) intensity, in the format that the extension names."""
    write_moved(Cloud(points, intensity=intensity), np.eye(4), path)


def _stream_of(source: Cloud | str | Path, scan: int | None, columns: str | None) -> Stream:
    if not isinstance(source, Cloud):
        return open_stream(Path(source), scan, columns)
    if source.path is not None:
        return open_stream(source.path, source.scan, source.columns)
    return Stream.of(source)


def _pieces(stream: Stream, chunks: Iterable[Chunk]) -> Iterator[Cloud]:
    count = 0
    for chunk in map(Chunk.valid, chunks):
        _require_room(stream, count := count + len(chunk.points))
        yield Cloud(np.ascontiguousarray(chunk.points), intensity=chunk.attributes.get(INTENSITY))


def _require_room(stream: Stream, count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"{stream.path}: over the limit of {MAX_POINTS:,} points; thin it first")
