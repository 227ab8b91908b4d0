"""Up axes: directions that could be the same in two scans, such as the floor's normal.

Patches need one for their frame. It need not be the vertical, so scans need not be levelled.
"""

import numpy as np

from ..geometry.voxels import sample
from .scan import Scan

VERTICAL = np.array([0.0, 0.0, 1.0])
KERNEL = np.cos(np.radians(5))
DISTINCT = np.cos(np.radians(25))
SAME = np.cos(np.radians(10))
MODES = 4
TRUST_IN_Z = 2.0  # how much more a direction counts for pointing up


def up_axis_pairs(
    source: Scan, target: Scan, levelled: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(source's, target's) directions to try, the likeliest first."""
    if levelled:
        return [(VERTICAL, VERTICAL)]
    (first, *others), (anchor, *spares) = common_normals(source), common_normals(target)
    pairs = [(first, anchor)]
    if min(first[2], anchor[2]) < SAME:
        pairs.append((VERTICAL, VERTICAL))
    return pairs + [(other, anchor) for other in others] + [(first, spare) for spare in spares[:2]]


def common_normals(scan: Scan) -> list[np.ndarray]:
    """The commonest (3,) normals, the one likeliest to be the floor's first."""
    if "common normals" not in scan.memo:
        scan.memo["common normals"] = _modes(sample(scan.surface.normals, 1000).astype(np.float32))
    return scan.memo["common normals"]


def _modes(normals: np.ndarray) -> list[np.ndarray]:
    """Mean shift on the sphere, from a sample of (N, 3) normals."""
    seeds, modes = sample(normals, 120), list[np.ndarray]()
    for _ in range(3):
        shares = np.maximum(seeds @ normals.T - np.float32(KERNEL), 0)
        seeds = shares @ normals
        seeds /= np.linalg.norm(seeds, axis=1, keepdims=True)
    scores = shares.sum(1) * (1 + TRUST_IN_Z * seeds[:, 2].clip(0) ** 8)
    while len(modes) < MODES and scores.max() > 0:
        modes.append(seeds[scores.argmax()].astype(float))
        scores[seeds @ modes[-1] > DISTINCT] = 0
    return modes
