"""Each format has a module with `open_stream(path)` and, if it is written, one with `write`.

A module is imported on first use, because its library is slow to load.
"""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..errors import InputError
from ..reading import ContentError, import_error, reading
from .stream import Stream

_SHARED = {".ply": "ply", ".pcd": "pcd"} | dict.fromkeys(
    (".xyz", ".txt", ".csv", ".tsv", ".asc"), "text"
)
WRITTEN = {".las": "las_writer", ".laz": "las_writer", ".e57": "e57_writer"} | _SHARED
READ = {".las": "las", ".laz": "las", ".e57": "e57"} | _SHARED
READ |= {".ptx": "leica", ".pts": "leica", ".off": "off", ".bin": "kitti"}


def open_stream(path: Path, scan: int | None = None, columns: str | None = None) -> Stream:
    """`columns` is for text. Formats that name their own coordinates leave it unused."""
    with reading(path):
        if path.suffix.lower() not in READ:
            raise ContentError(f"unknown kind of file; clouds are read from {' '.join(READ)}")
        name = READ[path.suffix.lower()]
        options = {"columns": columns} if name in ("text", "leica") else {}
        stream = _module(name, path).open_stream(path, **options)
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
    return _module(WRITTEN[suffix], path).write


def _module(name: str, path: Path) -> ModuleType:
    try:
        return import_module(f".{name}", __name__)
    except (ImportError, OSError) as error:
        raise import_error(path, error) from error
