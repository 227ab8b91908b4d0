"""Scans made small enough to train on, read once and then kept on disk."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ....data import Cloud, InputError, common_unit
from ....data.formats import open_stream
from ....data.record_store import Record, RecordStore, digest, file_digest
from ....registration import as_cloud
from ....registration.geometry import choose_voxel, middle, sample
from ....registration.preprocess import FINE, load, point_count, voxels_of

MOST_POINTS = 1_000_000
RECIPE = 4  # part of each key: raise it when `_reduce` or a file's reader changes


@dataclass(frozen=True)
class ReducedScan:
    """Holds no points: `read` fetches them from the cache."""

    name: str
    voxel: float  # the working size that suits the full scan
    unit: float  # metres per length
    store: RecordStore
    key: str
    plane: np.ndarray | None = None  # (4,) if only the points on its positive side count

    def read(self) -> Cloud:
        if (record := self.store.load(self.key)) is None:
            raise InputError(f"{self.store.folder}: the cache lost {self.name} during the run")
        points = record["offsets"] + record["origin"]
        cloud = Cloud(points, record.get("scanner"), self.unit, intensity=record.get("intensity"))
        if self.plane is None:
            return cloud
        return cloud.take(points @ self.plane[:3] + self.plane[3] > 0)

    def beyond(self, plane: np.ndarray) -> "ReducedScan":
        return replace(self, plane=plane)


def reduce_scans(path: Path, cache: Path, units: str | None, apart: bool) -> list[ReducedScan]:
    """A file's scan or, with `apart`, each of its several scans."""
    numbers = open_stream(path).scans
    store, content, scans = RecordStore(cache), file_digest(path), []
    for number in numbers if apart and len(numbers) > 1 else [None]:
        name = path.name if number is None else f"{path.name}#{number}"
        key = digest(RECIPE, MOST_POINTS, content, number, units)
        if (record := store.load(key)) is None:
            store.save(key, record := _reduce(as_cloud(load(path, number), name), units))
        scans.append(ReducedScan(name, record["voxel"], record["unit"], store, key))
    return scans


def _reduce(cloud: Cloud, units: str | None) -> Record:
    """An even share of the points, and a centroid wherever that leaves a fine voxel empty.

    The share keeps the fall of density with range, by which the scanner is found. The centroids
    keep the far walls, where another station's overlap lies.
    """
    origin, voxel = middle(cloud.points), choose_voxel([cloud.points])
    share = cloud.take(sample(np.arange(len(cloud.points)), MOST_POINTS))
    rows = replace(share, points=share.points - origin).rows()
    if (stride := point_count(cloud) / len(rows)) > 1:
        centroids, counts = voxels_of(cloud, FINE * voxel, origin)
        rows = np.r_[rows, centroids[counts < stride]]
    reduced = cloud.with_rows(rows)
    return {
        "offsets": reduced.points.astype(np.float32),
        "origin": origin,
        "voxel": voxel,
        "unit": common_unit(cloud, cloud, units),
        **({} if cloud.scanner is None else {"scanner": cloud.scanner}),
        **({} if reduced.intensity is None else {"intensity": reduced.intensity}),
    }
