"""Opening a user's file, so that whatever goes wrong becomes one line that names it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb
from typing import TextIO

from .errors import InputError

MAX_SMALL_FILE_BYTES = 10_000_000
_PARSERS = {"laspy", "lazrs", "laszip", "pyo3_runtime", "pye57", "h5py", "json", "_csv"}


class ContentError(Exception):
    """What is wrong with a file's content. `reading` puts the file's name in front."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        if path.is_dir():
            raise ContentError("is a folder, not a file")
        if path.stat().st_size == 0:
            raise ContentError("the file is empty" if path.is_file() else "not an ordinary file")
        yield
    except (InputError, MemoryError):
        raise
    except ContentError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except ImportError as error:
        raise import_error(path, error) from error
    except BaseException as error:  # a Rust panic is not even an Exception
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror.lower()}") from error
        if not _is_from_parser(error):
            raise
        raise InputError(f"{path}: damaged or truncated ({_first_line(error)})") from error


def import_error(path: Path, error: Exception) -> InputError:
    if getattr(error, "name", None) == "pye57":
        return InputError(
            f"{path}: E57 needs the package pye57, which is not installed and has no wheel for "
            "Linux on Arm: build it from source, or use LAZ instead"
        )
    return InputError(f"{path}: a library for this format fails to load ({_first_line(error)})")


def _is_from_parser(error: BaseException) -> bool:
    """Whether a library's parser raised it. Any other is a bug, and keeps its traceback."""
    modules = [type(error).__module__]
    if isinstance(error, Exception):
        modules += [
            frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)
        ]
    return any(module.partition(".")[0] in _PARSERS for module in modules)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:120]


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def read_small_text(path: Path) -> str:
    """All of a file that is typed or pasted, such as a matrix or a list."""
    if path.stat().st_size > MAX_SMALL_FILE_BYTES:
        raise ContentError(f"over {MAX_SMALL_FILE_BYTES // 10**6} MB, too large for this purpose")
    with open_text(path) as file:
        return require_text(file.read())


def require_text(text: str) -> str:
    if "\0" in text:
        raise ContentError("not UTF-8 text: save it as plain text or as CSV UTF-8")
    return text


def require_count(promised: int, found: int, what: str = "points") -> None:
    if not 0 <= promised <= found:
        raise ContentError(
            f"truncated: the header promises {promised:,} {what}, the file holds {max(found, 0):,}"
        )


def surplus_error(promised: int, found: str = "more", what: str = "points") -> ContentError:
    return ContentError(
        f"the header counts {promised:,} {what}, but the file holds {found}: "
        "correct the count, or export it again"
    )


def require_room(path: Path, promised: int, least_bytes: int, what: str = "points") -> None:
    """Refuse, without reading it, a file too small for so many rows of at least `least_bytes`."""
    if promised * least_bytes > (size := path.stat().st_size):
        raise ContentError(
            f"truncated: the header promises {promised:,} {what}, the file has {size:,} bytes"
        )


def parse_count(text: str, what: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,18}", text := text.strip()):
        raise ContentError(f"expected {what}, but found {text[:40]!r}")
    return int(text)
