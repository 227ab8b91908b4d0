"""Ground that the user has taken out of a scan."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..geometry.range_image import RangeImage


@dataclass(frozen=True)
class Ignored:
    """In the scan's local coordinates."""

    holds: Callable[[np.ndarray], np.ndarray]  # which of (M, 3) places, as (M,) bool
    points: np.ndarray  # (N, 3) the scan's own that were there


@dataclass(frozen=True)
class MaskedRangeImage(RangeImage):
    """Ignored points still stop their beams, and no space among them is known to be open."""

    ignored: Ignored

    @classmethod
    def without(
        cls, ignored: Ignored, points: np.ndarray, sensor: np.ndarray, footprint: float
    ) -> "MaskedRangeImage":
        whole = RangeImage.of(np.r_[points, ignored.points], sensor, footprint)
        return cls(**vars(whole), ignored=ignored)

    def sees_through(self, points: np.ndarray, normals: np.ndarray, margin: float) -> np.ndarray:
        through = super().sees_through(points, normals, margin)
        through[through] = ~self.ignored.holds(points[through])
        return through
