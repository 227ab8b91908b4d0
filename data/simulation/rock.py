"""The ground of a simulated site, as the distance from any point to it."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from ..kernel_cache import cached
from .inlining import inlined

LATTICE = 32  # side of the table of random heights
NO_FACE = 1e6
FACE_RELIEF, RUBBLE = 0.15, 0.08
LEAST_COAT = 0.2  # of its mean thickness, on the highest spots


class Works(NamedTuple):
    """What has been done to the first passage, which runs along x, by the time of a visit."""

    face: float = NO_FACE  # the x at which it ends
    # (C, 6) first and last x, thickness, the shares of the fine and of the coarsest relief that
    # it evens out, and the height of its own
    coats: np.ndarray = np.empty((0, 6))
    # (Q, 6) middle x, half length, and there the inward movement of the left wall, the right
    # wall, the crown and the floor
    squeezes: np.ndarray = np.empty((0, 6))
    piles: np.ndarray = np.empty((0, 5))  # (M, 5) x, y, half length, half width, height


class Rock(NamedTuple):
    """The empty space, as a union of passages with a floor at z = 0, before it is bent."""

    passages: np.ndarray  # (P, 9) x, y, cos, sin, half length, half width, bottom, top, rounding
    shafts: np.ndarray  # (S, 4) x, y, radius and top of round, vertical ones
    octaves: np.ndarray  # (O, 2) wavelength and height of the walls' relief
    lattice: np.ndarray  # (LATTICE,) * 3 random heights
    rings: np.ndarray  # (3,) pitch, width and depth of joints along x; ribs are negative
    bend: np.ndarray  # (3,) amplitude and wavenumber of a sideways wave along x, and the grade
    sets: tuple[float, float, float, float]  # pitch (0 for none), width, depth, scatter along x
    lagging: tuple[float, float]  # width of the boards between sets (0 for none), their scatter
    works: Works


@inlined
def clearance(rock: Rock, x: float, y: float, z: float) -> float:
    """Roughly the distance to the ground, negative within it."""
    y, z = y - rock.bend[0] * np.sin(rock.bend[1] * x), z - rock.bend[2] * x
    ahead = 1e9
    if rock.works.face < NO_FACE:
        ahead = _to_face(rock.works.face, rock.passages, rock.lattice, x, y, z)
    if len(rock.works.piles):
        ahead = min(ahead, to_muck(rock.works.piles, rock.lattice, x, y, z))
    # The walls are looked up where they were before they moved, so that their relief moves too.
    if len(rock.works.squeezes):
        dy, dz = convergence(rock.works.squeezes, rock.passages, x, y, z)
        y, z = y - dy, z - dz
    play = coarse_share = own = 0.0
    if len(rock.works.coats):
        y, z, play, coarse_share, own = under_coats(rock.works.coats, rock.passages, x, y, z)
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
    if rock.sets[0]:
        ahead = min(ahead, to_set(rock.sets, rock.lattice, x, wall))
    envelope = abs(rock.rings[2]) + 2 * rock.lagging[1] + play
    for i in range(len(rock.octaves)):
        envelope += 2 * rock.octaves[i, 1]
    if min(wall, z) > 2 * envelope + 0.05:
        return min(min(wall, z) - envelope, ahead)
    relief = coarse = 0.0
    for i in range(len(rock.octaves)):
        k = 1 / rock.octaves[i, 0]  # skewed, so that the lattice does not line up with the walls
        u, v, w = k * (0.8 * x + 0.6 * y), k * (0.8 * y - 0.6 * x + 0.3 * z), k * (z + 0.3 * x)
        relief += rock.octaves[i, 1] * smooth_noise(rock.lattice, u + 7 * i, v, w)
        coarse = coarse if i else relief
    joint = rock.rings[2] * (x % rock.rings[0] < rock.rings[1])
    if rock.lagging[0]:
        joint += board(rock.lagging, rock.sets[0], rock.lattice, x, y, z)
    if play:  # a coat is thicker in the hollows, as far as its thickness allows
        hollow = relief + joint - (1 - coarse_share) * coarse
        hollow += own * smooth_noise(rock.lattice, 1.4 * x + 11, 1.4 * y + 0.4 * x, 1.4 * z + 17)
        joint -= min(max(hollow, -play), play)
    return min(min(wall + relief + joint, z + 0.15 * relief), ahead)


@partial(cached, jit=partial(njit, fastmath=True))
def converged(squeezes: np.ndarray, passages: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where (N, 3) points that are fixed to the walls have gone, in straight coordinates."""
    moved = points.copy()
    for i in range(len(points)):
        dy, dz = convergence(squeezes, passages, points[i, 0], points[i, 1], points[i, 2])
        moved[i, 1] += dy
        moved[i, 2] += dz
    return moved


