"""Names and figures as columns of text, safe to print on a terminal."""

from rich.cells import cell_len


def printable(text: str) -> str:
    """A file's name may hold a line break or a terminal's control codes."""
    return "".join(char if char.isprintable() else "?" for char in text)


def cell(value: float | None, form: str = ".1f") -> str:
    return "-" if value is None else format(value, form)


def in_columns(rows: list[list[str]], labels: int) -> list[str]:
    """The first `labels` columns to the left, the rest to the right. Nothing is cut or wrapped."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, text: str) -> str:
        gap = " " * (widths[column] - cell_len(text))
        return text + gap if column < labels else gap + text

    return ["  ".join(padded(*each) for each in enumerate(row)) for row in rows]
