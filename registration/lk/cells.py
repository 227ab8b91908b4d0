"""Cells: the balls, spread over two scans' overlap, whose features LK compares.

The sizes here are the ones that the weights were trained on.
"""

import numpy as np
import torch
from torch import Tensor

from ..geometry import se3
from ..geometry.neighbours import nearest, neighbours
from ..geometry.voxels import sample
from ..preprocess.scan import Scan
from .solver import Problem

WIDE, NARROW = 5.0, 2.0  # the levels that cells are cut from
RADIUS = 4.5  # of a cell, in voxels of its level
MARGIN = 1.2  # the source's cells are cut wider, since they move
CELL_POINTS = 128


def cell_radius(scan: Scan, level: float) -> float:
    return RADIUS * level * scan.voxel


def overlap_problem(
    source: Scan, target: Scan, poses: np.ndarray, level: float, cells: int, device: torch.device
) -> Problem:
    """Cells spread over where each of (P, 4, 4) poses puts both scans."""
    radius, candidates = cell_radius(target, level), target.level(WIDE).points
    source_grid, target_grid = source.level(level).grid, target.level(level).grid
    centres = np.zeros((len(poses), cells, 3))
    source_rows, target_rows = np.full((2, len(poses), cells, CELL_POINTS), -1)
    for p, pose in enumerate(poses):
        in_source = se3.apply(np.linalg.inv(pose), candidates)
        chosen = sample(np.flatnonzero(nearest(source_grid, in_source, radius / 2) >= 0), cells)
        used = p, slice(len(chosen))
        centres[used] = candidates[chosen]
        source_rows[used] = neighbours(source_grid, in_source[chosen], MARGIN * radius, CELL_POINTS)
        target_rows[used] = neighbours(target_grid, candidates[chosen], radius, CELL_POINTS)
    return Problem(
        as_tensor(source_grid.points[source_rows] / radius, device),
        torch.from_numpy(source_rows >= 0).to(device),
        as_tensor(target_grid.points[target_rows] / radius, device),
        torch.from_numpy(target_rows >= 0).to(device),
        as_tensor(centres / radius, device),
        faded=True,
    )


def as_tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=device)
