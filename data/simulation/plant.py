"""Machines and temporary works. Each is the same from visit to visit, but stands elsewhere."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from .layout import REACH, SEGMENT, Layout
from .scene import BOX, CYLINDER

Parts = list[tuple[tuple[float, float, float], tuple[float, float, float]]]  # centres and sizes
# Puts it into a visit's site, at a distance along the route and on the left (1) or right (-1).
Machine = Callable[[Layout, float, int], None]


def vehicles(site: Layout, rng: Generator) -> Machine:
    length, width, height = rng.uniform((4, 1.6, 1.6), (9, 2.5, 2.8))
    parts: Parts = [
        ((0, 0, 0.3 + 0.25 * height), (length, width, 0.5 * height)),
        ((0.25 * length, 0, 0.75 * height), (0.3 * length, 0.9 * width, 0.5 * height)),
    ]
    parts += [((x * length, 0, 0.45), (0.9, width + 0.1, 0.9)) for x in (-0.3, 0.3)]
    return lambda now, distance, side: _by_wall(now, parts, distance, side, width, rng)


def rig(site: Layout, rng: Generator) -> Machine:
    """A drill rig: a long body, a canopy and two booms."""
    length, width, boom = rng.uniform((5, 1.6, 3), (8, 2.4, 5))
    parts: Parts = [
        ((-boom / 2, 0, 1.0), (length, width, 1.4)),
        ((0, 0, 2.1), (1.6, width, 1.0)),
    ]
    for y in (-0.3 * width, 0.3 * width):
        parts.append(((length / 2, y, rng.uniform(1.2, 2.6)), (boom + 1, 0.3, 0.3)))
    return lambda now, distance, side: _by_wall(now, parts, distance, side, width, rng)


def gantry(site: Layout, rng: Generator) -> Machine:
    """Portal frames under a deck, which the route passes through."""
    half_width, top, _ = site.section
    length, frames = rng.uniform(5, 12), rng.integers(2, 5)
    leg, deck = 0.75 * half_width, max(0.65 * top, 2.5)

    def place(now: Layout, distance: float, side: int) -> None:
        for x in distance + np.linspace(-length / 2, length / 2, frames):
            now.put((x, 0, deck), (0.3, 2 * half_width, 0.4))
            for y in (-leg, leg):
                now.put((x, y, deck / 2), (0.3, 0.3, deck))
        for y in (-leg, leg):
            now.put((distance, y, deck), (length, 0.4 * half_width, 0.15))

    return place


def formwork(site: Layout, rng: Generator) -> Machine:
    """A shutter of flat plates that hides the walls and roof for one pour, on its gantry."""
    half_width, top, rounding = site.section
    length, gap, frame = rng.uniform(6, 12), rng.uniform(0.25, 0.45), gantry(site, rng)
    arc = np.linspace(0, np.pi / 2, 6)
    corner = max(rounding - gap, 0.1) * (np.c_[np.cos(arc), np.sin(arc)] - 1)
    left = np.r_[[[half_width - gap, 0]], corner + np.array([half_width, top]) - gap]
    outline = np.r_[left, left[::-1] * (-1, 1)]

    def place(now: Layout, distance: float, side: int) -> None:
        frame(now, distance, side)
        for start, end in pairwise(outline):
            (dy, dz), middle = end - start, (distance, *(start + end) / 2)
            size = (0.1, length, np.hypot(dy, dz) + 0.02)
            now.put(middle, size, BOX, np.pi / 2, np.arctan2(dy, dz))

    return place


def duct(site: Layout, rng: Generator) -> Machine:
    """A ventilation duct that comes from the portal and ends at the given distance."""
    half_width, top, _ = site.section
    girth, left = min(rng.uniform(0.6, 1.8), 0.2 * top), rng.uniform(-0.35, 0.35) * half_width

    def place(now: Layout, distance: float, side: int) -> None:
        for x in np.arange(distance - SEGMENT / 2, -REACH, -SEGMENT):
            centre, size = (x, left, top - 0.4 - girth / 2), (girth, girth, 1.02 * SEGMENT)
            now.put(centre, size, CYLINDER, pitch=np.pi / 2)

    return place


PLANT = {machine.__name__: machine for machine in (vehicles, rig, gantry, formwork, duct)}


def beside_route(site: Layout, distance: float, side: int, width: float) -> np.ndarray:
    """The (2,) place for something of that width against a wall, or the edge of a wide way."""
    left, heading = side * (min(site.section[0], 5) - width / 2), site.heading_at(distance)
    [middle] = site.along_route(np.array([distance]))
    middle[0] += min(distance, 0)  # the tunnel goes on behind the route's start
    return middle + left * np.array([-np.sin(heading), np.cos(heading)])


def _by_wall(
    site: Layout, parts: Parts, distance: float, side: int, width: float, rng: Generator
) -> None:
    place = beside_route(site, distance, side, width + rng.uniform(0.3, 1.0))
    yaw = site.heading_at(distance) + rng.normal(0, 0.04)
    turn = np.array([[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]])
    for (x, y, z), size in parts:
        site.put((*place + turn @ (x, y), z), size, yaw=yaw)
