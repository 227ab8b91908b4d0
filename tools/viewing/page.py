"""One self-contained HTML page from a Jinja template, with all text escaped."""

from base64 import b64encode
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from ...data import atomic_output

FIGURE_DPI = 130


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


def write_page(template: str, path: str | Path, **values: Any) -> None:
    """`template` is a path under `tools`. Name files by `Path.name`, never with their folders."""
    page = _TEMPLATES.get_template(template).render(values, version=version("pointlk"))
    with atomic_output(path) as temporary:
        # A file name need not be valid Unicode.
        temporary.write_text(page, encoding="utf-8", errors="replace")
