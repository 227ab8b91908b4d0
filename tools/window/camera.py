"""An orthographic camera on a turntable: lengths can be compared, and up stays up."""

from dataclasses import dataclass, field

import numpy as np

from ..viewing.route import extent

RADIANS_A_PIXEL = 0.006
ZOOM_A_NOTCH = 1.2
MARGIN = 1.25


@dataclass
class Camera:
    size: tuple[int, int]  # the window's width and height in pixels
    centre: np.ndarray = field(default_factory=lambda: np.zeros(3))
    heading: float = 0.0  # radians anticlockwise from looking along y
    dip: float = 0.0  # radians below the horizon
    pixel: float = 1.0  # the length that one pixel covers

    @property
    def axes(self) -> np.ndarray:
        """(3, 3) rows: to the right, up the screen and towards the viewer."""
        right = np.array([np.cos(self.heading), np.sin(self.heading), 0])
        up = np.cos(self.dip) * np.array([0, 0, 1]) + np.sin(self.dip) * np.cross([0, 0, 1], right)
        return np.array([right, up, np.cross(right, up)])

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) points as pixels from the left, from the top, and towards the viewer."""
        seen = (points - self.centre) @ self.axes.T / self.pixel
        return seen * [1, -1, 1] + np.r_[self.size, 0] / 2

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `project`."""
        seen = (pixels - np.r_[self.size, 0] / 2) * [1, -1, 1]
        return self.centre + self.pixel * seen @ self.axes

    def face(self, right: np.ndarray, degrees_down: float, points: np.ndarray) -> None:
        """Look with the level (3,) direction `right` across the screen, at (N, 3) points."""
        self.heading, self.dip = np.arctan2(right[1], right[0]), np.radians(degrees_down)
        if len(points) > 1:
            box = extent(points @ self.axes.T)
            self.centre = box.mean(axis=0) @ self.axes
            self.pixel = MARGIN * (np.ptp(box, axis=0)[:2] / self.size).max() or self.pixel

    def turn(self, drag: np.ndarray) -> None:
        self.heading -= RADIANS_A_PIXEL * drag[0]
        self.dip = np.clip(self.dip + RADIANS_A_PIXEL * drag[1], -np.pi / 2, np.pi / 2)

    def pan(self, drag: np.ndarray) -> None:
        self.centre = self.unproject(np.r_[np.divide(self.size, 2) - drag, 0])

    def zoom(self, notches: float, cursor: np.ndarray) -> None:
        """What is under the (2,) `cursor` stays there."""
        kept, factor = self.unproject(np.r_[cursor, 0]), ZOOM_A_NOTCH**-notches
        self.centre, self.pixel = kept + factor * (self.centre - kept), factor * self.pixel
