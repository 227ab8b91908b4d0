"""Where an alignment found the ground stable, moved or different, for its report to show."""

import numpy as np

from ..icp.plane_pairs import find_plane_pairs
from ..preprocess import Pair
from ..verify.relief import Relief


def classify_ground(pair: Pair, transform: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """The (M, 3) places of each kind, in the target's file, out of about `count` in the overlap."""
    planes = find_plane_pairs(pair, pair.to_local(transform), count)
    relief = Relief.of(planes)
    return {
        kind: planes.points[np.isin(planes.keys, relief.keys[chosen])] + pair.target.origin
        for kind, chosen in relief.kinds(pair.config.change).items()
    }
