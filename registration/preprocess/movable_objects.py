"""Things that stand free on the floor, such as people and vehicles.

In a smooth tunnel they are most of what faces along it, so one that moved between two scans
would outvote the lamps, the cabinets and the lining's relief.
"""

from dataclasses import replace

import numpy as np

from ...backbones.ops.compiled import helper, kernel
from ..config import MovableConfig
from ..geometry.neighbours import build_grid, nearest, neighbours
from ..geometry.threads import in_parallel
from .pair import Pair
from .scan import Level, Scan
from .up_axis import common_normals


def without_movable_objects(pair: Pair) -> Pair:
    """The pair less what may have moved, or the pair itself where that cannot change a pose."""

    def fixed(scan: Scan) -> Scan:
        scan = _fixed_part(scan, pair.config.movable)
        _ = scan.range_image, scan.normal_space_weights  # now, while both are worked on at once
        return scan

    source, target = in_parallel(fixed, (pair.source, pair.target))
    unchanged = source is pair.source and target is pair.target
    return pair if unchanged else replace(pair, source=source, target=target)


def has_movable_objects(pair: Pair) -> bool:
    scans = pair.source, pair.target
    return any(_fixed_part(scan, pair.config.movable) is not scan for scan in scans)


def _fixed_part(scan: Scan, config: MovableConfig) -> Scan:
    if config not in scan.memo:
        normals = scan.surface.normals
        weakest = np.linalg.eigvalsh(np.einsum("ni,nj->ij", normals, normals))[0] / len(normals)
        smooth = weakest < config.max_smooth_share
        standing = _standing(scan, config) if smooth else np.zeros(len(normals), bool)
        matters = (scan.normal_space_weights * standing).mean() > config.min_weight_share
        few = standing.mean() < config.max_total_share
        scan.memo[config] = _less(scan, standing) if matters and few else None
    return scan.memo[config] or scan


def connected_components(around: np.ndarray) -> np.ndarray:
    """(N,) the first point of each one's component, from (N, K) neighbours padded with -1.

    SciPy has this too, but takes longer to import than a pair takes to align.
    """
    firsts = np.arange(len(around))
    _unite(around, firsts)
    return firsts


def _standing(scan: Scan, config: MovableConfig) -> np.ndarray:
    """(N,) the surface's points in small pieces that touch nothing but the floor."""
    surface, up = scan.surface, common_normals(scan)[0]
    floor = surface.normals @ up > config.min_floor_cosine
    around = neighbours(surface.grid, surface.points, config.touching_voxels * scan.voxel, 16)
    around[floor[around] | floor[:, None]] = -1
    pieces = connected_components(around)
    small = np.flatnonzero(
        ~floor & (np.bincount(pieces)[pieces] < config.max_object_share * len(floor))
    )
    clearance = config.max_clearance_voxels * scan.voxel
    ground, _ = build_grid(surface.points[floor], clearance)
    grounded = nearest(ground, surface.points[small], clearance) >= 0
    return np.isin(pieces, pieces[small[grounded]])


def _less(scan: Scan, rows: np.ndarray) -> Scan:
    """Without the surface's (N,) `rows`, and the fine points around them."""
    voxel, surface = scan.voxel, scan.surface
    gone, _ = build_grid(surface.points[rows], voxel)
    remaining = nearest(gone, scan.fine.points, voxel) < 0
    fine, _ = build_grid(scan.fine.points[remaining], voxel, scan.fine.weights[remaining])
    grid, order = build_grid(surface.points[~rows], 2 * voxel)
    kept = np.flatnonzero(~rows)[order]
    return replace(
        scan,
        fine=fine,
        surface=Level(grid, surface.normals[kept], surface.areas[kept]),
        flat=scan.flat[kept],
    )


@kernel
def _unite(around: np.ndarray, firsts: np.ndarray) -> None:
    for i in range(len(around)):
        for n in range(around.shape[1]):
            if around[i, n] >= 0:
                ours, theirs = _root(firsts, i), _root(firsts, np.int64(around[i, n]))
                firsts[max(ours, theirs)] = min(ours, theirs)
    for i in range(len(around)):
        firsts[i] = firsts[firsts[i]]


@helper
def _root(firsts: np.ndarray, i: int) -> int:
    while firsts[i] != i:
        firsts[i] = firsts[firsts[i]]
        i = firsts[i]
    return i
