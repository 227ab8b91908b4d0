"""The pose that picked point pairs give, without their blunders, and how good it is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import InputError
from .geometry import se3
from .inputs import as_array

WORST_PICK = 0.2  # as a share of the picked points' spread
BEST_PICK_METRES = 0.01  # no pick is taken to be better, however well a few of them fit
LEAST_WITHIN_METRES = 0.05
FALSE_ALARMS = 0.01  # the chance that one of a set of good pairs is taken for a blunder
SUSPECTS = 10  # the most pairs that are tried as the next blunder, and that are left out
CLEARLY_BETTER = 9.0  # variances, between leaving out one suspect and leaving out the next


@dataclass(frozen=True)
class PickedPose:
    transform: np.ndarray  # (4, 4)
    within: float  # metres: a generous 95% bound on its error over the picked region
    left_out: dict[int, float]  # metres off, by the pair's number from 1


def as_picks(point_pairs: Any) -> np.ndarray:
    """(2, K, 3) places in the source and in the target."""
    sides = [as_array(side, "point pairs must be numbers") for side in point_pairs]
    shapes = {side.shape for side in sides}
    if len(sides) != 2 or shapes != {(*sides[0].shape[:1], 3)} or len(sides[0]) < 3:
        raise InputError("point pairs need three or more places, each as x y z in both scans")
    if not np.isfinite(sides).all():
        raise InputError("the point pairs hold NaN or infinity")
    return np.stack(sides)


def fit_picks(picks: np.ndarray, levelled: bool = False, unit: float = 1.0) -> PickedPose:
    """Of (2, K, 3) places. `unit` is metres per length."""
    kept = _without_blunders(picks, levelled, BEST_PICK_METRES / unit)
    source = picks[0, kept] - picks[0, kept].mean(0)
    spreads = np.linalg.svd(source, compute_uv=False) / np.sqrt(len(source))
    if spreads[1] <= 0.01 * spreads[0]:
        raise InputError("the picked points lie on a line; pick one well off it")
    pose, misses = _fit(picks, kept, levelled)
    if misses[kept].max() > WORST_PICK * spreads[0]:
        worst = (misses * kept).argmax()
        raise _misfit(f"pair {worst + 1} is {misses[worst]:.3g} off")
    within = unit * _bound(source, misses[kept], levelled, BEST_PICK_METRES / unit)
    left_out = {int(row) + 1: float(unit * misses[row]) for row in np.flatnonzero(~kept)}
    return PickedPose(pose, max(within, LEAST_WITHIN_METRES), left_out)


def _without_blunders(picks: np.ndarray, levelled: bool, least_error: float) -> np.ndarray:
    """(K,) bool, true for over half of the pairs.

    The worst pair is set aside again and again, and all go up to the last one that an F-test
    singles out from the rest. Stopping at the first that passes would let two hide each other.
    """
    from scipy.special import fdtri  # slow to load, and most runs have no point pairs

    count = picks.shape[1]
    rest, kept, doubt = np.ones(count, bool), np.ones(count, bool), None
    for _ in range(min(SUSPECTS, count - max(3, count // 2 + 1))):
        misses = _fit(picks, rest, levelled)[1] * rest
        suspects = np.flatnonzero(rest)[np.argsort(-misses[rest])[:SUSPECTS]]
        trials = rest & (np.arange(count) != suspects[:, None])
        squares = (_fit(picks, trials, levelled)[1] ** 2 * trials).sum(1)
        first, second = squares.argsort()[:2]
        rest = trials[first]
        redundancy = 3 * rest.sum() - len(se3.free_axes(levelled))
        variance = max(squares[first] / redundancy, least_error**2)
        limit = 3 * fdtri(3, redundancy, 1 - FALSE_ALARMS / count) * variance
        if misses @ misses - squares[first] > limit:
            clear = squares[second] - squares[first] > CLEARLY_BETTER * variance
            kept, doubt = rest, None if clear else sorted(suspects[[first, second]] + 1)
    if doubt:
        raise _misfit("pair {} or pair {} is off, and they are too few to tell".format(*doubt))
    return kept


def _fit(picks: np.ndarray, kept: np.ndarray, levelled: bool) -> tuple[np.ndarray, np.ndarray]:
    """The (..., 4, 4) poses of the (..., K) kept pairs, and the (..., K) misses of all pairs."""
    source, target = picks
    poses = se3.kabsch(source, target, kept.astype(float), levelled)
    return poses, np.linalg.norm(se3.apply(poses, source) - target, axis=-1)


def _bound(points: np.ndarray, misses: np.ndarray, levelled: bool, least_error: float) -> float:
    """On the error as far from the centroid as (K, 3) centred points reach, in any direction.

    A few misses say little about a pick's error, so its own upper 95% limit stands for it.
    """
    from scipy.special import chdtri

    axes = se3.free_axes(levelled)

    def motions(places: np.ndarray) -> np.ndarray:
        turns = np.cross(np.eye(3), places[:, None]).mT
        return np.concatenate([turns, np.broadcast_to(np.eye(3), turns.shape)], 2)[..., axes]

    variance = max(misses @ misses / chdtri(points.size - len(axes), 0.95), least_error**2)
    jacobian = motions(points).reshape(points.size, -1)
    covariance = variance * np.linalg.inv(jacobian.T @ jacobian)
    reach = np.linalg.norm(points, axis=1).max()
    at_edge = motions(reach * np.linalg.svd(points, full_matrices=False).Vh)
    return float(2 * np.sqrt(np.einsum("nij,jk,nik->n", at_edge, covariance, at_edge).max()))


def _misfit(cause: str) -> InputError:
    return InputError(
        f"the point pairs do not fit one pose: {cause}; "
        "check that each marks the same place in both scans"
    )
