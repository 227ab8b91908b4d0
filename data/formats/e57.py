"""Reading E57. The reader and the writer that come with pye57 lose data, so neither is used."""

import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57

from ..crs import crs_from_text
from ..reading import ContentError, require_count
from .e57_tree import (
    CARTESIAN,
    SPHERICAL,
    Node,
    children,
    fields_of,
    leaves,
    opened,
    pose_of,
    read_vector,
    value_at,
)
from .names import COLOURS
from .stream import Chunk, Stream, mark_no_returns

Limits = dict[str, tuple[float, float]]

_CHANNELS = ("colorRed", "colorGreen", "colorBlue")


def open_stream(path: Path) -> Stream:
    _check_length(path)
    with opened(path, "r") as file:
        root = file.root()
        nodes = list(children(root["data3D"]).values())
        counts = [node["points"].childCount() for node in nodes]
        fields = [fields_of(node["points"]) for node in nodes]
        all_fields = [list(leaves(node["points"])) for node in nodes]
        placements = [pose_of(node) for node in nodes]
        limits = [_limits(node) for node in nodes]
        crs = crs_from_text(str(value_at(root, "coordinateMetadata", "")))
        images = root.isDefined("images2D") and len(root["images2D"])
    # A record takes at least a bit, unless all its fields are constant.
    require_count(sum(counts), 8 * path.stat().st_size)
    geometries = [_geometry(names) for names in fields]
    common = _common_limits(limits)

    def read_scan(file: Any, scan: int, attributes: Collection[str]) -> Iterator[Chunk]:
        wanted = [name for name in fields[scan] if name in geometries[scan] or name in attributes]
        points = file.root()["data3D"][scan]["points"]
        for values in read_vector(file, points, dict.fromkeys(wanted, "d")):
            for name in set(_CHANNELS) & values.keys() & limits[scan].keys():
                values[name] = _rescaled(values[name], *limits[scan][name], common["red"][1])
            yield Chunk(_positions(values, geometries[scan]), values, scan)

    def read(scans: Sequence[int], attributes: Collection[str]) -> Iterator[Chunk]:
        with opened(path, "r") as file:
            for scan in scans:
                chunks = read_scan(file, scan, attributes)
                for chunk in mark_no_returns(chunks, np.zeros(3), lone="rowIndex" in fields[scan]):
                    yield chunk.moved(placements[scan])

    # A scan that was left at the origin stood there only if it is still in the scanner's raster.
    poses = [
        pose if (pose != np.eye(4)).any() or {"rowIndex", SPHERICAL[0]} & set(names) else None
        for pose, names in zip(placements, fields, strict=True)
    ]
    every = dict.fromkeys(name for names in fields for name in names)
    text = dict.fromkeys(name for names in all_fields for name in names if name not in every)
    notes = []
    if crs and (crs.degrees or crs.metres_per_unit not in (None, 1)):
        notes.append("read as metres, as E57 defines, though its CRS is not; --units overrules")
    return Stream(
        path,
        "E57",
        read,
        [name for name in every if name not in CARTESIAN + SPHERICAL],
        counts,
        poses,
        crs,
        metres_per_unit=1.0,
        unit_assumed=True,
        extras=["scan descriptions", *(["images"] if images else []), *text],
        notes=notes,
        no_return=None,
        limits=common,
    )


def _check_length(path: Path) -> None:
    with path.open("rb") as file:
        signature, length = struct.unpack("<8s8xQ", file.read(24).ljust(24, b"\xff"))
    if signature != b"ASTM-E57":
        raise ContentError("not an E57 file")
    require_count(length, path.stat().st_size, "bytes")


def _geometry(fields: Collection[str]) -> tuple[str, ...]:
    for names in CARTESIAN, SPHERICAL:
        if set(names[:3]) <= set(fields):
            return names
    raise ContentError("a scan has neither Cartesian nor spherical coordinates")


def _limits(scan: Node) -> Limits:
    """The ranges of colour and intensity. Where colour has none, the bits of its fields tell."""
    limits, fields = {}, leaves(scan["points"])
    channels = [fields[name] for name in _CHANNELS if name in fields]
    tops = [leaf.maximum() for leaf in channels if isinstance(leaf, libe57.IntegerNode)]
    for name in fields.keys() & {*_CHANNELS, "intensity"}:
        section = "intensityLimits" if name == "intensity" else "colorLimits"
        low, high = (value_at(scan, f"{section}/{name}{end}", 0) for end in ("Minimum", "Maximum"))
        if not low < high and name != "intensity" and tops:
            low, high = 0, 2 ** max(*tops, 255).bit_length() - 1
        if 0 < high - low < (1e30 if name == "intensity" else 2**16):
            limits[name] = low, high
    return limits


def _common_limits(scans: Sequence[Mapping[str, tuple[float, float]]]) -> Limits:
    """One range for the whole file, so that a value means the same whichever scan is picked."""
    common: Limits = {}
    if ranges := [limits["intensity"] for limits in scans if "intensity" in limits]:
        common["intensity"] = min(low for low, _ in ranges), max(high for _, high in ranges)
    if whites := [limits[name][1] for limits in scans for name in _CHANNELS if name in limits]:
        common |= dict.fromkeys(COLOURS, (0, max(whites)))
    return common


def _rescaled(channel: np.ndarray, low: float, high: float, white: float) -> np.ndarray:
    if (low, high) == (0, white):
        return channel
    channel = (channel - low) * (white / (high - low))
    return channel.round() if white > 1 else channel


def _positions(values: dict[str, np.ndarray], geometry: tuple[str, ...]) -> np.ndarray:
    """Take the geometry out of `values`, as (N, 3) points in the scanner's frame."""
    first, second, third = (values.pop(name) for name in geometry[:3])
    invalid = values.pop(geometry[3], 0) != 0
    if geometry is SPHERICAL:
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
