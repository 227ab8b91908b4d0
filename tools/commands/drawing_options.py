"""What can be wrong with a request for a picture or a report, found before the long work."""

import math
from collections.abc import Iterable
from pathlib import Path

from ...data import InputError, check_output

TOLERANCE_MM = 10.0


def check_png(path: str | Path, inputs: Iterable[str | Path | None]) -> None:
    _check_named(path, inputs, "picture", (".png",))


def check_report(
    path: str | Path, inputs: Iterable[str | Path | None], tolerance_mm: float
) -> None:
    if not 0 < tolerance_mm < math.inf:
        raise InputError("the tolerance must be a number of millimetres, more than 0")
    _check_named(path, inputs, "report", (".html", ".htm"))


def _check_named(
    path: str | Path, inputs: Iterable[str | Path | None], kind: str, suffixes: tuple[str, ...]
) -> None:
    """The extension is insisted on, so that a slip cannot write over some other scan."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{path}: a {kind}'s name must end in {suffixes[0]}")
    check_output(path, inputs)
