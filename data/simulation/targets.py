"""Survey targets, added to a simulated tripod scan as if it had scanned them at a finer step."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..rigid import move_points
from .survey import Station

RANGE_NOISE = 0.001  # metres
DARK, LIGHT = 0.06, 0.85


@dataclass(frozen=True)
class Sphere:
    centre: ArrayLike  # (3,) in the site's frame
    size: float = 0.145  # its diameter

    def hit(self, eye: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N,) ranges along (N, 3) rays, NaN where they miss, and (N,) intensities."""
        along = rays @ (offset := np.subtract(self.centre, eye))
        squares = along**2 - offset @ offset + self.size**2 / 4
        return along - np.sqrt(np.where(squares > 0, squares, np.nan)), np.full(len(rays), LIGHT)


@dataclass(frozen=True)
class Checkerboard:
    centre: ArrayLike
    normal: ArrayLike  # (3,) not upright
    size: float = 0.2  # its side
    turn: float = 0.0  # radians, about the normal

    def hit(self, eye: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normal = np.divide(self.normal, np.linalg.norm(self.normal))
        ranges = np.subtract(self.centre, eye) @ normal / (rays @ normal)
        across, up = _across(normal)
        places = (eye + rays * ranges[:, None] - self.centre) @ (across + 1j * up)
        places *= np.exp(-1j * self.turn)
        within = (np.maximum(abs(places.real), abs(places.imag)) < self.size / 2) & (ranges > 0)
        return np.where(within, ranges, np.nan), np.where((places**2).imag > 0, LIGHT, DARK)


def with_targets(
    station: Station,
    targets: Iterable[Sphere | Checkerboard],
    step: float = 0.1,
    reach: float = 15.0,
    seed: int = 0,
) -> Station:
    """Each target within `reach` metres, at `step` degrees. It hides what is behind it."""
    rng, eye = np.random.default_rng(seed), station.site_from_scan[:3, 3]
    points = move_points(station.site_from_scan, station.points)
    values = np.full(len(points), LIGHT) if station.intensity is None else station.intensity
    for target in targets:
        if (distance := np.linalg.norm(ahead := np.subtract(target.centre, eye))) > reach:
            continue
        ranges = np.linalg.norm(points - eye, axis=1)
        hidden = target.hit(eye, (points - eye) / ranges[:, None])[0]
        seen = ~((hidden > 0) & (hidden < ranges))
        angles = np.arange(-target.size, target.size, np.radians(step) * distance)
        grid = np.stack(np.meshgrid(angles, angles), -1).reshape(-1, 2)
        rays = ahead + grid @ _across(ahead / distance)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        ranges, tones = target.hit(eye, rays)
        struck = np.isfinite(ranges)
        ranges = rng.normal(ranges[struck], RANGE_NOISE)
        points = np.r_[points[seen], eye + rays[struck] * ranges[:, None]]
        values = np.r_[values[seen], tones[struck] * rng.lognormal(0, 0.05, len(ranges))]
    points = move_points(np.linalg.inv(station.site_from_scan), points)
    return replace(station, points=points, intensity=values.clip(0, 1))


def _across(direction: np.ndarray) -> np.ndarray:
    """(2, 3) a level unit vector at right angles to a (3,) one, and the third."""
    level = np.cross([0, 0, 1], direction)
    level /= np.linalg.norm(level)
    return np.stack([level, np.cross(direction, level)])
