"""A square of town or park about the origin: blocks between roads, on rolling ground."""

from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator
from scipy.ndimage import zoom

from . import structures
from .casting import Scenery
from .ground import Ground
from .noise import correlated, draw_lattice
from .parts import joined, placed
from .vegetation import draw_tree, in_season

GRID = 513  # heights along each side
KERB, HALF_ROAD = 0.13, 4.0
SPECIES, CAR_MODELS = 8, 6
Rectangle = tuple[tuple[float, float], tuple[float, float]]  # its span in x, and in y


@dataclass
class Town:
    ground: Ground
    lattice: np.ndarray
    bend: tuple[float, float]  # the height and wavenumber of the wave that curves the roads
    roads: list[np.ndarray] = field(default_factory=list)  # (P, 3) along the middle of each
    structures: list[np.ndarray] = field(default_factory=list)
    # A tree of unit height with its place, yaw and height; and a place with its yaw.
    trees: list[tuple[np.ndarray, np.ndarray, float, float]] = field(default_factory=list)
    parking: list[tuple[np.ndarray, float]] = field(default_factory=list)

    def at(self, x: float, y: float) -> np.ndarray:
        """The (3,) place on the ground for a place on the plan, where roads are straight."""
        return self.ground.at(x, y + self.bend[0] * np.sin(self.bend[1] * x))

    def on_a_day(self, rng: Generator, growth: float, gone: float, leaves: float = 1.0) -> Scenery:
        """With its own cars, trees taller by about `growth`, and a share of them `gone`.

        Half that share of the structures is gone too.
        """
        trees = [
            placed(tree, place, yaw, height * (1 + growth * rng.uniform(0.3, 1.7)))
            for tree, place, yaw, height in self.trees
            if rng.random() >= gone
        ]
        built = [thing for thing in self.structures if rng.random() >= gone / 2]
        models, busy = [structures.car(rng) for _ in range(CAR_MODELS)], rng.uniform(0.15, 0.6)
        cars = [
            placed(models[rng.integers(CAR_MODELS)], place, rng.normal(yaw, 0.04))
            for place, yaw in self.parking
            if rng.random() < busy
        ]
        return Scenery(in_season(joined(*built, *cars, *trees), leaves), self.lattice, self.ground)


def draw_town(rng: Generator, size: float, block: float, built: float, forks: int) -> Town:
    """Roads are about `block` metres apart, and a share of the blocks is `built` on.

    `forks` sets the detail of the trees, as in `draw_tree`.
    """
    gaps = block * rng.uniform(0.65, 1.35, (2, int(size / block / 0.65) + 4))
    lines = gaps.cumsum(axis=1) - gaps[:, :1] - size / 2 - block * rng.uniform(0.1, 0.7, (2, 1))
    xs, ys = (line[: np.searchsorted(line, size / 2) + 1] for line in lines)
    bend = (rng.uniform(0, 14), rng.uniform(0.008, 0.02))
    town = Town(_ground(rng, size, xs, ys, bend), draw_lattice(rng), bend)
    species = [draw_tree(rng, forks) for _ in range(SPECIES)]
    along = np.arange(-size / 2, size / 2, 6.0)
    for plan in [np.c_[0 * along + x, along] for x in xs[1:-1]] + [
        np.c_[along, 0 * along + y] for y in ys[1:-1]
    ]:
        town.roads.append(np.array([town.at(x, y) for x, y in plan]))
        _line_road(town, town.roads[-1], species, rng)
    margin = HALF_ROAD + 2
    for (west, east), (south, north) in product(pairwise(xs), pairwise(ys)):
        area = ((west + margin, east - margin), (south + margin, north - margin))
        if rng.random() < built:
            _build_on(town, area, rng)
            _plant(town, area, rng.uniform(0, 0.006), species, rng)
        else:
            _plant(town, area, rng.uniform(0.002, 0.018), species, rng)
    return town


