"""Opening a user's file, so that whatever goes wrong becomes one line that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from .errors import InputError

MAX_SMALL_FILE_BYTES = 10_000_000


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
    except BaseException as error:
        # Each format's library has its own exceptions, and a Rust panic is not even an Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror.lower()}") from error
        cause = str(error).strip().partition("\n")[0][:120]
        raise InputError(f"{path}: damaged or truncated ({cause})") from error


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
