"""Writing safely: never over an input, never over a scan by a slip, never half a file."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError
from .formats import READ, writer_for

TABLES = (".txt", ".csv", ".tsv")  # these hold clouds, but also matrices and other tables
_CLOUD_SIGNATURE = re.compile(rb"LASF|ASTM-E57|ply\s|# \.PCD|VERSION [.0]")
_NOT_A_TABLE = re.compile(rb"\A\s*[{<\[%]|[\x01-\x08]")  # JSON, markup, PDF or binary data
_THREE_NUMBERS = re.compile(rb"\d[\s,;|\"]+[-+]?[.\d][\d.,eE+-]{,40}[\s,;|\"]+[-+]?\.?\d")
# How the tables begin that `view`, `compare`, `evaluate` and the training commands write.
_OWN_HEADINGS = (
    b"source_x,source_y,source_z,target_x,",
    b"model,stages,",
    b"task,step,",
    b"scan,point,x,y,z",
    b"chainage_m,length_m,",
)


def check_output(
    path: str | Path, inputs: Iterable[str | Path | None] = (), cloud: bool = False
) -> None:
    """Refuse now what would fail, or destroy an input, after the long work.

    What is not a `cloud` never gets a cloud's extension, and never replaces a cloud.
    """
    path = Path(path)
    if any(each and _same_file(path, Path(each)) for each in inputs):
        raise InputError(f"{path}: is also an input, and inputs are never overwritten")
    with _beside(path):
        pass
    if cloud:
        writer_for(path)
    elif names_cloud(path) or names_cloud(path.resolve()):
        raise InputError(f"{path}: is named as a point cloud, but this output is not one")
    elif path.exists() and _may_hold_points(path):
        raise InputError(f"{path}: holds what may be a point cloud; give this output another name")


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Sequence[Path | None],
    clouds: Iterable[Path | None] = (),
    overwrite: bool = False,
) -> None:
    """A command's `outputs` and `clouds`: no two are the same, and no cloud replaces a file."""
    others, cloud_paths = ([path for path in paths if path] for paths in (outputs, clouds))
    taken = set()
    for at, path in enumerate(cloud_paths + others):
        if path.resolve() in taken:
            raise InputError(f"{path}: is named for two outputs")
        taken.add(path.resolve())
        check_output(path, inputs, cloud=at < len(cloud_paths))
    if not overwrite:
        require_new(cloud_paths)


def require_new(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.exists() and path.stat().st_size:
            raise InputError(f"{path}: already exists; --overwrite replaces it")


def names_cloud(path: Path) -> bool:
    """Whether the extension is one that only clouds have."""
    return path.suffix.lower() in READ.keys() - TABLES


@contextmanager
def atomic_output(path: str | Path) -> Iterator[Path]:
    """A temporary path with the same name, which replaces `path` if the block succeeds."""
    path = Path(path)
    with _beside(path) as folder:
        temporary = folder / path.name
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path.resolve())


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Not from `mkdtemp`: on Windows, a file renamed out of such a folder stays private."""
    folder = parent / f".pointlk-{secrets.token_hex(6)}"
    try:
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A scratch folder from which a rename to `path` is atomic."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the name of a file to write")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"{path}: cannot be written (read-only, or not an ordinary file)")
    if not (parent := path.resolve().parent).is_dir():
        raise InputError(f"{path}: the folder {parent} does not exist")
    try:
        with scratch_folder(parent) as folder:
            yield folder
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error


def _may_hold_points(path: Path) -> bool:
    """Looser than the readers: a scan that they refuse is still somebody's scan."""
    from .matrix import is_matrix  # which writes through this module

    with path.open("rb") as file:
        head = file.read(100_000)
    if _CLOUD_SIGNATURE.match(head):
        return True
    if path.suffix.lower() not in TABLES and _NOT_A_TABLE.search(head):
        return False
    has_rows = bool(_THREE_NUMBERS.search(head.replace(b"\0", b"")))  # UTF-16 too
    return has_rows and not head.startswith(_OWN_HEADINGS) and not is_matrix(path)


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
