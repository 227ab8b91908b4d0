"""Rough poses of a stated error, from which every method can start."""

from dataclasses import dataclass

import numpy as np

from ...data import InputError
from ...registration.geometry import se3


@dataclass(frozen=True)
class StartError:
    metres: float = 0.0  # at the source's centroid
    degrees: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.metres < np.inf and 0 <= self.degrees <= 180):
            raise InputError("a start is off by 0 metres or more, and by 0 to 180 degrees")

    def rough_pose(
        self, truth: np.ndarray, centre: np.ndarray, unit: float, levelled: bool, seed: int
    ) -> np.ndarray:
        """The (4, 4) truth, off by just this much in random directions.

        `centre` is the source's (3,) centroid, and `unit` is metres per length.
        """
        draws = np.random.default_rng(seed).normal(size=(2, 3))
        draws[0, :2] *= not levelled
        axis, way = draws / np.linalg.norm(draws, axis=1, keepdims=True)
        turn = se3.turn_about(se3.apply(truth, centre[None])[0], np.radians(self.degrees) * axis)
        return se3.translation(self.metres / unit * way) @ turn @ truth
