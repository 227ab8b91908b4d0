"""What a graph holds, however it was built."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

SHORTEST = 1e-4  # in cell radii; a shorter edge has no direction
DISTANCE_STEPS = 64  # in a scale's radius
SWEEP = np.array([0.6042, 0.7153, 0.3510], np.float32)  # of unit length, and along no grid's rows


class Balls(NamedTuple):
    """A fixed number of neighbours. Each point is its own first, and fills any gaps itself."""

    neighbours: Tensor  # (B, M, K)
    closeness: Tensor  # (B, M, K) 1 / distance, or 0 where an edge has no direction


class Edges(NamedTuple):
    """All pairs within a radius, both ways and with loops, over the B * N points of a batch."""

    starts: Tensor  # (B * N,) each point's first edge
    centres: Tensor  # (E,) in ascending order
    neighbours: Tensor  # (E,)
    reverse: Tensor  # (E,) the edge that runs the other way
    closeness: Tensor  # (E,) as in `Balls`
    steps: Tensor  # (E,) the distance, from 0 to DISTANCE_STEPS at the radius
