"""Things that stand free on the floor, such as people and vehicles.

In a smooth tunnel they are most of what faces along it, so one that moved between two scans
would outvote the lamps, the cabinets and the lining's relief.
"""

from dataclasses import replace

import numpy as np

from ...backbones.ops.compiled import helper, kernel
from ..geometry.neighbours import build_grid, nearest, neighbours
from .scan import Level, Scan
from .up_axis import common_normals

SMOOTH = 0.05  # the share of a surface that faces along its weakest axis
FLOOR = 0.85  # the least cosine between its normal and the commonest one
TOUCHING = 1.6
LEGROOM = 4.0  # between the floor and the lowest of a thing that was seen
LARGEST = 0.05  # of the surface
SWAY = 0.02  # the share of the salience from which such things matter


def without_movable_objects(scan: Scan) -> Scan:
    """The scan less what may have moved, or the scan itself where that cannot sway a pose."""
    if "without movers" not in scan.memo:
        normals = scan.surface.normals
        smooth = np.linalg.eigvalsh(np.einsum("ni,nj->ij", normals, normals))[0] < SMOOTH * len(
            normals
        )
        standing = _standing(scan) if smooth else np.zeros(len(normals), bool)
        matters = (scan.normal_space_weights * standing).mean() > SWAY and standing.mean() < 0.25
        scan.memo["without movers"] = _less(scan, standing) if matters else None
    return scan.memo["without movers"] or scan


def label_pieces(around: np.ndarray) -> np.ndarray:
    """(N,) the first point of each one's piece, from (N, K) neighbours padded with -1.

    SciPy has this too, but takes longer to import than a pair takes to align.
    """
    firsts = np.arange(len(around))
    _unite(around, firsts)
    return firsts


def _standing(scan: Scan) -> np.ndarray:
    """(N,) the surface's points in small pieces that touch nothing but the floor."""
    surface, up = scan.surface, common_normals(scan)[0]
    floor = surface.normals @ up > FLOOR
    around = neighbours(surface.grid, surface.points, TOUCHING * scan.voxel, 16)
    around[floor[around] | floor[:, None]] = -1
    pieces = label_pieces(around)
    small = np.flatnonzero(~floor & (np.bincount(pieces)[pieces] < LARGEST * len(floor)))
    ground, _ = build_grid(surface.points[floor], LEGROOM * scan.voxel)
    grounded = nearest(ground, surface.points[small], LEGROOM * scan.voxel) >= 0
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
