"""The simple shapes that things are built from. A thing is an (S,) array of `PART`."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from ..inlining import inlined
from ..scene import Vector

BOX, CYLINDER, BALL, GABLE = range(4)  # a cylinder is about its own z, and a ridge along its x
PART = np.dtype(
    [
        ("shape", np.int64),
        ("centre", float, 3),
        ("axes", float, (3, 3)),  # rows: its own x, y and z
        ("half", float, 3),  # of its size
        ("rounding", float),  # the radius of its edges
        ("relief", float),  # the RMS height of its lumps
        ("opacity", float),  # for foliage, the optical depth over its least half size; 0 is solid
    ]
)
NOTHING = np.empty(0, PART)


def parts(shape: int, centres: ArrayLike, sizes: ArrayLike, **fields: ArrayLike) -> np.ndarray:
    """One part at each of (S, 3) centres, or at a single one."""
    centres = np.atleast_2d(centres)
    made = np.zeros(len(centres), PART)
    given = {"shape": shape, "centre": centres, "half": np.divide(sizes, 2), "axes": np.eye(3)}
    for name, value in (given | fields).items():
        made[name] = value
    made["rounding"] = np.minimum(made["rounding"], made["half"].min(axis=1))
    return made


def standing(shape: int, foot: ArrayLike, size: ArrayLike, **fields: ArrayLike) -> np.ndarray:
    """As `parts`, but placed by the middle of the base."""
    return parts(shape, np.add(foot, np.multiply(size, (0, 0, 0.5))), size, **fields)


def rods(
    starts: ArrayLike, ends: ArrayLike, radii: ArrayLike, shape: int = CYLINDER, **fields: ArrayLike
) -> np.ndarray:
    """Parts that reach from (S, 3) starts to (S, 3) ends."""
    spans = np.atleast_2d(np.subtract(ends, starts))
    lengths = np.linalg.norm(spans, axis=1)
    along = spans / lengths[:, None]
    across = np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    widths = np.broadcast_to(np.multiply(radii, 2), lengths.shape)
    axes = np.stack([across, np.cross(along, across), along], axis=1)
    centres = np.add(starts, spans / 2)
    return parts(shape, centres, np.c_[widths, widths, lengths], axes=axes, **fields)


def joined(*things: np.ndarray) -> np.ndarray:
    return np.concatenate([NOTHING, *things], dtype=PART)


def placed(thing: np.ndarray, place: ArrayLike, yaw: float = 0.0, scale: float = 1.0) -> np.ndarray:
    """A copy, scaled and turned about its own origin, which then goes to a (3,) place."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    turn, copy = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]), thing.copy()
    copy["centre"], copy["axes"] = scale * thing["centre"] @ turn + place, thing["axes"] @ turn
    for name in ("half", "rounding", "relief"):
        copy[name] *= scale
    return copy


def clearance(thing: np.ndarray, place: np.ndarray) -> float:
    """The distance from a (3,) place to the nearest part's bounding box."""
    local = np.einsum("sij,sj->si", thing["axes"], place - thing["centre"])
    return float(np.linalg.norm(np.maximum(np.abs(local) - thing["half"], 0), axis=1).min())


@inlined
def along_axes(part: Any, x: float, y: float, z: float) -> Vector:
    axes = part.axes
    return (
        axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z,
        axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z,
        axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z,
    )


@njit(fastmath=True)
def distance(part: Any, x: float, y: float, z: float) -> float:
    """From a place in the part's own frame to its surface without relief; negative inside."""
    a, b, c, rounding = part.half[0], part.half[1], part.half[2], part.rounding
    if part.shape == BALL:
        level = np.sqrt((x / a) ** 2 + (y / b) ** 2 + (z / c) ** 2)
        slope = np.sqrt((x / a**2) ** 2 + (y / b**2) ** 2 + (z / c**2) ** 2)
        return (level + 1e-12) * (level - 1) / (slope + 1e-12)
    u, v, w = abs(x) - a, abs(y) - b, abs(z) - c
    if part.shape == CYLINDER:
        u, v = np.sqrt(x * x + y * y) - a, -1e9
    elif part.shape == GABLE:
        v = (2 * c * abs(y) + b * (z - c)) / np.sqrt(4 * c * c + b * b)
    u, v, w = u + rounding, v + rounding, w + rounding
    outside = np.sqrt(max(u, 0.0) ** 2 + max(v, 0.0) ** 2 + max(w, 0.0) ** 2)
    return outside + min(max(u, v, w), 0.0) - rounding
