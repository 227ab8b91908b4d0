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


def open_stream(path: Path, scan: int | None = None, columns: str | None = None) -> Stream:
    """`columns` is for text. Formats that name their own coordinates leave it unused."""
    with reading(path):
        if path.suffix.lower() not in READ:
            raise ContentError(f"unknown kind of file; clouds are read from {' '.join(READ)}")
        name = READ[path.suffix.lower()]
        options = {"columns": columns} if columns is not None and name in ("text", "leica") else {}
        stream = import_module(f".{name}", __name__).open_stream(path, **options)
        if scan is not None and scan not in stream.scans:
            raise ContentError(f"has no scan {scan}: it holds {len(stream.scans)}, numbered from 0")
        return replace(stream, scan=scan, columns=columns)


def writer_for(path: Path) -> Callable[[Stream, Path], list[str]]:
    """The function that writes a stream to `path` and names what it had to leave out."""
    suffix = path.suffix.lower()
    if suffix not in WRITTEN:
        raise InputError(f"{path}: clouds are written as {' '.join(WRITTEN)}")
    if path.name.lower().endswith(".copc.laz"):
        raise InputError(f"{path}: COPC is read but not written; use plain .laz")
    return import_module(f".{WRITTEN[suffix]}", __name__).write
