"""Reading LAS, LAZ and COPC, through laspy. The header's count is checked against the points."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from ..reading import ContentError, require_count, surplus_error
from ..rigid import BLOCK
from .las_header import (
    EVLR_HEADER,
    EXTRA_BYTES,
    LASZIP,
    Header,
    is_compression,
    is_crs,
    key,
    read_header,
)
from .names import COLOURS
from .stream import Chunk, Stream, slices

_LARGEST_PARALLEL_CHUNK = 5_000_000  # points; the usual size is 50,000
_UNCHUNKED = b"\1\0"  # the compressor of LASzip 1, on which lazrs panics
_LAYERED = b"\3\0"  # that of point formats 6 and up
_CODER_SLACK = 4  # bytes that an encoder may leave after a chunk's last point
_Layers = laspy.DecompressionSelection
_LAYER_OF = {"withheld": _Layers.FLAGS, "intensity": _Layers.INTENSITY}
_LAYER_OF |= dict.fromkeys(COLOURS, _Layers.RGB)


def open_stream(path: Path) -> Stream:
    header = read_header(path)
    las, promised = header.las, header.las.point_count
    compressed = _Compressed(path, header) if las.are_points_compressed else None
    count = promised if compressed else _count_records(path, header)

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        with path.open("rb") as file:
            file.seek(las.offset_to_point_data)
            dtype = las.point_format.dtype()
            plain = (np.fromfile(file, dtype, rows.stop - rows.start) for rows in slices(count))
            for array in compressed.records(file, attributes) if compressed else plain:
                records = laspy.PackedPointRecord(array, las.point_format)
                values = {name: np.asarray(records[name]) for name in attributes}
                yield Chunk(_coordinates(array, las), values, raw=array)

    attributes = list(las.point_format.dimension_names)[3:]
    records = [r for r in header.vlrs + header.evlrs if not is_crs(r) and not is_compression(r)]
    extras = ["LAS header records"] if any(key(r) != EXTRA_BYTES for r in records) else []
    if "gps_time" in attributes and las.global_encoding.gps_time_type:
        extras.append("the GPS time type (adjusted standard time)")
    return Stream(
        path,
        f"{'LAZ' if compressed else 'LAS'} {las.version}",
        read,
        attributes,
        counts=[count],
        crs=header.crs,
        metres_per_unit=header.crs.metres_per_unit if header.crs else None,
        header=header,
        extras=extras,
        notes=[f"the header counts only {promised:,} of the points"] if promised < count else [],
        no_return=np.rint(-las.offsets / las.scales) * las.scales + las.offsets,
    )


def _coordinates(records: np.ndarray, las: laspy.LasHeader) -> np.ndarray:
    """(N, 3)."""
    points = np.empty((len(records), 3))
    for rows in slices(len(points), BLOCK):
        for axis, name in enumerate("XYZ"):
            scaled = records[name][rows] * las.scales[axis]
            np.add(scaled, las.offsets[axis], out=points[rows, axis])
    return points


def _count_records(path: Path, header: Header) -> int:
    """Of an uncompressed file. Records past the header's count are points if they lie by them."""
    las, dtype = header.las, header.las.point_format.dtype()
    start, end = (
        las.offset_to_point_data,
        min([path.stat().st_size, *(e.start for e in header.evlrs)]),
    )
    held = (end - start) // dtype.itemsize
    require_count(las.point_count, held)
    if held == las.point_count:
        return held
    rest = np.memmap(path, np.uint8, "r")[start + las.point_count * dtype.itemsize : end]
    if not rest.any() or _is_evlr(rest):
        return las.point_count
    records = rest[: len(rest) - len(rest) % dtype.itemsize].view(dtype)
    points = _coordinates(np.r_[records[:: len(records) // 1000 + 1], records[-1:]], las)
    margin = 10 * np.max(las.maxs - las.mins)
    near = (las.mins - margin <= points) & (points <= las.maxs + margin)
    if len(rest) % dtype.itemsize or not near.all():
        raise surplus_error(las.point_count, f"{held:,}")
    return held


def _is_evlr(data: np.ndarray) -> bool:
    """Programs append indexes and waveforms even where the header has no pointer to them."""
    user_id, _, length = EVLR_HEADER.unpack(
        data[: EVLR_HEADER.size].tobytes().ljust(EVLR_HEADER.size)
    )
    return user_id[:3].isalpha() and length <= len(data)


class _Compressed:
    """The points of a LAZ file, in chunks that a table at the end lists."""

    def __init__(self, path: Path, header: Header) -> None:
        self.las = las = header.las
        self.vlr = next((vlr.data for vlr in header.vlrs if key(vlr) == LASZIP), b"")
        self.backend = laspy.LazBackend.Laszip
        self.last = 0, 0, 0  # the place, bytes and points of a last chunk that has no count
        if self.vlr.startswith(_UNCHUNKED):
            return
        layout = lazrs.LazVlr(self.vlr)
        if layout.item_size() != las.point_format.size:
            raise ContentError("damaged: the compressed points are not of the header's size")
        with path.open("rb") as file:
            table = self._table(file, path.stat().st_size, layout)
            chunks = [chunk for chunk in table if chunk[1] >= las.point_format.size]  # not empty
            counts, lengths = np.reshape(chunks, (-1, 2)).T.tolist()
            start = las.offset_to_point_data + 8 + sum(lengths[:-1])
            parallel = max(counts, default=0) <= _LARGEST_PARALLEL_CHUNK
            # Where chunks are of one size, the table gives that size for the last one too.
            exact = not chunks or layout.uses_variable_size_chunks()
            if not exact and self.vlr.startswith(_LAYERED):  # its count follows its first point
                file.seek(start + las.point_format.size)
                counts[-1], exact = int.from_bytes(file.read(4), "little"), True
        require_count(las.point_count, sum(counts))
        if las.point_count < (sum(counts) if exact else sum(counts[:-1]) + 1):
            raise surplus_error(las.point_count, f"{sum(counts):,}" if exact else "more")
        self.backend = laspy.LazBackend.LazrsParallel if parallel else laspy.LazBackend.Lazrs
        if parallel and not exact:
            self.last = start, lengths[-1], las.point_count - sum(counts[:-1])

    def records(self, file: BinaryIO, attributes: Collection[str]) -> Iterator[np.ndarray]:
        """Records in which at least the coordinates and these attributes are decompressed."""
        if not self.las.point_count:
            return
        if not self.backend.is_available():
            raise ImportError(f"No module for laspy's {self.backend.name} backend")
        selection = _Layers.base() | _Layers.Z
        for name in attributes:
            selection |= _LAYER_OF.get(name, _Layers.all())
        reader = self.backend.create_reader(file, self.las, selection)
        for rows in slices(self.las.point_count):
            data = reader.read_n_points(rows.stop - rows.start)
            yield np.frombuffer(data, self.las.point_format.dtype())
        start, length, count = self.last
        if not count:
            return
        with suppress(lazrs.LazrsError):
            reader.read_n_points(1)  # this costs nothing, and fails at the true end of most files
            # Alike points take under a bit each, so the proof is that the chunk has bytes to spare.
            file.seek(start)
            data = file.read(length - _CODER_SLACK)
            points = bytearray(count * self.las.point_format.size)
            lazrs.decompress_points_with_chunk_table(data, self.vlr, points, [(count, len(data))])
            raise surplus_error(self.las.point_count)

    def _table(self, file: BinaryIO, size: int, layout: lazrs.LazVlr) -> list[tuple[int, int]]:
        """The points and the bytes of each chunk."""
        start = file.seek(self.las.offset_to_point_data)
        table_at = int.from_bytes(file.read(8), "little", signed=True)
        if table_at == -1:  # a writer that could not seek put the pointer last
            file.seek(-8, 2)
            table_at = int.from_bytes(file.read(8), "little", signed=True)
        if not self.las.point_count and size - start < self.las.point_format.size:
            return []
        if not start < table_at <= size - 8:
            raise ContentError("truncated: the compressed points end early")
        file.seek(table_at + 4)
        # lazrs allocates whatever the table asks for, and aborts the process if that fails.
        if int.from_bytes(file.read(4), "little") <= size // self.las.point_format.size + 1:
            file.seek(start)
            chunks = lazrs.read_chunk_table(file, layout)
            if sum(length for _, length in chunks) <= size:
                return chunks
        raise ContentError("damaged: the table of compressed chunks is wrong")
