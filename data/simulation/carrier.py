"""What carries a scanner, and so stands at the same place in every scan."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from .layout import Layout
from .scene import CYLINDER, Solids

CARRIERS = ("trolley", "vehicle", "operator")
STEERING = 3.0  # degrees by which its heading strays from the route's


@dataclass(frozen=True)
class Carrier:
    body: Solids  # about the scanner, with x forward and z up
    height: float  # of the scanner above the floor
    mount: Rotation  # from the scanner's frame to the body's
    rng: np.random.Generator

    @classmethod
    def drawn(cls, kind: str, tilt: float, rng: np.random.Generator) -> "Carrier":
        """`tilt` is the standard deviation of the scanner's on its mount, in degrees."""
        parts, height = Layout(np.zeros((2, 2)), (0, 0)), rng.uniform(1.5, 1.9)
        if kind == "vehicle":  # the scanner stands on a mast over its bonnet
            length, width, roof = rng.uniform((3.5, 1.5, 1.4), (5.5, 2.0, 1.7))
            height = roof + rng.uniform(0.3, 0.5)
            parts.put((0.6 - length / 2, 0, 0.65), (length, width, 0.7))
            parts.put((-1.9, 0, (1 + roof) / 2), (1.6, width - 0.1, roof - 1))
        else:
            behind = rng.uniform(0.6, 1.0) + 0.7 * (kind == "trolley")
            aside, tall = rng.uniform((-0.4, 1.6), (0.4, 1.9))
            parts.put((-behind, aside, tall / 2 - 0.12), (0.3, 0.5, tall - 0.24), CYLINDER)
            parts.put((-behind, aside, tall - 0.12), (0.22, 0.2, 0.24), CYLINDER)
        if kind == "trolley":
            parts.put((-0.1, 0, 0.35), (*rng.uniform((1.0, 0.8), (1.8, 1.6)), 0.3))
            parts.put((-0.7, 0, 0.9), rng.uniform((0.2, 0.4, 0.7), (0.4, 0.7, 0.9)))  # a console
        body = parts.solids()
        angles = np.r_[rng.uniform(0, 360), rng.normal(0, tilt, 2)]
        mount = Rotation.from_euler("ZYX", angles, degrees=True)
        return cls(body._replace(centres=body.centres - (0, 0, height)), height, mount, rng)

    def turn(self, site: Layout, distance: float) -> Rotation:
        """The scanner's attitude in the site, at a distance along the route."""
        back, front = site.bent(np.c_[site.along_route(distance + np.array([-1, 1])), [0, 0]])
        heading = np.arctan2(*(front - back)[1::-1]) + np.radians(self.rng.normal(0, STEERING))
        return Rotation.from_euler("Z", heading) * self.mount

    def solids(self, site_from_scan: np.ndarray, eye: np.ndarray) -> Solids:
        site_from_body = np.eye(4)
        site_from_body[:3] = np.c_[site_from_scan[:3, :3] @ self.mount.as_matrix().T, eye]
        return self.body.moved(site_from_body)
