"""All placed scans as one thinned cloud, made tile by tile so that it need not fit in memory."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ...data import Cloud, InputError, check_output, write_moved
from ...data.formats import open_stream
from ...data.output import scratch_folder
from ...data.rigid import move_points
from ...registration.geometry import voxelise
from ...registration.survey import Survey

TILE = 256  # cubes along an edge
NUDGE = 1e-6  # cubes; round coordinates lie on their faces, and must all fall to one side
FINEST = 0.001  # metres


def check_spacing(spacing: float) -> None:
    if not FINEST <= spacing < math.inf:
        raise InputError(f"the spacing must be a number of metres, {FINEST} or more")


def is_merged(path: Path, size: float) -> bool:
    """Whether a file starts as a merged cloud does: tile by tile, one point to a cube of `size`."""
    try:
        points = next(open_stream(path).chunks(attributes=())).valid().points
    except (InputError, StopIteration):
        return False
    cubes = np.floor(points / size + NUDGE)
    tiles, crossings = cubes // TILE, np.diff(cubes // TILE, axis=0).any(axis=1).sum()
    # The file's rounding moves a few points into the next cube.
    by_tile = crossings < len(np.unique(tiles, axis=0)) + len(points) / 1000
    return bool(by_tile) and len(np.unique(cubes, axis=0)) > 0.97 * len(points)


def write_merged(
    survey: Survey, path: str | Path, spacing: float, columns: str | None = None
) -> list[str]:
    """One point, the mean, for each cube of `spacing` metres. The scans must be files.

    Returns the names of what the output's format could not hold.
    """
    check_spacing(spacing)
    check_output(path, [station.path for station in survey.stations], cloud=True)
    size = spacing / survey.settings["metres_per_unit"]
    with scratch_folder(Path(path).parent) as scratch:
        tiles: dict[tuple, Path] = {}
        for points in _placed_chunks(survey, columns):
            keys = (points / size + NUDGE) // TILE
            frame = pl.DataFrame(np.c_[points, keys], [*"xyzijk"], orient="row")
            for key, part in frame.group_by(*"ijk"):
                cubes = voxelise(part[:, :3].to_numpy(), size, origin=_corner(key, size))
                with tiles.setdefault(key, Path(scratch, str(len(tiles)))).open("ab") as file:
                    np.c_[cubes.points, cubes.weights].tofile(file)
        with (whole := Path(scratch, "whole")).open("wb") as file:
            for key, tile in sorted(tiles.items()):
                rows = np.fromfile(tile).reshape(-1, 4)
                means = voxelise(rows[:, :3], size, rows[:, 3].copy()).points
                (means + _corner(key, size)).tofile(file)
        reference = next(each for each in survey.stations if each.name == survey.reference)
        return write_moved(
            Cloud(np.memmap(whole, np.float64, "r").reshape(-1, 3)),
            np.eye(4),
            path,
            target=reference.path,
            columns=columns,
        )


def _corner(tile: tuple, size: float) -> np.ndarray:
    return (np.multiply(tile, TILE) - NUDGE) * size


def _placed_chunks(survey: Survey, columns: str | None) -> Iterator[np.ndarray]:
    """(N, 3) points in the reference's frame."""
    for station in survey.stations:
        if station.pose is not None:
            if station.path is None:
                raise InputError(f"scan {station.name!r} is not a file, and only files are merged")
            for chunk in open_stream(station.path, station.scan, columns).chunks(attributes=()):
                yield move_points(station.pose, chunk.valid().points)
