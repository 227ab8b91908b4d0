"""A map grid's scale. Scans measure true lengths, so they are adjusted on the ground."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from ....data import Crs, InputError
from ...geometry import se3

EARTH_RADIUS = 6.371e6  # metres
SCANNER_SCALE_ERROR = 1.5e-4  # of a chain of tripod scans, at most
NOTICED_METRES = 0.02  # from end to end of the control


@dataclass(frozen=True)
class Grid:
    scale: float = 1.0  # a level length on the grid, over the true one
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)  # which has the same coordinates in both

    @classmethod
    def fitting(cls, found: np.ndarray, listed: np.ndarray, crs: Crs | None, unit: float) -> "Grid":
        """For (N, 3) marks as the scans and the list have them, both upright and in `unit`.

        Site grids are often given a CRS's name and yet true lengths, so the lengths decide.
        """
        origin, choices = listed.mean(0), [1.0]
        if crs and crs.metres_per_unit:
            projected = crs.scale_at(*origin[:2] * unit / crs.metres_per_unit)
            if (
                projected != 1
            ):  # a mine's heights may be false ones, so it is tried without them too
                choices[:0] = projected / (1 + unit * origin[2] / EARTH_RADIUS), projected
        true, on_grid = pdist(found[:, :2]), pdist(listed[:, :2])
        ratios = (on_grid / true.clip(1e-9))[true >= true.max() / 2]
        measured, blur = np.median(ratios), NOTICED_METRES / (unit * true.max() + 1e-9)
        blur = max(blur, SCANNER_SCALE_ERROR, 4 * np.median(np.abs(ratios - measured)))
        scale = choices[0]
        if abs(scale - measured) > blur / 2:
            scale = min(choices, key=lambda choice: abs(choice - measured))
        if len(listed) > 3 and abs(scale - measured) > blur:
            raise InputError(
                f"lengths in the control are {measured:.5f} times those in the scans: give its "
                "projection with --crs, or its scale factor with --grid-scale"
            )
        return cls(float(scale), tuple(origin.tolist()))

    def to_ground(self, points: np.ndarray) -> np.ndarray:
        """(..., 3)"""
        return points + self._shifts(points, 1 / self.scale)

    def poses_to_ground(self, poses: np.ndarray, scanners: np.ndarray) -> np.ndarray:
        """(S, 4, 4) poses stay rigid, and are exact at the (S, 3) scanners in their files."""
        return self._moved(poses, scanners, 1 / self.scale)

    def poses_to_grid(self, poses: np.ndarray, scanners: np.ndarray) -> np.ndarray:
        return self._moved(poses, scanners, self.scale)

    def _moved(self, poses: np.ndarray, scanners: np.ndarray, factor: float) -> np.ndarray:
        places = se3.apply(poses, scanners[:, None])[:, 0]
        return se3.translation(self._shifts(places, factor)) @ poses

    def _shifts(self, points: np.ndarray, factor: float) -> np.ndarray:
        return (points - self.origin) * [factor - 1, factor - 1, 0]
