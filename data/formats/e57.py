"""E57, through the libE57Format binding in pye57. Its own reader and writer lose data."""

import re
import struct
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57
from pye57.utils import copy_node

from ..crs import crs_from_text
from ..reading import ContentError, reading, require_count
from ..rigid import move_points, nearest_rigid
from .convert import Column, Conversion
from .quaternion import from_pose, to_pose
from .stream import CHUNK_POINTS, Chunk, Stream, slices

Node = Any  # an element of the file's tree

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ", "cartesianInvalidState")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation", "sphericalInvalidState")
_FIELD_OF = {
    "red": "colorRed",
    "green": "colorGreen",
    "blue": "colorBlue",
    "nx": "nor:normalX",
    "ny": "nor:normalY",
    "nz": "nor:normalZ",
    **{name: name for name in ("intensity", "rowIndex", "columnIndex", "timeStamp")},
}
_EXTENSIONS = {
    "": libe57.E57_V1_0_URI,
    "nor": "http://www.libe57.org/E57_NOR_surface_normals.txt",
    "pointlk": "urn:pointlk:attributes",
}


def open_stream(path: Path) -> Stream:
    _check_length(path)
    with _opened(path, "r") as file:
        root = file.root()
        nodes = list(_children(root["data3D"]).values())
        counts = [node["points"].childCount() for node in nodes]
        fields = [_fields(node["points"]) for node in nodes]
        placements = [_pose(node) for node in nodes]
        crs = crs_from_text(_value(root, "coordinateMetadata", ""))
        images = root.isDefined("images2D") and len(root["images2D"])
    # A record takes at least a bit, unless all its fields are constant.
    require_count(sum(counts), 8 * path.stat().st_size)

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        with _opened(path, "r") as file:
            for scan in scans:
                geometry = _CARTESIAN if _CARTESIAN[0] in fields[scan] else _SPHERICAL
                wanted = [name for name in fields[scan] if name in geometry or name in attributes]
                points = file.root()["data3D"][scan]["points"]
                for values in _read_vector(file, points, dict.fromkeys(wanted, "d")):
                    chunk = Chunk(_positions(values, geometry), values, scan)
                    yield chunk.moved(placements[scan])

    # A scan that was left at the origin stood there only if it is still in the scanner's raster.
    poses = [
        pose if (pose != np.eye(4)).any() or {"rowIndex", _SPHERICAL[0]} & set(names) else None
        for pose, names in zip(placements, fields, strict=True)
    ]
    every = dict.fromkeys(name for names in fields for name in names)
    return Stream(
        path,
        "E57",
        read,
        [name for name in every if name not in _CARTESIAN + _SPHERICAL],
        counts,
        poses,
        crs,
        (crs and crs.metres_per_unit) or (None if crs and crs.degrees else 1.0),
        extras=["scan descriptions", *(["images"] if images else [])],
    )


def write(stream: Stream, path: Path) -> list[str]:
    assert stream.transform is not None
    rotation = stream.transform[:3, :3]
    # A quaternion cannot stand for a rotation that was rounded, so that one moves the points.
    exact = np.allclose(rotation @ rotation.T, np.eye(3), rtol=0, atol=1e-6)
    with _opened(path, "w") as file:
        lost = (_write_copy if stream.format == "E57" and exact else _write_new)(stream, file)
    unit = stream.crs.metres_per_unit if stream.crs else stream.metres_per_unit
    return lost + (["the unit (E57 readers assume metres)"] if unit not in (None, 1) else [])


def _check_length(path: Path) -> None:
    with path.open("rb") as file:
        signature, length = struct.unpack("<8s8xQ", file.read(24).ljust(24, b"\xff"))
    if signature != b"ASTM-E57":
        raise ContentError("not an E57 file")
    require_count(length, path.stat().st_size, "bytes")


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[Any]:
    try:
        with closing(libe57.ImageFile(str(path), mode)) as file:
            yield file
    except libe57.E57Exception as error:
        if mode == "r":
            raise
        raise OSError(str(error).partition("\n")[0]) from error


def _children(node: Node) -> dict[str, Node]:
    children = (node[index] for index in range(len(node)))
    return {child.elementName(): child for child in children}


def _value(node: Node, name: str, default: Any) -> Any:
    if not node.isDefined(name):
        return default
    leaf = node[name]
    return leaf.scaledValue() if isinstance(leaf, libe57.ScaledIntegerNode) else leaf.value()


def _pose(node: Node) -> np.ndarray:
    translation = [_value(node, f"pose/translation/{axis}", 0.0) for axis in "xyz"]
    return to_pose(translation, [_value(node, f"pose/rotation/{axis}", 0.0) for axis in "wxyz"])


