"""Coordinates that were rounded too coarsely to align, told apart from a scan on a true grid."""

import numpy as np

_SAMPLE = 4000
_MOST_COMPARED = 200_000
_RADII = 0.005  # of a scan's radius. Up to this, simulated pairs stay within 6 mm
_SIMILAR = 20  # steps within this factor of the coarsest are taken as one grid


def coarse_step(points: np.ndarray, harmless: float) -> float | None:
    """The largest step of (N, 3) points that rounding has spoilt; None if it has not.

    Steps up to `harmless` pass, unless they are a tenth of the scan's radius.
    """
    few = _spread(points, _SAMPLE)
    if len(few) < 20:
        return None
    radius = np.median(np.linalg.norm(few - np.median(few, axis=0), axis=1))
    steps = np.array([_step(column) for column in few.T])
    coarsest = steps.max()
    if coarsest <= np.clip(harmless, _RADII * radius, 0.1 * radius) or not radius:
        return None
    # A raster or a set of voxel centres has one point at each node; rounding heaps them up.
    stepped = steps >= coarsest / _SIMILAR
    if stepped.sum() > 1:
        nodes = _spread(points, _MOST_COMPARED)[:, stepped]
        if 2 * len(np.unique(nodes, axis=0)) < len(nodes):
            return float(coarsest)
    # Profiles are stepped along one axis too, but not by just what the type of number forces.
    is_raster = np.isclose(steps, coarsest).sum() > 1
    return float(coarsest) if not is_raster and _ran_out_of_digits(few, steps) else None


def _spread(points: np.ndarray, count: int) -> np.ndarray:
    """About `count` distinct rows, with no stride that a raster could match."""
    if len(points) <= count:
        return points
    return points[np.unique(np.random.default_rng(0).integers(len(points), size=count))]


def _step(values: np.ndarray) -> float:
    """The spacing of the levels that values keep to; 0 if they keep to none."""
    gaps = np.diff(np.unique(values))
    if not 2 <= len(gaps) < len(values) / 2:
        return 0.0
    multiples = gaps / gaps.min()
    on_levels = np.abs(multiples - np.rint(multiples)) < 0.1
    return float(gaps.min()) if on_levels.mean() > 0.9 else 0.0


def _ran_out_of_digits(points: np.ndarray, steps: np.ndarray) -> bool:
    """Whether the (3,) steps are those of float32, or of six to eight significant digits."""
    sizes = np.maximum(np.abs(points).min(axis=0), 1e-30)
    finest = np.array([np.diff(np.unique(column)).min(initial=np.inf) for column in points.T])
    decades = 10 ** np.ceil(np.log10(sizes))
    for forced in np.spacing(sizes.astype("f4")), *(decades / 10**digits for digits in (6, 7, 8)):
        if np.isclose(forced, steps, rtol=0.1)[steps.argmax()] and (finest > 0.9 * forced).all():
            return True
    return False
