"""Matrix files: four rows of four numbers, as CloudCompare and PDAL read and write them."""

from pathlib import Path

import numpy as np

from .errors import InputError
from .formats.table import read_small_table
from .output import atomic_output
from .reading import ContentError, read_small_text, reading
from .rigid import require_rigid

_NO_BRACKETS = str.maketrans("[]", "  ")


def read_matrix(path: str | Path) -> np.ndarray:
    """The 4x4 as the file gives it, checked to be rigid up to rounding."""
    path = Path(path)
    with reading(path):
        lines = read_small_text(path).translate(_NO_BRACKETS).splitlines()
        layout, columns = read_small_table(path, lines)
        numbers = np.column_stack([columns[index] for index in layout.numeric])
        if numbers.shape == (4, 5) and layout.numeric[0] in layout.integers:
            numbers = numbers[:, 1:]  # numbered rows
        if numbers.shape not in {(4, 4), (3, 4), (1, 16), (1, 12)}:
            rows, width = numbers.shape
            raise ContentError(f"a matrix is 4 rows of 4 numbers, but this is {rows} of {width}")
        matrix = np.eye(4)
        matrix.flat[: numbers.size] = numbers
        try:
            return require_rigid(matrix)
        except InputError as error:
            raise ContentError(error) from None


def write_matrix(path: str | Path, matrix: np.ndarray) -> None:
    """Every number with the digits that read back as the same float64."""
    rows = np.asarray(matrix, dtype=np.float64).reshape(4, 4) + 0.0  # adding 0 turns -0.0 into 0.0
    text = "".join(" ".join(map(repr, row)) + "\n" for row in rows.tolist())
    with atomic_output(path) as temporary:
        temporary.write_text(text, encoding="ascii")
