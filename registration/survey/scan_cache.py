"""Prepared scans, of which only the few in use are in memory."""

import os
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, is_dataclass
from typing import IO, Any

import numpy as np
import torch

from ..preprocess import Scan

IN_MEMORY = 6


@dataclass(frozen=True)
class _OnDisk:
    """Stands in for an array that is in the scratch file."""

    offset: int
    device: torch.device | None  # for a tensor


class ScanCache:
    """Makes each scan once. One that is evicted keeps whatever later stages have cached on it."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._loaded: dict[Hashable, Scan] = {}  # the least recently used first
        self._evicted: dict[Hashable, Scan] = {}  # with their arrays on disk
        self._fetched: dict[Hashable, dict[int, tuple[Any, _OnDisk]]] = {}  # then by id of array

    def get(self, key: Hashable, make: Callable[[], Scan]) -> Scan:
        if key not in self._loaded:
            if len(self._loaded) >= IN_MEMORY:  # room first, and then the scan
                self._evict(next(iter(self._loaded)))
            self._loaded[key] = self._fetch(key) if key in self._evicted else make()
        self._loaded[key] = self._loaded.pop(key)
        return self._loaded[key]

    def _evict(self, key: Hashable) -> None:
        written = self._fetched.pop(key, {})

        def write(array: Any) -> _OnDisk:
            if id(array) not in written:
                device = array.device if isinstance(array, torch.Tensor) else None
                written[id(array)] = array, _OnDisk(self._scratch.seek(0, os.SEEK_END), device)
                np.save(self._scratch, array.cpu().numpy() if device else array, allow_pickle=False)
            return written[id(array)][1]

        self._evicted[key] = _with_arrays(self._loaded.pop(key), write)

    def _fetch(self, key: Hashable) -> Scan:
        fetched = self._fetched[key] = {}

        def read(stored: _OnDisk) -> Any:
            self._scratch.seek(stored.offset)
            array = np.load(self._scratch, allow_pickle=False)
            array = torch.from_numpy(array).to(stored.device) if stored.device else array
            fetched[id(array)] = array, stored
            return array

        return _with_arrays(self._evicted.pop(key), read)


def _with_arrays(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of nested dataclasses and containers, with each array converted, on disk or not."""
    if isinstance(value, np.ndarray | torch.Tensor | _OnDisk):
        return convert(value)
    if isinstance(value, dict):
        return {key: _with_arrays(item, convert) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(_with_arrays(item, convert) for item in value)
    if is_dataclass(value):
        value = copy(value)
        vars(value).update(_with_arrays(vars(value), convert))
    return value
