"""Prepared scans, of which only the few in use are in memory."""

import os
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, is_dataclass
from typing import IO, Any

import numpy as np
import torch

from ..preprocess.scan import Scan

IN_MEMORY = 6


@dataclass(frozen=True)
class _Slip:
    """Stands in for an array that is in the scratch file."""

    offset: int
    device: torch.device | None  # for a tensor


class Shelf:
    """Makes each scan once. One that is put away keeps whatever later stages have cached on it."""

    def __init__(self, make: Callable[[int], Scan], scratch: IO[bytes]) -> None:
        self._make, self._scratch = make, scratch
        self._held: dict[int, Scan] = {}  # the least recently used first
        self._away: dict[int, Scan] = {}  # with slips for arrays
        self._fetched: dict[int, dict[int, tuple[Any, _Slip]]] = {}  # by scan, then id of array

    def __getitem__(self, number: int) -> Scan:
        if number not in self._held:
            self.put(number, self._fetch if number in self._away else self._make)
        self._held[number] = self._held.pop(number)
        return self._held[number]

    def put(self, number: int, make: Callable[[int], Scan]) -> None:
        """Makes room first, and then the scan."""
        if len(self._held) >= IN_MEMORY:
            self._put_away(next(iter(self._held)))
        self._held[number] = make(number)

    def _put_away(self, number: int) -> None:
        written = self._fetched.pop(number, {})

        def write(array: Any) -> _Slip:
            if id(array) not in written:
                device = array.device if isinstance(array, torch.Tensor) else None
                written[id(array)] = array, _Slip(self._scratch.seek(0, os.SEEK_END), device)
                np.save(self._scratch, array.cpu().numpy() if device else array, allow_pickle=False)
            return written[id(array)][1]

        self._away[number] = _with_arrays(self._held.pop(number), write)

    def _fetch(self, number: int) -> Scan:
        fetched = self._fetched[number] = {}

        def read(slip: _Slip) -> Any:
            self._scratch.seek(slip.offset)
            array = np.load(self._scratch, allow_pickle=False)
            array = torch.from_numpy(array).to(slip.device) if slip.device else array
            fetched[id(array)] = array, slip
            return array

        return _with_arrays(self._away.pop(number), read)


def _with_arrays(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of nested dataclasses and containers, with each array or slip converted."""
    if isinstance(value, np.ndarray | torch.Tensor | _Slip):
        return convert(value)
    if isinstance(value, dict):
        return {key: _with_arrays(item, convert) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(_with_arrays(item, convert) for item in value)
    if is_dataclass(value):
        value = copy(value)
        vars(value).update(_with_arrays(vars(value), convert))
    return value
