"""LAS, LAZ and COPC, through laspy."""

import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import laspy
import lazrs
import numpy as np

from ..cloud import bounds
from ..crs import GEOKEY_DIRECTORY, Crs, crs_from_geotiff, crs_from_text
from ..reading import ContentError, require_count
from ..rigid import BLOCK, move_points
from .convert import Conversion
from .names import directions, unique
from .stream import CHUNK_POINTS, Chunk, Stream, slices

_COARSEST_SCALE = 1e-4  # a turned cloud is off its old grid, so a scale of 0.01 would lose 5 mm
_PROJECTION = "LASF_Projection"
_WKT = 2112
_WAVEFORMS = 65535
_VLR_HEADER_BYTES = 54
_EVLR_HEADER = struct.Struct("<2x16sHQ32x")
_WAVEFORM_POINTER_AT = 227  # in the file's header; the EVLRs' pointer and count follow it
_LARGEST_PARALLEL_CHUNK = 5_000_000  # points; the usual size is 50,000
_UNCHUNKED = b"\1\0"  # the compressor of LASzip 1, on which lazrs panics


@dataclass(frozen=True)
class _Evlr:
    """A record after the points. It stays on disk, since waveforms can take gigabytes."""

    user_id: str
    record_id: int
    start: int
    stop: int


@dataclass(frozen=True)
class _Header:
    las: laspy.LasHeader
    evlrs: list[_Evlr]
    crs: Crs | None


def open_stream(path: Path) -> Stream:
    header = _read_header(path)
    backend = _check_points(path, header)
    evlrs = _find_evlrs(path, header)
    crs = _read_crs(path, header, evlrs)

    def read(scans: Sequence[int], attributes: Collection[str] | None) -> Iterator[Chunk]:
        layers = laspy.DecompressionSelection
        selection = layers.all() if attributes else layers.base() | layers.Z
        with laspy.open(
            path, laz_backend=backend, read_evlrs=False, decompression_selection=selection
        ) as reader:
            for records in reader.chunk_iterator(CHUNK_POINTS):
                points = np.empty((len(records), 3))
                for rows in slices(len(points), BLOCK):
                    for axis, name in enumerate("XYZ"):
                        scaled = records.array[name][rows] * header.scales[axis]
                        np.add(scaled, header.offsets[axis], out=points[rows, axis])
                values = {name: np.asarray(records[name]) for name in attributes or ()}
                yield Chunk(points, values, raw=records.array)

    own = [r for r in (*header.vlrs, *evlrs) if not _is_crs(r) and not _is_layout(r)]
    return Stream(
        path,
        f"{'LAZ' if header.are_points_compressed else 'LAS'} {header.version}",
        read,
        attributes=list(header.point_format.dimension_names)[3:],
        counts=[header.point_count],
        crs=crs,
        metres_per_unit=crs.metres_per_unit if crs else None,
        header=_Header(header, evlrs, crs),
        extras=["LAS header records"] if own else [],
    )


def write(stream: Stream, path: Path) -> list[str]:
    try:
        if isinstance(stream.header, _Header):
            return _write_copy(stream, stream.header, path)
        return _write_new(stream, path)
    except lazrs.LazrsError as error:  # how a full disk shows while compressing
        raise OSError(str(error)) from error


def _write_new(stream: Stream, path: Path) -> list[str]:
    plan = Conversion(stream, colour="u2")
    header, names = _new_header(plan)
    _set_crs(header, stream.crs)
    size = np.max(plan.bounds[1, :2] - plan.bounds[0, :2])
    detail = 10 ** np.floor(np.log10(size) - 6) if size > 0 else _COARSEST_SCALE
    _set_grid(header, plan.bounds, np.clip(detail, 1e-9, _COARSEST_SCALE))
    chunks = (chunk.valid() for chunk in plan.chunks())
    _write_points(path, header, chunks, names)
    lost = plan.losses(crs=bool(stream.crs and (stream.crs.wkt or stream.crs.geotiff)))
    return lost + _lost_precision(header)


