"""Fragments of a room, each fused from a short sweep of a handheld depth camera."""

from itertools import count

import numpy as np
from numpy.random import Generator

from ...datasets.site import Limits
from ..instrument import warp
from .capture import Capture, Scoring, direction, log_uniform, looking_at, pose_at, voxel_means
from .casting import Beams, Scenery
from .noise import correlated, draw_lattice
from .parts import clearance
from .room import Room, draw_room

HALF_VIEW = np.radians([58, 45]) / 2
NEAREST, FARTHEST = 0.5, 3.5
FRAMES = 8
LEAST_FILLED = 0.6  # of the picture, for a view to be worth taking
CAMERA_AXES = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])  # z ahead
SCORING = Scoring(Limits(3.0, 0.1), (0.025, 0.05), 0.05)


def scan_room(rng: Generator, scans: int) -> Capture:
    room = draw_room(rng)
    scenery = Scenery(room.parts, draw_lattice(rng))
    voxel, noise = log_uniform(rng, 0.006, 0.025), log_uniform(rng, 4e-4, 1.5e-3)
    sight = room.sights[rng.integers(len(room.sights))]
    views = [_choose_view(room, scenery, sight, rng) for _ in range(scans)]
    return Capture([_fragment(scenery, view, voxel, noise, rng) for view in views], SCORING)


def _picture(pose: np.ndarray, step: float) -> Beams:
    return Beams.grid(pose, *(np.arange(-half, half, step) for half in HALF_VIEW))


def _choose_view(room: Room, scenery: Scenery, sight: np.ndarray, rng: Generator) -> np.ndarray:
    """A (4, 4) pose clear of the furniture that looks near a (3,) sight, or farther if none can."""
    inward = np.arctan2(-sight[1], -sight[0])
    for tries in count():
        ease = 1 + tries / 50
        target = sight + rng.normal(0, (0.5, 0.5, 0.2)) * ease + (0, 0, 0.15)
        eye = target + direction(rng.normal(inward, 0.6 * ease)) * rng.uniform(1, 2.6)
        eye[2] = rng.uniform(1.0, 1.85)
        if (np.abs(eye[:2]) < room.size[:2] / 2).all() and clearance(room.parts, eye) > 0.35 / ease:
            pose = looking_at(target, eye, rng.normal(0, rng.choice([0.08, 0.08, 0.5])))
            ranges, _ = scenery.cast(_picture(pose, 0.05), FARTHEST, rng)
            if np.mean((ranges > 2 * NEAREST) & (ranges < FARTHEST)) > LEAST_FILLED / ease:
                break
    return pose


def _fragment(
    scenery: Scenery, middle: np.ndarray, voxel: float, noise: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The points of a sweep through a pose, and its first camera. `noise` is metres at 1 m."""
    walk, turn = rng.normal(0, (0.1, 0.2, 0.08)), rng.normal(0, (0.45, 0.22, 0.1))
    poses = [
        middle @ pose_at(share * walk, *share * turn + rng.normal(0, 0.02, 3))
        for share in np.linspace(-0.5, 0.5, FRAMES)
    ]
    steepest, seen = np.radians(rng.uniform(72, 84)), []
    for pose in poses:
        beams = _picture(pose, min(voxel / 1.5, 0.007))
        ranges, _ = scenery.cast(beams, FARTHEST, rng)
        kept = (ranges > NEAREST) & (ranges < FARTHEST) & (beams.incidence(ranges) < steepest)
        seen.append(beams.points(ranges, kept))
    # Fusing averages the frames' own noise away, and leaves one surface with ripples in it.
    first = poses[0] @ CAMERA_AXES
    points = voxel_means(np.concatenate(seen), voxel, first)
    points = points[correlated(points, rng.uniform(0.15, 0.4), rng) < rng.uniform(1.4, 3)]  # holes
    offsets = points - middle[:3, 3]
    ripples = sum(
        correlated(points, length, rng) for length in rng.uniform((0.02, 0.1), (0.06, 0.3))
    )
    ripples = 0.7 * ripples + rng.normal(0, 0.2, len(points))
    points += offsets * (noise * np.linalg.norm(offsets, axis=1) * ripples)[:, None]
    return warp(points, rng.uniform(0.002, 0.005), (2.0, 6.0), rng), first
