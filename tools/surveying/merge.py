"""All placed scans as one thinned cloud, made tile by tile so that it need not fit in memory."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ...data import Crs, InputError, atomic_output, check_output
from ...data.crs import grid_named
from ...data.formats import WRITTEN, open_stream, writer_for
from ...data.formats.convert import Conversion
from ...data.formats.names import COLOURS
from ...data.formats.stream import Chunk, Stream, cast, slices
from ...data.output import scratch_folder
from ...registration.geometry import voxelise
from ...registration.survey import Station, Survey

TILE = 256  # cubes along an edge
NUDGE = 1e-6  # cubes; round coordinates lie on their faces, and must all fall to one side
FINEST = 0.001  # metres
KEPT = ("intensity", *COLOURS)
WIDTH = 3 + len(KEPT) + 1  # of a row: x, y, z, the kept values and the station's number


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


def crs_of(survey: Survey) -> Crs | None:
    """The one that the user named, or else that of the scan whose frame the poses are in."""
    if code := survey.settings.get("crs"):
        return grid_named(str(code)).in_unit(survey.settings["metres_per_unit"])
    for each in survey.stations if survey.datum != "control" else ():
        if each.name == survey.reference and each.path and each.readable:
            return open_stream(each.path, None, each.columns).crs
    return None


def write_merged(survey: Survey, path: str | Path, spacing: float) -> list[str]:
    """One point, the mean, for each cube of `spacing` metres. The scans must be files.

    It has the intensity, colour and number of the station that saw most of the cube. In an E57,
    each station is thinned alone, and keeps its pose. Returns the names of what the output's
    format could not hold.
    """
    check_spacing(spacing)
    check_output(path := Path(path), [station.path for station in survey.stations], cloud=True)
    placed = {n: each for n, each in enumerate(survey.stations, 1) if each.pose is not None}
    plans, size = _plans(placed), spacing / survey.settings["metres_per_unit"]
    writer = WRITTEN[path.suffix.lower()]
    scans = [[number] for number in placed] if writer == "e57_writer" else [list(placed)]
    types = [(name, plan.dtypes[name]) for plan in plans.values() for name in plan.dtypes]
    dtypes = {
        name: np.result_type(*own) for name in KEPT if (own := [t for n, t in types if n == name])
    }
    number_field = "point_source_id" if writer == "las_writer" else "station"

    with scratch_folder(path.parent) as scratch, atomic_output(path) as temporary:
        for scan, numbers in enumerate(scans):
            rows = (each for number in numbers for each in _rows(plans[number], number))
            _thin(rows, size, scratch / f"scan-{scan}")

        def read(wanted: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
            for scan in wanted:
                whole = np.memmap(scratch / f"scan-{scan}", np.float64, "r").reshape(-1, WIDTH)
                for rows in (np.array(whole[part]) for part in slices(len(whole))):
                    values = {n: cast(rows[:, 3 + KEPT.index(n)], t) for n, t in dtypes.items()}
                    yield Chunk(rows[:, :3].copy(), values | {number_field: rows[:, -1]}, scan)

        stream = Stream(None, "merged", read, [*dtypes, number_field], crs=crs_of(survey))
        stream = replace(stream, transform=np.eye(4), no_return=None, limits=_limits(plans))
        if writer == "e57_writer":
            poses = [_scanner_pose(plan.stream) for plan in plans.values()]
            stream = replace(stream, poses=poses, header=[each.name for each in placed.values()])
        stream = replace(stream, metres_per_unit=survey.settings["metres_per_unit"])
        return writer_for(temporary)(stream, temporary)


def _plans(stations: dict[int, Station]) -> dict[int, Conversion]:
    """Each scan, moved. Formats have scales of their own, so those of several get a common one."""
    streams = {}
    for number, each in stations.items():
        if each.path is None or not each.readable:
            raise InputError(f"the merged cloud needs the file of {each.name}, and is not written")
        streams[number] = replace(
            open_stream(each.path, each.scan, each.columns), transform=each.pose
        )
    plans = {number: Conversion(stream) for number, stream in streams.items()}
    mixed_colours = len({plan.white for plan in plans.values()} - {None}) > 1
    scales = {(plan.stream.format, plan.limits("intensity")) for plan in _with_intensity(plans)}
    for plan in plans.values():
        for name in COLOURS if mixed_colours and plan.white else ():
            plan.stretch(name, 0, plan.white or 1, np.dtype("u2"))
        plan.dtypes = {
            name: dtype for name, dtype in plan.dtypes.items() if name in (*KEPT, "withheld")
        }
    for plan in _with_intensity(plans) if len(scales) > 1 else ():
        found = plan.columns["intensity"]
        low, high = plan.limits("intensity") or (min(found.low, 0), max(found.high, 1))
        plan.stretch("intensity", low, high, np.dtype("u2"))
        plan.stream = replace(plan.stream, limits={})
    return plans


def _with_intensity(plans: dict[int, Conversion]) -> list[Conversion]:
    return [plan for plan in plans.values() if "intensity" in plan.dtypes]


def _limits(plans: dict[int, Conversion]) -> dict[str, tuple[float, float]]:
    """The range of intensity that all the files state, if they do."""
    stated = next((plan.limits("intensity") for plan in _with_intensity(plans)), None)
    return {"intensity": stated} if stated else {}


def _scanner_pose(stream: Stream) -> np.ndarray | None:
    own = stream.moved_pose(stream.scans[0]) if len(stream.scans) == 1 else None
    return stream.transform if own is None else own


def _rows(plan: Conversion, number: int) -> Iterator[np.ndarray]:
    """(N, WIDTH) at a time. A scan that lacks a value gets 0."""
    for chunk in plan.chunks():
        flags = chunk.attributes.get("withheld")
        chunk = replace(chunk, withheld=None if flags is None else flags == 1).valid()
        rows = np.zeros((len(chunk.points), WIDTH))
        rows[:, :3], rows[:, -1] = chunk.points, number
        for name in chunk.attributes.keys() & KEPT:
            rows[:, 3 + KEPT.index(name)] = np.nan_to_num(chunk.attributes[name])
        yield rows


def _thin(chunks: Iterable[np.ndarray], size: float, path: Path) -> None:
    """Saves a row for each cube that (N, WIDTH) rows occupy. Each chunk is of one station."""
    tiles: dict[tuple, Path] = {}
    for rows in chunks:
        keys = pl.DataFrame((rows[:, :3] / size + NUDGE) // TILE, [*"ijk"], orient="row")
        for key, part in keys.with_row_index().group_by(*"ijk"):
            cubes = voxelise(rows[part["index"].to_numpy()], size, origin=_corner(key, size))
            cubes.points[:, -1] = rows[0, -1]
            with tiles.setdefault(key, path.with_suffix(f".{len(tiles)}")).open("ab") as file:
                np.c_[cubes.points, cubes.weights].tofile(file)
    with path.open("wb") as file:
        for key, tile in sorted(tiles.items()):
            rows = np.fromfile(tile).reshape(-1, WIDTH + 1)
            rows = rows[np.argsort(-rows[:, -1], kind="stable")]
            numbers = (rows[:, :3] // size).clip(0, TILE - 1) @ [TILE**2, TILE, 1]
            _, fullest, cube = np.unique(numbers, return_index=True, return_inverse=True)
            sums = [np.bincount(cube, rows[:, axis] * rows[:, -1]) for axis in range(3)]
            means = np.transpose(sums / np.bincount(cube, rows[:, -1]))
            np.c_[means + _corner(key, size), rows[fullest, 3:-1]].tofile(file)
            tile.unlink()


def _corner(tile: tuple, size: float) -> np.ndarray:
    return (np.multiply(tile, TILE) - NUDGE) * size
