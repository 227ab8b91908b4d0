"""Where an alignment found the ground stable, moved or different, for its report to show."""

import numpy as np

from ..icp.plane_pairs import find_plane_pairs
from ..preprocess import Pair
from ..verify.relief import Relief


def classify_ground(pair: Pair, transform: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """The (M, 3) places of each kind, in the target's file, out of about `count` in the overlap."""
    planes, config = find_plane_pairs(pair, pair.to_local(transform), count), pair.config.change
    relief = Relief.of(planes)
    usual = np.quantile(relief.errors, config.min_stable_share) if len(relief.keys) else 0.0
    same = relief.errors < config.different_ratio * max(usual, config.noise_error)
    cells = {"stable": same & ~relief.moved, "moved": same & relief.moved, "different": ~same}
    return {
        kind: planes.points[np.isin(planes.keys, relief.keys[chosen])] + pair.target.origin
        for kind, chosen in cells.items()
    }
