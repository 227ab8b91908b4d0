"""Range scans of one object, which is drawn about a metre across and scaled afterwards."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...datasets.site import Limits
from ...kernel_cache import UNCOUNTED
from ..inlining import inlined
from ..instrument import warp
from ..rock import smooth_noise
from .capture import Capture, Scoring, log_uniform
from .casting import Beams
from .noise import compiled, correlated, draw_lattice
from .parts import BALL, BOX, CYLINDER, NOTHING, along_axes, distance, joined, parts, rods

RADIUS = 1.3  # of a sphere that holds any object as it is drawn
TOUCH, MOST_STEPS = 1e-4, 100
POINTS = (24_000, 58_000)  # before any are lost


class Body(NamedTuple):
    added: np.ndarray  # (S,) of PART
    removed: np.ndarray  # (R,) of PART: holes, and cuts that leave flat faces
    blend: float  # the width of the fillets between parts
    relief: np.ndarray  # (K, 2) the length and the RMS height of each scale
    lattice: np.ndarray


def scan_object(rng: Generator, scans: int) -> Capture:
    body = (_figure, _figure, _lump, _machined)[rng.integers(4)](rng)
    size, standoff, noise = (
        log_uniform(rng, 0.1, 1),
        rng.uniform(5, 12),
        log_uniform(rng, 2e-4, 1e-3),
    )
    turns = [Rotation.random(rng=rng)]
    while len(turns) < scans:  # each looks 30 to 100 degrees from an earlier one, with any roll
        roll, swing, spin = rng.uniform((0, 30, 0), (360, 100, 360))
        aside = Rotation.from_euler("XYX", [roll, swing, spin], degrees=True)
        turns.append(turns[rng.integers(len(turns))] * aside)
    clouds = [_range_scan(body, turn, standoff, noise, rng) for turn in turns]
    scale, made = size / np.ptp(np.concatenate(clouds), axis=0).max(), []
    for points, turn in zip(clouds, turns, strict=True):
        pose = np.eye(4)
        pose[:3, :3] = turn.as_matrix()[:, [2, 1, 0]] * (1, 1, -1)  # z points at the scanner
        pose[:3, 3] = scale * points.mean(axis=0) + rng.normal(0, 0.1 * size, 3)
        made.append((scale * points, pose))
    fine, coarse = (round(share * size, 4) for share in (0.015, 0.03))
    return Capture(made, Scoring(Limits(2.0, fine), (fine, coarse), fine))


def _range_scan(
    body: Body, turn: Rotation, standoff: float, noise: float, rng: Generator
) -> np.ndarray:
    """(N, 3) points as a scanner sees them that looks along the turn's x."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn.as_matrix(), turn.apply([-standoff, 0, 0])
    angles, step = np.linspace(-RADIUS / standoff, RADIUS / standoff, 80, retstep=True)
    reach = standoff + RADIUS
    preview = _march(body, pose[:3, 3].copy(), Beams.grid(pose, angles, angles).rays, reach) < reach
    fine = step * np.sqrt(preview.sum() / rng.uniform(*POINTS))
    spans = (angles[preview.any(axis=axis)] for axis in (0, 1))
    beams = Beams.grid(pose, *(np.arange(s[0] - 2 * step, s[-1] + 2 * step, fine) for s in spans))
    ranges = _march(body, pose[:3, 3].copy(), beams.rays, reach)
    steepest = np.radians(rng.normal(rng.uniform(68, 80), 2, ranges.shape))
    kept = (ranges < reach) & (beams.incidence(ranges) < steepest)
    points = beams.points(ranges, kept)
    errors = rng.normal(size=len(points)) + 0.7 * correlated(points, 0.03, rng)
    points += noise * errors[:, None] * beams.rays[kept]
    return warp(points, rng.uniform(2e-4, 1e-3), (0.8, 2.5), rng)


def _blobs(
    rng: Generator, count: int | np.integer, spread: float, sizes: tuple[float, float]
) -> np.ndarray:
    axes = Rotation.random(count, rng=rng).as_matrix()
    centres = rng.uniform(-spread, spread, (count, 3))
    return parts(BALL, centres, rng.uniform(*sizes, (count, 3)), axes=axes)


def _sculpted(rng: Generator, added: np.ndarray, blend: float, lumps: float) -> Body:
    """With relief at three scales, a few hollows and often a flat base.

    `lumps` is the greatest ratio of height to length in the coarsest relief.
    """
    base = parts(BOX, (0, 0, -1.5 - rng.uniform(0.12, 0.3)), 3.0)
    hollows = _blobs(rng, 3, 0.3, (0.08, 0.25))[: rng.integers(4)]
    lengths = rng.uniform((0.12, 0.04, 0.012), (0.25, 0.08, 0.03))
    relief = np.c_[lengths, lengths * rng.uniform(0.15, 1, 3) * (lumps, 0.1, 0.1)]
    removed = joined(hollows, base if rng.random() < 0.5 else NOTHING)
    return Body(added, removed, blend, relief, draw_lattice(rng))


