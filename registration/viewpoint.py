"""Where the scanner stood, and what it saw through from there."""

from dataclasses import dataclass

import numpy as np

from .compiled import helper, kernel

PIXELS = 256  # along a cube map's face: 0.45 degrees each at its centre
SEARCH_PIXELS = 48
MOST_HIDDEN = 0.06  # of a scan, seen from where it was really taken
NOTHING = np.float32(1e30)


@dataclass(frozen=True)
class RangeImage:
    eye: np.ndarray  # (3,)
    ranges: np.ndarray  # (6, PIXELS, PIXELS) the nearest return around each direction

    @classmethod
    def of(cls, points: np.ndarray, eye: np.ndarray, footprint: float) -> "RangeImage":
        """Each point blocks a ball of radius `footprint`, and at least the pixels next to it."""
        ranges = np.full((6, PIXELS, PIXELS), NOTHING)
        _draw(ranges, points - eye, footprint)
        return cls(eye, ranges)

    def sees_through(self, points: np.ndarray, normals: np.ndarray, margin: float) -> np.ndarray:
        """(N,) whether beams went on by more than `margin` behind the surface at each point."""
        return _sees_through(self.ranges, points - self.eye, normals, margin)


def find_viewpoint(
    points: np.ndarray, normals: np.ndarray, hints: list[np.ndarray], voxel: float
) -> np.ndarray | None:
    """The (3,) place from which none of the surface hides the rest, or None for a moving scanner.

    The first of `hints` that will do is taken as exact. Else the search starts from the last.
    """

    def hidden(eye: np.ndarray) -> float:
        return _hidden_share(points, normals, eye, 1.5 * voxel)

    eye, best = hints[-1], hidden(hints[-1])
    for hint in hints[:-1]:
        if hidden(hint) <= min(MOST_HIDDEN, 1.2 * best + 0.005):
            return hint
    for step in voxel * np.array([8, 4, 2, 1, 0.5]):
        for _ in range(6):
            trials = eye + step * np.r_[np.eye(3), -np.eye(3)]
            shares = [hidden(trial) for trial in trials]
            if min(shares) > 0.97 * best - 2e-4:
                break
            eye, best = trials[np.argmin(shares)], min(shares)
    return eye if best < MOST_HIDDEN else None


@helper
def _pixel(x: float, y: float, z: float, pixels: int) -> tuple[int, float, float]:
    """The cube's face that a direction meets, and where on it."""
    face, depth, u, v = 0, x, y, z
    if abs(y) > abs(depth):
        face, depth, u, v = 2, y, x, z
    if abs(z) > abs(depth):
        face, depth, u, v = 4, z, x, y
    scale = 0.4999 * pixels / (abs(depth) + 1e-30)
    return face + (depth < 0), pixels / 2 + u * scale, pixels / 2 + v * scale


@kernel
def _draw(ranges: np.ndarray, offsets: np.ndarray, footprint: float) -> None:
    for i in range(len(offsets)):
        x, y, z = offsets[i, 0], offsets[i, 1], offsets[i, 2]
        distance = np.float32(np.sqrt(x * x + y * y + z * z))
        face, u, v = _pixel(x, y, z, PIXELS)
        half = min(max(1.0, 0.6 * PIXELS * footprint / (distance + 1e-30)), PIXELS / 16)
        for row in range(int(max(u - half, 0.0)), min(int(u + half) + 1, PIXELS)):
            for column in range(int(max(v - half, 0.0)), min(int(v + half) + 1, PIXELS)):
                place = np.uint32(face), np.uint32(row), np.uint32(column)
                ranges[place] = min(ranges[place], distance)


@kernel
def _sees_through(
    ranges: np.ndarray, offsets: np.ndarray, normals: np.ndarray, margin: float
) -> np.ndarray:
    through = np.zeros(len(offsets), np.bool_)
    for i in range(len(offsets)):
        x, y, z = offsets[i, 0], offsets[i, 1], offsets[i, 2]
        distance = np.sqrt(x * x + y * y + z * z) + 1e-30
        face, u, v = _pixel(x, y, z, PIXELS)
        beyond = ranges[face, int(u), int(v)] - distance
        incidence = abs(x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]) / distance
        through[i] = beyond < NOTHING / 2 and beyond * incidence > margin + 2 * distance / PIXELS
    return through


@kernel
def _hidden_share(points: np.ndarray, normals: np.ndarray, eye: np.ndarray, margin: float) -> float:
    """The share of points that lie well behind the plane of another on nearly the same ray."""
    front = np.full(6 * SEARCH_PIXELS**2, -1, np.int32)
    pixels, squared = np.empty(len(points), np.int64), np.empty(len(points))
    for i in range(len(points)):
        x, y, z = points[i, 0] - eye[0], points[i, 1] - eye[1], points[i, 2] - eye[2]
        face, u, v = _pixel(x, y, z, SEARCH_PIXELS)
        pixel = pixels[i] = (face * SEARCH_PIXELS + int(u)) * SEARCH_PIXELS + int(v)
        squared[i] = x * x + y * y + z * z
        if front[pixel] < 0 or squared[i] < squared[front[pixel]]:
            front[pixel] = i
    hidden = 0
    for i in range(len(points)):
        f, height, eye_height = front[pixels[i]], 0.0, 0.0
        for k in range(3):
            height += (points[i, k] - points[f, k]) * normals[f, k]
            eye_height += (eye[k] - points[f, k]) * normals[f, k]
        hidden += height * eye_height < 0 and abs(height) > margin
    return hidden / max(len(points), 1)