def _read_header(path: Path) -> laspy.LasHeader:
    with path.open("rb") as file:
        start = file.read(104)
        if not start.startswith(b"LASF"):
            raise ContentError("not a LAS or LAZ file")
        points_at, vlr_count = struct.unpack_from("<II", start.ljust(104, b"\xff"), 96)
        if not vlr_count * _VLR_HEADER_BYTES <= points_at <= path.stat().st_size:
            raise ContentError("truncated within its header")
        file.seek(0)
        header = laspy.LasHeader.read_from(file)
    if not ((np.abs([header.scales, header.offsets]) < 1e15).all() and header.scales.all()):
        raise ContentError("damaged: the header has no usable scale and offset")
    return header


def _check_points(path: Path, header: laspy.LasHeader) -> laspy.LazBackend:
    """Refuse a file that is too short for its point count, and choose the decompressor."""
    size, start = path.stat().st_size, header.offset_to_point_data
    if not header.are_points_compressed or not header.point_count:
        end = min(size, header.start_of_first_evlr) if header.number_of_evlrs else size
        require_count(header.point_count, (end - start) // header.point_format.size)
        return laspy.LazBackend.LazrsParallel
    laszip = header.vlrs.get("LasZipVlr")[0].record_data
    if laszip.startswith(_UNCHUNKED):
        return laspy.LazBackend.Laszip
    with path.open("rb") as file:
        file.seek(start)
        table_at = int.from_bytes(file.read(8), "little", signed=True)
        if table_at == -1:  # a writer that could not seek put the pointer last
            file.seek(-8, 2)
            table_at = int.from_bytes(file.read(8), "little", signed=True)
        if not start < table_at <= size - 8:
            raise ContentError("truncated: the compressed points end early")
        file.seek(table_at + 4)
        chunk_count = int.from_bytes(file.read(4), "little")
        file.seek(start)
        # lazrs allocates whatever the table asks for, and aborts the process if that fails.
        plausible = chunk_count <= size // header.point_format.size + 1
        chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(laszip)) if plausible else []
    if not chunks or sum(length for _, length in chunks) > size:
        raise ContentError("damaged: the table of compressed chunks is wrong")
    counts = [count for count, _ in chunks]
    require_count(header.point_count, sum(counts))
    parallel = max(counts) <= _LARGEST_PARALLEL_CHUNK
    return laspy.LazBackend.LazrsParallel if parallel else laspy.LazBackend.Lazrs


def _find_evlrs(path: Path, header: laspy.LasHeader) -> list[_Evlr]:
    size, start, count = path.stat().st_size, header.start_of_first_evlr, header.number_of_evlrs
    only_waveforms = not count and header.global_encoding.waveform_data_packets_internal
    if only_waveforms:  # LAS 1.3 has this one record, and programs that drop it leave the pointer
        start = header.start_of_waveform_data_packet_record
        count = int(header.offset_to_point_data <= start <= size - _EVLR_HEADER.size)
    evlrs = []
    with path.open("rb") as file:
        for _ in range(count):
            file.seek(min(start, size))
            fields = file.read(_EVLR_HEADER.size).ljust(_EVLR_HEADER.size, b"\0")
            user_id, record_id, length = _EVLR_HEADER.unpack(fields)
            if only_waveforms and record_id != _WAVEFORMS:
                break
            stop = start + _EVLR_HEADER.size + length
            if stop > size:
                raise ContentError("truncated within the records that follow the points")
            evlrs.append(_Evlr(user_id.split(b"\0")[0].decode("latin-1"), record_id, start, stop))
            start = stop
    return evlrs


def _read_crs(path: Path, header: laspy.LasHeader, evlrs: list[_Evlr]) -> Crs | None:
    records = {v.record_id: v.record_data_bytes() for v in header.vlrs.get_by_id(_PROJECTION)}
    for evlr in evlrs:
        if evlr.user_id == _PROJECTION:
            records[evlr.record_id] = b"".join(_blocks(path, evlr))[_EVLR_HEADER.size :]
    wkt = records.pop(_WKT, b"").decode(errors="replace")
    if GEOKEY_DIRECTORY not in records:
        return crs_from_text(wkt)
    if header.global_encoding.wkt:
        return crs_from_text(wkt) or crs_from_geotiff(records)
    from_keys = crs_from_geotiff(records)
    return from_keys if from_keys.wkt else crs_from_text(wkt) or from_keys