def _fields(vector: Node) -> dict[str, str]:
    """The numeric fields of a compressed vector, each with a type that holds its stored values."""

    def leaves(node: Node, prefix: str) -> Iterator[tuple[str, str]]:
        for name, child in _children(node).items():
            if isinstance(child, libe57.StructureNode | libe57.VectorNode):
                yield from leaves(child, f"{prefix}{name}/")
            elif not isinstance(child, libe57.StringNode):
                yield prefix + name, "d" if isinstance(child, libe57.FloatNode) else "q"

    return dict(leaves(libe57.StructureNode(vector.prototype()), ""))


def _buffers(file: Any, types: Mapping[str, str], size: int) -> tuple[dict[str, np.ndarray], Any]:
    """Arrays that the library fills or drains. Integer ones get scaled integers unscaled."""
    arrays = {name: np.empty(max(1, min(size, CHUNK_POINTS)), code) for name, code in types.items()}
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(
            libe57.SourceDestBuffer(file, name, array, len(array), True, types[name] == "d")
        )
    return arrays, buffers


def _read_vector(file: Any, vector: Node, types: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    total, found = vector.childCount(), 0
    if total:
        arrays, buffers = _buffers(file, types, total)
        with closing(vector.reader(buffers)) as reader:
            while count := reader.read():
                found += count
                yield {name: array[:count].copy() for name, array in arrays.items()}
    require_count(total, found)


def _write_vector(
    file: Any, vector: Node, blocks: Iterable[Mapping[str, np.ndarray]], size: int
) -> None:
    arrays, buffers = _buffers(file, _fields(vector), size)
    with closing(vector.writer(buffers)) as writer:
        for block in blocks:
            for rows in slices(len(next(iter(block.values())))):
                for name, array in arrays.items():
                    array[: rows.stop - rows.start] = block[name][rows]
                writer.write(rows.stop - rows.start)


def _positions(values: dict[str, np.ndarray], geometry: tuple[str, ...]) -> np.ndarray:
    """Take the geometry out of `values`, as (N, 3) points in the scanner's frame."""
    first, second, third = (values.pop(name) for name in geometry[:3])
    invalid = values.pop(geometry[3], 0) != 0
    if geometry is _SPHERICAL:
        invalid |= first == 0
        across = first * np.cos(third)
        first, second, third = (
            across * np.cos(second),
            across * np.sin(second),
            first * np.sin(third),
        )
    points = np.stack([first, second, third], axis=1)
    points[invalid] = np.nan
    return points


def _node(file: Any, value: Any) -> Node:
    """The tree for nested dicts of numbers and text."""
    if isinstance(value, dict):
        structure = libe57.StructureNode(file)
        for name, child in value.items():
            structure.set(name, _node(file, child))
        return structure
    kinds = {str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}
    return kinds[type(value)](file, value) if type(value) in kinds else value


def _pose_tree(pose: np.ndarray) -> dict[str, Any]:
    translation, rotation = from_pose(pose)
    return {
        "rotation": dict(zip("wxyz", rotation, strict=True)),
        "translation": dict(zip("xyz", translation, strict=True)),
    }


def _start_root(stream: Stream, file: Any, copied: Mapping[str, Node]) -> None:
    entries = {
        "formatName": "ASTM E57 3D Imaging Data File",
        "versionMajor": 1,
        "versionMinor": 0,
        **copied,
        "guid": _guid(),
        "coordinateMetadata": (stream.crs and stream.crs.wkt) or "",
        "data3D": libe57.VectorNode(file, True),
        "images2D": libe57.VectorNode(file, True),
    }
    for name, value in entries.items():
        file.root().set(name, _node(file, value))


def _guid() -> str:
    return f"{{{uuid.uuid4()}}}"


def _write_copy(stream: Stream, file: Any) -> list[str]:
    """E57 to E57: the same points, images and descriptions under new poses."""
    assert stream.path is not None and stream.transform is not None
    transform = stream.transform
    payloads: list[tuple[Node, Node]] = []

    def copies(node: Node, without: Collection[str]) -> dict[str, Node]:
        kept = {name: child for name, child in _children(node).items() if name not in without}
        return {name: _copy(child, file, payloads) for name, child in kept.items()}

    def append(section: str, node: Node, at: np.ndarray | None) -> None:
        tree = copies(node, without=["pose"])
        if section == "data3D" or node.isDefined("pose"):
            tree["pose"] = _pose_tree(nearest_rigid(transform @ _pose(node), at))
        file.root()[section].append(_node(file, tree))

    anchors = {scan: _first_point(stream, scan) for scan in stream.scans}
    with reading(stream.path), _opened(stream.path, "r") as source:
        for index in range(source.extensionsCount()):
            file.extensionsAdd(source.extensionsPrefix(index), source.extensionsUri(index))
        root = source.root()
        _start_root(stream, file, copies(root, without=["data3D", "images2D"]))
        for scan, anchor in anchors.items():
            node = root["data3D"][scan]
            append("data3D", node, move_points(np.linalg.inv(_pose(node)), anchor))
        guids = [_value(root["data3D"][scan], "guid", None) for scan in stream.scans]
        for image in _children(root["images2D"]).values() if root.isDefined("images2D") else ():
            if stream.scan is None or _value(image, "associatedData3DGuid", "") in guids:
                append("images2D", image, None)
        for old, new in payloads:
            if isinstance(old, libe57.BlobNode):
                new.write(old.read_buffer(), 0, old.byteCount())
            else:
                _write_vector(file, new, _read_vector(source, old, _fields(old)), old.childCount())
    return ["CRS"] if stream.crs and not stream.crs.wkt else []


def _copy(node: Node, file: Any, payloads: list[tuple[Node, Node]]) -> Node:
    """A subtree in another file. `payloads` gains the old and new nodes of data still to copy."""
    if isinstance(node, libe57.StructureNode):
        return _node(file, {name: _copy(c, file, payloads) for name, c in _children(node).items()})
    if isinstance(node, libe57.VectorNode):
        copy = libe57.VectorNode(file, node.allowHeteroChildren())
        for child in _children(node).values():
            copy.append(_copy(child, file, payloads))
        return copy
    if isinstance(node, libe57.CompressedVectorNode):
        # pye57's own copy asks for the codecs, which crashes on a file that lists none.
        prototype = _copy(libe57.StructureNode(node.prototype()), file, payloads)
        copy = libe57.CompressedVectorNode(file, prototype, libe57.VectorNode(file, True))
    else:
        copy = copy_node(node, file)[0]
    if isinstance(node, libe57.CompressedVectorNode | libe57.BlobNode):
        payloads.append((node, copy))
    return copy


def _first_point(stream: Stream, scan: int) -> np.ndarray:
    """A point of the scan: the place where its new pose has to agree exactly with the matrix."""
    for chunk in replace(stream, scan=scan, transform=None).chunks(attributes=()):
        if len(points := chunk.valid().points):
            return points[0]
    return np.zeros(3)


def _write_new(stream: Stream, file: Any) -> list[str]:
    """One scan for each of the source's, with coordinates as doubles."""
    for prefix, uri in _EXTENSIONS.items():
        file.extensionsAdd(prefix, uri)
    _start_root(stream, file, {})
    plan = Conversion(stream, int64=False)
    fields = {
        name: _FIELD_OF.get(name) or "pointlk:" + re.sub(r"^(?=\d)|[^\w]", "_", name, flags=re.A)
        for name in plan.dtypes
    }
    for scan, chunks in groupby(plan.chunks(), lambda chunk: chunk.scan):
        pose = stream.moved_pose(scan)
        pose = np.eye(4) if pose is None else nearest_rigid(pose)
        prototype: dict[str, Any] = dict.fromkeys(_CARTESIAN[:3], 0.0)
        prototype[_CARTESIAN[3]] = libe57.IntegerNode(file, 0, 0, 2)
        for name, field in fields.items():
            prototype[field] = _field_node(file, plan.dtypes[name], plan.columns[name])
        codecs = libe57.VectorNode(file, True)
        points = libe57.CompressedVectorNode(file, _node(file, prototype), codecs)
        name = f"{stream.path.stem if stream.path else 'scan'} {scan}"
        tree = {"guid": _guid(), "name": name, "pose": _pose_tree(pose), "points": points}
        file.root()["data3D"].append(_node(file, tree | _limits(plan)))
        scanner_from_file = np.linalg.inv(pose)
        blocks = (_block(chunk.moved(scanner_from_file), fields) for chunk in chunks)
        _write_vector(file, points, blocks, plan.records)
    return plan.losses(crs=bool(stream.crs and stream.crs.wkt), poses=True, invalid=True)


def _field_node(file: Any, dtype: np.dtype, column: Column) -> Node:
    if dtype.kind in "iu":
        return libe57.IntegerNode(file, 0, int(min(column.low, 0)), int(max(column.high, 1)))
    return libe57.FloatNode(file, 0.0, libe57.E57_SINGLE if dtype == "f4" else libe57.E57_DOUBLE)


def _limits(plan: Conversion) -> dict[str, Any]:
    """The ranges by which readers scale colour and intensity."""
    limits: dict[str, Any] = {}
    if plan.white:
        ends = {"Minimum": 0, "Maximum": plan.white}
        channels = ("Red", "Green", "Blue")
        limits["colorLimits"] = {f"color{c}{end}": v for c in channels for end, v in ends.items()}
    if (column := plan.columns.get("intensity")) and column.low <= column.high:
        low, high = float(column.low), float(column.high)
        limits["intensityLimits"] = {"intensityMinimum": low, "intensityMaximum": high}
    return limits


def _block(chunk: Chunk, fields: Mapping[str, str]) -> dict[str, np.ndarray]:
    valid = chunk.has_position()
    columns = [np.where(valid, column, 0) for column in chunk.points.T]
    block = dict(zip(_CARTESIAN, [*columns, np.where(valid, 0, 2)], strict=True))
    return block | {field: chunk.attributes[name] for name, field in fields.items()}
