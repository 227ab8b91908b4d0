"""Finding the stable ground again, once ICP has laid a pose on ground that has moved.

A coat moves the walls and the roof inwards. ICP may then lay one sprayed wall on the bare one, and
take the floor for what has moved. The relief leads back from there, or a fit to the floor alone.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..geometry.voxels import sample
from ..preprocess.pair import Pair
from .directions import weak_directions
from .loop import FINE, NARROW, Stepping, iterate
from .plane_pairs import PlanePairs

PAIRS = 4000
FEWEST = 100  # on a face


def step_to_stable_ground(pair: Pair, planes: PlanePairs, held: np.ndarray | None) -> np.ndarray:
    """The (4, 4) step to the fit that suits all the pairs best: nearby, by relief or by a face.

    It does not move along the tunnel, where a slide leaves the median residual as it is.
    """
    planes, start = planes.take(sample(np.arange(len(planes)), PAIRS)), np.eye(4)
    if held is None:
        held = weak_directions(pair, sample(planes.points, pair.config.weak_direction.samples))

    def fitted(pairs: PlanePairs, stepping: Stepping, step: np.ndarray) -> np.ndarray:
        rounds = [lambda steps: pairs.moved(steps[0])]
        return iterate(step[None], rounds, stepping, pair.levelled, held)[0][0]

    by_relief = fitted(replace(planes, relief_only=True), NARROW, start)
    steps = [fitted(planes, NARROW, each) for each in (start, by_relief)]
    steps += [fitted(face, FINE, start) for face in _faces(planes)]
    return min(steps, key=lambda step: planes.moved(step).normalised_residual)


def _faces(planes: PlanePairs) -> Iterator[PlanePairs]:
    """The floor, the roof, each wall and each end."""
    normals = planes.normals @ np.linalg.eigh(planes.normals.T @ planes.normals).eigenvectors
    faces = np.c_[normals, -normals].argmax(1)
    for face in np.flatnonzero(np.bincount(faces) >= FEWEST):
        yield planes.take(np.flatnonzero(faces == face))
