"""Writing E57: a copy of an E57 file under new poses, or new scans from another format."""

import re
import uuid
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57

from ..reading import reading
from ..rigid import move_points, nearest_rigid
from .convert import Column, Conversion
from .e57_tree import (
    CARTESIAN,
    Node,
    children,
    copy_tree,
    fields_of,
    leaves,
    opened,
    pose_of,
    read_vector,
    tree_of,
    value_at,
    write_vector,
)
from .names import unique
from .quaternion import from_pose
from .stream import SCAN_GRID, Chunk, Stream

_FIELD_OF = {
    "red": "colorRed",
    "green": "colorGreen",
    "blue": "colorBlue",
    "nx": "nor:normalX",
    "ny": "nor:normalY",
    "nz": "nor:normalZ",
    **{name: name for name in ("intensity", "rowIndex", "columnIndex", "timeStamp")},
    **{name: name for name in ("returnIndex", "returnCount")},
    **{f"is{name}Invalid": f"is{name}Invalid" for name in ("Intensity", "Color", "TimeStamp")},
}
_EXTENSIONS = {
    "": libe57.E57_V1_0_URI,
    "nor": "http://www.libe57.org/E57_NOR_surface_normals.txt",
    "pointlk": "urn:pointlk:attributes",
}


def write(stream: Stream, path: Path) -> list[str]:
    assert stream.transform is not None
    rotation = stream.transform[:3, :3]
    # A quaternion cannot stand for a rotation that was rounded, so that one moves the points.
    exact = np.allclose(rotation @ rotation.T, np.eye(3), rtol=0, atol=1e-6)
    with opened(path, "w") as file:
        lost = (_write_copy if stream.format == "E57" and exact else _write_new)(stream, file)
    crs = None if stream.unit_assumed else stream.crs
    units = {stream.metres_per_unit, *((crs.metres_per_unit, crs.metres_per_z_unit) if crs else ())}
    if units - {None, 1} or (crs and crs.degrees):
        lost.append("the unit (E57 readers assume metres)")
    return lost + (stream.crs.lost_as_wkt() if stream.crs else [])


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
        file.root().set(name, tree_of(file, value))


def _guid() -> str:
    return f"{{{uuid.uuid4()}}}"


def _write_copy(stream: Stream, file: Any) -> list[str]:
    """E57 to E57: the same points, images and descriptions under new poses."""
    assert stream.path is not None and stream.transform is not None
    transform = stream.transform
    payloads: list[tuple[Node, Node]] = []

    def copies(node: Node, without: Collection[str]) -> dict[str, Node]:
        kept = {name: child for name, child in children(node).items() if name not in without}
        return {name: copy_tree(child, file, payloads) for name, child in kept.items()}

    def append(section: str, node: Node, at: np.ndarray | None) -> None:
        tree = copies(node, without=["pose"])  # with no pose, it is in the file's own frame
        tree["pose"] = _pose_tree(nearest_rigid(transform @ pose_of(node), at))
        file.root()[section].append(tree_of(file, tree))

    anchors = {scan: _first_point(stream, scan) for scan in stream.scans}
    with opened(stream.path, "r") as source:
        for index in range(source.extensionsCount()):
            file.extensionsAdd(source.extensionsPrefix(index), source.extensionsUri(index))
        root = source.root()
        _start_root(stream, file, copies(root, without=["data3D", "images2D"]))
        for scan, anchor in anchors.items():
            node = root["data3D"][scan]
            append("data3D", node, move_points(np.linalg.inv(pose_of(node)), anchor))
        guids = [value_at(node, "guid", None) for node in children(root["data3D"]).values()]
        others = set(guids) - {"", *(guids[scan] for scan in stream.scans)}
        for image in children(root["images2D"]).values() if root.isDefined("images2D") else ():
            if value_at(image, "associatedData3DGuid", "") not in others:
                append("images2D", image, None)
        lost: list[str] = []
        for old, new in payloads:
            blocks = _payload(stream.path, source, old)
            if isinstance(old, libe57.BlobNode):
                new.write(*blocks, 0, old.byteCount())
            else:
                write_vector(file, new, blocks, old.childCount())
                lost += [name for name in leaves(old) if name not in [*fields_of(old), *lost]]
    return lost


