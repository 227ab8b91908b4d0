"""A cluttered room, with its floor on z = 0 about the origin."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from . import furniture as f
from .parts import BOX, CYLINDER, joined, parts, placed, standing

# The least width and depth of each, and the greatest.
SIZES: dict[f.Furniture, tuple[tuple[float, float], tuple[float, float]]] = {
    f.table: ((0.8, 0.6), (2.0, 1.0)),
    f.chair: ((0.4, 0.4), (0.6, 0.55)),
    f.cupboard: ((0.4, 0.35), (1.5, 0.65)),
    f.counter: ((1.0, 0.55), (2.6, 0.65)),
    f.shelves: ((0.6, 0.25), (1.6, 0.45)),
    f.sofa: ((0.8, 0.8), (2.3, 1.0)),
    f.bed: ((0.9, 1.9), (1.8, 2.1)),
    f.machine: ((0.4, 0.4), (1.1, 0.9)),
    f.pot_plant: ((0.4, 0.4), (0.7, 0.7)),
    f.curtain: ((0.6, 0.15), (1.6, 0.2)),
}
# What stands along the walls, and what stands free.
USES: dict[str, tuple[list[f.Furniture], list[f.Furniture]]] = {
    "kitchen": ([f.counter, f.counter, f.counter, f.cupboard, f.shelves], [f.table, f.chair]),
    "office": ([f.table, f.table, f.shelves, f.cupboard, f.pot_plant], [f.table, f.chair]),
    "bedroom": ([f.bed, f.cupboard, f.cupboard, f.table, f.curtain, f.shelves], [f.chair]),
    "lounge": ([f.sofa, f.sofa, f.shelves, f.cupboard, f.pot_plant, f.curtain], [f.table, f.sofa]),
    "plant room": ([f.machine, f.machine, f.shelves, f.cupboard], [f.machine]),
}


class Room(NamedTuple):
    parts: np.ndarray  # (S,) of PART
    size: np.ndarray  # (3,)
    sights: np.ndarray  # (F, 3) a place on each piece of furniture


def draw_room(rng: Generator) -> Room:
    size = rng.uniform((3.2, 3.2, 2.3), (7, 6, 3.2))
    by_walls, free = list(USES.values())[rng.integers(len(USES))]
    slabs = standing(BOX, [(0, 0, -0.2), (0, 0, size[2])], (size[0] + 1, size[1] + 1, 0.2))
    shell, pieces = [slabs], []
    for side in range(4):
        length, across, yaw = size[side % 2], size[1 - side % 2], side * np.pi / 2
        shell.append(placed(placed(_wall(rng, length, size[2]), (0, -across / 2, 0)), 0, yaw))
        x, gap = rng.uniform(0, 0.5) - length / 2, rng.uniform(0.05, 0.6)
        while x < length / 2 - 0.8:
            piece, width, depth = _one_of(by_walls, rng)
            place = (x + width / 2, (depth - across) / 2 + rng.uniform(0.01, 0.1), 0)
            pieces.append(placed(placed(piece, place, rng.normal(0, 0.03)), 0, yaw))
            x += width + rng.exponential(gap)
    for place in rng.uniform(-0.22, 0.22, (1 + rng.poisson(size[0] * size[1] / 25), 2)) * size[:2]:
        yaw = float(rng.choice([0, np.pi / 2, rng.uniform(0, 2 * np.pi)]))
        pieces.append(placed(_one_of(free, rng)[0], (*place, 0), yaw))
    for place in rng.uniform(-0.45, 0.45, (rng.integers(2, 12), 2)) * size[:2]:
        shell.append(placed(f.small_thing(rng), (*place, 0), rng.uniform(0, 7), rng.uniform(1, 2)))
    sights = np.array([piece["centre"].mean(axis=0) for piece in pieces])
    return Room(joined(*shell, *pieces), size, np.clip(sights, -0.45 * size, 0.45 * size))


def _one_of(choices: list[f.Furniture], rng: Generator) -> tuple[np.ndarray, float, float]:
    build = choices[rng.integers(len(choices))]
    width, depth = rng.uniform(*SIZES[build])
    return build(rng, width, depth), width, depth


def _wall(rng: Generator, length: float, height: float) -> np.ndarray:
    """Along x and facing y, with its skirting, pictures, boxes, piers and pipes."""
    hung = rng.uniform((-length / 2, 0, 0.9), (length / 2, 0, 2), (rng.integers(5), 3))
    sizes = rng.uniform((0.15, 0.03, 0.15), (1.1, 0.2, 0.9), hung.shape)
    piers = np.outer(rng.uniform(-0.5, 0.5, rng.poisson(0.6)), (length, 0, 0))
    return joined(
        standing(BOX, (0, -0.1, 0), (length + 1, 0.2, height)),
        standing(BOX, (0, 0, 0), (length, 0.04, 0.1)),
        parts(BOX, hung, sizes, rounding=0.01),
        standing(int(rng.choice([BOX, CYLINDER])), piers, (*rng.uniform(0.1, 0.6, 2), height)),
    )
