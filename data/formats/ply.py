"""PLY, ASCII and binary. From PLY to PLY, faces and other elements pass through as they are."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..reading import ContentError, parse_count
from . import records
from .convert import Conversion
from .names import canonical, unique
from .ply_elements import (
    Element,
    ascii_polygons,
    binary_polygons,
    byte_ends,
    line_ends,
    too_many_rows,
)
from .stream import Chunk, Stream
from .table import text_lines

_TYPE_NAMES = {
    "i1": "char int8",
    "u1": "uchar uint8 bool",
    "i2": "short int16",
    "u2": "ushort uint16",
    "i4": "int int32",
    "u4": "uint uint32",
    "i8": "int64",
    "u8": "uint64",
    "f4": "float float32",
    "f8": "double float64",
}
_TYPES = {word: code for code, words in _TYPE_NAMES.items() for word in words.split()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class _Header:
    lines: list[bytes]
    ascii: bool
    vertex: np.dtype
    # Where the body starts, the vertices start and end, and the body ends: in lines or in bytes.
    marks: tuple[int, int, int, int]
    unmoved: list[str]  # the elements with coordinates or normals of their own


def open_stream(path: Path) -> Stream:
    lines, offset = records.read_header(path, b"end_header")
    encoding, elements = _parse_header(lines)
    index = next((i for i, element in enumerate(elements) if element.name == "vertex"), None)
    if index is None or any(length for _, _, length in elements[index].properties):
        raise ContentError("has no vertex element made of plain numbers")
    count, is_ascii = elements[index].count, encoding == "ascii"
    vertex = np.dtype([(name, dtype) for name, dtype, _ in elements[index].properties])
    _, attributes = records.field_names(vertex)
    if is_ascii:
        ends = line_ends(path, len(lines), elements)
    else:
        ends = byte_ends(path, offset, elements)
        sizes = [e.least_size for e in elements if e.count or e is elements[index]]
        if spare := records.spare_records(path, ends[-1], min(sizes)):
            raise too_many_rows(elements, spare)

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        if is_ascii:
            return records.ascii_chunks(path, ends[index], vertex, count, attributes, last=False)
        return records.binary_chunks(path, ends[index], vertex, count, attributes)

    others = [element for element in elements if element.count and element is not elements[index]]
    extras = [f"{element.name}s" for element in others]
    if any(line.startswith((b"comment", b"obj_info")) for line in lines):
        extras.append("comments")
    marks = ends[0], ends[index], ends[index + 1], ends[-1]
    unmoved = [element.name for element in others if _has_geometry(element)]
    header = _Header(lines, is_ascii, vertex, marks, unmoved)
    stream = Stream(path, "PLY", read, attributes, [count], header=header, extras=extras)
    for element, start in zip(elements, ends, strict=False):
        if element.name == "face" and element.count and element.corner_list is not None:
            polygons = partial(
                ascii_polygons if is_ascii else binary_polygons, path, start, element
            )
            return stream.as_mesh(polygons)
    return stream


def _has_geometry(element: Element) -> bool:
    return any(canonical(name) in ("x", "nx", "normal") for name, _, _ in element.properties)


def write(stream: Stream, path: Path) -> list[str]:
    with path.open("wb") as file:
        if isinstance(stream.header, _Header):
            _write_copy(stream, stream.header, file)
            lost = [f"the move of each {name}'s own geometry" for name in stream.header.unmoved]
            return lost + (["CRS"] if stream.crs else [])
        plan = Conversion(stream, colour="u1", int64=False)
        fields = dict.fromkeys("xyz", np.dtype("f8")) | plan.dtypes
        lines = ["ply", "format binary_little_endian 1.0", f"element vertex {plan.valid}"]
        for name, dtype in fields.items():
            lines.append(f"property {_TYPE_NAMES[dtype.str[1:]].split()[0]} {name}")
        file.write("\n".join([*lines, "end_header\n"]).encode())
        vertex = np.dtype(list(fields.items())).newbyteorder("<")
        for chunk in plan.chunks():
            file.write(records.pack(chunk.valid(), vertex).data)
        return plan.losses()


def _parse_header(lines: list[bytes]) -> tuple[str, list[Element]]:
    if lines[0] != b"ply":
        raise ContentError("not a PLY file")
    encoding, elements = "", []

    def dtype(word: str) -> np.dtype:
        return np.dtype(_BYTE_ORDERS[encoding] + _TYPES[word])

    records.require_narrow(sum(line.startswith(b"property") for line in lines))
    for line in lines[1:-1]:
        text = line.decode(errors="replace")
        try:
            match text.split():
                case ["format", word, *_] if not encoding:
                    encoding = word
                case ["element", name, count]:
                    elements.append(
                        Element(name, parse_count(count, f"the count of {name[:30]!r}"))
                    )
                case ["property", "list", length, item, name]:
                    elements[-1].properties.append((name, dtype(item), dtype(length)))
                case ["property", kind, first, *words]:
                    name = unique(
                        " ".join([first, *words]), (p[0] for p in elements[-1].properties)
                    )
                    elements[-1].properties.append((name, dtype(kind), None))
                case ["element" | "property", *_]:
                    raise LookupError
        except LookupError:
            raise ContentError(f"cannot understand the header at {text[:60]!r}") from None
    return encoding, elements


def _write_copy(stream: Stream, header: _Header, file: BinaryIO) -> None:
    """PLY to PLY: the same file, with coordinates as doubles."""
    assert stream.path is not None
    axes, _ = records.field_names(header.vertex)
    in_vertex = False
    for line in header.lines:
        match line.decode(errors="replace").split():
            case ["element", name, _]:
                in_vertex = name == "vertex" and bool(axes)
            case ["property", _, name] if in_vertex and name in axes:
                line = f"property double {name}".encode()
                axes.remove(name)
        file.write(line + b"\n")

    big_endian = any(line.split()[:2] == [b"format", b"binary_big_endian"] for line in header.lines)
    vertex = records.retyped(header.vertex, ">f8" if big_endian else "<f8")
    _copy_body(stream.path, header, *header.marks[:2], file)
    for chunk in stream.chunks():
        rows = records.pack(chunk, vertex)
        if header.ascii:
            from .text import write_rows

            write_rows(file, {name: rows[name] for name in vertex.names or ()}, " ")
        else:
            file.write(rows.data)
    _copy_body(stream.path, header, *header.marks[2:], file)


def _copy_body(source: Path, header: _Header, start: int, stop: int, file: BinaryIO) -> None:
    if start == stop:
        return
    if header.ascii:
        with text_lines(source, start) as lines:
            file.writelines(map(str.encode, islice(lines, stop - start)))
    else:
        file.write(np.memmap(source, np.uint8, "r")[start:stop].data)
