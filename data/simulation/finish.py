"""How much light a site's surfaces return, and what paint and water do to that between visits."""

from typing import NamedTuple

import numpy as np

from .stains import Stains

STAINS = (0.03, 0.3)  # the range of the RMS of the log reflectance, between sites
WALLS = (0.15, 0.5)  # of the reflectance of bare or painted walls


class Finish(NamedTuple):
    """Tones are natural logarithms of reflectance, or of a ratio of two."""

    pattern: Stains
    stains: float  # the RMS tone of the stains on the ground and its fittings
    walls: float  # their mean tone
    floor: float  # this and the next two are relative to the walls
    joints: float
    sets: float
    # (P, 4) first and last x of a painted stretch, its tone, and how many coats lie beneath it
    paints: np.ndarray = np.empty((0, 4))
    # Which patches are wet, the level of a noise above which they lie, and the tone that they add
    wet: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def drawn(cls, stains: float | None, rng: np.random.Generator) -> "Finish":
        usual, walls = np.exp(rng.uniform(*np.log(STAINS))), rng.uniform(*np.log(WALLS))
        floor, joints = rng.uniform((-0.7, -1.2), (0.2, -0.4))
        sets = rng.choice([-1, 1]) * rng.uniform(0.3, 0.9)
        strength = float(usual if stains is None else stains)
        return cls(Stains.drawn(rng), strength, walls, floor, joints, sets)

    def painted(self, first: float, last: float, coats: int, rng: np.random.Generator) -> "Finish":
        paint = [first, last, rng.uniform(*np.log(WALLS)), coats]
        return self._replace(paints=np.r_[self.paints, [paint]])

    def wetted(self, rng: np.random.Generator) -> "Finish":
        """Wet in other patches, over a fifth to four tenths of all surfaces."""
        which, level, share_returned = rng.uniform((0, 0.15, 0.15), (1000, 0.5, 0.5))
        return self._replace(wet=(which, level, np.log(share_returned)))
