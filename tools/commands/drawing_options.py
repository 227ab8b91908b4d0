"""The options of pictures and reports, and what can be wrong with them before the long work."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from ...data import InputError, check_output

TOLERANCE_MM = 10.0

Title = Annotated[str | None, Option("--title", help="The report's heading.")]
Details = Annotated[
    list[str] | None,
    Option(
        "--detail",
        metavar="NAME=TEXT",
        help="A line under the report's heading, such as Client=Acme. May be repeated.",
    ),
]
ScaleMm = Annotated[float | None, Option("--scale-mm", help="Where the colours of change end.")]


def parse_details(texts: Iterable[str] | None) -> dict[str, str]:
    """A name that is given twice keeps both its texts."""
    details: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f"--detail takes NAME=TEXT, such as Client=Acme, not {text!r}")
        details[name] = f"{details[name]}; {value}" if name in details else value
    return details


def check_wanted(report: Path | None, title: str | None, details: list[str] | None) -> None:
    if (title or details) and not report:
        raise InputError("--title and --detail are for a report, so they need --report")


def check_png(path: str | Path, inputs: Iterable[str | Path | None]) -> None:
    _check_named(path, inputs, "picture", (".png",))


def check_scale(scale_mm: float | None) -> None:
    if scale_mm is not None and not 0 < scale_mm < math.inf:
        raise InputError("the colour scale must be a number of millimetres, more than 0")


def check_report(
    path: str | Path, inputs: Iterable[str | Path | None], tolerance_mm: float = TOLERANCE_MM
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
