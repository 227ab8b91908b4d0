"""The reflectance and the slant of whatever each beam has struck."""

from functools import partial

import numpy as np
from numba import njit

from ..kernel_cache import UNCOUNTED, cached
from .finish import Finish
from .inlining import inlined
from .rock import (
    LATTICE,
    Rock,
    board,
    clearance,
    convergence,
    smooth_noise,
    to_muck,
    to_set,
    under_coats,
)
from .scene import BOX, GROUND, Solids, Vector, dot, times
from .stains import stains_at

STEP = 0.005  # metres over which the ground's slope is taken
TOUCH = 0.002  # metres within which a hit lies on a thing
APART = 137.0  # metres between the parts of the pattern that different materials show
FITTING_TONES = 0.9  # how widely their tones spread about the walls'
COAT_TONES = 0.4
PLANT_STAINS = 0.25
WET_PATCH = 2.0  # metres across


def shade(
    rock: Rock,
    solids: Solids,
    finish: Finish,
    eye: np.ndarray,
    rays: np.ndarray,
    ranges: np.ndarray,
    struck: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """(N,) log reflectances and cosines of incidence of (N, 3) rays, as `trace` ended them."""
    rows = np.empty((len(rays), 6))
    _describe(rock, solids, finish, eye, rays, ranges, struck, rows)
    cosines, tones, strengths = rows[:, :3].T
    return tones + strengths * stains_at(finish.pattern, rows[:, 3:].copy()), cosines


@partial(cached, jit=partial(njit, nogil=True, fastmath=True, **UNCOUNTED))
def _describe(
    rock: Rock,
    solids: Solids,
    finish: Finish,
    eye: np.ndarray,
    rays: np.ndarray,
    ranges: np.ndarray,
    struck: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Fills (N, 6) rows: cosine, mean tone, the stains' strength, and a place in their pattern."""
    lattice = finish.pattern.lattice
    for n in range(len(rays)):
        ray, far, s = (rays[n, 0], rays[n, 1], rays[n, 2]), ranges[n], struck[n]
        hit = (eye[0] + far * ray[0], eye[1] + far * ray[1], eye[2] + far * ray[2])
        place = _as_built(rock, hit)
        if s == GROUND:
            normal = _ground_normal(rock, hit)
            tone, strength, layer = _ground(rock, finish, place, normal)
            tone += _wetness(finish, place)
            place = (place[0], place[1] + APART * layer, place[2])
        else:
            centre, half = solids.centres[s], solids.halves[s]
            unit = times(
                solids.to_unit[s], (hit[0] - centre[0], hit[1] - centre[1], hit[2] - centre[2])
            )
            normal = _solid_normal(solids.kinds[s], solids.to_unit[s], unit)
            # Things of one size are units of one make, and so are painted alike.
            make = smooth_noise(lattice, 997 * half[0], 997 * half[1], 997 * half[2])
            tone = finish.walls + FITTING_TONES * make
            if solids.mobile[s]:
                strength = PLANT_STAINS
                place = (unit[0] * half[0], unit[1] * half[1], unit[2] * half[2] + APART * make)
            else:
                tone, strength = tone + _wetness(finish, place), finish.stains
        rows[n, 0] = min(abs(dot(normal, ray)) / np.sqrt(dot(normal, normal) + 1e-30), 1.0)
        rows[n, 1], rows[n, 2] = tone, strength
        rows[n, 3], rows[n, 4], rows[n, 5] = place


@inlined
def _as_built(rock: Rock, hit: Vector) -> Vector:
    """In straight coordinates, and before the walls converged: stains move with the ground."""
    x, y, z = hit
    y, z = y - rock.bend[0] * np.sin(rock.bend[1] * x), z - rock.bend[2] * x
    dy, dz = convergence(rock.works.squeezes, rock.passages, x, y, z)
    return x, y - dy, z - dz


@njit(fastmath=True, **UNCOUNTED)
def _ground_normal(rock: Rock, hit: Vector) -> Vector:
    """Of any length. The clearance at the hit itself is 0."""
    a = b = c = 0.0
    for k in range(3):  # a loop, so that `clearance` is compiled once
        x, y, z = hit[0] + STEP * (k == 0), hit[1] + STEP * (k == 1), hit[2] + STEP * (k == 2)
        a, b, c = b, c, clearance(rock, x, y, z)
    return a, b, c


@inlined
def _solid_normal(kind: int, to_unit: np.ndarray, unit: Vector) -> Vector:
    """Of any length, at a place on the unit shape."""
    u, v, w = unit
    if abs(w) > 1 - 1e-6:
        u = v = 0.0
    elif kind == BOX:
        u, v, w = (u, 0.0, 0.0) if abs(u) > abs(v) else (0.0, v, 0.0)
    else:
        w = 0.0
    return times(to_unit.T, (u, v, w))


@inlined
def _ground(rock: Rock, finish: Finish, place: Vector, normal: Vector) -> tuple[float, float, int]:
    """The mean tone, the stains' strength, and the layer: 0 as built, -1 muck, n the nth coat."""
    (x, y, z), works = place, rock.works
    if to_muck(works.piles, rock.lattice, x, y, z) < 0.05:
        return finish.walls + finish.floor, finish.stains, -1
    if z < 0.3 and normal[2] ** 2 > 0.9 * dot(normal, normal):
        return finish.walls + finish.floor, finish.stains, 0
    tone, strength, layer = finish.walls, finish.stains, 0
    for i in range(len(works.coats)):
        out_y, out_z, _, _, _ = under_coats(works.coats[i : i + 1], rock.passages, x, y, z)
        if abs(out_y - y) + abs(out_z - z) > TOUCH:
            layer, tone = (
                i + 1,
                finish.walls + COAT_TONES * finish.pattern.lattice[i % LATTICE, 0, 0],
            )
    for i in range(len(finish.paints)):
        if finish.paints[i, 0] < x < finish.paints[i, 1] and layer <= finish.paints[i, 3]:
            tone, strength = finish.paints[i, 2], 0.0
    if layer or x > works.face - 1:  # shotcrete buries sets and joints, and a face has none
        return tone, strength, layer
    if rock.sets[0] and to_set(rock.sets, rock.lattice, x, -1.0) < TOUCH:
        tone += finish.sets
    elif rock.rings[2] and (x + TOUCH) % rock.rings[0] < rock.rings[1] + 2 * TOUCH:
        tone += finish.joints
    elif rock.lagging[0]:  # no two boards have weathered alike
        tone += strength * board((rock.lagging[0], 1.0), rock.sets[0], rock.lattice, x, y, z)
    return tone, strength, layer


@inlined
def _wetness(finish: Finish, place: Vector) -> float:
    which, level, tone = finish.wet
    if not tone:
        return 0.0
    x, y, z = place[0] / WET_PATCH, place[1] / WET_PATCH, place[2] / WET_PATCH
    u, v, w = 0.8 * x + 0.6 * y + which, 0.8 * y - 0.6 * x + 0.37 * which, 0.5 * z + 0.13 * x
    return tone * min(max(10 * (smooth_noise(finish.pattern.lattice, u, v, w) - level), 0.0), 1.0)