@inlined
def convergence(
    squeezes: np.ndarray, passages: np.ndarray, x: float, y: float, z: float
) -> tuple[float, float]:
    across, up = min(max(y / passages[0, 5], -1.0), 1.0), min(max(z / passages[0, 7], 0.0), 1.0)
    dy = dz = 0.0
    for i in range(len(squeezes)):
        share = _ramp(1 - abs(x - squeezes[i, 0]) / squeezes[i, 1])
        dy -= share * across * _ramp(z - 0.1) * (squeezes[i, 2] if y > 0 else squeezes[i, 3])
        dz += share * (squeezes[i, 5] * (1 - across**2) * (1 - up) - squeezes[i, 4] * up)
    return dy, dz


@inlined
def under_coats(
    coats: np.ndarray, passages: np.ndarray, x: float, y: float, z: float
) -> tuple[float, float, float, float, float]:
    """The y and z that lie the coats' thickness further out; by how much that thickness may
    vary; the share of the coarsest relief that they even out; and the height of their own."""
    thickness = play = coarse_share = own = 0.0
    for i in range(len(coats)):
        share = _ramp(2 * min(x - coats[i, 0], coats[i, 1] - x))  # feathered over half a metre
        thickness += share * coats[i, 2]
        play += share * coats[i, 2] * coats[i, 3] * (1 - LEAST_COAT)
        coarse_share, own = max(coarse_share, share * coats[i, 4]), own + share * coats[i, 5]
    if not thickness:
        return y, z, 0.0, 0.0, 0.0
    rounding, below, above = passages[0, 8], passages[0, 6] - z, z - passages[0, 7]
    side = max(abs(y) - passages[0, 5] + max(rounding, 0.3), 0.0)
    rise = max(max(below, above) + max(rounding, 0.3), 0.0)
    outward = np.sqrt(side**2 + rise**2) + 1e-9
    sprayed = _ramp(4 * (z - 0.1)) * _ramp(rounding + 1.8 - outward)  # no floor, no side opening
    push = sprayed * thickness / outward
    y, z = y + push * np.copysign(side, y), z + push * np.copysign(rise, above - below)
    return y, z, sprayed * play, coarse_share, own


@inlined
def _to_face(
    face: float, passages: np.ndarray, lattice: np.ndarray, x: float, y: float, z: float
) -> float:
    """A blasted face is rough, and deepest in the middle."""
    if face - x > 1.5:
        return face - x - 1.0
    dish = min((y / passages[0, 5]) ** 2 + (2 * z / passages[0, 7] - 1) ** 2, 2.0)
    rough = smooth_noise(lattice, face, 0.7 * y, 0.7 * z)
    rough += 0.35 * smooth_noise(lattice, face + 9, 2.3 * y + z, 2.3 * z - y)
    return face - x - 0.25 * dish + FACE_RELIEF * rough


@inlined
def to_muck(piles: np.ndarray, lattice: np.ndarray, x: float, y: float, z: float) -> float:
    gap = 1e9
    for i in range(len(piles)):
        u, v = (x - piles[i, 0]) / piles[i, 2], (y - piles[i, 1]) / piles[i, 3]
        above = z - piles[i, 4] * (1.1 - np.sqrt(u * u + v * v + 0.01))
        if above < 4 * RUBBLE:
            above += RUBBLE * smooth_noise(lattice, 3 * x + y, 3 * y - x, 3 * z + piles[i, 0])
        slope = piles[i, 4] / min(piles[i, 2], piles[i, 3])
        gap = min(gap, above / np.sqrt(1 + slope**2))
    return gap


@inlined
def to_set(
    sets: tuple[float, float, float, float], lattice: np.ndarray, x: float, wall: float
) -> float:
    """Steel sets are bent to the design section, whatever the rock behind them does."""
    pitch, width, depth, scatter = sets
    n = int(np.floor(x / pitch + 0.5))
    middle = n * pitch + scatter * lattice[n % LATTICE, n // LATTICE % LATTICE, 0]
    return max(abs(x - middle) - width / 2, wall - depth)


@inlined
def board(
    lagging: tuple[float, float], pitch: float, lattice: np.ndarray, x: float, y: float, z: float
) -> float:
    """How far back the board at a place lies. Each spans one bay between sets."""
    bay, row = int(np.floor(x / pitch)), int(np.floor(2.5 * np.arctan2(y, z - 1) / lagging[0]))
    layer = bay // LATTICE + 7 * (row // LATTICE)
    return lagging[1] * lattice[bay % LATTICE, row % LATTICE, layer % LATTICE]


@inlined
def _ramp(t: float) -> float:
    """Rises smoothly from 0 at 0 to 1 at 1."""
    t = min(max(t, 0.0), 1.0)
    return t * t * (3 - 2 * t)


@inlined
def smooth_noise(lattice: np.ndarray, u: float, v: float, w: float) -> float:
    i, j, k = int(np.floor(u)), int(np.floor(v)), int(np.floor(w))
    u, v, w = u - i, v - j, w - k
    u, v, w = u * u * (3 - 2 * u), v * v * (3 - 2 * v), w * w * (3 - 2 * w)
    total = 0.0
    for corner in range(8):
        a, b, c = corner & 1, corner >> 1 & 1, corner >> 2
        share = (u if a else 1 - u) * (v if b else 1 - v) * (w if c else 1 - w)
        total += share * lattice[(i + a) % LATTICE, (j + b) % LATTICE, (k + c) % LATTICE]
    return total
