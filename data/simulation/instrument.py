"""The errors of one real scanner, which averaging over many points does not remove."""

from dataclasses import dataclass

import numpy as np

from .rock import Rock
from .scene import Solids, cast

ARC_SECOND = np.radians(1 / 3600)
# Standard deviations between instruments of the range offset (metres), the range scale and each
# axis error (radians); half a beam's width (radians); and a map's warp (metres).
SIZES = {
    "tripod": (0.001, 20e-6, 20 * ARC_SECOND, 0.0005, 0.0),
    "spinning": (0.008, 300e-6, 180 * ARC_SECOND, 0.0015, 0.0),
    "handheld": (0.008, 300e-6, 180 * ARC_SECOND, 0.0015, 0.01),
}
PROBED = 0.1  # the share of beams that are tried for an edge, each over as much more width
LEAST_STEP, GREATEST_STEP = 0.05, 2.0  # metres; echoes from further apart are told apart
WARP_WAVELENGTHS = (25.0, 70.0)


@dataclass(frozen=True)
class Instrument:
    range_offset: float
    range_scale: float
    collimation: float  # the beam is not square to the axis that it turns about
    trunnion: float  # that axis is not square to the vertical one
    vertical_index: float  # elevations are counted from the wrong zero
    two_faces: bool  # its mirror sweeps over the zenith, so half the scan is taken backwards
    half_beam: float
    warp: float
    rng: np.random.Generator

    @classmethod
    def drawn(cls, scanner: str, rng: np.random.Generator) -> "Instrument":
        offset, scale, angle, half_beam, warp = SIZES[scanner]
        offset, scale, collimation, trunnion, index = rng.normal(0, (offset, scale, *[angle] * 3))
        two_faces = scanner == "tripod" and rng.random() < 0.7
        return cls(offset, scale, collimation, trunnion, index, two_faces, half_beam, warp, rng)

    def measured(self, points: np.ndarray) -> np.ndarray:
        """What it reports for (N, 3) points in its own frame, to first order in the angles."""
        ranges = np.linalg.norm(points, axis=1, keepdims=True)
        rays, azimuth = points / ranges, np.arctan2(points[:, 1], points[:, 0])
        sideways = np.c_[-np.sin(azimuth), np.cos(azimuth), 0 * azimuth]
        swing = (self.collimation + self.trunnion * rays[:, 2:]) * sideways
        swing += self.vertical_index * np.cross(rays, sideways)
        if self.two_faces:
            swing[azimuth < 0] *= -1
        return (rays + swing) * (ranges * (1 + self.range_scale) + self.range_offset)

    def mixed_at_edges(
        self,
        rock: Rock,
        solids: Solids,
        eye: np.ndarray,
        rays: np.ndarray,
        ranges: np.ndarray,
        reach: float,
    ) -> np.ndarray:
        """The (R,) ranges, with a beam that straddles an edge ending between its two surfaces."""
        rows = np.flatnonzero((self.rng.random(len(rays)) < PROBED) & (ranges < reach))
        aside = np.cross(rays[rows], self.rng.normal(size=(len(rows), 3)))
        aside *= self.half_beam / PROBED / np.linalg.norm(aside, axis=1, keepdims=True)
        rims = np.r_[rays[rows] + aside, rays[rows] - aside]
        rims /= np.linalg.norm(rims, axis=1, keepdims=True)
        reached = cast(rock, solids, eye, rims, self.rng.random(len(rims)), reach)
        steps = reached.reshape(2, -1) - ranges[rows]
        small, large = np.take_along_axis(steps, np.abs(steps).argsort(axis=0), axis=0)
        # A slanting surface steps as much to one side as to the other; an edge does not.
        edge = (np.abs(large) > LEAST_STEP + 3 * np.abs(small)) & (np.abs(large) < GREATEST_STEP)
        mixed = ranges.copy()
        mixed[rows] += edge * large * self.rng.random(len(rows))
        return mixed

    def warped(self, points: np.ndarray) -> np.ndarray:
        """A map's (N, 3) points, bent slowly by drift, with no rigid motion on the whole."""
        return warp(points, self.warp, WARP_WAVELENGTHS, self.rng)


def warp(
    points: np.ndarray, size: float, wavelengths: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """(N, 3) points bent by six waves of about `size` along each axis, less their rigid part."""
    if not (size and len(points)):
        return points
    offsets, directions = points - points.mean(axis=0), rng.normal(size=(3, 6))
    wavenumbers = 2 * np.pi / rng.uniform(*wavelengths, 6)
    waves = directions * wavenumbers / np.linalg.norm(directions, axis=0)
    phases = offsets @ waves + rng.uniform(0, 2 * np.pi, 6)
    drift = np.sin(phases) @ rng.normal(0, size, (6, 3))
    drift -= drift.mean(axis=0)
    inertia = np.sum(offsets**2) * np.eye(3) - offsets.T @ offsets
    turn = np.linalg.lstsq(inertia, np.cross(offsets, drift).sum(axis=0))[0]
    return points + drift - np.cross(turn, offsets)
