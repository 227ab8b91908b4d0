"""One scan from one place: the beams, what they hit, and what the scanner makes of it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from .carrier import Carrier
from .finish import Finish
from .instrument import Instrument
from .layout import REACH, Layout
from .response import Response
from .rock import Rock
from .scene import trace
from .support import stop_at_mesh
from .surface import shade

# Standard deviations of the tilt in degrees, and of the ranges in metres.
TILT_AND_NOISE = {"tripod": (0.03, 0.002), "spinning": (8, 0.015), "handheld": (2, 0.015)}
SCANNERS = tuple(TILT_AND_NOISE)
HANDHELD_REACH = 14.0
HANDHELD_STOPS = 16
WIRE_TONE, DUST_TONE = -0.7, -2.5  # the log of the share of a beam that each sends back


@dataclass(frozen=True)
class Scanner:
    kind: str
    step: float  # degrees between beams
    dust: float
    carrier: Carrier | None
    instrument: Instrument | None  # None for one without errors
    response: Response

    def scan(
        self, layout: Layout, rock: Rock, finish: Finish, distance: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(N, 3) points in the site's frame, (N,) intensities, and (4, 4) site_from_scan."""
        eyes, pose = self._set_up(layout, distance, rng)
        solids, rock = layout.solids().within(2 * REACH, eyes[0]), _around(rock, eyes[0])
        reach = HANDHELD_REACH if self.kind == "handheld" else REACH
        clouds, intensities = [], []
        for eye in eyes:
            seen = solids.joined(self.carrier.solids(pose, eye)) if self.carrier else solids
            seen = seen.within(reach, eye)
            beams = _beams(self.kind, self.step, rng)
            rays = beams @ pose[:3, :3].T
            ranges, struck = trace(rock, seen, eye, rays, rng.random(len(rays)), reach)
            tones, cosines = shade(rock, seen, finish, eye, rays, ranges, struck)
            if self.instrument:
                ranges = self.instrument.mixed_at_edges(rock, seen, eye, rays, ranges, reach)
            if layout.mesh_pitch:
                behind, ranges = ranges, stop_at_mesh(layout, rock, eye, rays, ranges)
                tones[ranges < behind] = finish.walls + WIRE_TONE
            back = ranges < reach
            rays, ranges, tones = rays[back], ranges[back], tones[back]
            ranges += rng.normal(0, TILT_AND_NOISE[self.kind][1], count := len(ranges))
            dusty = rng.random(count) < self.dust
            ranges *= np.where(dusty, rng.uniform(0.1, 1, count), 1)
            tones[dusty] = finish.walls + DUST_TONE
            intensities.append(self.response.recorded(tones, cosines[back], ranges, beams[back, 2]))
            offsets = rays * ranges[:, None]
            if self.instrument:
                offsets = self.instrument.measured(offsets @ pose[:3, :3]) @ pose[:3, :3].T
            clouds.append(eye + offsets)
        points = np.concatenate(clouds)
        points = self.instrument.warped(points) if self.instrument else points
        return points, np.concatenate(intensities), pose

    def _set_up(
        self, layout: Layout, distance: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (E, 3) places that beams leave from, and the (4, 4) site_from_scan."""
        walk = np.r_[0, np.linspace(-7, 7, HANDHELD_STOPS) if self.kind == "handheld" else []]
        places = layout.along_route(distance + walk) + rng.uniform(-0.5, 0.5, (len(walk), 2))
        heights = rng.uniform(1.3, 1.8, len(walk))
        angles = np.r_[rng.uniform(0, 360), rng.normal(0, TILT_AND_NOISE[self.kind][0], 2)]
        turn = Rotation.from_euler("ZYX", angles, degrees=True)
        if self.carrier:
            heights[:], turn = self.carrier.height, self.carrier.turn(layout, distance)
        eyes = layout.bent(np.c_[places, heights + layout.upright * (distance + walk)])
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = turn.as_matrix(), eyes[0]
        return eyes, pose


def _around(rock: Rock, eye: np.ndarray) -> Rock:
    """Without what is out of reach, so that a scan costs no more in a long tunnel."""
    passages, (_, coats, squeezes, _) = rock.passages, rock.works
    near = np.abs(passages[:, 0] - eye[0]) - passages[:, 4] - passages[:, 5] < 1.5 * REACH
    near[0] = True
    works = rock.works._replace(
        coats=coats[(coats[:, 0] < eye[0] + 1.5 * REACH) & (coats[:, 1] > eye[0] - 1.5 * REACH)],
        squeezes=squeezes[np.abs(squeezes[:, 0] - eye[0]) - squeezes[:, 1] < 1.5 * REACH],
    )
    return rock._replace(passages=passages[near], works=works)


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
