"""The line along a tunnel, or the long way across any other site, on which sections are cut."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from ...data.rigid import move_points

STRAYS = 0.005  # the share of points at either end of a range that do not count
NARROW = 0.25  # width over length, below which a site is followed round its bend
SECTION = 0.05  # of the width
WALL = 0.01  # the least width, over the length, so that a lone wall has sections too
STRETCHES = 30
FEW = 50  # points, below which a stretch counts for less
UP = np.array([0.0, 0.0, 1.0])


def extent(values: np.ndarray) -> np.ndarray:
    """The (2, ...) low and high ends of (N, ...) values, leaving out strays."""
    return np.quantile(values, [STRAYS, 1 - STRAYS], axis=0)


def in_frame(points: np.ndarray, origin: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(N, 3) points along (3, 3) rows of axes, from a (3,) origin."""
    return move_points(np.c_[axes, -axes @ origin], points)


@dataclass(frozen=True)
class Route:
    """A level frame whose axes are along, across and up, and a centre line in it."""

    origin: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3) rows: along, across, up
    bend: Polynomial  # the centre line's offset across, by the distance along
    rise: Polynomial  # and its height
    width: float

    @classmethod
    def of(cls, points: np.ndarray) -> "Route":
        """From (N, 3) points that are spread evenly over the surface."""
        reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        points = points[reach <= 2 * extent(reach)[1]]
        origin = points.mean(axis=0)
        offsets = points - origin
        along = np.r_[np.linalg.eigh(np.cov(offsets[:, :2].T)).eigenvectors[:, -1], 0]
        along *= np.sign(max(along, key=abs))
        axes = np.array([along, np.cross(UP, along), UP])
        distance, across, height = axes @ offsets.T
        # Each stretch counts alike, or the dense one by the scanner would steer the whole line.
        stretch = np.digitize(distance, np.linspace(distance.min(), distance.max(), STRETCHES))
        weights = np.bincount(stretch).clip(FEW)[stretch] ** -0.5
        bend = Polynomial.fit(distance, across, 3, w=weights)
        rise = Polynomial.fit(distance, height, 1, w=weights)
        if np.std(across - bend(distance)) > NARROW * np.std(distance):
            bend = Polynomial([0.0])
        width = np.ptp(np.quantile(across - bend(distance), [0.05, 0.95]))  # without side passages
        return cls(origin, axes, bend, rise, float(max(width, WALL * np.ptp(distance))))

    @property
    def section(self) -> float:
        """How thick a cross-section is cut."""
        return SECTION * self.width

    def local(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) points as along, across and up."""
        return in_frame(points, self.origin, self.axes)

    def off_centre(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) how far (N, 3) points are beside the centre line, and above it."""
        distance, across, height = self.local(points).T
        return np.c_[across - self.bend(distance), height - self.rise(distance)]

    def in_section(self, points: np.ndarray, distance: float) -> np.ndarray:
        """(N,) whether (N, 3) points lie in the cross-section that far along."""
        centre, (ahead, *_) = self.square_at(distance)
        return np.abs(np.einsum("ni,i", points, ahead) - centre @ ahead) < self.section / 2

    def square_at(self, distance: float) -> tuple[np.ndarray, np.ndarray]:
        """The (3,) point of the centre line, and (3, 3) rows: ahead, to the right and up."""
        centre = np.array([distance, self.bend(distance), self.rise(distance)])
        ahead = np.array([1, self.bend.deriv()(distance), 0]) @ self.axes
        ahead /= np.linalg.norm(ahead)
        return self.origin + centre @ self.axes, np.array([ahead, np.cross(ahead, UP), UP])
