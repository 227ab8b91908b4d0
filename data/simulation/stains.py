"""The random pattern of dirt, patches and painted marks that fills a site."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from ..kernel_cache import cached
from .inlining import inlined
from .rock import LATTICE, smooth_noise

SCALES = np.geomspace(0.12, 2.5, 4)  # metres across the blots of each octave, on average
GREATEST_STRETCH = 6.0  # of a streak's length over its width
STROKE = 0.12  # metres across the strokes of a painted mark
SAMPLES = 20_000  # from which the pattern's mean and RMS are found


class Stains(NamedTuple):
    lattice: np.ndarray  # (LATTICE,) * 3 random values
    to_cells: np.ndarray  # (O, 3, 3) takes a place into the lattice, for each octave
    weights: np.ndarray  # (O,)
    patches: tuple[float, float]  # they lie where the coarsest octave is above this; their contrast
    # The side of the cubes that may each hold a mark, a normal deviate above which one does, and
    # their contrast
    marks: tuple[float, float, float]
    mean: float = 0.0
    rms: float = 1.0

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Stains":
        sizes = SCALES * np.exp(rng.uniform(-0.25, 0.25, len(SCALES)))
        weights = sizes ** rng.uniform(-0.3, 0.6) * rng.uniform(0.5, 1, len(sizes))
        stretches = np.ones((len(sizes), 3))
        for stretch in stretches[rng.integers(2) : rng.integers(len(sizes) + 1)]:
            stretch[rng.choice([0, 2])] = rng.uniform(1.5, GREATEST_STRETCH)  # along, or down
        # Turned at random, the lattice's periods line up neither with a tunnel nor with each other.
        turns = Rotation.from_quat(rng.normal(size=(len(sizes), 4))).as_matrix()
        raw = cls(
            rng.standard_normal((LATTICE,) * 3),
            turns / (sizes[:, None] * stretches)[:, None],
            weights / np.linalg.norm(weights),
            (rng.uniform(0.5, 1.3), rng.choice([-1, 1]) * rng.uniform(0.3, 1.2)),
            (rng.uniform(1.5, 3.0), rng.uniform(0, 2), rng.choice([-1, 1]) * rng.uniform(2, 4)),
        )
        sample = stains_at(raw, rng.uniform(0, 500, (SAMPLES, 3)))
        return raw._replace(mean=float(sample.mean()), rms=float(sample.std()))


@partial(cached, jit=partial(njit, nogil=True, fastmath=True))
def stains_at(stains: Stains, places: np.ndarray) -> np.ndarray:
    """(N,) values at (N, 3) places. Over all space they have a mean of 0 and an RMS of 1."""
    values, lattice, m = np.empty(len(places)), stains.lattice, stains.to_cells
    for n in range(len(places)):
        x, y, z = places[n, 0], places[n, 1], places[n, 2]
        total = octave = 0.0
        for i in range(len(m)):
            u = m[i, 0, 0] * x + m[i, 0, 1] * y + m[i, 0, 2] * z
            v = m[i, 1, 0] * x + m[i, 1, 1] * y + m[i, 1, 2] * z
            w = m[i, 2, 0] * x + m[i, 2, 1] * y + m[i, 2, 2] * z
            octave = smooth_noise(lattice, u + 7 * i, v, w)
            total += stains.weights[i] * octave
        total += stains.patches[1] * (octave + 0.2 * total > stains.patches[0])  # ragged edges
        total += stains.marks[2] * _on_mark(lattice, stains.marks[0], stains.marks[1], x, y, z)
        values[n] = (total - stains.mean) / stains.rms
    return values


@inlined
def _on_mark(lattice: np.ndarray, side: float, rarity: float, x: float, y: float, z: float) -> bool:
    """A mark is a scrawl of blocks, in a box that lies anywhere in its cube."""
    i, j, k = np.floor(x / side), np.floor(y / side), np.floor(z / side)
    key = int(i) * 7919 + int(j) * 104729 + int(k) * 1299709
    if _pick(lattice, key) < rarity:
        return False
    for axis, within in enumerate((x / side - i, y / side - j, z / side - k)):
        if abs(within - 0.5 - 0.15 * _pick(lattice, key + axis + 1)) > 0.17:
            return False
    block = int(x / STROKE) * 31 + int(y / STROKE) * 1009 + int(z / STROKE) * 9176
    return _pick(lattice, key + block) > 0


@inlined
def _pick(lattice: np.ndarray, key: int) -> float:
    return lattice[key % LATTICE, key // LATTICE % LATTICE, key // LATTICE**2 % LATTICE]
