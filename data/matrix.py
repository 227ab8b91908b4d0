"""Matrix files: four rows of four numbers, as CloudCompare and PDAL read and write them."""

import re
from pathlib import Path

import numpy as np

from .errors import InputError
from .formats.table import read_small_table
from .output import atomic_output, check_output, names_cloud
from .reading import ContentError, read_small_text, reading
from .rigid import require_rigid

_LOG_TIME = re.compile(r"\[\d\d:\d\d:\d\d\]")  # CloudCompare's console starts a message with it
_LITERAL = re.compile(r"\[[-+.\deE\s,;\[\]]*")  # as NumPy, MATLAB and JSON spell an array
_NUMBER = re.compile(r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"[^\W\d]{2,}")


def read_matrix(path: str | Path) -> np.ndarray:
    """The 4x4 as the file gives it, checked to be rigid up to rounding."""
    path = Path(path)
    with reading(path):
        try:
            return _parse(path, read_small_text(path))
        except (ContentError, InputError) as error:
            swapped = "is a point cloud, not a matrix (are the arguments swapped?)"
            raise ContentError(swapped if names_cloud(path) else error) from None


def is_matrix(path: Path) -> bool:
    try:
        return path.stat().st_size < 100_000 and read_matrix(path) is not None
    except (InputError, OSError):
        return False


def write_matrix(path: str | Path, matrix: np.ndarray) -> None:
    """Every number with the digits that read back as the same float64."""
    rows = np.asarray(matrix, dtype=np.float64).reshape(4, 4) + 0.0  # adding 0 turns -0.0 into 0.0
    text = "".join(" ".join(map(repr, row)) + "\n" for row in rows.tolist())
    check_output(path)
    with atomic_output(path) as temporary:
        temporary.write_text(text, encoding="ascii")


def _parse(path: Path, text: str) -> np.ndarray:
    layout, columns = read_small_table(path, _rows(text))
    numbers = np.array([columns[index] for index in layout.numeric], ndmin=2).T
    if numbers.shape == (4, 5) and layout.numeric[0] in layout.integers:
        numbers = numbers[:, 1:]  # numbered rows
    if numbers.shape not in {(4, 4), (3, 4), (1, 16), (1, 12)}:
        rows, width = numbers.shape
        raise ContentError(f"a matrix is 4 rows of 4 numbers, but this is {rows} of {width}")
    matrix = np.eye(4)
    matrix.flat[: numbers.size] = numbers
    return require_rigid(matrix)


def _rows(text: str) -> list[str]:
    """The lines that hold numbers, without what a program or a log prints around them."""
    text = _LOG_TIME.sub("", text)
    if literals := [each for each in _LITERAL.findall(text) if len(_NUMBER.findall(each)) >= 12]:
        rows = re.split(r"[];]", "]".join(literals))  # a line break there only wraps a row
        return [" ".join(re.findall(r"[^\s,\[]+", row)) for row in rows]
    lines = re.sub(r"[][]", " ", text).splitlines()
    return [line for line in lines if len(_NUMBER.findall(line)) > len(_WORD.findall(line))]
