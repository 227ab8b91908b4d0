"""What spoils a scan: things that have moved on by the next one, and walls that return nothing."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from .layout import Layout
from .scene import CYLINDER

WAVES = 24
PATCH_WAVENUMBER = 1.2  # a metre: wet patches are a few metres across


def with_visitors(
    site: Layout, distance: float, people: int, vehicles: int, rng: np.random.Generator
) -> Layout:
    """The site as it is while the scanner stands `distance` along the route."""
    busy = replace(site, things=list(site.things))
    for place in site.along_route(distance + rng.choice([-1, 1]) * rng.uniform(2, 9, people)):
        busy.put((*place + rng.uniform(-1, 1, 2), 0.9), (0.35, 0.5, 1.8), CYLINDER)
    for _ in range(vehicles):
        middle = distance + rng.choice([-1, 1]) * rng.uniform(4, 8)
        back, front = site.along_route(middle + np.array([-1, 1]))
        busy.park((back + front) / 2 + rng.uniform(-0.7, 0.7, 2), site.heading_at(middle))
    return busy


@dataclass(frozen=True)
class WetPatches:
    """Where a smooth random field is high. They lie in the same places for every scan."""

    waves: np.ndarray  # (W, 4) wave vectors and phases
    share: float  # of all surfaces

    @classmethod
    def drawn(cls, share: float, rng: np.random.Generator) -> "WetPatches":
        vectors = rng.normal(0, PATCH_WAVENUMBER, (WAVES, 3))
        return cls(np.c_[vectors, rng.uniform(0, 2 * np.pi, WAVES)], share)

    def dry(self, points: np.ndarray) -> np.ndarray | slice:
        """Picks the rows of (N, 3) points of the site that lie in none."""
        if not self.share:
            return slice(None)
        field = sum(np.cos(points @ wave[:3] + wave[3]) for wave in self.waves)
        return field < np.sqrt(WAVES / 2) * ndtri(1 - self.share)
