"""Buildings, cars and street furniture. Each stands on z = 0 about the origin."""

import numpy as np
from numpy.random import Generator

from .parts import BALL, BOX, CYLINDER, GABLE, joined, placed, standing

FOOTING = 3.0  # metres below the ground, so that a building on a slope does not float
STOREY = 3.1


def building(rng: Generator, width: float, depth: float) -> np.ndarray:
    """One to three wings, with roofs that are all pitched or all flat."""
    small = min(width, depth) < 16
    pitched, storeys = rng.random() < (0.75 if small else 0.25), rng.integers(1, 4 if small else 7)
    size, wings = np.array([width, depth]), []
    for n in range(rng.integers(1, 4)):
        plan = size * rng.uniform(0.3 if n else 0.65, 1, 2)
        height = STOREY * (rng.integers(1, storeys + 1) if n else storeys) + rng.random()
        wing = _wing(rng, plan.max(), plan.min(), float(height), pitched)
        place = (*rng.choice([-0.5, 0.5], 2) * (size - plan), 0)
        wings.append(placed(wing, place, np.pi / 2 * plan.argmax()))
    return joined(*wings)


def _wing(rng: Generator, length: float, width: float, height: float, pitched: bool) -> np.ndarray:
    pieces = [standing(BOX, (0, 0, -FOOTING), (length, width, height + FOOTING))]
    spots = rng.uniform(-0.35, 0.35, (rng.integers(4), 3)) * (length, width, 0) + (0, 0, height)
    if pitched:
        rise = min(width * rng.uniform(0.15, 0.5), 6)
        pieces.append(standing(GABLE, (0, 0, height), (length + 0.8, width + 0.8, rise)))
        pieces.append(standing(BOX, spots, (*rng.uniform(0.6, 2, 2), rise)))
    else:
        pieces.append(standing(BOX, spots, rng.uniform(0.8, (5, 4, 2.8), spots.shape)))
    if rng.random() < 0.6:  # piers down the long walls
        x = np.arange(-length / 2, length / 2, rng.uniform(3, 7))
        size = (rng.uniform(0.3, 1.5), width + rng.uniform(0.3, 1.2), height + FOOTING - 0.1)
        pieces.append(standing(BOX, np.c_[x, 0 * x, 0 * x - FOOTING], size))
    porch = (
        rng.uniform(-0.4, 0.4) * length,
        float(rng.choice([-0.5, 0.5])) * width,
        float(rng.choice([-1, 2.5])),
    )
    return joined(*pieces, standing(BOX, porch, rng.uniform((2, 2, 0.3), (5, 4, 3))))


def car(rng: Generator) -> np.ndarray:
    """Along x. One in five is a van."""
    length, width, height = rng.uniform((3.7, 1.65, 1.35), (4.9, 1.9, 1.75))
    cabin, height = (0.8, height + 0.8) if rng.random() < 0.2 else (0.55, height)
    axles = [(side * 0.3 * length, 0, 0) for side in (-1, 1)]
    top = (cabin * length, width - 0.15, height - 0.4)
    return joined(
        standing(BOX, (0, 0, 0.22), (length, width, 0.7), rounding=0.2),
        standing(BOX, (-0.08 * length, 0, 0.4), top, rounding=0.35),
        standing(BOX, axles, (0.62, width, 0.62), rounding=0.2),
    )


def lamp(rng: Generator) -> np.ndarray:
    height = rng.uniform(4, 9)
    head = standing(BOX, (0, 0, height), (0.35, rng.uniform(0.4, 2), 0.2))
    return joined(standing(CYLINDER, (0, 0, 0), (0.18, 0.18, height)), head)


def roadside(rng: Generator) -> np.ndarray:
    """A hedge, wall, shrub, bin or cabinet."""
    foot, length = (0, 0, -0.2), rng.uniform(3, 10)
    match rng.integers(5):
        case 0:
            size = (length, *rng.uniform((0.7, 1), (1.4, 2.4)))
            return standing(BOX, foot, size, rounding=0.3, opacity=2.5)
        case 1:
            return standing(BOX, foot, (length, 0.3, rng.uniform(0.7, 2.2)))
        case 2:
            return standing(BALL, foot, rng.uniform(1.2, 3, 3), opacity=3)
        case 3:
            return standing(CYLINDER, foot, (0.6, 0.6, rng.uniform(1, 1.4)))
    return standing(BOX, foot, rng.uniform((0.8, 0.4, 0.7), (3, 1.5, 2.6)))
