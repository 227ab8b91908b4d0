"""Starts for fine ICP from one face of the site at a time: the floor, a wall or the roof.

A coat moves the walls and the roof inwards. ICP may then lay one sprayed wall on the bare one, and
take the floor for what has moved. A fit to the floor alone leads back from there.
"""

import numpy as np

from ..geometry.voxels import sample
from .loop import FINE, iterate
from .plane_pairs import PlanePairs

PAIRS = 4000
FEWEST = 100  # on a face


def sharpest_face(planes: PlanePairs, levelled: bool, held: np.ndarray | None) -> np.ndarray | None:
    """The (4, 4) step to the face's fit that suits all the pairs best, if it is clearly better."""
    planes = planes.take(sample(np.arange(len(planes)), PAIRS))
    normals = planes.normals @ np.linalg.eigh(planes.normals.T @ planes.normals).eigenvectors
    faces = np.c_[normals, -normals].argmax(1)
    best, least = None, planes.config.icp.max_retry_residual_ratio * planes.normalised_residual
    for face in np.flatnonzero(np.bincount(faces) >= FEWEST):
        step = _fitted(planes.take(np.flatnonzero(faces == face)), levelled, held)
        if (residual := planes.moved(step).normalised_residual) < least:
            best, least = step, residual
    return best


def _fitted(planes: PlanePairs, levelled: bool, held: np.ndarray | None) -> np.ndarray:
    return iterate(np.eye(4)[None], [lambda poses: planes], FINE, levelled, held)[0][0]