def _figure(rng: Generator) -> Body:
    pieces = [_blobs(rng, rng.integers(2, 6), 0.18, (0.18, 0.55))]
    for _ in range(rng.integers(3, 8)):
        heading, radius = rng.normal(size=3), rng.uniform(0.035, 0.1)
        joint = 0.12 * heading / np.linalg.norm(heading)
        for length in rng.uniform(0.12, 0.24, rng.integers(1, 4)):
            heading /= np.linalg.norm(heading)
            start, joint = joint, joint + length * heading
            pieces.append(rods(start - radius * heading, joint, radius, rounding=radius))
            heading, radius = heading + rng.normal(0, 0.6, 3), radius * rng.uniform(0.65, 1)
        tip = _blobs(rng, 1, 0, (radius, 4.5 * radius))
        tip["centre"] = joint
        pieces.append(tip)
    return _sculpted(rng, joined(*pieces), rng.uniform(0.03, 0.1), 0.05)


def _lump(rng: Generator) -> Body:
    blobs = joined(
        _blobs(rng, 1, 0, (0.4, 0.7)), _blobs(rng, rng.integers(4, 12), 0.25, (0.1, 0.5))
    )
    return _sculpted(rng, blobs, rng.uniform(0.03, 0.14), 0.12)


def _machined(rng: Generator) -> Body:
    """Blocks and bosses, mostly square to one another, with bores and slots."""
    size, rounding = rng.uniform((0.5, 0.3, 0.15), (0.9, 0.6, 0.45)), log_uniform(rng, 0.004, 0.05)

    def feature(widths: tuple[float, float], lengths: tuple[float, float]) -> np.ndarray:
        axes = np.roll(np.eye(3), rng.integers(3), axis=0)
        if rng.random() < 0.25:
            axes = axes @ Rotation.from_euler("y", rng.uniform(0, np.pi)).as_matrix()
        centre = rng.uniform(-0.5, 0.5, 3) * size
        extent = (*rng.uniform(*widths, 2), rng.uniform(*lengths))
        shape = int(rng.choice([BOX, CYLINDER]))
        return parts(shape, centre, extent, axes=axes, rounding=rounding)

    bosses = [feature((0.08, 0.35), (0.1, 0.6)) for _ in range(rng.integers(4, 10))]
    bores = [feature((0.05, 0.18), (0.2, 0.9)) for _ in range(rng.integers(2, 8))]
    added = joined(parts(BOX, (0, 0, 0), size, rounding=rounding), *bosses)
    relief = np.array([[0.02, rng.uniform(0, 4e-4)]])
    return Body(added, joined(*bores), log_uniform(rng, 0.005, 0.05), relief, draw_lattice(rng))


@compiled
def _march(body: Body, eye: np.ndarray, rays: np.ndarray, reach: float) -> np.ndarray:
    """(E, A) ranges along (E, A, 3) rays, `reach` for no return."""
    ranges = np.full((len(rays), rays.shape[1]), reach)
    for e in range(ranges.shape[0]):
        for a in range(ranges.shape[1]):
            x, y, z, at = rays[e, a, 0], rays[e, a, 1], rays[e, a, 2], reach - 2 * RADIUS
            for _ in range(MOST_STEPS):
                gap = _gap(body, eye[0] + at * x, eye[1] + at * y, eye[2] + at * z)
                at += gap
                if abs(gap) < TOUCH or at >= reach:
                    ranges[e, a] = min(at, reach)
                    break
    return ranges


@njit(fastmath=True, **UNCOUNTED)
def _gap(body: Body, x: float, y: float, z: float) -> float:
    gap = 1e3
    for s in range(len(body.added)):
        gap = _blended(gap, _to_part(body.added[s], x, y, z), body.blend)
    highest = 0.0
    for k in range(len(body.relief)):
        highest += 3 * body.relief[k, 1]
    if gap > 2 * highest + 0.01:  # too far off for the relief to matter
        return gap - highest
    for k in range(len(body.relief)):
        u, v, w = x / body.relief[k, 0], y / body.relief[k, 0], z / body.relief[k, 0]
        gap += body.relief[k, 1] * smooth_noise(body.lattice, u, v, w)
    for s in range(len(body.removed)):
        gap = -_blended(-gap, _to_part(body.removed[s], x, y, z), body.blend / 3)
    return gap


@inlined
def _to_part(part: Any, x: float, y: float, z: float) -> float:
    u, v, w = along_axes(part, x - part.centre[0], y - part.centre[1], z - part.centre[2])
    return distance(part, u, v, w)


@inlined
def _blended(first: float, second: float, width: float) -> float:
    """The lesser of two distances, with the corner between them rounded."""
    return min(first, second) - max(width - abs(first - second), 0.0) ** 2 / (4 * width)
