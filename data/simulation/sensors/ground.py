"""Open ground as a grid of heights."""

from typing import NamedTuple

import numpy as np

from .noise import compiled

GROUND_SLOPE = 0.25  # marching assumes no more; steeper ground is found by interpolation


class Ground(NamedTuple):
    heights: np.ndarray  # (G, G) by x and y, about the origin; the edges carry on level
    cell: float

    def at(self, x: float, y: float) -> np.ndarray:
        """The (3,) place on the ground."""
        return np.array([x, y, _height(self.heights, self.cell, x, y)])


@compiled
def cast_at_ground(
    heights: np.ndarray,
    cell: float,
    eye: np.ndarray,
    rays: np.ndarray,
    beyond: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """Shorten the (E, A) ranges of the (E, A, 3) rays that meet it, starting from `beyond`."""
    for e in range(ranges.shape[0]):
        for a in range(ranges.shape[1]):
            x, y, z = rays[e, a, 0], rays[e, a, 1], rays[e, a, 2]
            closing = GROUND_SLOPE * np.sqrt(x * x + y * y) - z
            at = before = beyond[e, a]
            gap = 0.0
            while closing > 0 and at < ranges[e, a]:
                below = _height(heights, cell, eye[0] + at * x, eye[1] + at * y)
                earlier, gap = gap, eye[2] + at * z - below
                if gap <= 0:
                    ranges[e, a] = at + (at - before) * gap / (earlier - gap + 1e-12)
                    break
                before, at = at, at + max(gap / closing, cell)


@compiled
def _height(heights: np.ndarray, cell: float, x: float, y: float) -> float:
    last = len(heights) - 1
    u = min(max(x / cell + last / 2, 0.0), last - 1e-6)
    v = min(max(y / cell + last / 2, 0.0), last - 1e-6)
    i, j = int(u), int(v)
    u, v = u - i, v - j
    low = (1 - v) * heights[i, j] + v * heights[i, j + 1]
    return (1 - u) * low + u * ((1 - v) * heights[i + 1, j] + v * heights[i + 1, j + 1])
