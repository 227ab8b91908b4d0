"""LK on scans, which compares many cells in their overlap."""

import numpy as np
import torch
from torch import Tensor

from ...backbones import Model
from ..geometry import se3
from ..geometry.neighbours import nearest, neighbours
from ..geometry.voxels import sample
from ..preprocess.pair import Pair
from ..preprocess.scan import Scan
from . import solver as lk

WIDE, NARROW = 5.0, 2.0  # the levels that cells are cut from
RADIUS = 4.5  # of a cell, in voxels of its level
MARGIN = 1.2  # the source's cells are cut wider, since they move
CELL_POINTS = 128
FROM_AFAR = (WIDE, 6), (WIDE, 6), (NARROW, 6)  # each pass's level and steps
FROM_NEARBY = ((NARROW, 2),)


@torch.no_grad()
def lk_on_cells(
    model: Model, pair: Pair, poses: np.ndarray, from_afar: bool, cells: int
) -> list[np.ndarray]:
    """The (S, 4, 4) steps from each of (P, 4, 4) poses, on cells cut anew for each pass."""
    path = poses[None]
    for level, most in FROM_AFAR if from_afar else FROM_NEARBY:
        problem = overlap_problem(pair.source, pair.target, path[-1], level, cells, model.device)
        radius = cell_radius(pair.target, level)
        starts = torch.from_numpy(se3.in_units(path[-1], radius)).to(model.device)
        steps = lk.Solver(model.features, problem, pair.levelled).solve(starts, most)
        path = np.r_[path, se3.in_units(steps.cpu().numpy(), 1 / radius)]
    return list(path[1:].swapaxes(0, 1))


def cell_radius(scan: Scan, level: float) -> float:
    return RADIUS * level * scan.voxel


def overlap_problem(
    source: Scan, target: Scan, poses: np.ndarray, level: float, cells: int, device: torch.device
) -> lk.Problem:
    """Cells spread over where each of (P, 4, 4) poses puts both scans."""
    radius, sites = cell_radius(target, level), target.level(WIDE).points
    source_grid, target_grid = source.level(level).grid, target.level(level).grid
    centres = np.zeros((len(poses), cells, 3))
    source_rows, target_rows = np.full((2, len(poses), cells, CELL_POINTS), -1)
    for p, pose in enumerate(poses):
        in_source = se3.apply(np.linalg.inv(pose), sites)
        chosen = sample(np.flatnonzero(nearest(source_grid, in_source, radius / 2) >= 0), cells)
        used = p, slice(len(chosen))
        centres[used] = sites[chosen]
        source_rows[used] = neighbours(source_grid, in_source[chosen], MARGIN * radius, CELL_POINTS)
        target_rows[used] = neighbours(target_grid, sites[chosen], radius, CELL_POINTS)
    return lk.Problem(
        _tensor(source_grid.points[source_rows] / radius, device),
        torch.from_numpy(source_rows >= 0).to(device),
        _tensor(target_grid.points[target_rows] / radius, device),
        torch.from_numpy(target_rows >= 0).to(device),
        _tensor(centres / radius, device),
        faded=True,
    )


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=device)
