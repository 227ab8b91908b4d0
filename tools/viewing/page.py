"""One self-contained HTML page from a Jinja template, with all text escaped."""

import re
from base64 import b64encode
from collections.abc import Mapping
from datetime import date
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from ...data import Crs, atomic_output
from ...data.units import unit_name

FIGURE_DPI = 130
NUMBER = re.compile(r"[(~]?[-+]?[\d,.]+[%)]?|-?")  # a cell that must not be broken across lines


def _data_url(figure: Figure) -> str:
    png = BytesIO()
    figure.savefig(png, format="png", dpi=FIGURE_DPI, bbox_inches="tight")
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["data_url"] = _data_url
_TEMPLATES.tests["figure"] = lambda cell: NUMBER.fullmatch(str(cell)) is not None


def write_page(
    template: str,
    path: str | Path,
    *,
    title: str | None = None,
    details: Mapping[str, str] | None = None,
    crs: str | None = None,
    **values: Any,
) -> None:
    """`template` is a path under `tools`. Name files by `Path.name`, never with their folders.

    The user's `title` and `details` of the job head the page, with the date and the version.
    `crs` is from `describe_crs`.
    """
    rows = [*(details or {}).items(), *[("Coordinate system", crs)] * bool(crs)]
    made = f"{date.today():%d %B %Y}, with pointlk {version('pointlk')}".lstrip("0")
    job = {"title": title, "rows": [*rows, ("Made on", made)]}
    page = _TEMPLATES.get_template(template).render(values, job=job)
    with atomic_output(path) as temporary:
        # A file name need not be valid Unicode.
        temporary.write_text(page, encoding="utf-8", errors="replace")


def matrix_text(matrix: np.ndarray) -> str:
    """At full precision and in columns, so that it can be copied into a matrix file."""
    rows = [[repr(value) for value in row] for row in matrix.tolist()]
    width = max(len(number) for row in rows for number in row)
    return "\n".join(" ".join(number.rjust(width) for number in row) for row in rows)


def describe_crs(crs: Crs | None, unit: float) -> str:
    """`unit` is metres per length."""
    return f"{crs.name if crs else 'not stated'}; coordinates in {unit_name(unit)}"
