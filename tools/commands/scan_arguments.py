"""What can be wrong with the scans that a command names, found before the slow imports."""

from collections.abc import Sequence
from pathlib import Path

from ...data import InputError
from ...data.formats import open_stream
from ...data.formats.stream import Stream
from ...data.matrix import is_matrix

ScanFile = tuple[Path, int | None, str | None]  # with its `--scan` and `--columns`


def check_scans(files: Sequence[ScanFile]) -> list[Stream]:
    streams = []
    for path, scan, columns in files:
        if is_matrix(path):
            raise InputError(f"{path}: is a matrix, not a point cloud (are the arguments swapped?)")
        streams.append(open_stream(path, scan, columns))
    for chosen in {columns for _, _, columns in files if columns}:
        check_columns([path for path, _, columns in files if columns == chosen])
    return streams


def check_columns(paths: Sequence[Path]) -> None:
    """`--columns` must speak for one of these files, or it would be ignored without a word."""
    try:
        if any(open_stream(path).format == "text" for path in paths):
            return
    except InputError:  # unreadable without it, as a PTS with unusual columns may be too
        return
    raise InputError("--columns is for text files; other formats say where x, y and z are")
