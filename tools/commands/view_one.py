"""`pointlk view` with one argument: a cloud, a change cloud or a survey's folder."""

import csv
import re
import sys
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...data import InputError, atomic_output, check_outputs, common_unit
from ...data.change_cloud import is_change_cloud
from ...data.formats.text import FORMULA
from ..terminal.progress import progress_display
from .drawing_options import check_png
from .scan_arguments import ScanFile, check_scans

POINTS_HEADING = "scan,point,x,y,z"
Picked = list[tuple[str, str, np.ndarray]]


def view_one(
    file: ScanFile,
    units: str | None,
    scale_mm: float | None,
    names: str | None,
    save_points: Path | None,
    drawing: dict[str, Any],
) -> None:
    """`drawing` holds the options that `view_clouds` takes."""
    path, png = file[0], drawing["png"]
    if not path.is_dir():
        check_scans([file])
    if png:
        check_png(png, [path])
    check_outputs([png, save_points], [path])
    earlier = _rows_in(save_points) if save_points else []
    changed = not (path.is_dir() or save_points or names or file[2]) and is_change_cloud(path)
    if scale_mm is not None and not changed:
        raise InputError("--scale-mm is for a change cloud, which has change_mm and lod_mm")
    with progress_display() as say:
        say(f"reading {path.name}")
        from ...registration.preprocess import load
        from .. import viewing
        from ..viewing.subject import file_name

        cloud = None if changed or path.is_dir() else load(*file)
    picked, pick = [], [name.strip() for name in names.split(",")] if names else []
    if changed:
        viewing.view_change(path, png=png, scale_mm=scale_mm, units=units)
    elif cloud is None:
        picked = viewing.view_survey(path, pick=pick, **drawing)
    else:
        unit = common_unit(cloud, cloud, units)
        picked = viewing.view_clouds({file_name(cloud): cloud}, unit=unit, pick=pick, **drawing)
    if picked and save_points:
        with (
            atomic_output(save_points) as temporary,
            temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as table,
        ):
            _write_rows(table, earlier, picked)
    elif picked:
        _write_rows(sys.stdout, [], picked)
    if written := png or (picked and save_points):
        print(f"Wrote {written}")


def _rows_in(path: Path) -> list[str]:
    """The picks from other scans that the file holds already, which stay."""
    lines = path.read_text("utf-8-sig", "surrogateescape").splitlines() if path.exists() else []
    if lines and lines[0] != POINTS_HEADING:
        raise InputError(f"{path}: does not start with {POINTS_HEADING}; name another file")
    return lines[1:]


def _write_rows(file: TextIO, earlier: list[str], picked: Picked) -> None:
    print(POINTS_HEADING, *earlier, sep="\n", file=file)
    table = csv.writer(file, lineterminator="\n")
    for *labels, place in picked:
        table.writerow([re.sub(FORMULA, r"'\1", str(text)) for text in labels] + place.tolist())