def _ground(
    rng: Generator, size: float, xs: np.ndarray, ys: np.ndarray, bend: tuple[float, float]
) -> Ground:
    """Hills, with banks and rough grass beside the roads, which lie a kerb lower."""
    axis, cell = np.linspace(-0.6 * size, 0.6 * size, GRID, retstep=True)
    x, y = np.meshgrid(axis, axis, indexing="ij")
    places = np.stack([x, y, 0 * x], axis=-1)

    def waves(length: float, slope: float, stride: int) -> np.ndarray:
        coarse = places[::stride, ::stride]
        values = correlated(coarse.reshape(-1, 3), length, rng).reshape(coarse.shape[:2])
        return length * slope * zoom(values, GRID / len(values), order=1)

    y = y - bend[0] * np.sin(bend[1] * x)
    to_road = np.minimum(*(np.abs(u[..., None] - at).min(axis=-1) for u, at in ((x, xs), (y, ys))))
    verge = to_road - HALF_ROAD
    hills = waves(rng.uniform(60, 150), rng.uniform(0.003, 0.06), 4)
    banks = waves(rng.uniform(8, 20), rng.uniform(0.003, 0.03), 2) + waves(1.5, 0.015, 1)
    return Ground(hills + KERB * (verge > 0) + banks * np.clip(verge / 6, 0, 1), float(cell))


def _line_road(town: Town, road: np.ndarray, species: list[np.ndarray], rng: Generator) -> None:
    """With parking places, lamps and other street furniture, and perhaps an avenue."""
    tree, height, avenue = species[rng.integers(SPECIES)], rng.uniform(6, 16), rng.random() < 0.4
    lamp = structures.lamp(rng)
    for n, (here, ahead) in enumerate(pairwise(road)):
        yaw = np.arctan2(*(ahead - here)[1::-1])
        left = rng.choice([-1, 1]) * np.array([-np.sin(yaw), np.cos(yaw)])
        kerbside, verge = (town.ground.at(*here[:2] + left * (HALF_ROAD + d)) for d in (-1, 1.2))
        if rng.random() < 0.5:
            town.parking.append((kerbside, yaw))
        if n % 5 == 0:
            town.structures.append(placed(lamp, verge, yaw))
        elif avenue and rng.random() < 0.7:
            town.trees.append((tree, verge, rng.uniform(0, 7), height * rng.uniform(0.75, 1.25)))
        elif rng.random() < 0.3:
            town.structures.append(placed(structures.roadside(rng), verge, yaw))


def _build_on(town: Town, area: Rectangle, rng: Generator) -> None:
    """Divide a block into plots, each with a building or a car park, or left open."""
    plot, askew = rng.choice([16, 22, 35, 60]), rng.choice([0, 0, 0.3])
    edges = [np.linspace(a, b, max(round((b - a) / plot), 1) + 1) for a, b in area]
    for (west, east), (south, north) in product(*map(pairwise, edges)):
        room, use = np.array([east - west, north - south]), rng.random()
        if use < 0.78:
            size = room * rng.uniform(0.45, 0.85, 2)
            x, y = np.array([west, south]) + size / 2 + rng.random(2) * (room - size)
            building = structures.building(rng, *size)
            town.structures.append(placed(building, town.at(x, y), rng.normal(0, askew)))
        elif use < 0.88:
            for x, y in product(np.arange(west + 2, east, 2.7), np.arange(south + 3, north, 11)):
                town.parking.append((town.at(x, y), np.pi / 2))


def _plant(
    town: Town, area: Rectangle, density: float, species: list[np.ndarray], rng: Generator
) -> None:
    """Trees and shrubs in clumps, `density` to the square metre."""
    low, high = np.transpose(area)
    count, tallest = rng.poisson(density * np.prod(high - low)), rng.uniform(10, 26)
    clumps = rng.uniform(low, high, (count // 6 + 1, 2))
    places = clumps[rng.integers(len(clumps), size=count)] + rng.normal(0, 8, (count, 2))
    for x, y in places[((places > low) & (places < high)).all(axis=1)]:
        tree, height = species[rng.integers(SPECIES)], tallest * rng.uniform(0.15, 1)
        town.trees.append((tree, town.at(x, y), rng.uniform(0, 7), height))
