"""What a cloud file holds, found without keeping its points."""

from pathlib import Path
from typing import Any

import numpy as np

from .cloud import bounds
from .formats import open_stream
from .units import unit_name


def summarise(
    path: str | Path, scan: int | None = None, columns: str | None = None
) -> dict[str, Any]:
    """Plain values, ready for JSON. `points` counts the valid ones among the `records`."""
    stream = open_stream(Path(path), scan, columns)
    records, nothing = 0, bounds(np.empty((0, 3)))
    counts, boxes = dict.fromkeys(stream.scans, 0), dict.fromkeys(stream.scans, nothing)
    for chunk in stream.chunks(attributes=()):
        points = chunk.valid().points
        records += len(chunk.points)
        counts[chunk.scan] += len(points)
        boxes[chunk.scan] = bounds(points, boxes[chunk.scan])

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
        "notes": list(stream.notes),
        "scans": len(stream.poses),
        "per_scan": [{"scan": i, **extent(i), "scanner": scanner(i)} for i in stream.scans],
    }
