"""PCD, the Point Cloud Library's format: ascii, binary and binary_compressed."""

import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..reading import ContentError, parse_count, require_count, require_room, surplus_error
from . import records
from .convert import Column, Conversion
from .names import COLOURS, NORMALS, unique
from .quaternion import to_pose
from .stream import SCAN_GRID, Chunk, Stream, slices

_PADDING = "_"
_PCL_NORMALS = dict(zip(NORMALS, ("normal_x", "normal_y", "normal_z"), strict=True))
_LZF_BEST_RATIO = 88  # three bytes repeat at most 264
_TYPES = {"f4", "f8", *(kind + size for kind in "iu" for size in "1248")}
_MOST_ROUNDING = 1e-5  # in float32; of the cloud's size, if that is under 1
_LEAST_OFFSET = 10_000  # no sensor stands so far from what it sees


@dataclass(frozen=True)
class _Header:
    dtype: np.dtype
    height: int


def open_stream(path: Path) -> Stream:
    lines, offset = records.read_header(path, b"DATA")
    words = (line.decode(errors="replace").split() for line in lines)
    entries = {line[0]: line[1:] for line in words if len(line) > 1}
    if missing := {"FIELDS", "SIZE", "TYPE", "WIDTH", "DATA"} - entries.keys():
        raise ContentError(f"the PCD header has no {min(missing)}")
    dtype = _record_type(entries)
    width, height = (parse_count(entries.get(k, "1")[0], f"a {k}") for k in ("WIDTH", "HEIGHT"))
    count = parse_count(entries["POINTS"][0], "POINTS") if "POINTS" in entries else width * height
    encoding = " ".join(entries["DATA"])
    if encoding == "binary":
        require_count(count, (path.stat().st_size - offset) // dtype.itemsize)
        if spare := records.spare_records(path, offset + count * dtype.itemsize, dtype.itemsize):
            raise surplus_error(count, f"{count + spare:,}")
    elif encoding == "ascii":
        require_room(path, count, 6)
    elif encoding != "binary_compressed":
        raise ContentError(f"unknown PCD encoding {encoding[:30]!r}")

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        if encoding == "ascii":
            return records.ascii_chunks(path, len(lines), dtype, count, attributes, last=True)
        chunks = records.binary_chunks if encoding == "binary" else _compressed_chunks
        return chunks(path, offset, dtype, count, attributes)

    attributes = [name for name in records.field_names(dtype)[1] if not name.startswith(" ")]
    header = _Header(dtype, height if height and count % height == 0 else 1)
    extras = [SCAN_GRID] if 1 < header.height < count else []
    stream = Stream(path, "PCD", read, attributes, [count], header=header, extras=extras)
    return _with_viewpoint(stream, entries.get("VIEWPOINT", []))


def write(stream: Stream, path: Path) -> list[str]:
    """With the default viewpoint, since CloudCompare and PCL move the points by any other."""
    plan = Conversion(stream, colour="u1")
    source = stream.header
    if isinstance(source, _Header):
        axes, _ = records.field_names(source.dtype)
        fields = {name: source.dtype[name] for name in stream.attributes}
        chunks, height = stream.chunks(), source.height
        plan.lost.clear()
    else:
        axes = list("xyz")
        for name, dtype in plan.dtypes.items():
            if _is_single(name, dtype, plan.columns[name]):
                plan.dtypes[name] = np.dtype("f4")
        empty = Chunk(
            np.empty(0), {name: np.empty(0, dtype) for name, dtype in plan.dtypes.items()}
        )
        fields = {name: v.dtype for name, v in _for_pcl(empty, plan).attributes.items()}
        chunks, height = (_for_pcl(chunk, plan) for chunk in plan.chunks()), 1
    lost, size = plan.losses(invalid=True), np.max(plan.bounds[1, :2] - plan.bounds[0, :2])
    single = not plan.valid or _rounding(plan.bounds) <= _MOST_ROUNDING * min(size or 1, 1)
    if not single:
        lost.append("x, y and z as float32 (they are float64, which open3d.io reads as zeros)")
    fields = dict.fromkeys(axes, np.dtype("f4" if single else "f8")) | fields
    entries = {
        "VERSION": ["0.7"],
        "FIELDS": fields,
        "SIZE": [dtype.base.itemsize for dtype in fields.values()],
        "TYPE": [dtype.base.kind.upper() for dtype in fields.values()],
        "COUNT": [dtype.itemsize // dtype.base.itemsize for dtype in fields.values()],
        "WIDTH": [plan.records // height],
        "HEIGHT": [height],
        "VIEWPOINT": [0, 0, 0, 1, 0, 0, 0],
        "POINTS": [plan.records],
        "DATA": ["binary"],
    }
    dtype = np.dtype(list(fields.items())).newbyteorder("<")
    with path.open("wb") as file:
        for key, values in entries.items():
            file.write(f"{key} {' '.join(map(str, values))}\n".encode())
        for chunk in chunks:
            file.write(records.pack(chunk, dtype).data)
    return lost


def _record_type(entries: dict[str, list[str]]) -> np.dtype:
    names = entries["FIELDS"]
    counts = [parse_count(text, "a COUNT") for text in entries.get("COUNT", ["1"] * len(names))]
    if not len(names) == len(entries["TYPE"]) == len(entries["SIZE"]) == len(counts):
        raise ContentError("FIELDS, SIZE, TYPE and COUNT differ in length")
    records.require_narrow(sum(max(count, 1) for count in counts))
    fields: dict[str, np.dtype] = {}
    for name, kind, size, count in zip(
        names, entries["TYPE"], entries["SIZE"], counts, strict=True
    ):
        if (code := kind.lower() + size) not in _TYPES:
            raise ContentError(f"no number is of TYPE {kind[:9]!r} and SIZE {size[:20]!r}")
        name = " " if name == _PADDING else name  # no real name holds a blank
        if count:  # PCL passes over a field of no values
            fields[unique(name, fields)] = np.dtype((f"<{code}", () if count == 1 else (count,)))
    return np.dtype(list(fields.items()))


def _with_viewpoint(stream: Stream, words: list[str]) -> Stream:
    """It is the sensor's pose among the points, or at map coordinates the points' own offset."""
    try:
        view = np.array(words, float)
    except ValueError:
        view = np.array([np.nan])
    if len(view) not in (0, 7) or not (np.abs(view) < 1e15).all():
        raise ContentError("the VIEWPOINT is not seven numbers")
    if not (view[:3].any() or view[4:].any()):  # the default, which says nothing of the sensor
        return stream
    pose = to_pose(view[:3].tolist(), view[3:].tolist())
    if np.abs(view[:3]).max() > _LEAST_OFFSET:
        points = next(filter(len, stream.positions()), np.zeros((1, 3)))
        box = np.quantile(points, [0.01, 0.99], axis=0, method="nearest")
        is_far = replace(stream, poses=[pose]).scanner(0, box) is None
        if is_far and np.linalg.norm(box[0]) < np.linalg.norm(box[0] - view[:3]):

            def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
                return (chunk.moved(pose) for chunk in stream.chunks(attributes))

            note = "the VIEWPOINT is far from the points, so it is added to them as an offset"
            return replace(stream, read=read, notes=[note])
    note = "the VIEWPOINT is taken as the sensor's pose; CloudCompare would move the points by it"
    return replace(stream, poses=[pose], notes=[note])


def _compressed_chunks(
    path: Path, offset: int, dtype: np.dtype, count: int, attributes: Collection[str]
) -> Iterator[Chunk]:
    """One LZF block, which holds each field's values in turn."""
    import lzf

    with path.open("rb") as file:
        file.seek(offset)
        packed, size = struct.unpack("<II", file.read(8).ljust(8, b"\0"))
        require_count(count, held := min(size, packed * _LZF_BEST_RATIO) // dtype.itemsize)
        if held > count:
            raise surplus_error(count, f"{held:,}")
        if not count:
            return
        require_count(packed, path.stat().st_size - file.tell(), "compressed bytes")
        try:
            data = lzf.decompress(file.read(packed), (count + 1) * dtype.itemsize) or b""
        except ValueError:
            raise ContentError("damaged: the points cannot be decompressed") from None
    require_count(count, len(data) // dtype.itemsize)
    fields, at = {}, 0
    for name in dtype.names or ():
        fields[name] = np.frombuffer(data, dtype[name], count, at)
        at += fields[name].nbytes
    for rows in slices(count):
        yield records.unpack({name: v[rows] for name, v in fields.items()}, dtype, attributes)


def _for_pcl(chunk: Chunk, plan: Conversion) -> Chunk:
    """With the names and the packed colour that PCL's point types look for."""
    attributes = {_PCL_NORMALS.get(name, name): v for name, v in chunk.attributes.items()}
    if plan.white:
        red, green, blue = (attributes.pop(name).astype(np.uint32) for name in COLOURS)
        attributes[unique("rgb", attributes)] = (red << 16 | green << 8 | blue).view(np.float32)
    return replace(chunk, attributes=attributes)


def _is_single(name: str, dtype: np.dtype, column: Column) -> bool:
    """Whether an attribute goes into float32, the only kind of float that PCL and Open3D read."""
    if name in (*NORMALS, "intensity"):
        return max(-column.low, column.high) <= 2**24
    is_measure = dtype.kind == "f" and "time" not in name.lower()
    return is_measure and _rounding([column.low, column.high]) <= _MOST_ROUNDING


def _rounding(values: ArrayLike) -> float:
    """The most that float32 changes numbers of this size."""
    return float(np.spacing(np.float32(np.abs(values).max().clip(max=1e38)))) / 2
