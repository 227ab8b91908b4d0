"""Where the scanner stood, from how the density of its points falls off.

A still scanner puts down points in proportion to cos(incidence) / range^2, up to whatever
ceiling later thinning has set.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...backbones.ops.compiled import kernel
from ..config import Config, SensorConfig
from ..geometry.range_image import hidden_share
from ..geometry.threads import in_parallel
from ..geometry.vec3 import dot, row_of
from ..geometry.voxels import sample

ITERATIONS = 12
GRAZING = 0.05  # the least cosine of incidence that the model allows


@dataclass(frozen=True)
class Falloff:
    sensor: np.ndarray  # (3,)
    strength: float  # log density, square on at unit range
    ceiling: float  # log density

    def predict(
        self, points: np.ndarray, normals: np.ndarray, grazing: float = GRAZING
    ) -> tuple[np.ndarray, np.ndarray]:
        """(N,) log densities, and their (N, 5) derivatives by sensor, strength and ceiling."""
        logs, slopes = np.empty(len(points)), np.empty((len(points), 5))
        _predict(points, normals, self.sensor, self.strength, self.ceiling, grazing, logs, slopes)
        return logs, slopes


def locate_sensor(
    points: np.ndarray,
    normals: np.ndarray,
    flat: np.ndarray,
    logs: np.ndarray,
    hint: np.ndarray,
    stated: bool,
    voxel: float,
    config: Config,
) -> tuple[np.ndarray | None, np.ndarray]:
    """The (3,) scanner, or None if it moved, and (N,) densities as shares of what it would give.

    `logs` are the (N,) log densities. The `hint` is taken as exact if the scan bears it out.
    It is the file's origin, unless the file has `stated` it to be the scanner's place.
    """
    unknown, limits = np.ones(len(points)), config.sensor
    if flat.sum() < limits.min_points:
        return None, unknown
    few = sample(np.flatnonzero(flat), 1500)
    seen = points[few], normals[few], logs[few]
    falloff, median_range = _fit(*seen)
    # Dust has random normals, and must not pass as a surface seen edge on.
    density_shares = np.exp(logs - falloff.predict(points, normals, grazing=0.2)[0])
    solid = density_shares > config.surface.min_density_share
    points, normals = (each.compress(flat & solid, axis=0) for each in (points, normals))

    def hidden(sensor: np.ndarray) -> float:
        return hidden_share(points, normals, sensor, voxel)

    # Thinning flattens the density, and then the fit may be far off; shadows tell which is right.
    miss, share = np.linalg.norm(hint - falloff.sensor) / median_range, hidden(falloff.sensor)
    to_beat = np.inf if miss < limits.max_fit_error_ranges else share - 0.002
    if miss < 2 and hidden(hint) < min(limits.max_hidden_share, to_beat):
        if stated:
            return hint, density_shares
        sensor = hint
    else:
        sensor, share = _least_hidden(hidden, falloff.sensor, share, voxel, limits)
        if share >= limits.max_fitted_hidden_share:
            return None, unknown
    # Nothing is hidden from inside a convex object either, or from a meadow that was flown over.
    predicted = _fit(*seen, sensor)[0].predict(*seen[:2])[0]
    explained = 1 - np.var(seen[2] - predicted) / (np.var(seen[2]) + 1e-12)
    return (sensor, density_shares) if explained > limits.min_explained_share else (None, unknown)


def _least_hidden(
    hidden: Callable[[np.ndarray], float],
    sensor: np.ndarray,
    share: float,
    voxel: float,
    limits: SensorConfig,
) -> tuple[np.ndarray, float]:
    """A (3,) place near `sensor` from which less than `share` is hidden, if there is one."""
    least, most = limits.refine_between_shares
    for step in limits.refine_steps_voxels if least < share < most else ():
        trials = sensor + step * voxel * np.r_[np.eye(3), -np.eye(3)]
        shares = in_parallel(hidden, list(trials))
        if min(shares) < 0.97 * share:
            sensor, share = trials[np.argmin(shares)], min(shares)
    return sensor, share


def _fit(
    points: np.ndarray, normals: np.ndarray, logs: np.ndarray, held: np.ndarray | None = None
) -> tuple[Falloff, float]:
    """The model that best gives (N,) log densities, and the scan's median range.

    Its sensor stays at the (3,) place `held`, if there is one.
    """
    ceiling = np.quantile(logs, 0.97)
    densest = np.average(points, axis=0, weights=np.exp(2 * np.minimum(logs - ceiling, 0)))
    sensor = densest if held is None else held
    median_range = np.median(np.linalg.norm(points - sensor, axis=1))
    model = Falloff(sensor, np.median(logs) + 2 * np.log(median_range) + 1, ceiling + 0.3)
    units = np.r_[np.full(3, median_range * (0.1 if held is None else 1e-6)), 1, 1]
    for _ in range(ITERATIONS):
        predicted, slopes = model.predict(points, normals)
        misfit = logs - predicted
        weighted = np.divide(slopes.T, 1 + (misfit / 0.4) ** 2, order="C")
        step = np.linalg.solve(weighted @ slopes + np.diag(units**-2), weighted @ misfit)
        step /= max(1, np.abs(step / units).max())
        model = Falloff(model.sensor + step[:3], model.strength + step[3], model.ceiling + step[4])
    return model, float(median_range)


@kernel
def _predict(
    points: np.ndarray,
    normals: np.ndarray,
    sensor: np.ndarray,
    strength: float,
    ceiling: float,
    grazing: float,
    logs: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Inverse squares of the densities add, which rounds off the corner at the ceiling."""
    unit, least = np.exp(-2 * strength), np.exp(-2 * ceiling)
    for n in range(len(points)):
        ray = sensor[0] - points[n, 0], sensor[1] - points[n, 1], sensor[2] - points[n, 2]
        squared, height = dot(ray, ray) + 1e-12, dot(ray, row_of(normals, n))
        softened = height * height + grazing * grazing * squared
        unthinned = unit * squared**3 / softened
        logs[n], share = -np.log(unthinned + least) / 2, unthinned / (unthinned + least)
        along = grazing * grazing / softened - 3 / squared
        for k in range(3):
            slopes[n, k] = share * (height / softened * normals[n, k] + along * ray[k])
        slopes[n, 3], slopes[n, 4] = share, 1 - share