def _blocks(path: Path, evlr: _Evlr) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(evlr.start)
        while block := file.read(min(evlr.stop - file.tell(), 1 << 24)):
            yield block


def _is_crs(record: laspy.VLR | _Evlr) -> bool:
    return record.user_id == _PROJECTION or (record.user_id, record.record_id) == ("liblas", _WKT)


def _is_layout(record: laspy.VLR | _Evlr) -> bool:
    extra_bytes = (record.user_id, record.record_id) == ("LASF_Spec", 4)
    return extra_bytes or record.user_id in ("laszip encoded", "copc")


def _lost_precision(header: laspy.LasHeader) -> list[str]:
    step = header.scales.max()
    return [f"detail finer than {step:g}"] if step > 1.001 * _COARSEST_SCALE else []


def _write_copy(stream: Stream, source: _Header, path: Path) -> list[str]:
    """LAS to LAS: the same records, with new coordinates and directions."""
    assert stream.path is not None and stream.transform is not None
    header = deepcopy(source.las)
    lost = ["COPC index"] if header.vlrs.get_by_id("copc") else []
    if header.global_encoding.waveform_data_packets_external:
        lost.append("the separate waveform file")
    header.vlrs[:] = [vlr for vlr in header.vlrs if vlr.user_id != "copc"]
    evlrs = [evlr for evlr in source.evlrs if evlr.user_id != "copc"]
    if header.version.minor == 0:  # laspy does not write 1.0, which has the same layout as 1.1
        header.version = laspy.header.Version(1, 1)
    if stream.crs != source.crs:
        _set_crs(header, stream.crs)
        evlrs = [evlr for evlr in evlrs if not _is_crs(evlr)]
    turned = {name: name for triple in directions(stream.attributes) for name in triple}
    wanted = [*turned, "intensity"]  # asking for any attribute has the whole record decompressed

    scale = min(np.abs(header.scales).min(), _COARSEST_SCALE)
    corners = np.array(np.meshgrid(*zip(header.mins, header.maxs, strict=True))).reshape(3, -1).T
    try:
        _set_grid(header, bounds(move_points(stream.transform, corners)), scale, coarsen=False)
        _write_points(path, header, stream.chunks(wanted), turned)
    except OverflowError:  # the header's bounds, which save a pass, are wrong or the cloud is vast
        box = bounds(np.empty((0, 3)))
        for chunk in stream.chunks(attributes=()):
            box = bounds(chunk.points, box)
        _set_grid(header, box, scale)
        _write_points(path, header, stream.chunks(wanted), turned)
    _append_evlrs(path, header, stream.path, evlrs)
    return lost + _lost_precision(header)


def _new_header(plan: Conversion) -> tuple[laspy.LasHeader, dict[str, str]]:
    """A LAS 1.4 header for these columns, and the dimension that each column goes to."""
    header = laspy.LasHeader(version="1.4", point_format=7 if plan.white else 6)
    header.generating_software = "pointlk"
    intensity = plan.columns.get("intensity")
    if intensity and "intensity" in plan.dtypes and not intensity.fits(0, 65535):
        low, high = min(intensity.low, 0), max(intensity.high, 1)
        plan.stretch("intensity", low, high, np.dtype("u2"))
    standard = {dimension.name: dimension for dimension in header.point_format.dimensions}
    names: dict[str, str] = {}
    extra = []
    for name, dtype in plan.dtypes.items():
        slot = standard.get(name)
        if slot and (name == "gps_time" or plan.columns[name].fits(slot.min, slot.max)):
            names[name] = name
        else:
            short = name.encode()[:28].decode(errors="ignore")  # a name has 32 bytes
            reserved = [*standard, *(header.point_format.dtype().names or ()), *names.values()]
            names[name] = unique(short, reserved)
            extra.append(laspy.ExtraBytesParams(names[name], dtype))
    header.add_extra_dims(extra)
    return header, names


