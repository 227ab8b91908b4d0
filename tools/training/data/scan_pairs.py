"""Prepared pairs of scans with known poses, and the LK batches that are drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ....backbones.shapes import whole_cell
from ....data import Cloud
from ....data.datasets.object_pairs import random_rotations, two_views
from ....data.rigid import move_points
from ....registration import lk
from ....registration.geometry import build_grid, choose_voxel, nearest, sample, se3
from ....registration.icp import weak_directions
from ....registration.preprocess import Pair, Scan, prepare
from ....registration.search import KEYPOINT_SPACING, Keypoints, find_keypoints
from ...evaluation import copies

FEWEST_MATCHES = 24
VOXEL_RANGE = 0.9, 1.4  # in training, as multiples of the size that `align` would choose
LK_BATCH = 4
LK_DEGREES = 15.0
LK_SHIFT = 0.4  # cell radii
CONTRAST_CELLS = 32
CONTRAST_SHIFTS = 0.05, 0.2  # cell radii
COPIES = 3  # whole clouds that cost about as much as one problem of many cells
COPY_POINTS = 1024


@dataclass(frozen=True)
class ScanPair:
    source: Scan
    target: Scan
    truth: np.ndarray  # (4, 4) between the scans' local coordinates
    source_keypoints: Keypoints
    target_keypoints: Keypoints
    matches: np.ndarray  # (M, 2) rows of keypoints that show the same place

    @property
    def useful(self) -> bool:
        return len(self.matches) >= FEWEST_MATCHES

    @cached_property
    def scans(self) -> Pair:
        return Pair(self.source, self.target, reads_reflectance=True)

    @cached_property
    def weak_twists(self) -> np.ndarray:
        """(6, 1) the direction along which it most needs reflectance."""
        overlap = sample(self.target_keypoints.points[self.matches[:, 1]], 300)
        return weak_directions(self.scans, overlap)[:, :1]


@dataclass(frozen=True)
class View:
    """A cloud, turned and then prepared."""

    scan: Scan
    file_from_local: np.ndarray  # (4, 4)

    @classmethod
    def of(cls, cloud: Cloud, voxel: float, turn: np.ndarray) -> "View":
        """Views with different (4, 4) turns have different voxels, and so different keypoints."""
        scanner = None if cloud.scanner is None else move_points(turn, cloud.scanner)
        turned = Cloud(move_points(turn, cloud.points), scanner, intensity=cloud.intensity)
        scan = prepare(turned, voxel)
        return cls(scan, np.linalg.inv(turn) @ se3.translation(scan.origin))

    def paired_with(self, target: "View", truth: np.ndarray) -> ScanPair:
        """`truth` is the (4, 4) pose between the clouds as they were given."""
        local = np.linalg.inv(target.file_from_local) @ truth @ self.file_from_local
        scans, voxel = Pair(self.scan, target.scan).oriented_alike, target.scan.voxel
        ours, theirs = find_keypoints(scans.source), find_keypoints(scans.target)
        matches = np.empty((0, 2), int)
        if len(ours.points) and len(theirs.points):
            grid, order = build_grid(theirs.points, KEYPOINT_SPACING * voxel)
            found = nearest(grid, se3.apply(local, ours.points), 1.5 * voxel)
            matches = np.c_[np.flatnonzero(found >= 0), order[found[found >= 0]]]
        turned = ours.normals[matches[:, 0]] @ local[:3, :3].T
        alike = (turned * theirs.normals[matches[:, 1]]).sum(1) > 0.7
        return ScanPair(self.scan, target.scan, local, ours, theirs, matches[alike])


def with_reflectance(pairs: list[ScanPair]) -> list[ScanPair]:
    return [pair for pair in pairs if pair.scans.reflectance]


def random_heading(rng: np.random.Generator) -> np.ndarray:
    return se3.exp(np.array([0, 0, rng.uniform(0, 2 * np.pi), 0, 0, 0]))


def pair_in_one_frame(clouds: Sequence[Cloud], voxel: float, rng: np.random.Generator) -> ScanPair:
    """Of two samplings of one surface."""
    source, target = (View.of(cloud, voxel, random_heading(rng)) for cloud in clouds)
    return source.paired_with(target, np.eye(4))


def pairs_of_shapes(shapes: np.ndarray, rng: np.random.Generator) -> list[ScanPair]:
    """Partial views of (S, N, 3) shapes."""
    views = np.stack(two_views(shapes.astype(float), "partial", rng), 1)
    pairs = (
        pair_in_one_frame(
            list(map(Cloud, both)), choose_voxel(both) * rng.uniform(*VOXEL_RANGE), rng
        )
        for both in map(list, views)
    )
    return [pair for pair in pairs if pair.useful]


def scan_problem(
    pairs: list[ScanPair],
    count: int,
    device: torch.device,
    rng: np.random.Generator,
    batch: int = LK_BATCH,
) -> tuple[lk.Problem, Tensor]:
    """A batch of problems of `count` cells, cut at wrong poses as they would be in use."""
    drawn = []
    for index in rng.integers(len(pairs), size=batch):
        pair, level = pairs[index], float(rng.choice([lk.cells.WIDE, lk.cells.NARROW]))
        radius, size = lk.cells.cell_radius(pair.target, level), rng.uniform(0.1, 1)
        overlap = pair.target_keypoints.points[pair.matches[:, 1]]
        spread = np.linalg.norm(overlap.std(0)) / radius
        turn = Rotation.from_matrix(
            random_rotations(1, size * LK_DEGREES / max(1, spread / 2), rng)
        )
        shift = Rotation.random(None, rng).apply([size * LK_SHIFT * radius, 0, 0])
        error = se3.translation(shift) @ se3.turn_about(overlap.mean(0), turn.as_rotvec()[0])
        problem = lk.cells.overlap_problem(
            pair.source, pair.target, (error @ pair.truth)[None], level, count, device
        )
        drawn.append(_about_truth(problem, pair.truth, error, radius))
    return _batch(drawn)


def contrast_problem(
    pairs: list[ScanPair], device: torch.device, rng: np.random.Generator, batch: int = LK_BATCH
) -> tuple[lk.Problem, Tensor]:
    """The same on reflectance, with poses that are off along their weakest direction."""
    drawn = []
    for index in rng.integers(len(pairs), size=batch):
        pair = pairs[index]
        level = float(rng.choice([lk.contrast_cells.WIDE, lk.contrast_cells.NARROW]))
        radius, twists = lk.cells.cell_radius(pair.target, level), pair.weak_twists
        size = radius * np.exp(rng.uniform(*np.log(CONTRAST_SHIFTS)))
        error = se3.exp(size * twists @ rng.normal(size=twists.shape[1]))
        problem = lk.contrast_cells.contrast_problem(
            pair.scans, (error @ pair.truth)[None], twists[None], level, CONTRAST_CELLS, device
        )
        drawn.append(_about_truth(problem, pair.truth, error, radius))
    return _batch(drawn)


def copy_problem(
    pairs: list[ScanPair], device: torch.device, rng: np.random.Generator, batch: int = LK_BATCH
) -> tuple[lk.Problem, Tensor]:
    """A batch of one-cell problems: a whole scan, against itself turned about its middle."""
    chosen = rng.integers(len(pairs), size=COPIES * batch)
    clouds = np.stack([rng.choice(pairs[index].target.excerpt, COPY_POINTS) for index in chosen])
    points = torch.tensor(clouds, dtype=torch.float32, device=device)
    centre, radius = whole_cell(points)
    points = (points - centre) / radius
    starts = np.tile(np.eye(4), (len(chosen), 1, 1))
    starts[:, :3, :3] = random_rotations(len(chosen), copies.MAX_DEGREES, rng)
    return lk.Problem.whole(points, points), torch.from_numpy(starts).to(points)


def _about_truth(
    problem: lk.Problem, truth: np.ndarray, error: np.ndarray, radius: float
) -> tuple[lk.Problem, Tensor]:
    """With the source at its true pose, so that the (4, 4) error is the pose to start from."""
    poses = torch.from_numpy(se3.in_units(np.stack([truth, error]), radius)).to(problem.source)
    source = torch.cat([se3.apply(poses[0], problem.source[..., :3]), problem.source[..., 3:]], -1)
    return replace(problem, source=source), poses[1]


def _batch(drawn: list[tuple[lk.Problem, Tensor]]) -> tuple[lk.Problem, Tensor]:
    problems, starts = zip(*drawn, strict=True)
    return lk.Problem.joined(*problems), torch.stack(starts)
