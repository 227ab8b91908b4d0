"""The ray caster, and the solids that stand in a site's passages."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from ..kernel_cache import UNCOUNTED, cached
from ..rigid import move_points
from .rock import Rock, clearance

BOX, CYLINDER, FOLIAGE = range(3)
GROUND = -1  # in place of a solid's index


class Solids(NamedTuple):
    kinds: np.ndarray  # (S,) BOX, CYLINDER (about its own z) or FOLIAGE
    centres: np.ndarray  # (S, 3)
    to_unit: np.ndarray  # (S, 3, 3) takes an offset from the centre into the unit shape
    reaches: np.ndarray  # (S,) radii of bounding spheres
    halves: np.ndarray  # (S, 3) half of each one's size
    mobile: np.ndarray  # (S,) whether it may stand elsewhere in another scan

    def moved(self, transform: np.ndarray) -> "Solids":
        to_unit = self.to_unit @ transform[:3, :3].T
        return self._replace(centres=move_points(transform, self.centres), to_unit=to_unit)

    def joined(self, other: "Solids") -> "Solids":
        return Solids(*map(np.concatenate, zip(self, other, strict=True)))

    def within(self, reach: float, eye: np.ndarray) -> "Solids":
        near = np.linalg.norm(self.centres - eye, axis=1) < reach + self.reaches
        return Solids(*(column[near] for column in self))


NO_SOLIDS = Solids(
    np.empty(0, np.int64),
    np.empty((0, 3)),
    np.empty((0, 3, 3)),
    np.empty(0),
    np.empty((0, 3)),
    np.empty(0, bool),
)


def cast(
    rock: Rock, solids: Solids, eye: np.ndarray, rays: np.ndarray, chance: np.ndarray, reach: float
) -> np.ndarray:
    """(R,) ranges along (R, 3) unit rays, `reach` for no return. `chance` is (R,) in [0, 1)."""
    return trace(rock, solids, eye, rays, chance, reach)[0]


@partial(cached, jit=partial(njit, nogil=True, fastmath=True))
def trace(
    rock: Rock, solids: Solids, eye: np.ndarray, rays: np.ndarray, chance: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of `cast`, and the (R,) index of the solid that each ray ends on, or GROUND."""
    ranges, struck = np.empty(len(rays)), np.full(len(rays), GROUND)
    for r in range(len(rays)):
        ray, nearest = (rays[r, 0], rays[r, 1], rays[r, 2]), reach
        for s in range(len(solids.kinds)):
            centre = solids.centres[s]
            start = (eye[0] - centre[0], eye[1] - centre[1], eye[2] - centre[2])
            if dot(start, start) - min(dot(start, ray), 0.0) ** 2 < solids.reaches[s] ** 2:
                into = solids.to_unit[s]
                hit = _hit_solid(solids.kinds[s], times(into, start), times(into, ray), chance[r])
                if hit < nearest:
                    nearest, struck[r] = hit, s
        ranges[r] = _hit_rock(rock, eye, ray, nearest)
        if ranges[r] < nearest:
            struck[r] = GROUND
    return ranges, struck


Vector = tuple[float, float, float]


@njit(fastmath=True)
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(fastmath=True)
def times(matrix: np.ndarray, v: Vector) -> Vector:
    return dot(matrix[0], v), dot(matrix[1], v), dot(matrix[2], v)


@njit(fastmath=True)
def _hit_solid(kind: int, start: Vector, ray: Vector, chance: float) -> float:
    enter, leave, miss = 0.0, 1e9, 1e9
    rounded = (0, 2, 3)[kind]  # how many axes are round; slabs bound the others
    if rounded:
        a = b = c = 0.0
        for k in range(rounded):
            a, b, c = a + ray[k] ** 2, b + ray[k] * start[k], c + start[k] ** 2
        if b * b <= a * (c - 1):
            return miss
        root = np.sqrt(b * b - a * (c - 1))
        enter, leave = (-b - root) / a, (-b + root) / a
    for k in range(rounded, 3):
        slope = 1 / (ray[k] + 1e-12)
        first, second = (-1 - start[k]) * slope, (1 - start[k]) * slope
        enter, leave = max(enter, min(first, second)), min(leave, max(first, second))
    if kind == FOLIAGE:
        enter -= 0.8 * np.log(1 - chance)  # leaves stop a beam at a random depth
    return enter if 0 < enter < leave else miss


@njit(fastmath=True, **UNCOUNTED)
def _hit_rock(rock: Rock, eye: np.ndarray, ray: Vector, reach: float) -> float:
    """March by the clearance until inside the rock, then bisect."""
    inside, outside, at, halvings = 0.0, reach, 0.0, 0
    # Walls that have moved are nearer than they seem from afar, so a long step can end in them.
    enough = 12 if len(rock.works.coats) + len(rock.works.squeezes) else 9
    while halvings < enough:
        gap = clearance(rock, eye[0] + at * ray[0], eye[1] + at * ray[1], eye[2] + at * ray[2])
        inside, outside = (at, outside) if gap > 0 else (inside, at)
        if gap > 0 and not halvings:
            at += max(gap, 0.04)
            if at >= reach:
                return reach
        else:
            at, halvings = (inside + outside) / 2, halvings + 1
    return at
