"""Where the scanner stood, from how the density of its points falls off.

A still scanner puts down points in proportion to cos(incidence) / range^2, up to whatever
ceiling later thinning has set.
"""

from dataclasses import dataclass

import numpy as np

from .visibility import hidden_share
from .voxels import sample

ITERATIONS = 12
GRAZING = 0.05  # the least cosine of incidence that the model allows
SNAP = 0.2  # how far off the fit may be, in median ranges
FEWEST_POINTS = 500
DUST = 0.04  # of the density that a surface in its place would have
MOST_HIDDEN = 0.13
SURE, HOPELESS = 0.03, 0.16  # between these hidden shares, a better place is looked for...
STEPS = 3, 3, 1.5, 1.5, 0.7, 0.7  # ...in steps of so many voxels


@dataclass(frozen=True)
class Falloff:
    eye: np.ndarray  # (3,)
    strength: float  # log density, square on at unit range
    ceiling: float  # log density

    def predict(
        self, points: np.ndarray, normals: np.ndarray, grazing: float = GRAZING
    ) -> tuple[np.ndarray, np.ndarray]:
        """(N,) log densities, and their (N, 5) derivatives by eye, strength and ceiling."""
        rays = self.eye - points
        squared = np.einsum("ij,ij->i", rays, rays) + 1e-12
        heights = np.einsum("ij,ij->i", rays, normals)
        softened = heights**2 + grazing**2 * squared
        raw = self.strength + np.log(softened / squared**3) / 2
        logs = -np.log(np.exp(-2 * raw) + np.exp(-2 * self.ceiling)) / 2
        share = np.exp(2 * (logs - raw))
        slope = (heights / softened)[:, None] * normals
        slope += (grazing**2 / softened - 3 / squared)[:, None] * rays
        return logs, np.c_[share[:, None] * slope, share, 1 - share]


def locate_scanner(
    points: np.ndarray,
    normals: np.ndarray,
    flat: np.ndarray,
    logs: np.ndarray,
    hint: np.ndarray,
    voxel: float,
) -> tuple[np.ndarray | None, np.ndarray]:
    """The (3,) scanner, or None if it moved, and (N,) densities as shares of what it would give.

    `logs` are the (N,) log densities. The `hint` is taken as exact if the scan bears it out.
    """
    unknown = np.ones(len(points))
    if flat.sum() < FEWEST_POINTS:
        return None, unknown
    falloff, reach = _fit(points[flat], normals[flat], logs[flat])
    # Dust has random normals, and must not pass as a surface seen edge on.
    fullness = np.exp(logs - falloff.predict(points, normals, grazing=0.2)[0])
    solid = fullness > DUST
    points, normals = points[flat & solid], normals[flat & solid]

    def hidden(eye: np.ndarray) -> float:
        return hidden_share(points, normals, eye, voxel)

    # Thinning flattens the density, and then the fit may be far off; shadows tell which is right.
    miss, share = np.linalg.norm(hint - falloff.eye) / reach, hidden(falloff.eye)
    if miss < 2 and hidden(hint) < (
        MOST_HIDDEN if miss < SNAP else min(MOST_HIDDEN, share - 0.002)
    ):
        return hint, fullness
    eye = falloff.eye
    for step in STEPS if SURE < share < HOPELESS else ():
        trials = eye + step * voxel * np.r_[np.eye(3), -np.eye(3)]
        shares = [hidden(trial) for trial in trials]
        if min(shares) < 0.97 * share:
            eye, share = trials[np.argmin(shares)], min(shares)
    return (eye, fullness) if share < 0.6 * MOST_HIDDEN else (None, unknown)


def _fit(points: np.ndarray, normals: np.ndarray, logs: np.ndarray) -> tuple[Falloff, float]:
    """The model that best gives (N,) log densities, and the scan's median range."""
    rows = sample(np.arange(len(points)), 1500)
    points, normals, logs = points[rows], normals[rows], logs[rows]
    ceiling = np.quantile(logs, 0.97)
    eye = np.average(points, axis=0, weights=np.exp(2 * np.minimum(logs - ceiling, 0)))
    reach = np.median(np.linalg.norm(points - eye, axis=1))
    model = Falloff(eye, np.median(logs) + 2 * np.log(reach) + 1, ceiling + 0.3)
    units = np.r_[np.full(3, reach / 10), 1, 1]
    for _ in range(ITERATIONS):
        predicted, slopes = model.predict(points, normals)
        slopes, misfit = slopes * units, logs - predicted
        weighted = slopes.T / (1 + (misfit / 0.4) ** 2)
        step = np.linalg.solve(weighted @ slopes + np.eye(5), weighted @ misfit)
        step *= units / max(1, np.abs(step).max())
        model = Falloff(model.eye + step[:3], model.strength + step[3], model.ceiling + step[4])
    return model, float(reach)
