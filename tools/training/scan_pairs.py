"""Prepared pairs of scans with known poses, and the LK batches that are drawn from them."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...data import read_cloud
from ...data.layouts import read_site
from ...data.object_pairs import random_rotations, two_views
from ...registration import cells, lk, se3
from ...registration.grid import build_grid, nearest
from ...registration.patches import KEYPOINT_SPACING, Keypoints, find_keypoints
from ...registration.prepare import Scan, prepare
from ...registration.voxels import choose_voxel, voxelise

FEWEST_MATCHES = 24
RESAMPLINGS = 6  # pairs made from a scan that has no partner
LK_BATCH = 4
LK_DEGREES = 15.0
LK_SHIFT = 0.4  # cell radii


@dataclass(frozen=True)
class ScanPair:
    source: Scan
    target: Scan
    truth: np.ndarray  # (4, 4) between the scans' local coordinates
    source_keypoints: Keypoints
    target_keypoints: Keypoints
    matches: np.ndarray  # (M, 2) rows of keypoints that show the same place


View = tuple[Scan, Keypoints, np.ndarray]  # the last is (4, 4) file_from_local


def pairs_of_site(folder: Path, rng: np.random.Generator) -> list[ScanPair]:
    """Each posed pair twice: as scanned, and as if it had been thinned."""
    posed = [pair for pair in read_site(folder).pairs if pair.solvable]
    paths = sorted({path for pair in posed for path in (pair.source, pair.target)})
    clouds, pairs = [read_cloud(path).points for path in paths], []
    for thinned in (False, True) if posed else ():
        if thinned:
            spacing = choose_voxel(clouds) * rng.uniform(0.25, 0.7)
            clouds = [
                voxelise(cloud, spacing, origin=cloud[0]).points + cloud[0] for cloud in clouds
            ]
        views = dict(zip(paths, _views(clouds, rng), strict=True))
        pairs += [
            _pair(views[p.source], views[p.target], truth=p.target_from_source) for p in posed
        ]
    return _useful(pairs)


def pairs_of_scan(path: Path, rng: np.random.Generator) -> list[ScanPair]:
    """Halves of one scan that share no point."""
    points = read_cloud(path).points
    halves = (np.array_split(rng.permutation(points), 2) for _ in range(RESAMPLINGS))
    return _useful([_pair(*_views(clouds, rng), truth=np.eye(4)) for clouds in halves])


def pairs_of_shapes(shapes: np.ndarray, rng: np.random.Generator) -> list[ScanPair]:
    """Partial views of (S, N, 3) shapes."""
    views = np.stack(two_views(shapes.astype(float), "partial", rng), 1)
    return _useful([_pair(*_views(list(clouds), rng), truth=np.eye(4)) for clouds in views])


def scan_problem(
    pairs: list[ScanPair], count: int, device: torch.device, rng: np.random.Generator
) -> tuple[lk.Problem, Tensor]:
    """A batch of problems of `count` cells, cut at wrong poses as they would be in use."""
    problems, starts = [], []
    for index in rng.integers(len(pairs), size=LK_BATCH):
        pair, level = pairs[index], rng.choice([cells.WIDE, cells.NARROW])
        radius, size = cells.cell_radius(pair.target, level), rng.uniform(0.1, 1)
        overlap = pair.target_keypoints.points[pair.matches[:, 1]]
        spread = np.linalg.norm(overlap.std(0)) / radius
        turn = Rotation.from_matrix(
            random_rotations(1, size * LK_DEGREES / max(1, spread / 2), rng)
        )
        shift = Rotation.random(None, rng).apply([size * LK_SHIFT * radius, 0, 0])
        error = se3.translation(shift) @ se3.turn_about(overlap.mean(0), turn.as_rotvec()[0])
        problem = cells.overlap_problem(
            pair.source, pair.target, (error @ pair.truth)[None], level, count, device
        )
        truth, start = torch.from_numpy(cells.in_radii(np.stack([pair.truth, error]), radius))
        problems.append(
            replace(problem, source=se3.apply(truth.to(problem.source), problem.source))
        )
        starts.append(start.to(problem.source))
    tensors = [field.name for field in fields(lk.Problem) if field.name != "faded"]
    batch = {name: torch.cat([getattr(each, name) for each in problems]) for name in tensors}
    return lk.Problem(**batch, faded=True), torch.stack(starts)


def _views(clouds: list[np.ndarray], rng: np.random.Generator) -> list[View]:
    """Scans at a varied voxel size, each with its own heading so that their voxels differ."""
    voxel, views = choose_voxel(clouds) * rng.uniform(0.9, 1.4), []
    for cloud in clouds:
        heading = se3.exp(np.array([0, 0, rng.uniform(0, 2 * np.pi), 0, 0, 0]))
        scan = prepare(se3.apply(heading, cloud), voxel)
        views.append((scan, find_keypoints(scan), heading.T @ se3.translation(scan.origin)))
    return views


def _pair(*views: View, truth: np.ndarray) -> ScanPair:
    (source, source_keypoints, source_frame), (target, target_keypoints, target_frame) = views
    local = np.linalg.inv(target_frame) @ truth @ source_frame
    grid, order = build_grid(target_keypoints.points, KEYPOINT_SPACING * target.voxel)
    found = nearest(grid, se3.apply(local, source_keypoints.points), 1.5 * target.voxel)
    matches = np.c_[np.flatnonzero(found >= 0), order[found[found >= 0]]]
    turned = source_keypoints.normals[matches[:, 0]] @ local[:3, :3].T
    alike = (turned * target_keypoints.normals[matches[:, 1]]).sum(1) > 0.7
    return ScanPair(source, target, local, source_keypoints, target_keypoints, matches[alike])


def _useful(pairs: list[ScanPair]) -> list[ScanPair]:
    return [pair for pair in pairs if len(pair.matches) >= FEWEST_MATCHES]
