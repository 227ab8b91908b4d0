"""A site while it is being laid out, in straight coordinates: x along, y left, z up."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from .rock import LATTICE, Rock, Works
from .scene import BOX, CYLINDER, Solids

SEGMENT = 6.0  # long things follow a bend in pieces of this length
REACH = 60.0  # of any scanner
STRETCH = 27 * SEGMENT  # what the fittings of a straight site cover


@dataclass
class Layout:
    route: np.ndarray  # (W, 2) waypoints along which the stations stand
    spacing: tuple[float, float]  # between stations
    octaves: list[tuple[float, float]] = field(default_factory=list)
    rings: tuple[float, float, float] = (1.0, 0.0, 0.0)
    bend: tuple[float, float, float] = (0.0, 0.0, 0.0)
    bolt_pitch: float = 0.0  # 0 for none
    mesh_pitch: float = 0.0
    passages: list[list[float]] = field(default_factory=list)
    shafts: list[tuple[float, float, float, float]] = field(default_factory=list)  # see Rock
    things: list[np.ndarray] = field(default_factory=list)  # kind, centre, size, yaw, pitch
    sets: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)  # see Rock
    lagging: tuple[float, float] = (0.0, 0.0)
    patterns: list[tuple[float, Callable[[float], None]]] = field(default_factory=list)
    ends_in_face: bool = False
    fixed: int = 0  # how many of the things, from the first, stay where they are
    upright: bool = False  # the stations stand one above another

    @property
    def section(self) -> tuple[float, float, float]:
        """The half width, height and rounding of the first passage, which is the tunnel."""
        *_, half_width, _, top, rounding = self.passages[0]
        return half_width, top, rounding

    def cut(
        self,
        centre: tuple[float, float],
        size: tuple[float, float, float],
        heading: float = 0.0,
        rounding: float = 0.0,
        bottom: float = -10.0,
    ) -> None:
        """A passage of the given length, width and height, with rounded corners in section."""
        (length, width, top), direction = size, (np.cos(heading), np.sin(heading))
        self.passages.append([*centre, *direction, length / 2, width / 2, bottom, top, rounding])

    def put(
        self, centre: ArrayLike, size: ArrayLike, kind: int = BOX, yaw: float = 0, pitch: float = 0
    ) -> None:
        self.things.append(np.r_[kind, centre, size, yaw, pitch])

    def park(self, place: ArrayLike, yaw: float) -> None:
        """A light vehicle at a (2,) place on the floor."""
        self.put(np.r_[place, 0.6], (4.2, 1.7, 0.7), yaw=yaw)
        self.put(np.r_[place, 1.2], (2.2, 1.5, 0.6), yaw=yaw)

    def run(
        self, left: float, up: float, width: float, height: float, kind: int = CYLINDER
    ) -> None:
        """A pipe, rail or walkway along the whole route and well past its ends."""
        for x in np.arange(self.route[0, 0] - 40, self.route[-1, 0] + 40, SEGMENT):
            self.put((x, left, up), (height, width, 1.02 * SEGMENT), kind, pitch=np.pi / 2)

    def every(self, pitch: float, fit: Callable[[float], None]) -> None:
        """Have `fit` called at each multiple of `pitch`, once the route's length is settled."""
        self.patterns.append((pitch, fit))

    def fit_patterns(self, length: float) -> None:
        for pitch, fit in self.patterns:
            for n in range(int(-REACH / pitch) - 1, int((length + REACH) / pitch) + 2):
                fit(n * pitch)

    def retrace(self, length: float) -> None:
        """Carry a route that has nowhere further to go back and forth, up to `length`."""
        while np.linalg.norm(np.diff(self.route, axis=0), axis=1).sum() < length:
            self.route = np.r_[self.route, self.route[-2::-1]]

    def lengthen(self, length: float, rng: np.random.Generator) -> None:
        """Carry a straight site on to `length`, with its fittings again in other places."""
        things, (bore, *openings) = list(self.things), self.passages
        self.route[-1, 0] = max(self.route[-1, 0], length)
        bore[4] += length
        for start in np.arange(STRETCH, length + STRETCH, STRETCH):
            for thing in things:
                runs_along = thing[-1] != 0  # only the pieces of a `run` are pitched
                x = thing[1] if runs_along else rng.uniform(0, STRETCH) - 40
                self.things.append(np.r_[thing[0], start + x, thing[2:]])
            for opening in openings:
                self.passages.append([start + rng.uniform(0, STRETCH) - 40, *opening[1:]])

    def along_route(self, distances: np.ndarray) -> np.ndarray:
        """(D, 2) places at (D,) distances along the route."""
        legs = np.r_[0, np.linalg.norm(np.diff(self.route, axis=0), axis=1).cumsum()]
        return np.stack([np.interp(distances, legs, axis) for axis in self.route.T], -1)

    def heading_at(self, distance: float) -> float:
        """The route's direction in straight coordinates, in radians from x."""
        back, front = self.along_route(distance + np.array([-1, 1]))
        return np.arctan2(*(front - back)[::-1])

    def bent(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) straight coordinates to the site's own."""
        (amplitude, wavenumber, grade), x = self.bend, points[:, 0]
        return points + np.c_[0 * x, amplitude * np.sin(wavenumber * x), grade * x]

    def straight(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `bent`, which leaves x alone."""
        return 2 * points - self.bent(points)

    def rock(self, rng: np.random.Generator) -> Rock:
        octaves = np.array(self.octaves, float).reshape(-1, 2)
        lattice = rng.standard_normal((LATTICE,) * 3).clip(-2, 2)
        rings, bend = np.array(self.rings, float), np.array(self.bend, float)
        shafts = np.array(self.shafts, float).reshape(-1, 4)
        passages = np.array(self.passages, float)
        return Rock(
            passages, shafts, octaves, lattice, rings, bend, self.sets, self.lagging, Works()
        )

    def solids(self) -> Solids:
        rows = np.array(self.things, float).reshape(-1, 9)
        (amplitude, wavenumber, grade), halves = self.bend, rows[:, 4:7] / 2
        heading = np.arctan(amplitude * wavenumber * np.cos(wavenumber * rows[:, 1]))
        angles = np.c_[heading, np.full(len(rows), -grade), rows[:, 7:]]
        turns = Rotation.from_euler("ZY", angles[:, :2]) * Rotation.from_euler("ZY", angles[:, 2:])
        to_unit = np.ascontiguousarray(turns.as_matrix().mT / halves[..., None])
        kinds, centres = rows[:, 0].astype(np.int64), self.bent(rows[:, 1:4])
        mobile = np.arange(len(rows)) >= self.fixed
        return Solids(kinds, centres, to_unit, np.linalg.norm(halves, axis=1), halves, mobile)
