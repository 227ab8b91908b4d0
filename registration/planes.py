"""Planes fitted to the points within a ball."""

from typing import NamedTuple

import numpy as np

from ..backbones.compiled import helper, kernel
from . import se3
from .grid import BLOCK, Grid, block_list, find_blocks, offset_to
from .parallel import in_parts

FEWEST_POINTS = 5
NARROWEST = 0.16  # RMS width over radius; a full disc has 0.41, and one scan line no normal
GROWTH = 1.6


class Planes(NamedTuple):
    centroids: np.ndarray  # (M, 3)
    normals: np.ndarray  # (M, 3) unit vectors of either sign
    thickness: np.ndarray  # (M,) RMS distance of the points from the plane
    support: np.ndarray  # (M,) summed weight of the points; 0 where no plane was found
    radii: np.ndarray  # (M,)

    @staticmethod
    def joined(*parts: "Planes") -> "Planes":
        return Planes(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Planes":
        return Planes(*(field.take(rows, axis=0) for field in self))

    def moved(self, pose: np.ndarray) -> "Planes":
        normals = self.normals @ pose[:3, :3].T
        return self._replace(centroids=se3.apply(pose, self.centroids), normals=normals)


def fit_planes(
    grid: Grid, centres: np.ndarray, radii: np.ndarray | float, largest: float
) -> Planes:
    """Planes around (M, 3) centres. A ball too empty for one grows, but not beyond `largest`."""
    count, centres = len(centres), np.ascontiguousarray(centres)
    vectors, scalars = np.zeros((2, count, 3)), np.zeros((2, count))
    planes = Planes(vectors[0], vectors[1], scalars[0], scalars[1], np.full(count, radii, float))

    def fit(rows: slice) -> None:
        _fit(grid, centres[rows], largest, block_list(), Planes(*(each[rows] for each in planes)))

    in_parts(fit, count, 2000)
    return planes


@helper
def _moments(
    grid: Grid, cx: float, cy: float, cz: float, radius: float, blocks: np.ndarray
) -> tuple:
    """A ball's count, weight, and first and second moments. Points fade towards its rim."""
    total = x = y = z = xx = xy = xz = yy = yz = zz = count = zero = np.float32(0)
    one, fading = np.float32(1), np.float32(1 / (radius * radius))
    for block in range(find_blocks(grid, cx, cy, cz, radius, blocks)):
        start, stop = blocks[block, 0], blocks[block, 1]
        for lane in range(BLOCK):
            i = start + np.uint64(lane)
            dx, dy, dz, squared = offset_to(grid, i, cx, cy, cz)
            share = one - squared * fading
            inside = (share > zero) & (i < stop)
            w = grid.lanes[3, i] * (share if inside else zero)
            count += one if inside else zero
            total, x, y, z = total + w, x + w * dx, y + w * dy, z + w * dz
            xx, xy, xz = xx + w * dx * dx, xy + w * dx * dy, xz + w * dx * dz
            yy, yz, zz = yy + w * dy * dy, yz + w * dy * dz, zz + w * dz * dz
    return count, total, x, y, z, xx, xy, xz, yy, yz, zz


@kernel
def _fit(grid: Grid, centres: np.ndarray, largest: float, blocks: np.ndarray, out: Planes) -> None:
    for m in range(len(centres)):
        cx, cy, cz = np.float32(centres[m, 0]), np.float32(centres[m, 1]), np.float32(centres[m, 2])
        radius = out.radii[m]
        while True:
            count, weight, x, y, z, xx, xy, xz, yy, yz, zz = _moments(
                grid, cx, cy, cz, radius, blocks
            )
            if count >= FEWEST_POINTS:
                total = np.float64(weight)
                x, y, z = x / total, y / total, z / total
                xx, xy, xz = xx / total - x * x, xy / total - x * y, xz / total - x * z
                yy, yz, zz = yy / total - y * y, yz / total - y * z, zz / total - z * z
                least, second, nx, ny, nz = _flattest_axis(xx, xy, xz, yy, yz, zz)
                if second > (NARROWEST * radius) ** 2:
                    out.centroids[m, 0], out.normals[m, 0] = cx + x, nx
                    out.centroids[m, 1], out.normals[m, 1] = cy + y, ny
                    out.centroids[m, 2], out.normals[m, 2] = cz + z, nz
                    out.thickness[m], out.support[m] = np.sqrt(max(least, 0.0)), total
                    out.radii[m] = radius
                    break
            if radius * GROWTH > largest:
                break
            radius *= GROWTH


@helper
def _flattest_axis(
    xx: float, xy: float, xz: float, yy: float, yz: float, zz: float
) -> tuple[float, float, float, float, float]:
    """A symmetric 3x3 matrix's two smallest eigenvalues and the first's vector, in closed form."""
    mean = (xx + yy + zz) / 3
    a, b, c = xx - mean, yy - mean, zz - mean
    spread = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-90
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    cosine = np.cos(np.arccos(min(1.0, max(-1.0, determinant / (2 * spread**3)))) / 3)
    split = np.sqrt(3 * max(0.0, 1 - cosine * cosine))
    least, second = mean - spread * (cosine + split), mean - spread * (cosine - split)
    a, b, c = xx - least, yy - least, zz - least
    # Each column of the adjugate is a multiple of the vector; the largest is the most exact.
    nx, ny, nz = b * c - yz * yz, xz * yz - xy * c, xy * yz - xz * b
    if a * c - xz * xz > max(nx, a * b - xy * xy):
        nx, ny, nz = ny, a * c - xz * xz, xy * xz - a * yz
    elif a * b - xy * xy > nx:
        nx, ny, nz = nz, xy * xz - a * yz, a * b - xy * xy
    length = np.sqrt(nx * nx + ny * ny + nz * nz)
    if length == 0:
        return least, 0.0, 0.0, 0.0, 1.0
    return least, second, nx / length, ny / length, nz / length
