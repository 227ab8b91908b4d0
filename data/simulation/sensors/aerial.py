"""Lidar from an aircraft or a drone, with several returns a pulse, over trees or a town."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...datasets.site import Limits
from ..instrument import warp
from .capture import Capture, Scoring, direction, level_frame, log_uniform, looking_at
from .casting import Beams, Scenery
from .ground import Ground
from .noise import correlated, draw_lattice
from .parts import BALL, joined, placed, standing
from .town import draw_town
from .vegetation import draw_tree, in_season

MOST_PULSES = 500_000  # over a whole town, so the largest are also the sparsest
PASSING = 0.7  # the chance that enough of a pulse passes leaves to give another return
BARE = 0.12  # the share of foliage that twigs amount to
TREES_SCORING = Scoring(Limits(2.0, 0.3), (0.25, 0.5), 0.5)
TERRAIN_SCORING = Scoring(Limits(0.5, 0.5), (1.0, 2.0), 1.0)


class Flight(NamedTuple):
    altitude: float
    slant: float  # the most radians by which beams are off the vertical
    dead_zone: float  # metres within which a second echo is not told from the first


def scan_trees(rng: Generator, scans: int) -> Capture:
    tallest, count = rng.uniform(8, 30), rng.choice([1, 1, 2, 3, 5])
    radius = tallest * (rng.uniform(0.25, 0.4) + 0.17 * np.sqrt(count))
    ground, lattice = _patch_of_ground(rng, radius), draw_lattice(rng)
    feet = [ground.at(*xy) for xy in rng.uniform(-0.5, 0.5, (count, 2)) * radius * (count > 1)]
    heights = tallest * np.r_[1, rng.uniform(0.5, 1, count - 1)]
    trees = [draw_tree(rng, int(rng.integers(5, 7))) for _ in feet]
    shrubs = [
        standing(BALL, ground.at(*xy) - (0, 0, 0.3), rng.uniform(0.6, 2.5, 3), opacity=1.0)
        for xy in rng.uniform(-radius, radius, (rng.integers(8), 2))
    ]
    densest, made = log_uniform(rng, 50_000, 200_000) / (2 * radius) ** 2, []
    for thinning in np.sort(np.r_[1, 25 ** rng.random(scans - 1)]):
        grown = [
            placed(_swayed(tree, rng), foot, scale=height * rng.uniform(1, 1.02))
            for tree, foot, height in zip(trees, feet, heights, strict=True)
        ]
        leaves = BARE if rng.random() < 0.3 else rng.uniform(0.6, 1.2)
        scenery = Scenery(in_season(joined(*grown, *shrubs), leaves), lattice, ground)
        low = thinning < 6  # a drone, which looks more from the side and tells echoes apart better
        flight = Flight(tallest + 60, 0.7, 0.4) if low else Flight(600, 0.35, 1.2)
        middle = ground.at(*rng.normal(0, 0.06 * radius, 2))
        points = _survey(scenery, middle, 1.1 * radius, tallest, densest / thinning, flight, rng)
        points = points[np.linalg.norm((points - middle)[:, :2], axis=1) < 1.1 * radius]
        points += rng.normal(0, rng.uniform(0.01, 0.03) * (1 if low else 2), points.shape)
        made.append((points, level_frame(points, rng)))
    return Capture(made, TREES_SCORING)


def scan_terrain(rng: Generator, scans: int) -> Capture:
    size = log_uniform(rng, 100, 500)
    town = draw_town(rng, size, rng.uniform(55, 120), float(rng.choice([0.15, 0.5, 0.8, 0.95])), 3)
    shares = [
        rng.uniform(*(0.25, 0.5) if rng.random() < 0.4 else (0.7, 1)) for _ in range(1, scans)
    ]
    made = []
    for share in sorted([1.0, *shares], reverse=True):  # so that a patch is a pair's source
        half = share * size / 2
        middle = town.ground.at(*rng.uniform(-1, 1, 2) * (0.53 * size - half))
        density = log_uniform(rng, 2, np.clip(MOST_PULSES / (2 * half) ** 2, 2, 40))
        leaves = 0.25 if rng.random() < 0.25 else 1.0
        scenery = town.on_a_day(rng, rng.uniform(0, 0.12), rng.uniform(0, 0.08), leaves)
        flight = Flight(rng.uniform(600, 1500), 0.3, 1.5)
        points = _survey(scenery, middle, half, 30, density, flight, rng)
        points = points[(np.abs(points - middle)[:, :2] < half).all(axis=1)]
        points += rng.normal(size=points.shape) * rng.uniform(0.03, 0.1) * np.array([1.5, 1.5, 0.7])
        points = warp(points, rng.uniform(0.005, 0.03), (150, 500), rng)
        made.append((points, level_frame(points, rng)))
    return Capture(made, TERRAIN_SCORING)


def _survey(
    scenery: Scenery,
    middle: np.ndarray,
    half: float,
    top: float,
    density: float,
    flight: Flight,
    rng: Generator,
) -> np.ndarray:
    """(N, 3) returns from one to three passes that cover a square, up to a height of `top`.

    `density` is pulses to the square metre.
    """
    corners = middle + np.array(
        [(x, y, z) for x in (-half, half) for y in (-half, half) for z in (0, top)]
    )
    passes, clouds = rng.integers(1, 4), []
    for _ in range(passes):
        off_vertical = rng.uniform(0.02, flight.slant)
        away = flight.altitude / np.cos(off_vertical)
        eye = middle + away * direction(rng.uniform(0, 2 * np.pi), np.pi / 2 - off_vertical)
        pose = looking_at(middle, eye, rng.uniform(0, np.pi))
        ahead, left, up = ((corners - eye) @ pose[:3, :3]).T
        step = np.sqrt(passes * np.cos(off_vertical) / density) / away
        lines = rng.uniform(1, 1.4)  # they lie farther apart than the pulses along one
        azimuths, elevations = np.arctan2(left, ahead), np.arctan2(up, np.hypot(ahead, left))
        beams = Beams.grid(
            pose,
            np.arange(azimuths.min(), azimuths.max(), step / lines),
            np.arange(elevations.min(), elevations.max(), step * lines),
        ).jittered(0.3 * step, rng)
        clouds += _returns(scenery, beams, 2 * away, flight.dead_zone, rng)
    return np.concatenate(clouds)


def _returns(
    scenery: Scenery, beams: Beams, reach: float, dead_zone: float, rng: Generator
) -> list[np.ndarray]:
    """The (N, 3) first returns, the second ones, and so on."""
    beyond, clouds = np.zeros(beams.rays.shape[:2]), []
    for _ in range(rng.integers(2, 5)):
        ranges, leafy = scenery.cast(beams, reach, rng, beyond)
        clouds.append(beams.points(ranges, (ranges < reach) & (ranges > beyond + dead_zone)))
        beyond = np.where(leafy & (rng.random(ranges.shape) < PASSING), ranges, reach)
    return clouds


def _patch_of_ground(rng: Generator, radius: float) -> Ground:
    axis, cell = np.linspace(-1.5 * radius, 1.5 * radius, 129, retstep=True)
    places = np.stack(np.meshgrid(axis, axis, [0.0], indexing="ij"), axis=-1).reshape(-1, 3)
    heights = places @ rng.normal(0, 0.06, 3)
    for length in (6.0, 1.0):
        heights += length * rng.uniform(0.005, 0.04) * correlated(places, length, rng)
    return Ground(heights.reshape(len(axis), -1), float(cell))


def _swayed(tree: np.ndarray, rng: Generator) -> np.ndarray:
    """A tree of unit height, with its top moved by about half a hundredth of that."""
    tree = tree.copy()
    tree["centre"] += tree["centre"][:, 2:] ** 2 * rng.normal(0, (0.004, 0.004, 0))
    return tree
