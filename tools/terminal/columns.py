"""Names and figures as columns of text, safe to print on a terminal."""

from collections.abc import Sequence

NEVER_WRAPS = 1_000_000  # characters


def printable(text: str) -> str:
    """A file's name may hold a line break or a terminal's control codes."""
    return "".join(char if char.isprintable() else "?" for char in text)


def cell(value: float | None, form: str = ".1f") -> str:
    return "-" if value is None else format(value, form)


def in_columns(rows: Sequence[Sequence[str]], labels: int, gap: int = 2) -> list[str]:
    """The first `labels` columns to the left, the rest to the right. Nothing is cut or wrapped."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, gap))
    for column in range(max(map(len, rows), default=0)):
        table.add_column(justify="left" if column < labels else "right")
    for row in rows:
        table.add_row(*(Text(printable(text)) for text in row))  # a `Text` is not read as markup
    lines = Console(width=NEVER_WRAPS, force_terminal=False).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
