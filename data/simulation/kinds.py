"""The kinds of site. Each draws its dimensions and fittings at random, in metres."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from .layout import Layout
from .scene import BOX, CYLINDER, FOLIAGE

ENDLESS = 600.0


def blank(rng: Generator) -> Layout:
    """A perfect straight tube, along which only stains can tell the distance."""
    site = _straight(spacing=(3, 6))
    radius = rng.uniform(2.2, 4.0)
    site.cut((0, 0), (ENDLESS, 2 * radius, 1.6 * radius), rounding=radius, bottom=-0.4 * radius)
    return site


def drift(rng: Generator) -> Layout:
    """Drill and blast: rough rock, side headings, services, and sometimes steel sets."""
    site = _straight(spacing=(6, 14))
    width, height = rng.uniform(3.5, 7.0), rng.uniform(3.2, 5.5)
    site.cut((0, 0), (ENDLESS, width, height), rounding=rng.uniform(0.25, 0.5) * min(width, height))
    site.octaves = _relief(rng, rng.uniform(0.04, 0.13))
    site.bend = (rng.uniform(0, 5), rng.uniform(0.02, 0.05), rng.uniform(-0.1, 0.1))
    if rng.random() < 0.25:
        site.rings = (rng.uniform(0.9, 1.6), 0.15, -0.15)
    _side_openings(site, rng, width, height, count=int(rng.integers(5)))
    _services(site, rng, width, height)
    _clutter(site, rng, int(rng.integers(8)), (-10, 90), lambda: _by_wall(rng, width))
    return site


def bolted(rng: Generator) -> Layout:
    """A drift with a pattern of rock bolts, and wire mesh over its walls and roof."""
    site = drift(rng)
    site.rings = (1.0, 0.0, 0.0)
    site.bolt_pitch, site.mesh_pitch = rng.uniform(1.1, 1.8), float(rng.choice([0.1, 0.15]))
    return site


def shaft(rng: Generator) -> Layout:
    """A drift through the foot of a round shaft, with its steelwork, and past a narrow raise."""
    site, x, radius = drift(rng), rng.uniform(12, 26), rng.uniform(3.6, 5.0)
    site.shafts = [(x, 0, radius, ENDLESS), (x + rng.uniform(12, 25), 0, rng.uniform(0.7, 1.3), 40)]
    for side in (-0.4 * radius, 0.4 * radius):
        site.put((x, side, 33), (0.2, 0.2, 54))  # a guide
        for z in np.arange(6, 60, rng.uniform(3, 6)):  # and the buntons that hold it
            site.put((x, side, z), (2 * radius, 0.15, 0.3))
    return site


def sprayed(rng: Generator) -> Layout:
    """A wide road tunnel under shotcrete: faint undulations and evenly spaced lamps."""
    site = _straight(spacing=(8, 16))
    radius, axis = rng.uniform(3.0, 6.0), rng.uniform(1.0, 2.2)
    site.cut((0, 0), (ENDLESS, 2 * radius, axis + radius), rounding=radius, bottom=axis - radius)
    site.octaves = _relief(rng, rng.uniform(0.012, 0.035))
    lamp = rng.uniform((0.5, 0.15, 0.1), (1.5, 0.4, 0.25))
    left = float(rng.choice([0, 0.3 * radius]))
    for x in np.arange(-40, 120, rng.uniform(6, 14)):
        site.put((x, left, axis + radius - 0.5), lamp)
    return site


def segmental(rng: Generator) -> Layout:
    """A bored railway tunnel: identical rings, rails, a walkway and a few cabinets."""
    site = _straight(spacing=(6, 13))
    radius = rng.uniform(2.4, 3.8)
    axis, side = radius * rng.uniform(0.55, 0.8), int(rng.choice([-1, 1]))
    site.cut((0, 0), (ENDLESS, 2 * radius, axis + radius), rounding=radius, bottom=axis - radius)
    site.rings = (rng.uniform(1.0, 2.0), rng.uniform(0.04, 0.1), rng.uniform(0.01, 0.03))
    site.bend = (rng.uniform(0, 1.5), 0.02, rng.uniform(-0.03, 0.03))
    for left in (-0.72, 0.72):
        site.run(left, 0.08, 0.07, 0.16, BOX)
    site.run(side * (radius - 0.6), rng.uniform(0.7, 1.2), 0.8, 0.1, BOX)
    for x in np.cumsum(rng.uniform(4, 14, 18)) - 40:
        place = (x, rng.choice([-1, 1]) * (radius - 0.25), axis + rng.uniform(-0.5, 0.6))
        site.put(place, rng.uniform(0.3, (1.0, 0.6, 0.9)))
    return site


def workings(rng: Generator) -> Layout:
    """Room and pillar: a grid of rough headings."""
    pitch, width, height = rng.uniform((11, 4.5, 3.0), (18, 8.0, 6.0))
    route = pitch * np.array([[0.3, 1], [2, 1], [2, 2], [1, 2], [1, 3], [3, 3]])
    site = Layout(route, (6, 12), _relief(rng, rng.uniform(0.06, 0.16)))
    size, rounding = (5 * pitch, width, height), rng.uniform(0.3, 1.4)
    for line in pitch * np.arange(5):
        site.cut((2 * pitch, line), size, rounding=rounding)
        site.cut((line, 2 * pitch), size, np.pi / 2, rounding)
    return site


def hall(rng: Generator) -> Layout:
    """A station box or a car park: flat walls, rows of columns, beams and clutter."""
    width = rng.uniform(10, 36)
    height = float(rng.choice([rng.uniform(2.6, 4), rng.uniform(4, 10)]))
    length, bay, aisle = rng.uniform(45, 75), rng.uniform(4, 9), rng.uniform(5, 9)
    site = Layout(np.array([[4, 0], [length / 2, 1], [length - 4, -1]]), (4, 11))
    site.cut((length / 2, 0), (length, width, height))
    _side_openings(site, rng, width, height, count=int(rng.integers(4, 12)), rounding=0.0)
    column, kind = (*rng.uniform(0.3, 1.0, 2), height), int(rng.choice([BOX, BOX, CYLINDER]))
    beam, rows = rng.uniform(0.1, 1.4), np.arange(aisle / 2, width / 2, aisle)
    rows = rows if rng.random() < 0.7 else np.array([width / 2])
    for x in np.arange(bay, length, bay):
        site.put((x, 0, height), (column[0], width, beam))
        for y in (*rows, *-rows):
            site.put((x, y, height / 2), column, kind)
    for _ in range(rng.integers(8)):  # partitions, galleries and ducts
        size = rng.permutation([0.3, *rng.uniform(1, 7, 2)])
        site.put((rng.uniform(0, length), _by_wall(rng, width), rng.uniform(0, height)), size)
    _clutter(site, rng, int(rng.integers(10, 40)), (0, length), lambda: _off_route(rng, width))
    return site


def street(rng: Generator) -> Layout:
    """The surface around a portal: house fronts, trees, poles and parked cars."""
    site, width = _straight(spacing=(5, 14)), rng.uniform(12, 30)
    site.cut((0, 0), (ENDLESS, ENDLESS, ENDLESS))
    site.octaves = [(12.0, rng.uniform(0, 0.8))]
    for side in (-1, 1):
        for x in (np.cumsum(rng.uniform(9, 22, 10)) - 40).tolist():
            size, y = rng.uniform((6, 8, 4), (16, 9, 16)), side * (width / 2 + rng.uniform(4, 9))
            site.put((x, y, size[2] / 2), size, yaw=rng.normal(0, 0.1))
            for _ in range(rng.integers(6)):  # porches, bays and balconies
                offset = rng.uniform(-0.5, 0.5, 3) * size * (1, 0, 1)
                site.put(np.add((x, y - 4 * side, size[2] / 2), offset), rng.uniform(0.6, 3.5, 3))
    for _ in range(rng.integers(10, 45)):
        x, y, (height, girth) = (
            rng.uniform(-30, 110),
            _off_route(rng, width),
            rng.uniform(0.3, 1, 2),
        )
        site.put((x, y, 3.5 * height), (girth / 2, girth / 2, 7 * height), CYLINDER)
        if rng.random() < 0.6:
            site.put((x, y, 7 * height), rng.uniform(4, 7, 3) * height, FOLIAGE)
    _clutter(site, rng, int(rng.integers(15, 45)), (-30, 110), lambda: _off_route(rng, width))
    return site


def heading(rng: Generator) -> Layout:
    """A drift, bare or bolted, that ends in a blasted face just beyond the last station."""
    site = bolted(rng) if rng.random() < 0.3 else drift(rng)
    site.ends_in_face = True
    return site


def ribbed(rng: Generator) -> Layout:
    """Evenly spaced steel sets over smooth or sprayed rock."""
    site = _with_sets(rng)
    site.octaves = _relief(rng, rng.uniform(0.01, 0.05))
    return site


def lagged(rng: Generator) -> Layout:
    """Evenly spaced steel sets, with boards from each to the next that hide the rock."""
    site = _with_sets(rng)
    site.lagging = (rng.uniform(0.15, 0.35), rng.uniform(0.003, 0.015))
    return site


def niches(rng: Generator) -> Layout:
    """A cast lining that repeats exactly: joints between pours, niches and lamps."""
    site, pour = _straight(spacing=(5, 10)), rng.uniform(6, 12.5)
    radius, axis = rng.uniform(2.8, 5.5), rng.uniform(1.2, 2.2)
    site.cut((0, 0), (ENDLESS, 2 * radius, axis + radius), rounding=radius, bottom=axis - radius)
    site.rings = (pour, 0.05, rng.uniform(0.005, 0.025))
    for side in (-1, 1):  # kerbs
        site.run(side * (radius - 0.5), 0.1, 1.4, 0.2, BOX)
    depth, width, height = rng.uniform((0.5, 1.2, 2.0), (1.5, 3.0, 2.6))
    pitch, side = pour * rng.integers(2, 5), int(rng.choice([-1, 1]))
    middle, lamp = (
        pour * (rng.integers(4) + 0.5),
        rng.uniform((0.5, 0.15, 0.1), (1.5, 0.4, 0.25)),
    )
    size = (2 * depth + 2, width, height)
    site.every(pitch, lambda x: site.cut((x + middle, side * (radius - 1)), size, np.pi / 2))
    site.every(pour / rng.integers(1, 3), lambda x: site.put((x + 1, 0, axis + radius - 0.3), lamp))
    return site


def cabinets(rng: Generator) -> Layout:
    """The same lining, with cabinets of any size at uneven distances."""
    site = niches(rng)
    for x in np.cumsum(rng.uniform(4, 16, 16)) - 40:
        place = (x, rng.choice([-1, 1]) * (site.section[0] - 0.25), rng.uniform(1.0, 1.8))
        site.put(place, rng.uniform((0.4, 0.5, 0.5), (1.2, 0.8, 1.4)))
    return site


def vertical(rng: Generator) -> Layout:
    """A round shaft scanned from a stage inside it, with guides, buntons and a pipe."""
    site, radius = Layout(np.zeros((2, 2)), (3, 8), upright=True), rng.uniform(2.2, 4.5)
    site.cut((0, 0), (30, 3.5, 3.5), rounding=1.0)  # the level at its foot
    site.shafts, site.octaves = [(0, 0, radius, 1e6)], _relief(rng, rng.uniform(0.01, 0.1))
    pitch, off, pipe = rng.uniform(3, 6), rng.uniform(0.55, 0.7) * radius, rng.uniform(0.1, 0.4)

    def fit(z: float) -> None:
        site.put((radius - 0.5, 0, z), (pipe, pipe, pitch), CYLINDER)
        for side in (-off, off):
            site.put((0, side, z), (2 * radius, 0.15, 0.3))
            site.put((0, side, z), (0.2, 0.2, pitch))

    site.every(pitch, fit)
    return site


KINDS: dict[str, Callable[[Generator], Layout]] = {
    kind.__name__: kind
    for kinds in (
        (drift, bolted, shaft, sprayed, segmental, workings, hall, street, blank),
        (heading, ribbed, lagged, niches, cabinets, vertical),
    )
    for kind in kinds
}
REPEATING = ("blank", "niches")  # another place along them has exactly the same shape


def _straight(spacing: tuple[float, float]) -> Layout:
    return Layout(np.array([[0.0, 0.0], [80.0, 0.0]]), spacing)


def _with_sets(rng: Generator) -> Layout:
    site = _straight(spacing=(4, 10))
    width = rng.uniform(3.8, 9.0)
    height = width / 2 + rng.uniform(1.3, 2.5)
    site.cut((0, 0), (ENDLESS, width, height), rounding=rng.uniform(0.42, 0.5) * width)
    pitch, flange, depth, scatter = rng.uniform((0.75, 0.1, 0.06, 0), (1.6, 0.2, 0.2, 0.025))
    site.sets = (pitch, flange, depth, scatter)
    site.bend = (float(rng.choice([0, rng.uniform(0, 1.5)])), 0.02, rng.uniform(-0.03, 0.03))
    _services(site, rng, width, height)
    return site


def _relief(rng: Generator, height: float) -> list[tuple[float, float]]:
    longest = rng.uniform(2.0, 4.5)
    return [(longest / 3**octave, height * rng.uniform(0.4, 0.7) ** octave) for octave in range(3)]


def _by_wall(rng: Generator, width: float) -> float:
    return rng.choice([-1, 1]) * (width / 2 - rng.uniform(-0.4, 0.3))


def _off_route(rng: Generator, width: float) -> float:
    return rng.choice([-1, 1]) * rng.uniform(3, width / 2)


def _side_openings(
    site: Layout, rng: Generator, width: float, height: float, count: int, rounding: float = 0.8
) -> None:
    for _ in range(count):
        size = (float(rng.choice([1.5, 6, 16])), rng.uniform(2, 5), height * rng.uniform(0.6, 1))
        place = (rng.uniform(-5, 65), rng.choice([-1, 1]) * width / 2)
        heading = np.pi / 2 + rng.normal(0, 0.4 * rounding)
        site.cut(place, (min(size[0], width), *size[1:]), heading, rounding)


def _services(site: Layout, rng: Generator, width: float, height: float) -> None:
    duct = rng.uniform(0.4, 1.0)
    if rng.random() < 0.7:
        site.run(rng.uniform(-0.2, 0.2) * width, height - duct, duct, duct)
    for pipe in rng.uniform(0.06, 0.25, rng.integers(4)):
        site.run(rng.choice([-1, 1]) * (width / 2 - 0.35), rng.uniform(1, 2.2), pipe, pipe)


def _clutter(
    site: Layout, rng: Generator, count: int, span: tuple[float, float], left: Callable[[], float]
) -> None:
    """Crates, drums and vehicles on the floor."""
    for _ in range(count):
        place, yaw = (rng.uniform(*span), left()), float(rng.choice([0, 0, rng.uniform(0, np.pi)]))
        if rng.random() < 0.4:
            site.park(place, yaw)
        else:
            size = rng.uniform(0.3, 1.8, 3)
            site.put((*place, size[2] / 2), size, int(rng.choice([BOX, BOX, CYLINDER])), yaw)
