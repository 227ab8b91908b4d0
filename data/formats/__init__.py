"""One module a format, each with `open_stream(path)` and, if it is written, `write(stream, path)`.

A module is imported on first use, because its library is slow to load.
"""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from ..errors import InputError
from ..reading import ContentError, reading
from .stream import Stream

WRITTEN = {
    ".las": "las",
    ".laz": "las",
    ".e57": "e57",
    ".ply": "ply",
    ".pcd": "pcd",
    ".xyz": "text",
    ".txt": "text",
    ".csv": "text",
    ".tsv": "text",
    ".asc": "text",
}
READ = WRITTEN | {".ptx": "leica", ".pts": "leica", ".off": "off", ".bin": "kitti"}


def open_stream(path: Path, scan: int | None = None) -> Stream:
    with reading(path):
        if path.suffix.lower() not in READ:
            raise ContentError(f"unknown kind of file; clouds are read from {' '.join(READ)}")
        stream = import_module(f".{READ[path.suffix.lower()]}", __name__).open_stream(path)
        if scan is not None and scan not in stream.scans:
            raise ContentError(f"has no scan {scan}: it holds {len(stream.scans)}, numbered from 0")
        return replace(stream, scan=scan)


def writer_for(path: Path) -> Callable[[Stream, Path], list[str]]:
    """The function that writes a stream to `path` and names what it had to leave out."""
    suffix = path.suffix.lower()
    if suffix not in WRITTEN:
        raise InputError(f"{path}: clouds are written as {' '.join(WRITTEN)}")
    if path.name.lower().endswith(".copc.laz"):
        raise InputError(f"{path}: COPC is read but not written; use plain .laz")
    return import_module(f".{WRITTEN[suffix]}", __name__).write
