"""Scanning a simulated site from several stations, with exact poses."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import InputError
from .conditions import WetPatches, with_visitors
from .kinds import KINDS
from .layout import Layout
from .scene import Rock, cast
from .support import drill_bolts, stop_at_mesh

SCANNERS = ("tripod", "spinning", "handheld")
REACH = 60.0
FIRST_STATION = 8.0  # metres along the route
SHORT_SURVEY = 8  # stations; a straight site is lengthened for more
HANDHELD_REACH = 14.0
HANDHELD_STOPS = 16
DUST = 5e-4


@dataclass(frozen=True)
class Station:
    points: np.ndarray  # (N, 3) metres, in the scanner's frame
    site_from_scan: np.ndarray  # (4, 4)

    def pose_in(self, other: "Station") -> np.ndarray:
        """The (4, 4) true transform of this scan into the other's frame."""
        return np.linalg.inv(other.site_from_scan) @ self.site_from_scan


def simulate(
    kind: str,
    seed: int = 0,
    *,
    stations: int = 2,
    scanner: str = "tripod",
    step: float = 0.4,
    spacing: float | None = None,
    people: int = 0,
    vehicles: int = 0,
    dust: float = DUST,
    wet: float = 0.0,
) -> list[Station]:
    """Scans of one random site.

    `step` is the degrees between beams and `spacing` the metres between stations (by default,
    what suits the kind). `people` and `vehicles` stand near each station, and have left by the
    next. `dust` is the share of beams that stop in mid-air, and `wet` the share of all surfaces
    that return none.

    The walls' relief comes from a lattice that repeats: in a straight tunnel, the finest relief
    after 70 to 160 m and the coarsest after nine times that.
    """
    check_choice(kind, scanner)
    if not (0 <= dust < 1 and 0 <= wet < 1):
        raise InputError("dust and wet are shares: from 0 up to, but not including, 1")
    if not (stations > 0 and step > 0 and min(seed, people, vehicles) >= 0):
        raise InputError("stations and step must be above 0; seed, people and vehicles 0 or more")
    rng = np.random.default_rng([seed, *kind.encode()])
    layout = KINDS[kind](rng)
    if stations > SHORT_SURVEY and len(layout.route) == 2:
        layout.lengthen(FIRST_STATION + stations * (spacing or layout.spacing[1]), rng)
    rock = layout.rock(rng)
    if layout.bolt_pitch:
        drill_bolts(layout, rock)
    patches = WetPatches.drawn(wet, rng.spawn(1)[0])  # apart, so that wetness changes nothing else
    gaps = np.full(stations, spacing) if spacing else rng.uniform(*layout.spacing, stations)
    scans = []
    for distance in FIRST_STATION + gaps.cumsum() - gaps[0]:
        busy = with_visitors(layout, distance, people, vehicles, rng)
        points, pose = _scan(busy, rock, distance, scanner, step, dust, rng)
        scans.append(Station((patches.dry(points) - pose[:3, 3]) @ pose[:3, :3], pose))
    return scans


def check_choice(kind: str, scanner: str) -> None:
    for name, known in ((kind, KINDS), (scanner, SCANNERS)):
        if name not in known:
            raise InputError(f"cannot simulate {name!r}; choose from: {', '.join(known)}")


def _scan(
    layout: Layout,
    rock: Rock,
    distance: float,
    scanner: str,
    step: float,
    dust: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points in the site's frame, and the (4, 4) site_from_scan."""
    solids = layout.solids()
    walk = np.r_[0, np.linspace(-7, 7, HANDHELD_STOPS) if scanner == "handheld" else []]
    places = layout.along_route(distance + walk) + rng.uniform(-0.5, 0.5, (len(walk), 2))
    eyes = layout.bent(np.c_[places, rng.uniform(1.3, 1.8, len(walk))])
    tilt, noise = {"tripod": (0.03, 0.002), "spinning": (8, 0.015), "handheld": (2, 0.015)}[scanner]
    turn = Rotation.from_euler("ZYX", [rng.uniform(0, 360), *rng.normal(0, tilt, 2)], degrees=True)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn.as_matrix(), eyes[0]
    reach, clouds = HANDHELD_REACH if scanner == "handheld" else REACH, []
    for eye in eyes:
        rays = _beams(scanner, step, rng) @ pose[:3, :3].T
        ranges = cast(rock, solids, eye, rays, rng.random(len(rays)), reach)
        if layout.mesh_pitch:
            ranges = stop_at_mesh(layout, rock, eye, rays, ranges)
        rays, ranges = rays[ranges < reach], ranges[ranges < reach]
        ranges += rng.normal(0, noise, len(ranges))
        ranges *= np.where(rng.random(len(ranges)) < dust, rng.uniform(0.1, 1, len(ranges)), 1)
        clouds.append(eye + rays * ranges[:, None])
    return np.concatenate(clouds), pose


def _beams(scanner: str, step: float, rng: np.random.Generator) -> np.ndarray:
    """(R, 3) unit directions in the scanner's frame."""
    if scanner == "handheld":
        rays = rng.normal(size=(int(40_000 / step**2 / HANDHELD_STOPS), 3))
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)
    if scanner == "tripod":
        elevations = np.arange(-55, 90, step)
    else:
        elevations = np.linspace(-rng.uniform(15, 40), rng.uniform(5, 40), rng.choice([32, 64]))
    azimuth, elevation = np.radians(np.meshgrid(np.arange(0, 360, step), elevations)).reshape(2, -1)
    return np.c_[np.cos(azimuth), np.sin(azimuth), np.tan(elevation)] * np.cos(elevation)[:, None]
