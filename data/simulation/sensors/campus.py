"""A large map merged from many lidar positions, and a robot's small scans inside it."""

import numpy as np
from numpy.random import Generator

from ...datasets.site import Limits
from ...rigid import move_points
from ..instrument import warp
from .capture import Capture, Scoring, level_frame, log_uniform, pose_at, voxel_means
from .casting import Beams, Scenery
from .parts import clearance
from .town import Town, draw_town

MOST_POSITIONS, MAP_REACH = 150, 50.0
NEAREST = 1.0  # metres; a robot masks what is nearer, which would be itself
SCORING = Scoring(Limits(1.0, 0.3), (0.5, 1.0), 0.5, onto_first=True)


def scan_campus(rng: Generator, scans: int) -> Capture:
    """The first scan is the map."""
    size = rng.uniform(100, 300)
    town = draw_town(rng, size, rng.uniform(45, 70), rng.uniform(0.5, 0.9), 4)
    roads = [town.roads[n] for n in rng.permutation(len(town.roads))]
    route = np.concatenate([road[::2] for road in roads])[:MOST_POSITIONS]
    made = [_map(town.on_a_day(rng, 0, 0), route, size, rng)]
    later = town.on_a_day(rng, rng.uniform(0, 0.03), rng.uniform(0, 0.03), rng.uniform(0.4, 1))
    inner = route[np.abs(route[:, :2]).max(axis=1).argsort()[: len(route) // 2]]
    made += [
        _robot_scan(later, _clear_place(town, later, inner, rng), rng) for _ in range(1, scans)
    ]
    return Capture(made, SCORING)


def _sweep(
    scenery: Scenery,
    pose: np.ndarray,
    degrees: np.ndarray,
    pulses: int,
    reach: float,
    rng: Generator,
) -> np.ndarray:
    """(N, 3) points from one turn of a lidar, with `pulses` on each line of elevation."""
    azimuths = np.linspace(-np.pi, np.pi, pulses, endpoint=False)
    beams = Beams.grid(pose, azimuths, np.radians(degrees))
    ranges, _ = scenery.cast(beams, reach, rng)
    kept = (ranges > NEAREST) & (ranges < reach)
    return beams.points(ranges + rng.normal(0, 0.015, ranges.shape), kept)


def _map(
    scenery: Scenery, route: np.ndarray, size: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    # Lines crowd towards the horizon, to fill the far ground as a moving lidar does.
    shares = np.linspace(-1, 1, 56)
    degrees = 40 * shares * (0.25 + 0.75 * shares**2) - 2
    layering, clouds = rng.uniform(0.01, 0.05), []
    for place in route:
        eye = place + rng.uniform((-1, -1, 1.8), (1, 1, 2.2))
        pose = pose_at(eye, rng.uniform(0, 2 * np.pi), *rng.normal(0, 0.03, 2))
        believed = pose @ pose_at(rng.normal(0, layering, 3), *rng.normal(0, layering / 30, 3))
        points = _sweep(scenery, pose, degrees, 300, MAP_REACH, rng)
        clouds.append(move_points(believed @ np.linalg.inv(pose), points))
    points = np.concatenate(clouds)
    points = points[np.abs(points[:, :2]).max(axis=1) < size / 2]
    frame = level_frame(points, rng)
    points = voxel_means(points, log_uniform(rng, 0.15, 0.45), frame)
    return warp(points, rng.uniform(0.01, 0.04), (80, 250), rng), frame


def _clear_place(town: Town, scenery: Scenery, route: np.ndarray, rng: Generator) -> np.ndarray:
    """A (3,) place for a robot's lidar, by a (P, 3) route and outside every car and wall."""
    solid = scenery.parts[scenery.parts["opacity"] == 0]
    while True:
        eye = town.ground.at(*rng.choice(route)[:2] + rng.uniform(-2, 2, 2))
        eye[2] += rng.uniform(0.6, 1.8)
        if clearance(solid, eye) > NEAREST:
            return eye


def _robot_scan(scenery: Scenery, eye: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """One sweep, or a few from a metre or two of driving, in the frame of the first."""
    lines, (below, above) = rng.choice([16, 32, 64]), rng.uniform((15, 10), (30, 35))
    degrees, pulses = np.linspace(-below, above, lines), int(rng.integers(900, 1800))
    poses = [pose_at(eye, rng.uniform(0, 2 * np.pi), *rng.normal(0, 0.03, 2))]
    for _ in range(rng.choice([0, 0, 3])):
        poses.append(poses[-1] @ pose_at(np.array([0.4, 0, 0]), *rng.normal(0, 0.015, 3)))
    reach = rng.uniform(15, 40)
    clouds = [_sweep(scenery, pose, degrees, pulses, reach, rng) for pose in poses]
    return np.concatenate(clouds), poses[0]
