"""Up axes: directions that could be the same in two scans, such as the floor's normal.

Patches are quickest to match with one in their frame. It need not be the vertical.
"""

import numpy as np

from ..geometry.voxels import sample
from .scan import Scan

VERTICAL = np.array([0.0, 0.0, 1.0])
KERNEL = np.cos(np.radians(5))
SAME = np.cos(np.radians(10))
TRUST_IN_Z = 2.0  # how much more a direction counts for pointing up


def up_axis_pairs(
    source: Scan, target: Scan, levelled: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(source's, target's) directions to try, the likeliest first."""
    if levelled:
        return [(VERTICAL, VERTICAL)]
    ours, theirs = floor_normal(source), floor_normal(target)
    level = min(ours[2], theirs[2]) > SAME
    return [(ours, theirs)] if level else [(ours, theirs), (VERTICAL, VERTICAL)]


def floor_normal(scan: Scan) -> np.ndarray:
    """The commonest (3,) normal, leaning to the vertical: mean shift on the sphere."""
    if "floor normal" not in scan.memo:
        normals = sample(scan.surface.normals, 1000).astype(np.float32)
        seeds = sample(normals, 120)
        for _ in range(3):
            shares = np.maximum(seeds @ normals.T - np.float32(KERNEL), 0)
            seeds = shares @ normals
            seeds /= np.linalg.norm(seeds, axis=1, keepdims=True)
        scores = shares.sum(1) * (1 + TRUST_IN_Z * seeds[:, 2].clip(0) ** 8)
        scan.memo["floor normal"] = seeds[scores.argmax()].astype(float)
    return scan.memo["floor normal"]
