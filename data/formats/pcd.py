"""PCD, the Point Cloud Library's format: ascii, binary and binary_compressed."""

import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..reading import ContentError, require_count
from . import records
from .convert import Conversion
from .names import COLOURS, NORMALS, unique
from .quaternion import from_pose, to_pose
from .stream import Chunk, Stream, slices

_PADDING = "_"
_PCL_NORMALS = dict(zip(NORMALS, ("normal_x", "normal_y", "normal_z"), strict=True))
_LZF_BEST_RATIO = 88  # three bytes repeat at most 264


@dataclass(frozen=True)
class _Header:
    dtype: np.dtype
    height: int


def open_stream(path: Path) -> Stream:
    lines, offset = records.read_header(path, b"DATA")
    words = (line.decode(errors="replace").split() for line in lines)
    entries = {key: values for key, *values in words}
    if missing := {"FIELDS", "SIZE", "TYPE", "WIDTH"} - entries.keys():
        raise ContentError(f"the PCD header has no {min(missing)}")
    dtype = _record_type(entries)
    height = int(entries.get("HEIGHT", ["1"])[0])
    count = int(entries["POINTS"][0]) if "POINTS" in entries else int(entries["WIDTH"][0]) * height
    view = [float(value) for value in entries.get("VIEWPOINT", [])]
    encoding = " ".join(entries["DATA"])
    if encoding == "binary":
        records.require_bytes(path, offset, dtype, count)
    elif encoding not in ("ascii", "binary_compressed"):
        raise ContentError(f"unknown PCD encoding {encoding[:30]!r}")

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        if encoding == "ascii":
            return records.ascii_chunks(path, len(lines), dtype, count, attributes)
        chunks = records.binary_chunks if encoding == "binary" else _compressed_chunks
        return chunks(path, offset, dtype, count, attributes)

    attributes = [name for name in records.field_names(dtype)[1] if not name.startswith(" ")]
    # Nearly every writer leaves the viewpoint at its default, wherever the scanner stood.
    poses = [to_pose(view[:3], view[3:]) if any(view[:3] + view[4:]) else None]
    organised = height > 0 and count % height == 0
    header = _Header(dtype, height if organised else 1)
    return Stream(path, "PCD", read, attributes, [count], poses, header=header)


def write(stream: Stream, path: Path) -> list[str]:
    plan = Conversion(stream, colour="u1")
    source = stream.header
    if isinstance(source, _Header):
        axes, _ = records.field_names(source.dtype)
        fields = {name: source.dtype[name] for name in stream.attributes}
        chunks, height, lost = stream.chunks(), source.height, ["CRS"] if stream.crs else []
    else:
        axes = list("xyz")
        empty = Chunk(
            np.empty(0), {name: np.empty(0, dtype) for name, dtype in plan.dtypes.items()}
        )
        fields = {name: v.dtype for name, v in _for_pcl(empty, plan).attributes.items()}
        chunks, height = (_for_pcl(chunk, plan) for chunk in plan.chunks()), 1
        lost = plan.losses(poses=len(stream.scans) == 1, invalid=True)
    fields = dict.fromkeys(axes, _coordinate_type(plan.bounds)) | fields
    pose = stream.moved_pose(stream.scans[0]) if len(stream.scans) == 1 else None
    translation, rotation = from_pose(np.eye(4) if pose is None else pose)
    entries = {
        "VERSION": ["0.7"],
        "FIELDS": fields,
        "SIZE": [dtype.base.itemsize for dtype in fields.values()],
        "TYPE": [dtype.base.kind.upper() for dtype in fields.values()],
        "COUNT": [dtype.itemsize // dtype.base.itemsize for dtype in fields.values()],
        "WIDTH": [plan.records // height],
        "HEIGHT": [height],
        "VIEWPOINT": translation + rotation,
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
    described = entries["TYPE"], entries["SIZE"], entries.get("COUNT", ["1"] * len(names))
    if any(len(values) != len(names) for values in described):
        raise ContentError("FIELDS, SIZE, TYPE and COUNT differ in length")
    fields: dict[str, np.dtype] = {}
    for name, kind, size, count in zip(names, *described, strict=True):
        name = unique(" " if name == _PADDING else name, fields)  # no real name holds a blank
        fields[name] = np.dtype((f"<{kind.lower()}{size}", () if count == "1" else (int(count),)))
    return np.dtype(list(fields.items()))


def _compressed_chunks(
    path: Path, offset: int, dtype: np.dtype, count: int, attributes: Collection[str]
) -> Iterator[Chunk]:
    """One LZF block, which holds each field's values in turn."""
    import lzf

    if not count:
        return
    with path.open("rb") as file:
        file.seek(offset)
        packed, size = struct.unpack("<II", file.read(8))
        require_count(packed, path.stat().st_size - file.tell(), "compressed bytes")
        require_count(count, min(size, packed * _LZF_BEST_RATIO) // dtype.itemsize)
        data = lzf.decompress(file.read(packed), size)
    fields, at = {}, 0
    for name in dtype.names or ():
        fields[name] = np.frombuffer(data, dtype[name], count, at)
        at += fields[name].nbytes
    for rows in slices(count):
        yield records.unpack({name: v[rows] for name, v in fields.items()}, dtype, attributes)


def _for_pcl(chunk: Chunk, plan: Conversion) -> Chunk:
    """With the names, packed colour and float intensity that PCL's point types look for."""
    attributes = {_PCL_NORMALS.get(name, name): v for name, v in chunk.attributes.items()}
    if plan.white:
        red, green, blue = (attributes.pop(name).astype(np.uint32) for name in COLOURS)
        attributes["rgb"] = (red << 16 | green << 8 | blue).view(np.float32)
    if "intensity" in attributes and attributes["intensity"].itemsize <= 2:
        attributes["intensity"] = attributes["intensity"].astype(np.float32)
    return replace(chunk, attributes=attributes)


def _coordinate_type(box: np.ndarray) -> np.dtype:
    """float32, which PCL needs, if it rounds by under 1e-5 and a millionth of the size."""
    rounding = np.abs(box).max() * np.finfo(np.float32).eps / 2
    size = (box[1, :2] - box[0, :2]).max()
    return np.dtype("f4" if rounding <= min(1e-5, 1e-6 * size) else "f8")
