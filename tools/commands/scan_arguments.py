"""What can be wrong with the scans that a command names, found before the slow imports."""

from collections.abc import Iterable
from pathlib import Path

from ...data import InputError
from ...data.formats import open_stream
from ...data.matrix import is_matrix


def check_scans(files: Iterable[tuple[Path, int | None, str | None]]) -> None:
    """Each is a path, the scan to pick from it and its `--columns`, as `open_stream` takes them."""
    unused, used = set[str | None](), set[str | None]()
    for path, scan, columns in files:
        if is_matrix(path):
            raise InputError(f"{path}: is a matrix, not a point cloud (are the arguments swapped?)")
        (used if open_stream(path, scan, columns).format == "text" else unused).add(columns)
    if unused - used - {None}:
        raise InputError("--columns is for text files; other formats say where x, y and z are")
