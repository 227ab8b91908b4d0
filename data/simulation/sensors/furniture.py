"""Furniture, and the things on it. Each stands on z = 0 about the origin, and faces along y."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from .capture import log_uniform
from .parts import BALL, BOX, CYLINDER, joined, parts, placed, rods, standing

Furniture = Callable[[Generator, float, float], np.ndarray]  # from its width and depth
CORNERS = np.array([(-1, -1, 0), (-1, 1, 0), (1, -1, 0), (1, 1, 0)]) / 2
FLOOR = (0, 0, 0)


def small_thing(rng: Generator, tallest: float = 0.5) -> np.ndarray:
    """A carton, pot, bag, bottle, lamp, screen or pile of books."""
    height = log_uniform(rng, 0.06, max(tallest, 0.07))
    width, depth = rng.uniform(0.06, 0.2, 2) + rng.uniform(0, 0.5, 2) * height
    stem = standing(CYLINDER, FLOOR, (0.035, 0.035, height))
    match rng.integers(7):
        case 0:
            return standing(BOX, FLOOR, (width, depth, height), rounding=rng.uniform(0, 0.03))
        case 1:
            return standing(CYLINDER, FLOOR, (width, width, height), rounding=rng.uniform(0, 0.04))
        case 2:
            size = (1.5 * width, 1.5 * depth, height)
            return standing(BALL, FLOOR, size, relief=rng.uniform(0.02, 0.1) * min(size))
        case 3:
            body = standing(CYLINDER, FLOOR, (0.09, 0.09, 0.7 * height), rounding=0.02)
            return joined(stem, body)
        case 4:
            shade = (width, width, 0.4 * height)
            shape = int(rng.choice([CYLINDER, BALL]))
            return joined(stem, standing(shape, (0, 0, 0.6 * height), shade))
        case 5:
            return joined(stem, standing(BOX, (0, 0.03, height / 4), (1.3 * height, 0.04, height)))
    book = standing(BOX, FLOOR, (0.28, 0.2, 0.04))
    levels = np.arange(0, height / 2, 0.04)
    return joined(*(placed(book, (0, 0, z), rng.normal(0, 0.3)) for z in levels))


def things_on(
    rng: Generator, width: float, depth: float, level: float, tallest: float = 0.5
) -> np.ndarray:
    count = rng.poisson(rng.uniform(1, 10) * width * depth)
    places = rng.uniform(-0.42, 0.42, (count, 2)) * (width, depth)
    return joined(
        *(placed(small_thing(rng, tallest), (*xy, level), rng.normal(0, 0.7)) for xy in places)
    )


def _on_legs(rng: Generator, width: float, depth: float, height: float) -> np.ndarray:
    leg, thickness = rng.uniform(0.03, 0.07), rng.uniform(0.025, 0.07)
    feet = CORNERS * (width - 2 * leg, depth - 2 * leg, 0)
    top = standing(BOX, (0, 0, height - thickness), (width, depth, thickness), rounding=0.01)
    return joined(top, standing(int(rng.choice([BOX, CYLINDER])), feet, (leg, leg, height - 0.01)))


def chair(rng: Generator, width: float = 0.46, depth: float = 0.46) -> np.ndarray:
    seat, back, pad = rng.uniform((0.42, 0.15, 0.03), (0.55, 0.5, 0.09))
    lean = Rotation.from_euler("x", -rng.uniform(0, 0.25)).as_matrix()
    middle = (0, -depth / 2, seat + 0.5 - back / 2)
    rest = parts(BOX, middle, (width, pad, back), axes=lean, rounding=0.04)
    feet = CORNERS[::2] * (width - 0.05, depth, 0) + (0, 0, seat)
    posts = standing(CYLINDER, feet, (0.03, 0.03, 0.4))
    cushion = standing(BOX, (0, 0, seat - 0.02), (width, depth, pad), rounding=0.04)
    return joined(_on_legs(rng, width, depth, seat), rest, posts, cushion)


def table(rng: Generator, width: float, depth: float) -> np.ndarray:
    height, seat = float(rng.choice([0.45, 0.72, 0.75, 0.9])), chair(rng)
    if rng.random() < 0.25:
        width = depth = (width + depth) / 2
        top = standing(CYLINDER, (0, 0, height - 0.04), (width, width, 0.04))
        frame = joined(top, standing(CYLINDER, FLOOR, (0.12, 0.12, height - 0.01)))
    else:
        frame = _on_legs(rng, width, depth, height)
    chairs = [
        placed(seat, (x, side * (depth / 2 + rng.uniform(-0.1, 0.4)), 0), rng.normal(yaw, 0.4))
        for side, yaw in ((1, np.pi), (-1, 0))
        for x in np.arange(0.3 - width / 2, width / 2, 0.7)
        if rng.random() < 0.6
    ]
    return joined(frame, things_on(rng, 0.9 * width, 0.9 * depth, height), *chairs)


def _cabinet(rng: Generator, width: float, depth: float, low: float, high: float) -> np.ndarray:
    """A carcass with doors or drawers, and their handles."""
    columns, rows = max(round(width / 0.5), 1), rng.choice([1, 1, 2, 4])
    wide, tall = width / columns, (high - low) / rows
    x, z = (np.mgrid[:columns, :rows].reshape(2, -1) + 0.5) * [[wide], [tall]]
    fronts = np.c_[x - width / 2, depth / 2 + 0.15 * (rng.random(len(x)) < 0.07), z + low]
    return joined(
        standing(BOX, (0, 0, low), (width, depth, high - low)),
        parts(BOX, fronts, (wide - 0.02, 0.04, tall - 0.02), rounding=0.008),
        parts(BOX, np.add(fronts, (0, 0.035, 0.3 * tall)), (0.14, 0.03, 0.025), rounding=0.01),
    )


def cupboard(rng: Generator, width: float, depth: float) -> np.ndarray:
    height = rng.uniform(0.5, 2.1)
    return joined(_cabinet(rng, width, depth, 0.06, height), things_on(rng, width, depth, height))


def counter(rng: Generator, width: float, depth: float) -> np.ndarray:
    top = standing(BOX, (0, 0.02, 0.87), (width, depth + 0.06, 0.04), rounding=0.01)
    above = _cabinet(rng, width * rng.uniform(0.5, 1), 0.32, rng.uniform(1.35, 1.55), 2.15)
    hung = [placed(above, (0, 0.16 - depth / 2, 0))] * (rng.random() < 0.7)
    base = _cabinet(rng, width, depth, 0.1, 0.87)
    return joined(base, top, things_on(rng, width, depth, 0.91, 0.4), *hung)


def shelves(rng: Generator, width: float, depth: float) -> np.ndarray:
    pitch = rng.uniform(0.28, 0.5)
    levels = np.arange(0.08, rng.uniform(0.9, 2.2), pitch)
    boards = parts(BOX, np.outer(levels, (0, 0, 1)), (width, depth, 0.03))
    sides = standing(BOX, [(-width / 2, 0, 0), (width / 2, 0, 0)], (0.03, depth, levels[-1]))
    held = [things_on(rng, width, depth, level, pitch - 0.06) for level in levels]
    for level in levels[rng.random(len(levels)) < 0.5]:
        first, last = np.sort(rng.uniform(-0.47, 0.47, 2)) * width  # of a row of books
        x = np.arange(first, last, 0.05)
        sizes = rng.uniform((0.05, 0.5 * depth, 0.15), (0.05, depth, pitch - 0.05), (len(x), 3))
        held.append(standing(BOX, np.c_[x, 0 * x, level + 0 * x], sizes))
    return joined(boards, sides, *held)


def _soft_things(rng: Generator, width: float, depth: float, level: float) -> np.ndarray:
    count = rng.integers(1, 5)
    places = rng.uniform(-0.35, 0.35, (count, 3)) * (width, depth, 0) + (0, 0, level + 0.05)
    axes = Rotation.from_rotvec(rng.normal(0, (0.4, 0.2, 1), (count, 3))).as_matrix()
    sizes = rng.uniform((0.3, 0.3, 0.1), (0.7, 0.5, 0.2), (count, 3))
    return parts(BOX, places, sizes, axes=axes, rounding=0.1, relief=rng.uniform(0.005, 0.02))


def sofa(rng: Generator, width: float, depth: float) -> np.ndarray:
    soft = {"rounding": rng.uniform(0.03, 0.12), "relief": rng.uniform(0.001, 0.008)}
    arm, back, seats = rng.uniform(0.1, 0.28), rng.uniform(0.7, 1.05), max(round(width / 0.7), 1)
    middles = np.outer((np.arange(seats) + 0.5) / seats - 0.5, (width, 0, 0))
    arms = [(side * (width - arm) / 2, 0, 0.04) for side in (-1, 1)]
    return joined(
        standing(BOX, middles, (width / seats, depth, 0.44), **soft),
        standing(BOX, middles - (0, depth / 2 - 0.13, 0), (width / seats, 0.26, back), **soft),
        standing(BOX, arms, (arm, depth, rng.uniform(0.5, 0.68)), **soft),
        _soft_things(rng, width, depth, 0.46),
    )


def bed(rng: Generator, width: float, depth: float) -> np.ndarray:
    height = rng.uniform(0.4, 0.65)
    quilt = (width, depth, height - 0.12)
    return joined(
        standing(BOX, (0, 0, 0.12), quilt, rounding=0.12, relief=rng.uniform(0.008, 0.025)),
        standing(BOX, (0, -depth / 2, 0), (width, 0.08, height + 0.45), rounding=0.03),
        _soft_things(rng, width, depth, height),
    )


def machine(rng: Generator, width: float, depth: float) -> np.ndarray:
    """A tank or a casing, with pipes that have elbows and flanges."""
    height, shape = rng.uniform(0.6, 1.9), int(rng.choice([BOX, CYLINDER]))
    size = (width, depth if shape == BOX else width, height)
    pieces = [standing(shape, (0, 0, 0.08), size, rounding=rng.uniform(0, 0.3) * depth)]
    for radius in rng.uniform(0.02, 0.09, rng.integers(2, 6)):
        path = [rng.uniform((-0.3, -0.3, 0.3), (0.3, 0.3, 0.9)) * size]
        for axis in rng.permutation(3):
            path.append(path[-1] + np.eye(3)[axis] * rng.uniform(0.3, 1) * rng.choice([1, 1, -1]))
        starts, ends = np.array(path[:-1]), np.array(path[1:])
        pieces += [rods(starts, ends, radius), parts(BALL, ends, 2.3 * radius)]
        pieces.append(rods(0.5 * (starts + ends), 0.44 * starts + 0.56 * ends, 1.7 * radius))
    return joined(*pieces)


def pot_plant(rng: Generator, width: float, depth: float) -> np.ndarray:
    pot = standing(CYLINDER, FLOOR, (0.6 * width, 0.6 * width, 0.35), rounding=0.04)
    tips = rng.uniform((-width, -depth, 1), (width, depth, rng.uniform(1.6, 3)), (25, 3)) / 2
    axes = Rotation.random(len(tips), rng=rng).as_matrix()
    leaves = parts(BALL, tips, (0.25, 0.12, 0.02), axes=axes)
    return joined(pot, rods((0, 0, 0.3), tips[:6], 0.01), leaves)


def curtain(rng: Generator, width: float, depth: float) -> np.ndarray:
    x = np.sort(rng.uniform(-0.5, 0.5, int(width / 0.05))) * width
    feet = np.c_[x, rng.uniform(-0.3, 0.3, len(x)) * depth, 0 * x + rng.uniform(0, 0.9)]
    return standing(CYLINDER, feet, (0.11, 0.11, 2.2))