def _set_crs(header: laspy.LasHeader, crs: Crs | None) -> None:
    header.vlrs[:] = [vlr for vlr in header.vlrs if not _is_crs(vlr)]
    needs_wkt = header.point_format.id >= 6
    if crs and crs.wkt and (needs_wkt or not crs.geotiff):
        header.version = max(header.version, laspy.header.Version(1, 4))  # the first with WKT
        records = {_WKT: crs.wkt.encode() + b"\0"}
    else:
        records = crs.geotiff if crs else {}
    header.vlrs.extend(laspy.VLR(_PROJECTION, tag, "", data) for tag, data in records.items())
    if header.global_encoding.wkt != (_WKT in records or (needs_wkt and not records)):
        header.global_encoding.value ^= header.global_encoding.WKT_MASK


def _set_grid(header: laspy.LasHeader, box: np.ndarray, scale: float, coarsen: bool = True) -> None:
    """Centre the 32-bit grid on the (2, 3) bounds; widen its steps only if it cannot span them."""
    box = box if np.isfinite(box).all() else np.zeros((2, 3))
    header.offsets = box.mean(axis=0).round()
    header.scales = np.full(3, scale)
    if coarsen:
        needed = np.abs(box - header.offsets).max(axis=0) / (2**31 - 2)
        header.scales = np.maximum(scale, 10 ** np.ceil(np.log10(np.maximum(needed, 1e-30))))


def _write_points(
    path: Path, header: laspy.LasHeader, chunks: Iterable[Chunk], names: dict[str, str]
) -> None:
    """Write the chunks' raw records or new ones, with the attributes in `names` set."""
    header = deepcopy(header)
    for index, vlr in enumerate(header.vlrs):
        if isinstance(vlr, laspy.vlrs.known.ExtraBytesVlr):
            # laspy would take each range from a chunk's first point, so it gets plain bytes.
            for field in vlr.extra_bytes_structs:
                if field.data_type and field.format_name() in names.values():
                    field.options &= ~(field.MIN_BIT_MASK | field.MAX_BIT_MASK)
            data = vlr.record_data_bytes()
            header.vlrs[index] = laspy.VLR(vlr.user_id, vlr.record_id, vlr.description, data)
    header.start_of_waveform_data_packet_record = 0
    compress = path.suffix.lower() == ".laz"
    with laspy.open(
        path, "w", header=header, do_compress=compress, encoding_errors="replace"
    ) as out:
        for chunk in chunks:
            array = chunk.raw
            if array is None:
                array = np.zeros(len(chunk.points), header.point_format.dtype())
                array["bit_fields"] = 0x11  # return 1 of 1, since viewers hide a return 0
            for rows in slices(len(array), BLOCK):
                _set_coordinates(array[rows], chunk.points[rows], header)
            records = laspy.ScaleAwarePointRecord(
                array, header.point_format, header.scales, header.offsets
            )
            for name, dimension in names.items() if len(array) else ():
                records[dimension] = chunk.attributes[name]
            out.write_points(records)


def _set_coordinates(records: np.ndarray, points: np.ndarray, header: laspy.LasHeader) -> None:
    for name, column, offset, scale in zip(
        "XYZ", points.T, header.offsets, header.scales, strict=True
    ):
        steps = np.rint((column - offset) / scale)
        if np.abs(steps).max() >= 2**31:
            raise OverflowError
        records[name] = steps


def _append_evlrs(path: Path, header: laspy.LasHeader, source: Path, evlrs: list[_Evlr]) -> None:
    if not evlrs:
        return
    with path.open("r+b") as file:
        first, waveforms = file.seek(0, 2), 0
        for evlr in evlrs:
            if evlr.record_id == _WAVEFORMS:
                waveforms = file.tell()
            file.writelines(_blocks(source, evlr))
        file.seek(_WAVEFORM_POINTER_AT)
        file.write(struct.pack("<Q", waveforms))
        if header.version.minor >= 4:
            file.write(struct.pack("<QI", first, len(evlrs)))
