"""The 32-bit grid on which LAS stores coordinates."""

from dataclasses import dataclass

import numpy as np

from ..cloud import bounds
from .stream import Stream

COARSEST_SCALE = 1e-4  # a turned cloud is off its old grid, so a scale of 0.01 would lose 5 mm
STEPS = 2**31 - 2  # to each side of the offset
_EARTH = 4e7  # metres around
_STRAY_SPREADS = 1000  # how much farther out than a typical point a stray one lies
_STRAY_VALUES = 100  # far coordinates with more values than this are a site, and no marker


@dataclass(frozen=True)
class Grid:
    offsets: np.ndarray  # (3,)
    scales: np.ndarray  # (3,)

    @classmethod
    def around(cls, box: np.ndarray, scale: float) -> "Grid":
        """Centred on (2, 3) bounds, with steps wider than `scale` only if it cannot span them."""
        box = box if np.isfinite(box).all() else np.zeros((2, 3))
        offsets = box.mean(axis=0).round()
        needed = np.maximum(np.abs(box - offsets).max(axis=0) / STEPS, 1e-30)
        return cls(offsets, np.maximum(scale, 10 ** np.ceil(np.log10(needed))))

    @property
    def is_coarse(self) -> bool:
        return bool(self.scales.max() > 1.001 * COARSEST_SCALE)

    def reaches(self, points: np.ndarray) -> np.ndarray:
        """(N,) bool."""
        return (np.abs(points - self.offsets) <= STEPS * self.scales).all(axis=1)


def bounds_without_strays(stream: Stream) -> np.ndarray:
    """(2, 3), without markers for no data such as 1e9, for which a grid would have to be coarse."""
    box, samples = bounds(np.empty((0, 3))), [np.empty((0, 3))]
    for points in stream.positions():
        box = bounds(points, box)
        samples.append(points[:: len(points) // 2000 + 1].copy())
    few = np.unique(np.concatenate(samples), axis=0)  # a marker counts once, however often it comes
    few = few[(np.abs(few) < 1e15).all(axis=1)]
    if not len(few) or not Grid.around(box, COARSEST_SCALE).is_coarse:
        return box
    centre = np.quantile(few, 0.5, axis=0, method="lower")
    spread = np.quantile(np.abs(few - centre).max(axis=1), 0.5, method="higher")
    radius = max(STEPS * COARSEST_SCALE, _STRAY_SPREADS * spread)
    near, far_values = bounds(np.empty((0, 3))), np.empty(0)
    for points in stream.positions():
        far = np.abs(points - centre) > radius
        near = bounds(points[~far.any(axis=1)], near)
        far_values = np.union1d(far_values, points[far])[: _STRAY_VALUES + 1]
    return box if len(far_values) > _STRAY_VALUES and np.max(box[1] - box[0]) < _EARTH else near
