"""Rows for reading, writing and moving clouds, beside laspy and Open3D doing the same."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ...data import read_cloud, read_matrix, write_moved, write_points
from ...data.formats import READ, WRITTEN
from ...data.formats.stream import CHUNK_POINTS
from .bench import Bench, Row

SAME_AS_XYZ = ".txt", ".tsv", ".asc"
LAS, PLAIN = (".las", ".laz"), (".ply", ".pcd", ".xyz")

Jobs = list[tuple[str, Callable[..., None], tuple[str, ...]]]  # a tool, its call and its formats


def reading(bench: Bench) -> Iterator[Row]:
    for suffix in _suffixes(bench, READ):
        path = bench.scans.source_as(suffix)
        yield bench.time(suffix, partial(_count_points, path), ["info", path], "{:,} points".format)
        yield from _peer(bench, READERS, path)


def writing(bench: Bench) -> Iterator[Row]:
    scans = bench.scans
    for suffix in _suffixes(bench, WRITTEN):
        path = bench.out / f"cloud{suffix}"
        command = ["apply", scans.matrix, scans.source_as(".las"), path]
        yield bench.time(suffix, partial(write_points, path, scans.points[0]), command)
        yield from _peer(bench, WRITERS, path, scans.points[0])


def applying(bench: Bench) -> Iterator[Row]:
    matrix = bench.scans.matrix
    for suffix in _suffixes(bench, WRITTEN):
        source, path = bench.scans.source_as(suffix), bench.out / f"moved{suffix}"
        call = partial(write_moved, source, read_matrix(matrix), path)
        yield bench.time(suffix, call, ["apply", matrix, source, path])
        yield from _peer(bench, COPIERS, path, source)


def _suffixes(bench: Bench, formats: dict[str, str]) -> list[str]:
    """In full size only LAZ: all the others would take gigabytes of disk."""
    return [".laz"] if bench.scans.size == "full" else [s for s in formats if s not in SAME_AS_XYZ]


def _count_points(path: Path) -> int:
    return len(read_cloud(path).points)


def _peer(bench: Bench, jobs: Jobs, path: Path, *arguments: Any) -> Iterator[Row]:
    for tool, job, suffixes in jobs:
        if path.suffix in suffixes:
            name = f"{path.suffix}, {tool}"
            try:
                yield bench.time(name, partial(job, path, *arguments))
            except ImportError as error:  # Open3D is an extra, and needs system libraries
                yield Row(name, note=f"skipped: {error}")


def _laspy_read(path: Path) -> None:
    np.asarray(laspy.read(path).xyz)


def _laspy_write(path: Path, points: np.ndarray) -> None:
    cloud = laspy.create(point_format=6)
    cloud.header.scales = np.full(3, 1e-4)
    cloud.xyz = points
    cloud.write(path)


def _laspy_copy(path: Path, source: Path) -> None:
    """Nothing is moved, so this is the time that (de)compression and the disk alone take."""
    with laspy.open(source) as reader, laspy.open(path, "w", header=reader.header) as writer:
        for records in reader.chunk_iterator(CHUNK_POINTS):
            writer.write_points(records)


def _open3d_read(path: Path) -> None:
    import open3d

    open3d.io.read_point_cloud(path)


def _open3d_write(path: Path, points: np.ndarray) -> None:
    from open3d import geometry, io, utility

    io.write_point_cloud(path, geometry.PointCloud(utility.Vector3dVector(points)))


READERS: Jobs = [("laspy", _laspy_read, LAS), ("Open3D", _open3d_read, (*PLAIN, ".pts"))]
WRITERS: Jobs = [("laspy", _laspy_write, LAS), ("Open3D", _open3d_write, PLAIN)]
COPIERS: Jobs = [("laspy, only copying", _laspy_copy, LAS)]