def _payload(path: Path, source: Any, node: Node) -> Iterator[Any]:
    """A blob's bytes or a vector's records. Only a fault in here is the source's."""
    with reading(path):
        if isinstance(node, libe57.BlobNode):
            yield node.read_buffer()
        else:
            yield from read_vector(source, node, fields_of(node))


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
    if {"return_number", "number_of_returns"} <= plan.dtypes.keys():
        plan.derive("returnIndex", "return_number", -1)
        if "returnIndex" in plan.dtypes:
            plan.derive("returnCount", "number_of_returns")
    fields: dict[str, str] = {}
    for name in plan.dtypes:
        own = "pointlk:" + re.sub(r"^(?=\d)|[^\w]", "_", name, flags=re.A)
        fields[name] = unique(_FIELD_OF.get(name, own), fields.values())
    for scan, chunks in groupby(plan.chunks(), lambda chunk: chunk.scan):
        pose = stream.moved_pose(scan)
        pose = np.eye(4) if pose is None else nearest_rigid(pose)
        prototype: dict[str, Any] = dict.fromkeys(CARTESIAN[:3], 0.0)
        prototype[CARTESIAN[3]] = libe57.IntegerNode(file, 0, 0, 2)
        for name, field in fields.items():
            prototype[field] = _field_node(file, plan.dtypes[name], plan.columns[name])
        scanner_from_file = np.linalg.inv(pose)
        blocks = (_block(chunk.moved(scanner_from_file), fields) for chunk in chunks)
        description = _limits(plan)
        if stream.grid_rows and stream.counts:
            rows, count = stream.grid_rows[scan], stream.counts[scan]
            ends: dict[str, int] = {}
            for axis, last in ("row", rows - 1), ("column", count // rows - 1):
                prototype[f"{axis}Index"] = libe57.IntegerNode(file, 0, 0, max(last, 1))
                ends |= {f"{axis}Minimum": 0, f"{axis}Maximum": last}
            description["indexBounds"], blocks = ends, _on_grid(blocks, rows)
        codecs = libe57.VectorNode(file, True)
        points = libe57.CompressedVectorNode(file, tree_of(file, prototype), codecs)
        name = f"{stream.path.stem if stream.path else 'scan'} {scan}"
        name = stream.header[scan] if stream.format == "merged" else name  # of its station
        tree = {"guid": _guid(), "name": name, "pose": _pose_tree(pose), "points": points}
        file.root()["data3D"].append(tree_of(file, tree | description))
        write_vector(file, points, blocks, plan.records)
    lost = plan.losses(crs=True, poses=True, invalid=True)
    return [name for name in lost if name != SCAN_GRID or not stream.grid_rows]


def _on_grid(blocks: Iterable[dict[str, Any]], rows: int) -> Generator[dict[str, Any], None, None]:
    """With the indices of records that come column by column."""
    done = 0
    for block in blocks:
        column, row = np.divmod(done + np.arange(len(block[CARTESIAN[0]])), rows)
        done += len(row)
        yield block | {"rowIndex": row, "columnIndex": column}


def _field_node(file: Any, dtype: np.dtype, column: Column) -> Node:
    if dtype.kind in "iu":
        return libe57.IntegerNode(file, 0, int(min(column.low, 0)), int(max(column.high, 1)))
    return libe57.FloatNode(file, 0.0, libe57.E57_SINGLE if dtype == "f4" else libe57.E57_DOUBLE)


def _limits(plan: Conversion) -> dict[str, Any]:
    """The ranges by which readers scale colour and intensity."""
    limits: dict[str, Any] = {}
    if plan.white:
        ends = {"Minimum": 0, "Maximum": int(plan.white)}
        channels = ("Red", "Green", "Blue")
        limits["colorLimits"] = {f"color{c}{end}": v for c in channels for end, v in ends.items()}
    if "intensity" in plan.dtypes and (column := plan.columns["intensity"]).low <= column.high:
        low, high = map(float, plan.limits("intensity") or (column.low, column.high))
        limits["intensityLimits"] = {"intensityMinimum": low, "intensityMaximum": high}
    return limits


def _block(chunk: Chunk, fields: Mapping[str, str]) -> dict[str, np.ndarray]:
    valid = chunk.has_position()
    columns = [np.where(valid, column, 0) for column in chunk.points.T]
    block = dict(zip(CARTESIAN, [*columns, np.where(valid, 0, 2)], strict=True))
    for name, field in fields.items():
        values = chunk.attributes[name]
        if values.dtype.kind == "f":  # the library refuses infinity
            values = values.clip(np.finfo(values.dtype).min, np.finfo(values.dtype).max)
        block[field] = values
    return block
