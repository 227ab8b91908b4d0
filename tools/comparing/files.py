"""The change cloud, and the table of change by chainage."""

import csv
from pathlib import Path

import numpy as np

from ...data import Cloud, atomic_output, check_output
from ...data.change_cloud import CHANGE, LOD, SEEN, write_fields
from ...registration.change import Amounts, Change, sections_of, side_names


def write_change(change: Change, path: str | Path) -> list[str]:
    """In the format that the extension names. Gives the names of what that could not hold."""
    check_output(path, change.paths, cloud=True)
    cloud = Cloud(change.points, metres_per_unit=change.unit, crs=change.crs)
    fields: dict[str, np.ndarray] = {
        CHANGE: change.change_mm.astype(np.float32),
        LOD: change.lod_mm.astype(np.float32),
        "significant": change.significant.astype(np.uint8),
        SEEN: change.seen,
    }
    return write_fields(Path(path), cloud, fields)


def write_sections(change: Change, path: str | Path, every: float | None = None) -> None:
    """A CSV with a row each `every` metres of chainage. What was not measured is left blank."""
    check_output(path, change.paths)
    sections = sections_of(change, every)
    assert change.centre_line is not None
    sides = [name.replace(" ", "_") for name in side_names(change.centre_line)]
    header = ["chainage_m", "length_m"]
    header += [f"{side}_{figure}" for side in sides for figure in ("mm", "lod_mm")]
    with atomic_output(path) as temporary, temporary.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow([*header, *Amounts._fields])
        for section in sections:
            moved = (value for movement in section.sides.values() for value in movement)
            table.writerow(
                [f"{section.chainage_m:z.10g}", f"{section.length_m:g}"]
                + ["" if np.isnan(value) else f"{value:z.1f}" for value in moved]
                + [f"{value:z.4f}" for value in section.amounts]
            )
