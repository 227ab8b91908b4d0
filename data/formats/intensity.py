"""One value a point for how bright the surface is: its intensity, or else its colour's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from ..errors import InputError
from .names import COLOURS, PACKED_COLOURS, canonical, undecorated, unpack_colour
from .stream import Chunk, Stream

INTENSITY = "intensity"  # the one attribute of the chunks that `with_chunks` gives
# In order of preference, for a file that has several.
_NAMES = (
    *("intensity", "intensities", "intensität", "intensitaet", "intensité", "intensidad"),
    *("reflectance", "reflectivity", "remission", "refl", "amplitude", "int", "i", "grey", "gray"),
)
_INVALID = {1: "isIntensityInvalid", 3: "isColorInvalid"}  # E57's flags, by count of fields
_LUMA = 0.299, 0.587, 0.114  # ITU-R BT.601
_NO_DATA = 1e30  # programs mark a missing value by the largest float
_PROBED = 10_000  # points, at least, by which a field is judged constant


def with_chunks[T](
    stream: Stream, use: Callable[[Sequence[str], Iterator[Chunk]], T], intensity: bool
) -> T:
    """What `use` makes of the fields that give the intensity, and of the records with it.

    A damaged field shows only as it is read. Then `use` starts again, on the coordinates alone.
    """
    if intensity and (candidates := _candidates(stream.attributes)):
        with suppress(InputError):
            return use(*_first_varying(stream, candidates))
    return use((), (replace(chunk, attributes={}) for chunk in stream.chunks(attributes=())))


def varies(values: np.ndarray | None) -> bool:
    return values is not None and len(values) > 0 and bool(values.min() < values.max())


@np.errstate(invalid="ignore", over="ignore")
def brightness(channels: Iterable[np.ndarray]) -> np.ndarray:
    """(N,) float32 from (N,) red, green and blue, on their scale."""
    red, green, blue = (
        np.multiply(channel, weight, dtype=np.float32)
        for channel, weight in zip(channels, _LUMA, strict=True)
    )
    return red + green + blue


@np.errstate(invalid="ignore", over="ignore")
def filled(values: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    """(N,) float32, with the median of the known values, or `otherwise`, for the missing ones."""
    values = np.ascontiguousarray(values, np.float32)
    if (known := np.abs(values) < _NO_DATA).all():
        return values
    return np.where(known, values, np.float32(_typical(values[known], otherwise)))


def _typical(values: np.ndarray, otherwise: float) -> float:
    return float(np.median(values[:: len(values) // 1000 + 1])) if len(values) else otherwise


def _candidates(attributes: Sequence[str]) -> list[list[str]]:
    found = [[name] for known in _NAMES for name in attributes if undecorated(name) == known]
    spelled = {canonical(name): name for name in reversed(attributes)}
    if spelled.keys() >= set(COLOURS):
        found.append([spelled[channel] for channel in COLOURS])
    return found + [[name] for name in PACKED_COLOURS if name in attributes]


def _first_varying(
    stream: Stream, candidates: list[list[str]]
) -> tuple[list[str], Iterator[Chunk]]:
    """Judged by the start of the file, one at a time: LAZ and E57 decode only what is asked for."""
    for fields in candidates[:-1]:
        chunks, head, seen = _read(stream, fields), [], np.empty(0, np.float32)
        for chunk in chunks:
            head.append(chunk)
            if len(seen := np.r_[seen, chunk.valid().attributes[INTENSITY]]) >= _PROBED:
                break
        if varies(seen):
            return fields, chain(iter(head), chunks)
    return candidates[-1], _read(stream, candidates[-1])


def _read(stream: Stream, fields: list[str]) -> Iterator[Chunk]:
    flags = [name for name in stream.attributes if name == _INVALID[len(fields)]]
    typical = 0.0  # of the chunk before, for one with no value at all
    for chunk in stream.chunks(fields + flags):
        values = _recorded(chunk, fields)
        for flag in chunk.attributes.keys() & flags:
            values = np.where(chunk.attributes[flag] != 0, np.nan, values)
        values = filled(values, typical)
        typical = _typical(values, typical)
        yield replace(chunk, attributes={INTENSITY: values}, raw=None)


def _recorded(chunk: Chunk, fields: list[str]) -> np.ndarray:
    """(N,), all NaN where this scan lacks the fields or they are not plain numbers."""
    columns = [chunk.attributes[name] for name in fields if name in chunk.attributes]
    if len(columns) < len(fields) or any(c.ndim > 1 or c.dtype.kind not in "iuf" for c in columns):
        return np.full(len(chunk.points), np.nan, np.float32)
    columns = list(unpack_colour(fields[0], columns[0]).values())[:3] or columns
    return brightness(columns) if len(columns) == 3 else columns[0]
