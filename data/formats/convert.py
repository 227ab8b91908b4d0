"""Attributes on their way into another format: common names, one value a column, tight types."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..cloud import bounds
from .names import COLOURS, NORMALS, canonical, unique, unpack_colour
from .stream import Chunk, Stream, cast

_EXACT_IN_FLOAT64 = 2**53


@dataclass
class Column:
    """What one pass over the file showed of an attribute."""

    stored: np.dtype
    low: float = np.inf
    high: float = -np.inf
    whole: bool = True
    single: bool = True  # float32 holds every value

    @np.errstate(invalid="ignore", over="ignore")
    def include(self, values: np.ndarray) -> None:
        self.stored = np.promote_types(self.stored, values.dtype)
        values = np.ascontiguousarray(values)  # a field of records is slow to pass over
        if values.dtype.kind == "f":
            self.single = self.single and np.array_equal(values, values.astype("f4"), True)
            if not (finite := np.isfinite(values)).all():
                self.whole, values = False, values[finite]
            self.whole = self.whole and np.array_equal(values, np.rint(values))
        if values.dtype != object and len(values):
            self.low = min(self.low, values.min().item())
            self.high = max(self.high, values.max().item())

    def fits(self, low: float, high: float) -> bool:
        """Whether every value is a whole number within these limits."""
        return self.stored.kind != "O" and self.whole and low <= self.low and self.high <= high

    def tightest(self) -> np.dtype:
        """Text and E57 deliver even colours as float64."""
        if self.stored.kind == "O" or self.stored.itemsize < 8:
            return self.stored
        for integer in map(np.dtype, ("u1", "i2", "u2", "i4", "u4")):
            if self.fits(np.iinfo(integer).min, np.iinfo(integer).max):
                return integer
        return np.dtype("f4") if self.stored.kind == "f" and self.single else self.stored


class Conversion:
    """Reads the stream once to plan the output's columns, and again for each call of `chunks`.

    `colour` is the integer type whose full range the output's colours use. `text` and `int64` say
    whether the output can hold such columns.
    """

    def __init__(
        self, stream: Stream, colour: str | None = None, text: bool = False, int64: bool = True
    ) -> None:
        self.stream = stream
        self.records = self.valid = 0
        self.bounds = bounds(np.empty((0, 3)))
        self.columns: dict[str, Column] = {}
        for chunk in stream.chunks():
            points = replace(chunk, withheld=None).valid().points
            self.records += len(chunk.points)
            self.valid += len(points)
            self.bounds = bounds(points, self.bounds)
            for name, values in _flatten(chunk).items():
                self.columns.setdefault(name, Column(values.dtype)).include(values)

        self.lost = list(stream.extras)
        self.dtypes: dict[str, np.dtype] = {}
        for name, column in self.columns.items():
            dtype = column.tightest()
            if name in (*NORMALS, "gps_time") and column.stored.kind == "f":
                dtype = column.stored
            wide = dtype.kind in "iu" and dtype.itemsize == 8 and not int64
            if wide and column.fits(-_EXACT_IN_FLOAT64, _EXACT_IN_FLOAT64):
                self.dtypes[name] = np.dtype("f8")
            elif wide or (dtype.kind == "O" and not text):
                self.lost.append(name)
            else:
                self.dtypes[name] = dtype

        self.white = self._white()
        self._derived: dict[str, tuple[str, float, float]] = {}
        if self.white not in (None, 1, 255, 65535):  # no reader would guess such a range
            colour = colour or "u2"
        if colour and self.white:
            for name in COLOURS:
                self.stretch(name, 0, self.white, np.dtype(colour))
            self.white = np.iinfo(colour).max

    def limits(self, name: str) -> tuple[float, float] | None:
        """The range that the file states for a column, unless the values belie it."""
        low, high = self.stream.limits.get(name, (0, 0))
        column = self.columns[name]
        margin = 1e-6 * (high - low)  # the values may be of single precision
        holds = low < high and low - margin <= column.low and column.high <= high + margin
        return (low, high) if holds else None

    def derive(self, name: str, origin: str, shift: int = 0) -> None:
        """Add a count under the output's own name for it, if there is one under another name."""
        if name not in self.dtypes and origin in self.dtypes:
            column = self.columns[origin]
            if column.fits(max(-shift, 0), 254):
                self.dtypes[name] = np.dtype("u1")
                self.columns[name] = Column(np.dtype("u1"), column.low + shift, column.high + shift)
                self._derived[name] = origin, -shift, 1

    def stretch(self, name: str, low: float, high: float, dtype: np.dtype) -> None:
        """Spread a column over an integer type. If that rounds a file's, `raw_<name>` keeps it."""
        top = np.iinfo(dtype).max
        rounds = not self.columns[name].whole or high - low > top or name not in COLOURS
        if rounds and self.stream.path:
            raw = unique(f"raw_{name}", self.dtypes)
            self.dtypes[raw], self.columns[raw] = self.dtypes[name], self.columns[name]
            self._derived[raw] = name, 0, 1
        self.dtypes[name], self.columns[name] = dtype, Column(dtype, 0, top)
        self._derived[name] = name, low, top / (high - low or 1)

    def chunks(self) -> Iterator[Chunk]:
        """Chunks with exactly the columns of `dtypes`. A scan that lacks one gets zeros or blanks.

        Withheld points pass as any others, with their flag among the columns.
        """
        for chunk in self.stream.chunks():
            found, attributes = _flatten(chunk), {}
            for name, dtype in self.dtypes.items():
                origin, low, gain = self._derived.get(name, (name, 0, 1))
                if (values := found.get(origin)) is None:
                    blank = "" if dtype.kind == "O" else 0
                    attributes[name] = np.full(len(chunk.points), blank, dtype)
                    continue
                if dtype.kind == "O" and values.dtype.kind != "O":  # it is text in another scan
                    values = values.astype(str)
                if (low, gain) != (0, 1):
                    values = (values.astype(np.float64) - low) * gain
                attributes[name] = cast(values, dtype)
            yield replace(chunk, attributes=attributes, withheld=None)

    def losses(self, crs: bool = False, poses: bool = False, invalid: bool = False) -> list[str]:
        """What is left out of an output that holds a CRS, poses and invalid points, or not."""
        lost = list(self.lost)
        if self.stream.crs and not crs:
            lost.append("CRS")
        if not poses and any(self.stream.poses[scan] is not None for scan in self.stream.scans):
            lost.append("scanner poses")
        return lost if invalid else lost + no_position(self.records - self.valid)

    def _white(self) -> float | None:
        """The value of a full colour channel; None if there are no colours."""
        if not all(name in self.dtypes and self.dtypes[name].kind != "O" for name in COLOURS):
            return None
        if all(stated := [self.limits(name) for name in COLOURS]) and stated[0]:
            return stated[0][1]
        channels = [self.columns[name] for name in COLOURS]
        high = max(channel.high for channel in channels)
        if min(channel.low for channel in channels) < 0 or high > 65535:
            return None
        if high <= 1 and any(channel.stored.kind == "f" for channel in channels):
            return 1
        return 255 if high <= 255 else 65535


def no_position(count: int) -> list[str]:
    """The name of that loss, if there is any."""
    return [f"{count:,} record{'s' * (count > 1)} with no position"] if count else []


def _flatten(chunk: Chunk) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}

    def add(name: str, values: np.ndarray) -> None:
        known = canonical(name)
        if known in ("x", "y", "z") or known in columns or known == name:
            known = re.sub(r"\W+", "_", name.removeprefix("pointlk:")).strip("_") or "unnamed"
        taken = known in columns or known in tuple("xyzXYZ")
        columns[unique(known, [*columns, *"xyzXYZ"]) if taken else known] = values

    for name, values in chunk.attributes.items():
        if channels := unpack_colour(name, values):
            for channel, part in channels.items():
                add(channel, part)
        elif values.ndim == 1:
            add(name, values)
        else:
            for index, part in enumerate(values.T):
                add(f"{'normal' if canonical(name) == 'normal' else name}_{index}", part)
    return columns
