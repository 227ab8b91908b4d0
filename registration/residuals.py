"""How far apart two prepared scans lie at a given pose."""

import numpy as np

from .icp.plane_pairs import find_plane_pairs
from .preprocess.pair import Pair


def measure_residuals(
    pair: Pair, transform: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` (M, 3) places in the target's file, and the (M,) residuals there."""
    planes = find_plane_pairs(pair, pair.to_local(transform), count).without_edges()
    return planes.points + pair.target.origin, planes.residuals
