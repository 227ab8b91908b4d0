"""Smooth random fields, for relief and for errors that neighbouring points share."""

from functools import partial

import numpy as np
from numba import njit
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...kernel_cache import cached
from ..rock import LATTICE, smooth_noise

compiled = partial(cached, jit=partial(njit, nogil=True, fastmath=True))
BLENDED_RMS = 0.64  # what blending leaves of a lattice's unit variance


def draw_lattice(rng: Generator) -> np.ndarray:
    """The values that `smooth_noise` blends into a field of about unit RMS."""
    return rng.standard_normal((LATTICE,) * 3, np.float32) / np.float32(BLENDED_RMS)


def correlated(points: np.ndarray, length: float, rng: Generator) -> np.ndarray:
    """(N,) values of about unit RMS at (N, 3) points, alike within `length` of each other."""
    turn = Rotation.random(rng=rng).as_matrix()
    return _sample(draw_lattice(rng), points @ (turn / length))


@compiled
def _sample(lattice: np.ndarray, places: np.ndarray) -> np.ndarray:
    values = np.empty(len(places))
    for n in range(len(places)):
        values[n] = smooth_noise(lattice, places[n, 0], places[n, 1], places[n, 2])
    return values
