"""LK's cells on reflectance. The sizes here are the ones that the weights were trained on.

Two scanners sample a wall very differently. So both clouds of a cell get the same points, those
of the scan that is sparser there, and differ only in the contrast that each scan gives them.
"""

import numpy as np
import torch

from ..geometry import se3
from ..geometry.neighbours import nearest, neighbours
from ..geometry.voxels import sample
from ..preprocess.reflectance import Reflectance, standardised
from .cells import MARGIN, RADIUS, as_tensor
from .solver import Problem

WIDE, NARROW = 2.0, 0.5  # the levels that cells are cut from
CELL_POINTS = 64
SMOOTHING = 1.2  # the radius within which contrast is averaged, in voxels of the level
CANDIDATES = 2  # for each cell; those where the sparser scan is densest are taken


def contrast_problem(
    source: Reflectance,
    target: Reflectance,
    poses: np.ndarray,
    twists: np.ndarray,
    level: float,
    cells: int,
    device: torch.device,
) -> Problem:
    """To move (P, 4, 4) poses along their (P, 6, F) twists, which move points by one length."""
    radius = RADIUS * level * target.voxel
    cut = [_cells(source, target, pose, level, cells) for pose in poses]
    centres, ours, theirs, present = map(np.stack, zip(*cut, strict=True))
    scale, present = [radius, radius, radius, 1], torch.from_numpy(present).to(device)
    return Problem(
        as_tensor(ours / scale, device),
        present,
        as_tensor(theirs / scale, device),
        present,
        as_tensor(centres / radius, device),
        faded=True,
        twists=as_tensor(twists.mT * [radius, radius, radius, 1, 1, 1], device),
    )


def _cells(
    source: Reflectance, target: Reflectance, pose: np.ndarray, level: float, count: int
) -> tuple[np.ndarray, ...]:
    """(K, 3) centres, each scan's (K, N, 4) points and contrast, and (K, N) which are present."""
    radius, inverse = RADIUS * level * target.voxel, np.linalg.inv(pose)
    ours, theirs = source.level(level).grid, target.level(level).grid
    centres = target.level(4 * level).grid.points
    shared = nearest(source.level(2).grid, se3.apply(inverse, centres), 2 * target.voxel) >= 0
    centres = sample(centres[shared], CANDIDATES * count)
    rows = np.stack(
        [
            neighbours(ours, se3.apply(inverse, centres), MARGIN * radius, CELL_POINTS),
            neighbours(theirs, centres, MARGIN * radius, CELL_POINTS),
        ]
    )
    sizes = (rows >= 0).sum(2)
    chosen = np.lexsort((np.arange(len(centres)) % CANDIDATES, -sizes.min(0)))[:count]
    sparser, rows = sizes[:, chosen].argmin(0), rows[:, chosen]
    points = np.where(
        sparser[:, None, None], theirs.points[rows[1]], se3.apply(pose, ours.points[rows[0]])
    )
    places = se3.apply(inverse, points), points
    contrast = np.stack(
        [
            scan.level(level / 2).around(each, SMOOTHING * level * target.voxel)
            for scan, each in zip((source, target), places, strict=True)
        ]
    )
    present = (rows[sparser, np.arange(len(chosen))] >= 0) & np.isfinite(contrast).all(0)
    clouds = np.concatenate([places, standardised(contrast, present)[..., None]], -1)
    padding = count - len(chosen)
    return tuple(
        np.pad(each, [(0, padding)] + [(0, 0)] * (each.ndim - 1))
        for each in (centres[chosen], *clouds, present)
    )
