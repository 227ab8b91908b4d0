"""What can be seen from one place: the space a scanner saw through, and what hides what."""

from dataclasses import dataclass

import numpy as np

from ...backbones.ops.compiled import helper, kernel
from .voxels import sample

PIXELS = 256  # along a cube map's face: 0.45 degrees each at its centre
SEARCH_PIXELS = 64
DISC = 0.3  # voxels; small, so that it seldom overhangs an edge
NOTHING = np.float32(1e30)


@dataclass(frozen=True)
class RangeImage:
    sensor: np.ndarray  # (3,)
    ranges: np.ndarray  # (6, PIXELS, PIXELS) the nearest return around each direction

    @classmethod
    def of(cls, points: np.ndarray, sensor: np.ndarray, footprint: float) -> "RangeImage":
        """Each point blocks a ball of radius `footprint`, and at least the pixels next to it."""
        ranges = np.full((6, PIXELS, PIXELS), NOTHING)
        _draw(ranges, points, sensor, footprint)
        return cls(sensor, ranges)

    def sees_through(self, points: np.ndarray, normals: np.ndarray, margin: float) -> np.ndarray:
        """(N,) whether beams went on by more than `margin` behind the surface at each point."""
        through = np.empty(len(points), bool)
        _sees_through(self.ranges, points, normals, self.sensor, margin, through)
        return through


def hidden_share(
    points: np.ndarray, normals: np.ndarray, sensor: np.ndarray, voxel: float
) -> float:
    """How much of a surface the rest of it hides from `sensor`: next to none from its scanner."""
    rays = sample(points, 2000) - sensor
    heads = np.full((6, SEARCH_PIXELS, SEARCH_PIXELS), -1, np.int32)  # a linked list a pixel
    links, hidden = np.empty(len(rays), np.int32), np.zeros(len(rays), bool)
    _mark_hidden(rays, points, normals, sensor, voxel, heads, links, hidden)
    return np.count_nonzero(hidden) / max(len(rays), 1)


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
def _draw(ranges: np.ndarray, points: np.ndarray, sensor: np.ndarray, footprint: float) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0] - sensor[0], points[i, 1] - sensor[1], points[i, 2] - sensor[2]
        length = np.sqrt(x * x + y * y + z * z) + 1e-30
        distance = np.float32(length)
        face, u, v = _pixel(x, y, z, PIXELS)
        half = min(max(1.0, 0.6 * PIXELS * footprint / length), PIXELS / 16)
        for row in range(int(max(u - half, 0.0)), min(int(u + half) + 1, PIXELS)):
            for column in range(int(max(v - half, 0.0)), min(int(v + half) + 1, PIXELS)):
                place = np.uint32(face), np.uint32(row), np.uint32(column)
                ranges[place] = min(ranges[place], distance)


@kernel
def _sees_through(
    ranges: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    sensor: np.ndarray,
    margin: float,
    through: np.ndarray,
) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0] - sensor[0], points[i, 1] - sensor[1], points[i, 2] - sensor[2]
        distance = np.sqrt(x * x + y * y + z * z) + 1e-30
        face, u, v = _pixel(x, y, z, PIXELS)
        beyond = ranges[face, int(u), int(v)] - distance
        incidence = abs(x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]) / distance
        through[i] = (beyond < NOTHING / 2) & (beyond * incidence > margin + 2 * distance / PIXELS)


@kernel
def _mark_hidden(
    rays: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    sensor: np.ndarray,
    voxel: float,
    heads: np.ndarray,
    links: np.ndarray,
    hidden: np.ndarray,
) -> None:
    """The (R, 3) rays from `sensor` that pass through a disc around one of `points`."""
    disc = DISC * voxel
    for p in range(len(rays)):
        face, u, v = _pixel(rays[p, 0], rays[p, 1], rays[p, 2], SEARCH_PIXELS)
        links[p], heads[face, int(u), int(v)] = heads[face, int(u), int(v)], p
    for i in range(len(points)):
        x, y, z = points[i, 0] - sensor[0], points[i, 1] - sensor[1], points[i, 2] - sensor[2]
        nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
        if x * nx + y * ny + z * nz < 0:
            nx, ny, nz = -nx, -ny, -nz
        depth = x * nx + y * ny + z * nz
        face, u, v = _pixel(x, y, z, SEARCH_PIXELS)
        half = 0.6 * SEARCH_PIXELS * disc / (np.sqrt(x * x + y * y + z * z) + disc)
        for row in range(int(max(u - half, 0.0)), min(int(u + half) + 1, SEARCH_PIXELS)):
            for column in range(int(max(v - half, 0.0)), min(int(v + half) + 1, SEARCH_PIXELS)):
                p = heads[face, row, column]
                while p >= 0:
                    reach = rays[p, 0] * nx + rays[p, 1] * ny + rays[p, 2] * nz
                    if reach > depth + voxel:
                        t = depth / reach
                        dx, dy, dz = t * rays[p, 0] - x, t * rays[p, 1] - y, t * rays[p, 2] - z
                        hidden[p] |= dx * dx + dy * dy + dz * dz < disc * disc
                    p = links[p]
