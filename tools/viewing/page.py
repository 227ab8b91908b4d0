"""One self-contained HTML page: no scripts, no links, figures embedded. All text is escaped.

page = Page("Survey report", "7 stations")
page.verdict("Every station is placed", [], good=True)
page.heading("Links")
page.table([("a.laz", "b.laz", "2.1")], header=("From", "To", "RMS, mm"))
page.figure(figure, "The stations in plan")
page.write("report.html")
"""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...data import atomic_output

FIGURE_DPI = 130
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; margin: 0 }
h2 { font-size: 1.2rem; margin: 2rem 0 .5rem; break-after: avoid }
.subtitle, figcaption { color: #566070; margin: .2rem 0 }
.verdict { border-left: 6px solid #b3261e; background: #fcebea; margin: 1.2rem 0;
           padding: .7rem 1rem }
.verdict.good { border-color: #1b7a3d; background: #eaf6ee }
.verdict strong { font-size: 1.15rem }
.verdict p { margin: .2rem 0 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0;
         border-bottom: 1px solid #dfe3e8 }
th { font-weight: 600 }
th[scope=row] { width: 27% }
pre { font-size: 13px; background: #f4f6f8; padding: .7rem 1rem; overflow-x: auto }
figure { margin: 1rem 0 }
figure, pre, tr { break-inside: avoid }
img { max-width: 100% }
@media print { body { margin: 0; font-size: 11px } pre { font-size: 10px } }
"""


class Page:
    """Each method adds one block below the last. Name files by `Path.name`, never by folder."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title = f"{title}: {subtitle}" if subtitle else title
        self._blocks = [_tag("h1", title), _tag("p", subtitle, ' class="subtitle"')]

    def heading(self, text: str) -> None:
        self._blocks.append(_tag("h2", text))

    def paragraph(self, text: str) -> None:
        self._blocks.append(_tag("p", text))

    def verdict(self, headline: str, reasons: Iterable[str], good: bool) -> None:
        """A green or red box. Each reason is written as a sentence."""
        lines = "".join(_tag("p", f"{text[:1].upper()}{text[1:].rstrip('.')}.") for text in reasons)
        kind = "verdict good" if good else "verdict"
        self._blocks.append(f'<div class="{kind}">{_tag("strong", headline)}{lines}</div>')

    def table(self, rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
        """Rows under a `header`. Without one, each row's first cell names it."""
        lines = ["".join(_tag("th", name) for name in header)] if header else []
        for first, *cells in rows:
            name = _tag("td", first) if header else _tag("th", first, ' scope="row"')
            lines.append(name + "".join(_tag("td", cell) for cell in cells))
        self._blocks.append(f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>")

    def matrix(self, matrix: np.ndarray) -> None:
        """At full precision and in columns, so that it can be copied into a matrix file."""
        rows = [[repr(value) for value in row] for row in matrix.tolist()]
        width = max(len(number) for row in rows for number in row)
        lines = (" ".join(number.rjust(width) for number in row) for row in rows)
        self._blocks.append(_tag("pre", "\n".join(lines)))

    def figure(self, figure: Figure, caption: str) -> None:
        png = BytesIO()
        figure.savefig(png, format="png", dpi=FIGURE_DPI, bbox_inches="tight")
        address = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
        image = f'<img src="{address}" alt="{escape(caption)}">'
        self._blocks.append(f"<figure>{image}{_tag('figcaption', caption)}</figure>")

    def write(self, path: str | Path) -> None:
        lines = [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            _tag("title", self._title),
            f"<style>{STYLE}</style>",
            *self._blocks,
            "</html>\n",
        ]
        with atomic_output(path) as temporary:
            # A file name need not be valid Unicode.
            temporary.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def _tag(name: str, text: object, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(str(text))}</{name}>"
