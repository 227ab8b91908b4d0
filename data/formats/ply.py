"""PLY, ASCII and binary. Faces and other elements pass through unread."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..reading import ContentError, require_count
from . import records
from .convert import Conversion
from .stream import Chunk, Stream
from .table import skip_lines, text_lines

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


@dataclass
class _Element:
    name: str
    count: int
    # Each property's name, its type and, for a list, the type of its length.
    properties: list[tuple[str, np.dtype, np.dtype | None]] = field(default_factory=list)


@dataclass(frozen=True)
class _Header:
    lines: list[bytes]
    ascii: bool
    vertex: np.dtype
    # Where the body starts, the vertices start and end, and the body ends: in lines or in bytes.
    marks: tuple[int, int, int, int]


def open_stream(path: Path) -> Stream:
    lines, offset = records.read_header(path, b"end_header")
    encoding, elements = _parse_header(lines)
    index = next((i for i, element in enumerate(elements) if element.name == "vertex"), None)
    if index is None or any(length for _, _, length in elements[index].properties):
        raise ContentError("has no vertex element made of plain numbers")
    count, is_ascii = elements[index].count, encoding == "ascii"
    vertex = np.dtype([(name, dtype) for name, dtype, _ in elements[index].properties])
    _, attributes = records.field_names(vertex)
    ends = (
        _line_ends(path, len(lines), elements) if is_ascii else _byte_ends(path, offset, elements)
    )

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        chunks = records.ascii_chunks if is_ascii else records.binary_chunks
        return chunks(path, ends[index], vertex, count, attributes)

    extras = [f"{e.name}s" for e in elements if e.count and e is not elements[index]]
    if any(line.startswith((b"comment", b"obj_info")) for line in lines):
        extras.append("comments")
    header = _Header(lines, is_ascii, vertex, (ends[0], ends[index], ends[index + 1], ends[-1]))
    return Stream(path, "PLY", read, attributes, [count], header=header, extras=extras)


def write(stream: Stream, path: Path) -> list[str]:
    with path.open("wb") as file:
        if isinstance(stream.header, _Header):
            _write_copy(stream, stream.header, file)
            return ["CRS"] if stream.crs else []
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


def _parse_header(lines: list[bytes]) -> tuple[str, list[_Element]]:
    if lines[0] != b"ply":
        raise ContentError("not a PLY file")
    encoding, elements = "", []

    def dtype(word: str) -> np.dtype:
        return np.dtype(_BYTE_ORDERS[encoding] + _TYPES[word])

    for line in lines[1:-1]:
        text = line.decode(errors="replace")
        try:
            match text.split():
                case ["format", encoding, *_]:
                    pass
                case ["element", name, count]:
                    elements.append(_Element(name, int(count)))
                case ["property", "list", length, item, name]:
                    elements[-1].properties.append((name, dtype(item), dtype(length)))
                case ["property", kind, *words]:
                    elements[-1].properties.append((" ".join(words), dtype(kind), None))
        except (LookupError, ValueError):
            raise ContentError(f"cannot understand the header at {text[:60]!r}") from None
    return encoding, elements


def _line_ends(path: Path, start: int, elements: list[_Element]) -> list[int]:
    ends = [start]
    with text_lines(path, start) as lines:
        for element in elements:
            require_count(element.count, skip_lines(lines, element.count), f"{element.name} rows")
            ends.append(ends[-1] + element.count)
    return ends


def _byte_ends(path: Path, start: int, elements: list[_Element]) -> list[int]:
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    ends = [start]
    for element in elements:
        at, done, run = ends[-1], 0, element.count
        # Rows with lists as long as the first one's are passed in one step: all, in most meshes.
        while element.properties and done < element.count:
            size, lengths = _row_shape(data, at, element)
            rows = min(run, element.count - done, (len(data) - at) // size)
            if rows == 0:
                break
            block = data[at : at + rows * size].reshape(rows, size)[:, lengths]
            differs = (block != block[0]).any(axis=1) if lengths else np.zeros(1, bool)
            rows = int(differs.argmax()) or rows
            at, done, run = at + rows * size, done + rows, 2 * rows + 16
        require_count(element.count, done if element.properties else 0, f"{element.name} rows")
        ends.append(at)
    return ends


def _row_shape(data: np.ndarray, at: int, element: _Element) -> tuple[int, list[int]]:
    """The size of the row at `at`, and which of its bytes are the lengths of lists."""
    size, lengths = 0, list[int]()
    for _, dtype, length in element.properties:
        items = 1
        if length is not None:
            stored = data[at + size : at + size + length.itemsize].tobytes()
            items = int.from_bytes(stored, "big" if length.str[0] == ">" else "little")
            lengths += range(size, size + length.itemsize)
            size += length.itemsize
        size += items * dtype.itemsize
    return size, lengths


def _write_copy(stream: Stream, header: _Header, file: BinaryIO) -> None:
    """PLY to PLY: the same file, with coordinates as doubles."""
    assert stream.path is not None
    axes, _ = records.field_names(header.vertex)
    in_vertex = False
    for line in header.lines:
        words = line.decode(errors="replace").split()
        in_vertex = words[1] == "vertex" if words[0] == "element" else in_vertex
        if in_vertex and words[0] == "property" and len(words) == 3 and words[2] in axes:
            line = f"property double {words[2]}".encode()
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
