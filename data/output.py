"""Writing safely: never over an input, never half a file."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from .errors import InputError
from .formats import writer_for


def check_output(
    path: str | Path, inputs: Iterable[str | Path | None] = (), cloud: bool = False
) -> None:
    """Refuse now what would fail, or destroy an input, after the long work."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the name of a file to write")
    if cloud:
        writer_for(path)
    if any(each and _same_file(path, Path(each)) for each in inputs):
        raise InputError(f"{path}: is also an input, and inputs are never overwritten")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"{path}: cannot be written (read-only, or not an ordinary file)")
    with _scratch_folder(path):
        pass


def check_outputs(
    outputs: Iterable[Path | None], inputs: Sequence[Path | None], cloud: Path | None = None
) -> None:
    """`check_output` for each, and no two are the same. `cloud` is the one that holds points."""
    paths = [path for path in outputs if path]
    for path in paths:
        check_output(path, inputs, cloud=path is cloud)
    for first, second in combinations(paths, 2):
        if first.resolve() == second.resolve():
            raise InputError(f"{first}: is named for two outputs")


@contextmanager
def atomic_output(path: str | Path) -> Iterator[Path]:
    """A temporary path with the same name, which replaces `path` if the block succeeds."""
    path = Path(path)
    check_output(path)
    with _scratch_folder(path) as folder:
        temporary = folder / path.name
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path.resolve())


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


@contextmanager
def _scratch_folder(path: Path) -> Iterator[Path]:
    """Beside `path`, so that a rename is atomic. A folder, so that files get normal permissions."""
    parent = path.resolve().parent
    if not parent.is_dir():
        raise InputError(f"{path}: the folder {parent} does not exist")
    try:
        with tempfile.TemporaryDirectory(prefix=".pointlk-", dir=parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error
