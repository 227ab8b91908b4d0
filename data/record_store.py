"""Finished work, kept in a folder under keys that follow content, so that it is not repeated."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from .output import atomic_output
from .reading import reading

FORMAT_VERSION = 1

Record = dict[str, Any]  # of arrays, numbers and strings


@dataclass(frozen=True)
class RecordStore:
    """One `.npz` a record, written whole or not at all. With no folder, nothing is kept."""

    folder: Path | None

    def save(self, name: str, record: Record) -> None:
        if self.folder:
            with atomic_output(self.folder / f"{name}.npz") as temporary:
                np.savez(temporary, format_version=FORMAT_VERSION, **record)

    def load(self, name: str) -> Record | None:
        """None if it is missing, damaged or of another version: the work is then done again."""
        if self.folder is None:
            return None
        try:
            with (self.folder / f"{name}.npz").open("rb") as file:
                arrays = dict(np.load(file, allow_pickle=False))
        except (OSError, ValueError, EOFError, BadZipFile):
            return None
        record = {key: array if array.ndim else array.item() for key, array in arrays.items()}
        return record if record.pop("format_version", None) == FORMAT_VERSION else None

    def names(self, pattern: str) -> list[str]:
        paths = self.folder.glob(f"{pattern}.npz") if self.folder else []
        return sorted(path.stem for path in paths)


def digest(*parts: object) -> str:
    """A key for arrays and plain values."""
    hashed = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        hashed.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return hashed.hexdigest()[:24]


def file_digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
