"""Looking into folders as people leave them: any case, numbered names, an archiver's litter."""

import re
from pathlib import Path

from ..errors import InputError
from ..formats import READ

ALSO_NOTES = {".txt", ".csv", ".tsv"}


def counting_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path).lower())


def entries(folder: Path) -> list[Path]:
    """What a folder shows, with 2 before 10."""
    shown = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return sorted(shown, key=counting_order)


def entry(folder: Path, *names: str) -> Path | None:
    """The first of `names` that the folder holds, in upper or lower case."""
    held = {path.name.lower(): path for path in entries(folder)}
    return next((held[name.lower()] for name in names if name.lower() in held), None)


def scans_in(folder: Path) -> list[Path]:
    """Cloud files. A .txt, .csv or .tsv counts only where there is no other kind."""
    files = [path for path in entries(folder) if path.suffix.lower() in READ and path.is_file()]
    return [path for path in files if path.suffix.lower() not in ALSO_NOTES] or files


def only_scan(matches: list[Path], folder: Path, name: str) -> Path:
    if not matches:
        raise InputError(f"{folder}: holds no scan {name}")
    if len(matches) > 1:
        raise InputError(f"{folder}: scan {name} could be {matches[0].name} or {matches[1].name}")
    return matches[0]
