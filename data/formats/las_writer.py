"""Writing LAS and LAZ: a moved copy of a LAS file, or a new file from another format."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy.header import Version

from ..crs import Crs
from ..rigid import BLOCK, move_points
from ..units import unit_name
from .convert import Conversion, no_position
from .las_grid import COARSEST_SCALE, Grid, bounds_without_strays
from .las_header import (
    EXTRA_BYTES,
    EXTRA_FIELD_BYTES,
    LEGACY_COUNT_AT,
    PROJECTION,
    VLR_COUNT_AT,
    WAVEFORMS,
    WKT,
    Header,
    Vlr,
    is_compression,
    is_crs,
    key,
)
from .names import directions, unique
from .stream import Chunk, Stream, cast, slices

_WAVEFORM_POINTER_AT = 227  # in the file's header; the EVLRs' pointer and count follow it
_HAS_RANGE = 0b110  # among the options of an extra field: it gives its minimum and its maximum
_FIRST_MINOR_VERSION = (1, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4)  # by point format; laspy writes no 1.0
_SECONDS_A_WEEK = 604_800


def write(stream: Stream, path: Path) -> list[str]:
    try:
        if isinstance(stream.header, Header):
            lost = _write_copy(stream, stream.header, path)
        else:
            lost = _write_new(stream, path)
    except lazrs.LazrsError as error:  # how a full disk shows while compressing
        raise OSError(str(error)) from error
    unit, claimed = stream.metres_per_unit, stream.crs and stream.crs.metres_per_unit
    if unit and claimed and not math.isclose(unit, claimed, rel_tol=1e-5):
        lost.append(f"the unit ({unit_name(unit)}, where its CRS says {unit_name(claimed)})")
    return lost


def _write_new(stream: Stream, path: Path) -> list[str]:
    plan = Conversion(stream, colour="u2")
    header, names = _new_header(plan)
    header, lost_crs = _with_crs(header, stream.crs)
    box = plan.bounds
    if Grid.around(box, COARSEST_SCALE).is_coarse:
        box = bounds_without_strays(stream)
    size = np.max(box[1, :2] - box[0, :2])
    detail = 10 ** np.floor(np.log10(size) - 6) if size > 0 else COARSEST_SCALE
    grid = Grid.around(box, np.clip(detail, 1e-9, COARSEST_SCALE))
    missing, strays = _write_points(path, header, grid, plan.chunks(), names)
    return plan.losses(crs=True, invalid=True) + lost_crs + _left_out(grid, missing, strays)


def _write_copy(stream: Stream, source: Header, path: Path) -> list[str]:
    """LAS to LAS: the same records, with new coordinates and directions."""
    assert stream.path is not None and stream.transform is not None
    las = deepcopy(source.las)
    lost = ["COPC index"] if any(vlr.user_id == "copc" for vlr in source.vlrs) else []
    if las.global_encoding.waveform_data_packets_external:
        lost.append("the separate waveform file")
    minor = max(las.version.minor, _FIRST_MINOR_VERSION[las.point_format.id])
    las.version = Version(1, minor if las.point_format.id >= 6 else min(minor, 4))
    turned = {name: name for names in directions(stream.attributes) for name in names}
    header = replace(
        source,
        las=las,
        vlrs=[_without_ranges(v, las, turned) for v in source.vlrs if not is_compression(v)],
        evlrs=[evlr for evlr in source.evlrs if not is_compression(evlr)],
    )
    if stream.crs != source.crs or (las.point_format.id >= 6 and not las.global_encoding.wkt):
        header, lost_crs = _with_crs(header, stream.crs)
        lost += lost_crs
    wanted = [*turned, "user_data"]  # asking for this has the whole record decompressed

    scale = min(np.abs(las.scales).min(), COARSEST_SCALE)
    corners = np.array(np.meshgrid(*zip(las.mins, las.maxs, strict=True))).reshape(3, -1).T
    with np.errstate(invalid="ignore", over="ignore"):
        offsets = move_points(stream.transform, corners).mean(axis=0).round()
    grid = Grid(np.where(np.abs(offsets) < 1e12, offsets, 0), np.full(3, scale))
    missing, strays = _write_points(path, header, grid, stream.chunks(wanted), turned)
    if strays:  # the header's bounds, which save a pass, are wrong or the cloud is vast
        grid = Grid.around(bounds_without_strays(stream), scale)
        missing, strays = _write_points(path, header, grid, stream.chunks(wanted), turned)
    _append_evlrs(path, header, stream.path)
    return lost + _left_out(grid, missing, strays)


def _left_out(grid: Grid, missing: int, strays: int) -> list[str]:
    lost = no_position(missing)
    if strays:
        lost.append(f"{strays:,} stray point{'s' * (strays > 1)} far from all the rest")
    return lost + ([f"detail finer than {grid.scales.max():g}"] if grid.is_coarse else [])


def _new_header(plan: Conversion) -> tuple[Header, dict[str, str]]:
    """A LAS 1.4 header for these columns, and the dimension that each column goes to."""
    las = laspy.LasHeader(version="1.4", point_format=7 if plan.white else 6)
    las.generating_software = "pointlk"
    if "intensity" in plan.dtypes:
        stated, whole = plan.limits("intensity"), plan.columns["intensity"].fits(0, 65535)
        if stated and not (whole and stated[0] >= 0 and stated[1] > 1):
            plan.stretch("intensity", *stated, np.dtype("u2"))
        elif not whole:
            found = plan.columns["intensity"]
            plan.stretch("intensity", min(found.low, 0), max(found.high, 1), np.dtype("u2"))
    plan.derive("return_number", "returnIndex", 1)
    plan.derive("number_of_returns", "returnCount")
    if "gps_time" in plan.dtypes:  # the other type is seconds of the week
        time = plan.columns["gps_time"]
        if time.low < 0 or _SECONDS_A_WEEK < time.high < 1e9:
            las.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD

    standard = {dimension.name: dimension for dimension in las.point_format.dimensions}
    names: dict[str, str] = {}
    extra: list[laspy.ExtraBytesParams] = []
    for name, dtype in plan.dtypes.items():
        slot = standard.get(name)
        if slot and (name == "gps_time" or plan.columns[name].fits(slot.min, slot.max)):
            names[name] = name
        elif len(extra) < 65535 // EXTRA_FIELD_BYTES:  # all that one record can describe
            short = name.encode()[:28].decode(errors="ignore")  # a name has 32 bytes
            reserved = [*standard, *(las.point_format.dtype().names or ()), *names.values()]
            names[name] = unique(short, reserved)
            extra.append(laspy.ExtraBytesParams(names[name], dtype))
        else:
            plan.lost.append(name)
    las.add_extra_dims(extra)
    vlrs = [Vlr(*EXTRA_BYTES, vlr.record_data_bytes(), b"Extra bytes") for vlr in las.vlrs]
    vlrs = [_without_ranges(vlr, las, names) for vlr in vlrs]
    return Header(las, vlrs, b"", [], None), names


def _without_ranges(vlr: Vlr, las: laspy.LasHeader, changed: Mapping[str, str]) -> Vlr:
    """Extra fields that get new values no longer state their minimum and maximum."""
    if key(vlr) != EXTRA_BYTES:
        return vlr
    data = bytearray(vlr.data)
    starts = range(0, len(data) - EXTRA_FIELD_BYTES + 1, EXTRA_FIELD_BYTES)
    for at, name in zip(starts, las.point_format.extra_dimension_names, strict=False):
        if data[at + 2] and name in changed.values():  # with no type, the options are a length
            data[at + 3] &= ~_HAS_RANGE
    return replace(vlr, data=bytes(data))


def _with_crs(header: Header, crs: Crs | None) -> tuple[Header, list[str]]:
    """The header with another CRS, and what of that it cannot hold."""
    las, needs_wkt = header.las, header.las.point_format.id >= 6
    records: Mapping[int, bytes] = {}
    if crs and crs.geotiff and not needs_wkt:
        records, lost = crs.geotiff, []
    else:
        lost = crs.lost_as_wkt() if crs else []
        if crs and crs.wkt:
            las.version = max(las.version, Version(1, 4))  # the first with WKT
            records = {WKT: crs.wkt.encode() + b"\0"}
    if las.global_encoding.wkt != (needs_wkt or WKT in records):
        las.global_encoding.value ^= las.global_encoding.WKT_MASK
    vlrs = [vlr for vlr in header.vlrs if not is_crs(vlr)]
    vlrs += [Vlr(PROJECTION, tag, data) for tag, data in records.items()]
    return replace(header, vlrs=vlrs, evlrs=[e for e in header.evlrs if not is_crs(e)]), lost


def _write_points(
    path: Path, header: Header, grid: Grid, chunks: Iterable[Chunk], names: Mapping[str, str]
) -> tuple[int, int]:
    """Write the chunks' raw records or new ones, with the attributes in `names` set.

    Returns how many were left out for having no position, and for lying off the grid.
    """
    las = deepcopy(header.las)
    las.offsets, las.scales = grid.offsets, grid.scales
    las.start_of_waveform_data_packet_record = 0
    # laspy takes the records for padding, so it leaves them as they are. They are counted below.
    las.vlrs.clear()
    las.extra_vlr_bytes = b"".join(vlr.packed() for vlr in header.vlrs) + header.padding
    missing = strays = 0
    compress = path.suffix.lower() == ".laz"
    options = {"header": las, "do_compress": compress, "encoding_errors": "replace"}
    # On a full disk laspy would leave a file of its own open.
    with path.open("w+b") as file, laspy.open(file, "w", closefd=False, **options) as out:
        for chunk in chunks:
            records = _records(chunk, las, names)
            if not _set_coordinates(records.array, chunk.points, grid):
                kept, placed = grid.reaches(chunk.points), chunk.has_position()
                missing += int(np.count_nonzero(~placed))
                strays += int(np.count_nonzero(placed & ~kept))
                records.array = records.array[kept]
                _set_coordinates(records.array, chunk.points[kept], grid)
            out.write_points(records)
    counts = [out.header.point_count, *out.header.number_of_points_by_return[:5].tolist()]
    _set_counts(path, len(header.vlrs) + compress, counts if las.point_format.id < 6 else [])
    return missing, strays


def _records(
    chunk: Chunk, las: laspy.LasHeader, names: Mapping[str, str]
) -> laspy.PackedPointRecord:
    array = chunk.raw
    if array is None:
        array = np.zeros(len(chunk.points), las.point_format.dtype())
        array["bit_fields"] = 0x11  # return 1 of 1, since viewers hide a return 0
    records = laspy.PackedPointRecord(array, las.point_format)
    for name, dimension in names.items() if len(array) else ():
        values, stored = chunk.attributes[name], las.point_format.dimension_by_name(dimension)
        if stored.is_scaled:  # laspy would raise where a turned normal rounds past the last step
            array[dimension] = cast((values - stored.offsets) / stored.scales, stored.dtype.base)
        else:
            records[dimension] = values
    return records


@np.errstate(over="ignore")
def _set_coordinates(records: np.ndarray, points: np.ndarray, grid: Grid) -> bool:
    """False if a point is not on the grid."""
    for rows in slices(len(records), BLOCK):
        for axis, name in enumerate("XYZ"):
            steps = np.rint((points[rows, axis] - grid.offsets[axis]) / grid.scales[axis])
            if not np.abs(steps).max() < 2**31:
                return False
            records[name][rows] = steps
    return True


def _set_counts(path: Path, vlrs: int, points: Sequence[int]) -> None:
    """Of records, and of all points and each return where readers before LAS 1.4 look."""
    with path.open("r+b") as file:
        file.seek(VLR_COUNT_AT)
        file.write(struct.pack("<I", vlrs))
        if points and points[0] < 2**32:
            file.seek(LEGACY_COUNT_AT)
            file.write(struct.pack("<6I", *points))


def _append_evlrs(path: Path, header: Header, source: Path) -> None:
    if not header.evlrs:
        return
    with path.open("r+b") as file:
        first, waveforms = file.seek(0, 2), 0
        for evlr in header.evlrs:
            if evlr.record_id == WAVEFORMS:
                waveforms = file.tell()
            file.writelines(evlr.blocks(source))
        file.seek(_WAVEFORM_POINTER_AT)
        file.write(struct.pack("<Q", waveforms))
        if header.las.version.minor >= 4:
            file.write(struct.pack("<QI", first, len(header.evlrs)))
