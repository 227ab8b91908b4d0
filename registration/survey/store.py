"""Finished work, kept in a folder so that a later run need not repeat it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ...data import atomic_output

FORMAT_VERSION = 1

Record = dict[str, Any]  # of arrays, numbers and strings


@dataclass(frozen=True)
class Store:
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

    def remember(self, name: str, work: Callable[[], Record]) -> Record:
        if (record := self.load(name)) is None:
            self.save(name, record := work())
        return record

    def names(self, prefix: str) -> list[str]:
        paths = self.folder.glob(f"{prefix}*.npz") if self.folder else []
        return sorted(path.stem for path in paths)
