"""The benchmark's inputs, simulated from a seed when they are first needed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...data import read_cloud, read_matrix, write_matrix, write_points
from ...data.datasets.object_pairs import random_rotations
from ...data.datasets.site import Limits
from ...data.simulation import Station, simulate, write_site
from ..evaluation.scoring import PoseError


class Size(NamedTuple):
    step: float  # degrees between beams
    stations: int
    patience: float  # seconds for one run of a peer, which can stall


SIZES = {"small": Size(0.6, 3, 20), "large": Size(0.2, 3, 30), "full": Size(0.05, 2, 180)}
SHAPE_POINTS, SHAPE_DEGREES, BOXES = 1024, 40, 4
# What turns rows of x, y and z into each text format that is read but not written.
HEADERS = {
    ".pts": "{}\n",
    ".off": "OFF\n{} 0 0\n",
    ".ptx": "{}\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n",
}


@dataclass
class Scans:
    """One site. Features that take two scans take its first pair."""

    folder: Path
    kind: str
    size: str
    seed: int
    stains: float | None = None

    def another(self, kind: str, stains: float | None = None, seed: int | None = None) -> "Scans":
        """A site of the same size, in a folder of its own."""
        seed = self.seed if seed is None else seed
        return Scans(self.folder / f"{kind}-{seed}-{stains}", kind, self.size, seed, stains)

    def simulate(self) -> list[Station]:
        step, stations, _ = SIZES[self.size]
        return simulate(self.kind, self.seed, stations=stations, step=step, stains=self.stains)

    @cached_property
    def site(self) -> Path:
        """A folder of LAZ files with their true poses."""
        scans = self.simulate()
        write_site(self.folder / "site", scans)
        write_matrix(self.folder / "truth.txt", scans[1].pose_in(scans[0]))
        return self.folder / "site"

    @property
    def stations(self) -> list[Path]:
        return sorted(self.site.glob("*.laz"))

    @property
    def pair(self) -> tuple[Path, Path]:
        """The source and the target."""
        return self.stations[1], self.stations[0]

    @property
    def matrix(self) -> Path:
        """The source's true pose."""
        return self.site.with_name("truth.txt")

    @cached_property
    def points(self) -> list[np.ndarray]:
        """(N, 3) of the source, and of the target."""
        return [read_cloud(path).points for path in self.pair]

    def source_as(self, suffix: str) -> Path:
        path, points = self.folder / f"source{suffix}", self.points[0]
        if path.exists():
            return path
        if suffix in HEADERS:
            header = HEADERS[suffix].format(len(points))
            path.write_bytes(header.encode() + self.source_as(".xyz").read_bytes())
        elif suffix == ".bin":
            np.c_[points, np.zeros(len(points))].astype("<f4").tofile(path)
        else:
            write_points(path, points)
        return path

    def is_right(self, pose: np.ndarray) -> bool:
        """Whether a (4, 4) pose of the source is within the limits of `pointlk evaluate`."""
        if not (np.isfinite(pose).all() and np.linalg.det(pose) > 0):  # a peer that gave up
            return False
        truth, centre = read_matrix(self.matrix), self.points[0].mean(axis=0)
        return PoseError.between(pose, truth, centre).within(Limits())


def copy_pairs(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(P, N, 3) centred shapes, each the faces of a few boxes, and (P, 3, 3) turns for copies."""
    rng = np.random.default_rng(seed)
    inside = rng.uniform(-1, 1, (count, BOXES, SHAPE_POINTS // BOXES, 3))
    faces = inside / np.abs(inside).max(axis=-1, keepdims=True)
    boxes = faces * rng.uniform(0.05, 0.3, (count, BOXES, 1, 3))
    shapes = (boxes + rng.uniform(-0.25, 0.25, (count, BOXES, 1, 3))).reshape(count, -1, 3)
    return shapes - shapes.mean(axis=1, keepdims=True), random_rotations(count, SHAPE_DEGREES, rng)
