"""The one ICP loop: find correspondences, take robust Gauss-Newton steps, and repeat."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..geometry import se3
from ..preprocess.pair import Pair
from .gauss_newton import MotionBasis, normal_equations, plane_jacobian
from .nearest_points import NearestPoints, find_nearest_points
from .plane_pairs import PlanePairs, find_plane_pairs


class Stepping(NamedTuple):
    """The steps that are taken on one set of correspondences."""

    widenings: tuple[float, ...]  # of the robust kernel, one for each step
    damping: float  # as a share of the Hessian's trace


COARSE = Stepping((1.0,), 1e-4)
# The few planes that fix a weak direction look like outliers until it is right.
FINE = Stepping((24.0, 8.0, 3.0, 1.0), 1e-6)
# A widened kernel also takes a coat for stable ground, and draws the pose onto it.
NARROW = Stepping((1.0,) * 6, 1e-6)


def iterate[Correspondences: (NearestPoints, PlanePairs)](
    poses: np.ndarray,
    rounds: Iterable[Callable[[np.ndarray], Correspondences]],
    stepping: Stepping,
    levelled: bool,
    held: np.ndarray | None,
    is_last: Callable[[Correspondences, np.ndarray, float], bool] | None = None,
) -> tuple[np.ndarray, Correspondences, np.ndarray]:
    """Move (P, 4, 4) poses, but not along the (6, H) twists `held`.

    Each round is a function that finds the correspondences at the current poses. `is_last` is
    asked of those, of the step's (P, 6) twists, and of the most that these move the points.
    Gives the poses, the last correspondences, and the (P, 4, 4) steps since those were found.
    """
    basis, count = None, len(poses)
    for find in rounds:
        found, steps = find(poses), np.tile(np.eye(4), (count, 1, 1))
        if not found.touching:
            break
        if basis is None:
            points, shares = found.points.reshape(count, -1, 3), found.in_overlap.reshape(count, -1)
            basis = MotionBasis.of(points, shares + 1e-3, levelled).without(held)
        amounts = _gauss_newton(found, basis, stepping)
        steps = se3.exp(twists := (basis.twists @ amounts)[..., 0])
        poses = steps @ poses
        if is_last and is_last(found, twists, np.linalg.norm(amounts, axis=1).max()):
            break
    return poses, found, steps


def _gauss_newton(
    found: NearestPoints | PlanePairs, basis: MotionBasis, stepping: Stepping
) -> np.ndarray:
    """The (P, F, 1) coordinates in `basis` of the motions that best close the residuals."""
    rows = plane_jacobian(found.points.reshape(-1, 3), found.normals.reshape(-1, 3))
    count, _, freedoms = basis.twists.shape
    owners, amounts = np.arange(count).repeat(len(rows) // count), np.zeros((count, freedoms, 1))
    residuals = found.residuals.ravel()
    for step, widening in enumerate(stepping.widenings):
        if step:
            changes = rows.reshape(count, -1, 6) @ (basis.twists @ amounts)
            residuals = found.residuals.ravel() + changes.ravel()
        equations = normal_equations(*found.equations(rows, residuals, widening), owners)
        amounts += basis.solve(*equations, stepping.damping)
    return amounts


def coarse_icp(
    pair: Pair,
    poses: np.ndarray,
    samples: np.ndarray,
    distances_voxels: Iterable[float],
    held: np.ndarray | None = None,
) -> np.ndarray:
    """(P, 4, 4) poses after a step on nearest points for each correspondence distance.

    `samples` are (N,) rows of the source's surface.
    """
    rounds = [
        partial(
            find_nearest_points,
            pair,
            samples=samples,
            distance_voxels=distance,
        )
        for distance in distances_voxels
    ]
    return iterate(poses, rounds, COARSE, pair.levelled, held)[0]


def fine_icp(
    pair: Pair,
    pose: np.ndarray,
    planes: int,
    max_rounds: int,
    held: np.ndarray | None = None,
    stepping: Stepping = FINE,
) -> tuple[np.ndarray, PlanePairs]:
    """The (4, 4) pose, from one within about half a voxel of it, and the plane pairs there."""

    def find(poses: np.ndarray) -> PlanePairs:
        return find_plane_pairs(pair, poses[0], planes)

    def is_last(found: PlanePairs, twists: np.ndarray, length: float) -> bool:
        # In a blank tube, noise alone would push the pose along for ever.
        return (
            length < pair.config.icp.converged_voxels * pair.voxel
            or found.correlation_along(twists[0]) < faint
        )

    faint, _ = pair.config.degeneracy.observable_by_faint_relief
    rounds = [find] * max_rounds
    poses, found, steps = iterate(pose[None], rounds, stepping, pair.levelled, held, is_last)
    return poses[0], found.moved(steps[0])
