"""A simulated site: passages cut out of rock, solids that stand in them, and a ray caster."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from ..kernel_cache import cached

BOX, CYLINDER, FOLIAGE = range(3)
LATTICE = 32  # side of the table of random heights


class Rock(NamedTuple):
    """The empty space, as a union of passages with a floor at z = 0, before it is bent."""

    passages: np.ndarray  # (P, 9) x, y, cos, sin, half length, half width, bottom, top, rounding
    shafts: np.ndarray  # (S, 4) x, y, radius and top of round, vertical ones
    octaves: np.ndarray  # (O, 2) wavelength and height of the walls' relief
    lattice: np.ndarray  # (LATTICE,) * 3 random heights
    rings: np.ndarray  # (3,) pitch, width and depth of joints along x; steel sets are negative
    bend: np.ndarray  # (3,) amplitude and wavenumber of a sideways wave along x, and the grade


class Solids(NamedTuple):
    kinds: np.ndarray  # (S,) BOX, CYLINDER (about its own z) or FOLIAGE
    centres: np.ndarray  # (S, 3)
    to_unit: np.ndarray  # (S, 3, 3) takes an offset from the centre into the unit shape
    reaches: np.ndarray  # (S,) radii of bounding spheres


@partial(cached, jit=partial(njit, nogil=True, fastmath=True))
def cast(
    rock: Rock, solids: Solids, eye: np.ndarray, rays: np.ndarray, chance: np.ndarray, reach: float
) -> np.ndarray:
    """(R,) ranges along (R, 3) unit rays, `reach` for no return. `chance` is (R,) in [0, 1)."""
    ranges = np.empty(len(rays))
    for r in range(len(rays)):
        ray, nearest = (rays[r, 0], rays[r, 1], rays[r, 2]), reach
        for s in range(len(solids.kinds)):
            centre = solids.centres[s]
            start = (eye[0] - centre[0], eye[1] - centre[1], eye[2] - centre[2])
            if _dot(start, start) - min(_dot(start, ray), 0.0) ** 2 < solids.reaches[s] ** 2:
                into = solids.to_unit[s]
                hit = _hit_solid(solids.kinds[s], _times(into, start), _times(into, ray), chance[r])
                nearest = min(nearest, hit)
        ranges[r] = _hit_rock(rock, eye, ray, nearest)
    return ranges


Vector = tuple[float, float, float]


@njit(fastmath=True)
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(fastmath=True)
def _times(matrix: np.ndarray, v: Vector) -> Vector:
    return _dot(matrix[0], v), _dot(matrix[1], v), _dot(matrix[2], v)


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


@njit(fastmath=True)
def _hit_rock(rock: Rock, eye: np.ndarray, ray: Vector, reach: float) -> float:
    """March by the clearance until inside the rock, then bisect."""
    inside, outside, at, halvings = 0.0, reach, 0.0, 0
    while halvings < 9:
        gap = _clearance(rock, eye[0] + at * ray[0], eye[1] + at * ray[1], eye[2] + at * ray[2])
        inside, outside = (at, outside) if gap > 0 else (inside, at)
        if gap > 0 and not halvings:
            at += max(gap, 0.04)
            if at >= reach:
                return reach
        else:
            at, halvings = (inside + outside) / 2, halvings + 1
    return at


@njit(fastmath=True, inline="always")
def _clearance(rock: Rock, x: float, y: float, z: float) -> float:
    """Roughly the distance to the rock, negative within it."""
    y, z = y - rock.bend[0] * np.sin(rock.bend[1] * x), z - rock.bend[2] * x
    wall, p = -1e9, rock.passages
    for i in range(len(p)):
        along = abs((x - p[i, 0]) * p[i, 2] + (y - p[i, 1]) * p[i, 3]) - p[i, 4]
        side = abs((y - p[i, 1]) * p[i, 2] - (x - p[i, 0]) * p[i, 3]) - p[i, 5] + p[i, 8]
        rise = max(p[i, 6] - z, z - p[i, 7]) + p[i, 8]
        corner = np.sqrt(max(side, 0.0) ** 2 + max(rise, 0.0) ** 2) + min(max(side, rise), 0.0)
        wall = max(wall, min(p[i, 8] - corner, -along))
    s = rock.shafts
    for i in range(len(s)):
        off_axis = np.sqrt((x - s[i, 0]) ** 2 + (y - s[i, 1]) ** 2)
        wall = max(wall, min(s[i, 2] - off_axis, s[i, 3] - z))
    envelope = abs(rock.rings[2])
    for i in range(len(rock.octaves)):
        envelope += 2 * rock.octaves[i, 1]
    if min(wall, z) > 2 * envelope + 0.05:
        return min(wall, z) - envelope
    relief = 0.0
    for i in range(len(rock.octaves)):
        k = 1 / rock.octaves[i, 0]  # skewed, so that the lattice does not line up with the walls
        u, v, w = k * (0.8 * x + 0.6 * y), k * (0.8 * y - 0.6 * x + 0.3 * z), k * (z + 0.3 * x)
        relief += rock.octaves[i, 1] * _smooth_noise(rock.lattice, u + 7 * i, v, w)
    joint = rock.rings[2] * (x % rock.rings[0] < rock.rings[1])
    return min(wall + relief + joint, z + 0.15 * relief)


@njit(fastmath=True, inline="always")
def _smooth_noise(lattice: np.ndarray, u: float, v: float, w: float) -> float:
    i, j, k = int(np.floor(u)), int(np.floor(v)), int(np.floor(w))
    u, v, w = u - i, v - j, w - k
    u, v, w = u * u * (3 - 2 * u), v * v * (3 - 2 * v), w * w * (3 - 2 * w)
    total = 0.0
    for corner in range(8):
        a, b, c = corner & 1, corner >> 1 & 1, corner >> 2
        share = (u if a else 1 - u) * (v if b else 1 - v) * (w if c else 1 - w)
        total += share * lattice[(i + a) % LATTICE, (j + b) % LATTICE, (k + c) % LATTICE]
    return total
