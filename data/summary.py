"""What a cloud file holds, found without keeping its points."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cloud import bounds
from .formats import open_stream
from .formats.intensity import INTENSITY, with_chunks
from .formats.stream import Chunk, Stream
from .units import unit_name


class _Tally(NamedTuple):
    records: int
    counts: dict[int, int]  # of each scan's valid points
    boxes: dict[int, np.ndarray]  # (2, 3) around them
    intensity: dict[str, Any] | None


def summarise(
    path: str | Path, scan: int | None = None, columns: str | None = None
) -> dict[str, Any]:
    """Plain values, ready for JSON. `points` counts the valid ones among the `records`."""
    stream = open_stream(Path(path), scan, columns)
    records, counts, boxes, intensity = with_chunks(stream, partial(_tally, stream), intensity=True)

    def extent(*scans: int) -> dict[str, Any]:
        corners = [corner for scan in scans if counts[scan] for corner in boxes[scan]]
        low, high = bounds(np.array(corners)).tolist() if corners else (None, None)
        return {"points": sum(counts[scan] for scan in scans), "min": low, "max": high}

    def scanner(scan: int) -> list[float] | None:
        position = stream.scanner(scan, boxes[scan])
        return None if position is None else position.tolist()

    crs, unit = stream.crs, stream.metres_per_unit
    in_crs = None if stream.unit_assumed else crs  # the format may overrule the CRS's units
    xy_unit = "degrees" if in_crs and in_crs.degrees else unit and unit_name(unit)
    z_unit = in_crs and in_crs.metres_per_z_unit
    return {
        "file": str(path),
        "format": stream.format,
        **extent(*stream.scans),
        "records": records,
        "unit": xy_unit,
        "z_unit": unit_name(z_unit) if z_unit else xy_unit,
        "crs": crs and crs.name,
        "attributes": list(stream.attributes),
        "intensity": intensity,
        "notes": list(stream.notes),
        "scans": len(stream.poses),
        "per_scan": [{"scan": i, **extent(i), "scanner": scanner(i)} for i in stream.scans],
    }


def _tally(stream: Stream, fields: Sequence[str], chunks: Iterable[Chunk]) -> _Tally:
    """`fields` are those that the chunks' intensity comes from."""
    records, nothing, low, high = 0, bounds(np.empty((0, 3))), np.inf, -np.inf
    counts, boxes = dict.fromkeys(stream.scans, 0), dict.fromkeys(stream.scans, nothing)
    for chunk in chunks:
        valid = chunk.valid()
        records += len(chunk.points)
        counts[chunk.scan] += len(valid.points)
        boxes[chunk.scan] = bounds(valid.points, boxes[chunk.scan])
        if (values := valid.attributes.get(INTENSITY)) is not None:
            low, high = float(values.min(initial=low)), float(values.max(initial=high))
    intensity = {"from": list(fields), "min": low, "max": high} if low < high else None
    return _Tally(records, counts, boxes, intensity)
