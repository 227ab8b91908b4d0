"""Casting a grid of beams at thousands of parts: each meets only the beams that pass near it."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from ...kernel_cache import UNCOUNTED
from ..inlining import inlined
from ..rock import smooth_noise
from ..scene import Vector
from .ground import Ground, cast_at_ground
from .noise import compiled
from .parts import along_axes, distance

MOST_STEPS = 48
LUMP_LENGTH = 8.0  # as a multiple of a lump's RMS height


class Beams(NamedTuple):
    """A grid of directions about a sensor's x axis."""

    pose: np.ndarray  # (4, 4) site_from_sensor
    azimuths: np.ndarray  # (A,) radians, rising within -pi to pi
    elevations: np.ndarray  # (E,) radians, rising
    rays: np.ndarray  # (E, A, 3) unit vectors in the site's frame
    stray: float  # the most radians by which a ray is off the grid

    @classmethod
    def grid(cls, pose: np.ndarray, azimuths: np.ndarray, elevations: np.ndarray) -> "Beams":
        level = np.c_[np.cos(azimuths), np.sin(azimuths)] @ pose[:3, :2].T
        up = elevations[:, None, None]
        return cls(pose, azimuths, elevations, np.cos(up) * level + np.sin(up) * pose[:3, 2], 0.0)

    def jittered(self, radians: float, rng: Generator) -> "Beams":
        rays = self.rays + rng.uniform(-radians, radians, self.rays.shape)
        rays /= np.sqrt(np.einsum("eak,eak->ea", rays, rays))[..., None]
        return self._replace(rays=rays, stray=self.stray + 2 * radians)

    def points(self, ranges: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """(N, 3) in the site's frame, from (E, A) ranges and which of them to keep."""
        return self.pose[:3, 3] + self.rays[kept] * ranges[kept][:, None]

    def incidence(self, ranges: np.ndarray) -> np.ndarray:
        """(E, A) radians from the normal, judged by the neighbours nearest in range."""
        slopes = []
        for image, angles in ((ranges, self.azimuths), (ranges.T, self.elevations)):
            steps = np.abs(np.diff(image)) / np.diff(angles)
            steps = np.pad(steps, ((0, 0), (1, 1)), "edge")
            slopes.append(np.minimum(steps[:, 1:], steps[:, :-1]))
        return np.arctan(np.hypot(slopes[0], slopes[1].T) / ranges)


class Scenery(NamedTuple):
    parts: np.ndarray  # (S,) of PART
    lattice: np.ndarray  # for their relief
    ground: Ground | None = None

    def cast(
        self, beams: Beams, reach: float, rng: Generator, beyond: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(E, A) ranges, `reach` for no return, and (E, A) whether each beam ended in foliage.

        Beams start at the (E, A) ranges `beyond`, and one that starts at `reach` is not cast.
        """
        ranges = np.full(beams.rays.shape[:2], float(reach))
        beyond = np.zeros_like(ranges) if beyond is None else beyond
        leafy = np.zeros(ranges.shape, bool)
        if self.ground:
            cast_at_ground(*self.ground, beams.pose[:3, 3].copy(), beams.rays, beyond, ranges)
        _cast_at_parts(self.parts, self.lattice, beams, reach, rng, beyond, ranges, leafy)
        return ranges, leafy


@compiled
def _cast_at_parts(
    parts: np.ndarray,
    lattice: np.ndarray,
    beams: Beams,
    reach: float,
    rng: Generator,
    beyond: np.ndarray,
    ranges: np.ndarray,
    leafy: np.ndarray,
) -> None:
    pose, rays = beams.pose, beams.rays
    for part in parts:
        x, y, z = part.centre[0], part.centre[1], part.centre[2]
        x, y, z = x - pose[0, 3], y - pose[1, 3], z - pose[2, 3]
        away = np.sqrt(x * x + y * y + z * z)
        radius = np.sqrt(part.half[0] ** 2 + part.half[1] ** 2 + part.half[2] ** 2)
        radius += 4 * part.relief
        if away - radius > reach:
            continue
        ahead = x * pose[0, 0] + y * pose[1, 0] + z * pose[2, 0]
        left = x * pose[0, 1] + y * pose[1, 1] + z * pose[2, 1]
        up = x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2]
        level, start = np.hypot(ahead, left), along_axes(part, -x, -y, -z)
        rows = _window(beams.elevations, np.arctan2(up, level), radius, away, beams.stray)
        for lap in (-2 * np.pi, 0.0, 2 * np.pi):
            azimuth = np.arctan2(left, ahead) + lap
            columns = _window(beams.azimuths, azimuth, radius, level, beams.stray)
            for e in range(rows[0], rows[1]):
                for a in range(columns[0], columns[1]):
                    near, far = max(beyond[e, a], away - radius), ranges[e, a]
                    if near >= far:
                        continue
                    ray = along_axes(part, rays[e, a, 0], rays[e, a, 1], rays[e, a, 2])
                    near, far = _within_box(part, start, ray, near, far)
                    if near >= far:
                        continue
                    if part.opacity:
                        hit = _hit_foliage(part, start, ray, near, far, rng)
                    else:
                        hit = _hit_solid(part, lattice, start, ray, near, far)
                    if hit < far:
                        ranges[e, a], leafy[e, a] = hit, part.opacity > 0


@njit(fastmath=True)
def _window(
    angles: np.ndarray, middle: float, radius: float, away: float, stray: float
) -> tuple[int, int]:
    """The first of the rising angles that a sphere covers, and one past the last."""
    half = np.arcsin(radius / away) + stray if radius < away else np.pi
    return int(np.searchsorted(angles, middle - half)), int(np.searchsorted(angles, middle + half))


@inlined
def _within_box(
    part: Any, start: Vector, ray: Vector, near: float, far: float
) -> tuple[float, float]:
    for k in range(3):
        half, slope = part.half[k] + 2 * part.relief, 1 / (ray[k] + 1e-12)
        first, second = (-half - start[k]) * slope, (half - start[k]) * slope
        near, far = max(near, min(first, second)), min(far, max(first, second))
    return near, far


@inlined
def _hit_foliage(
    part: Any, start: Vector, ray: Vector, at: float, far: float, rng: Generator
) -> float:
    """Leaves stop a beam at a random depth. Those drawn outside the part are passed."""
    free_path = min(part.half[0], part.half[1], part.half[2]) / part.opacity
    while True:
        at -= free_path * np.log(1 - rng.random())
        x, y, z = start[0] + at * ray[0], start[1] + at * ray[1], start[2] + at * ray[2]
        if at >= far or distance(part, x, y, z) < 0:
            return at


@njit(fastmath=True, **UNCOUNTED)
def _hit_solid(
    part: Any, lattice: np.ndarray, start: Vector, ray: Vector, at: float, far: float
) -> float:
    touch = 2e-4 + 0.03 * part.relief
    for _ in range(MOST_STEPS):
        x, y, z = start[0] + at * ray[0], start[1] + at * ray[1], start[2] + at * ray[2]
        gap = distance(part, x, y, z)
        if part.relief:
            per = 1 / (LUMP_LENGTH * part.relief)
            x, y, z = x + part.centre[0], y + part.centre[1], z + part.centre[2]
            lump = smooth_noise(lattice, x * per, y * per, z * per)
            gap += part.relief * 2 * lump / np.sqrt(4 + lump * lump)  # kept within the box
        if gap < touch:
            return at
        at += gap
        if at >= far:
            break
    return far
