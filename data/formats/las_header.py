"""What stands around the points of a LAS file: its header, and its variable-length records.

The records are read here and kept as bytes. laspy rewrites those that it knows, and rejects names
that are not ASCII.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import laspy

from ..crs import Crs, crs_from_text
from ..geotiff import GEOKEY_DIRECTORY, crs_from_geotiff
from ..reading import ContentError, require_count
from .names import unique

PROJECTION = "LASF_Projection"
WKT = 2112
WAVEFORMS = 65535
EXTRA_BYTES = ("LASF_Spec", 4)
LASZIP = ("laszip encoded", 22204)
EXTRA_FIELD_BYTES = 192
VLR_COUNT_AT = 100
LEGACY_COUNT_AT = 107
EVLR_HEADER = struct.Struct("<2x16sHQ32x")
_VLR_HEADER = struct.Struct("<2x16sHH32s")
_SIZES = struct.Struct("<HII")  # of the header, up to the points, and the count of records
_SIZES_AT = 94
_SHORTEST_HEADER = 227


@dataclass(frozen=True)
class Vlr:
    user_id: str
    record_id: int
    data: bytes
    description: bytes = b""

    def packed(self) -> bytes:
        name = self.user_id.encode("latin-1")
        return _VLR_HEADER.pack(name, self.record_id, len(self.data), self.description) + self.data


@dataclass(frozen=True)
class Evlr:
    """A record after the points. It stays on disk, since waveforms can take gigabytes."""

    user_id: str
    record_id: int
    start: int
    stop: int

    def blocks(self, path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            file.seek(self.start)
            while block := file.read(min(self.stop - file.tell(), 1 << 24)):
                yield block


@dataclass(frozen=True)
class Header:
    las: laspy.LasHeader  # with no records but those that describe the points' layout
    vlrs: list[Vlr]
    padding: bytes  # between the records and the points
    evlrs: list[Evlr]
    crs: Crs | None


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        start = file.read(_SHORTEST_HEADER)
        if not start.startswith(b"LASF"):
            raise ContentError("not a LAS or LAZ file")
        size, points_at, count = _SIZES.unpack_from(start.ljust(_SHORTEST_HEADER), _SIZES_AT)
        if not _SHORTEST_HEADER <= size <= points_at <= path.stat().st_size:
            raise ContentError("truncated within its header")
        if start[24] != 1 or start[25] > 5:
            raise ContentError(f"unknown LAS version {start[24]}.{start[25]}")
        start += file.read(size - len(start))
        vlrs, padding = _split_vlrs(file.read(points_at - size), count)
    las = _parse(start, vlrs)
    las.offset_to_point_data = points_at
    evlrs = _find_evlrs(path, las)
    return Header(las, vlrs, padding, evlrs, _read_crs(path, las, vlrs, evlrs))


def key(record: Vlr | Evlr) -> tuple[str, int]:
    return record.user_id, record.record_id


def is_crs(record: Vlr | Evlr) -> bool:
    return record.user_id == PROJECTION or key(record) == ("liblas", WKT)


def is_compression(record: Vlr | Evlr) -> bool:
    """Whether it holds only for the compressed points of its own file."""
    return key(record) == LASZIP or record.user_id == "copc"


def _text(field: bytes) -> str:
    """Latin-1 gives every byte back on writing."""
    return field.partition(b"\0")[0].decode("latin-1")


def _split_vlrs(data: bytes, count: int) -> tuple[list[Vlr], bytes]:
    require_count(count, len(data) // _VLR_HEADER.size, "header records")
    vlrs, at = [], 0
    for _ in range(count):
        head = data[at : at + _VLR_HEADER.size].ljust(_VLR_HEADER.size, b"\0")
        user_id, record_id, length, description = _VLR_HEADER.unpack(head)
        if (at := at + len(head) + length) > len(data):
            raise ContentError("damaged: a header record runs into the points")
        vlrs.append(Vlr(_text(user_id), record_id, data[at - length : at], description))
    return vlrs, data[at:]


def _parse(start: bytes, vlrs: list[Vlr]) -> laspy.LasHeader:
    layout = [vlr for vlr in vlrs if key(vlr) == LASZIP]
    layout += [_legible(vlr) for vlr in vlrs if key(vlr) == EXTRA_BYTES]
    data = bytearray(start + b"".join(vlr.packed() for vlr in layout))
    _SIZES.pack_into(data, _SIZES_AT, len(start), len(data), len(layout))
    las = laspy.LasHeader.read_from(io.BytesIO(data))
    if not (all(abs(value) < 1e15 for value in (*las.scales, *las.offsets)) and las.scales.all()):
        raise ContentError("damaged: the header has no usable scale and offset")
    # Some writers of LAS 1.4 fill in only the count of the earlier versions.
    las.point_count = las.point_count or struct.unpack_from("<I", start, LEGACY_COUNT_AT)[0]
    return las


def _legible(extra_bytes: Vlr) -> Vlr:
    """With distinct UTF-8 names for the fields, and no descriptions."""
    data, names = bytearray(extra_bytes.data), list[str]()
    for at in range(0, len(data) - EXTRA_FIELD_BYTES + 1, EXTRA_FIELD_BYTES):
        name = data[at + 4 : at + 36].partition(b"\0")[0].decode(errors="ignore") or "unnamed"
        if name in names:
            name = unique(name.encode()[:28].decode(errors="ignore"), names)
        names.append(name)
        struct.pack_into("32s", data, at + 4, name.encode())
        struct.pack_into("32s", data, at + 160, b"")
    return replace(extra_bytes, data=bytes(data))


def _find_evlrs(path: Path, las: laspy.LasHeader) -> list[Evlr]:
    size, start, count = path.stat().st_size, las.start_of_first_evlr, las.number_of_evlrs
    if count and count * EVLR_HEADER.size > size - start:
        raise ContentError("truncated within the records that follow the points")
    only_waveforms = not count and las.global_encoding.waveform_data_packets_internal
    if only_waveforms:  # LAS 1.3 has this one record, and programs that drop it leave the pointer
        start = las.start_of_waveform_data_packet_record
        count = int(las.offset_to_point_data <= start <= size - EVLR_HEADER.size)
    evlrs = []
    with path.open("rb") as file:
        for _ in range(count):
            file.seek(start)
            fields = file.read(EVLR_HEADER.size).ljust(EVLR_HEADER.size, b"\0")
            user_id, record_id, length = EVLR_HEADER.unpack(fields)
            if only_waveforms and record_id != WAVEFORMS:
                break
            stop = start + EVLR_HEADER.size + length
            if stop > size:
                raise ContentError("truncated within the records that follow the points")
            evlrs.append(Evlr(_text(user_id), record_id, start, stop))
            start = stop
    return evlrs


def _read_crs(path: Path, las: laspy.LasHeader, vlrs: list[Vlr], evlrs: list[Evlr]) -> Crs | None:
    records = {vlr.record_id: vlr.data for vlr in vlrs if vlr.user_id == PROJECTION}
    for evlr in evlrs:
        if evlr.user_id == PROJECTION:
            records[evlr.record_id] = b"".join(evlr.blocks(path))[EVLR_HEADER.size :]
    wkt = records.pop(WKT, b"").partition(b"\0")[0].decode(errors="replace")
    if GEOKEY_DIRECTORY not in records:
        return crs_from_text(wkt)
    if las.global_encoding.wkt:
        return crs_from_text(wkt) or crs_from_geotiff(records)
    from_keys = crs_from_geotiff(records)
    return (from_keys.partial and crs_from_text(wkt)) or from_keys
