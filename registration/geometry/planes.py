"""Planes fitted to the points within a ball."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ...backbones.ops.compiled import helper, kernel
from . import se3
from .blocks import count_positive, faded, filled, read, total
from .neighbours import Grid, block_list, find_blocks, offsets_to
from .threads import in_parts
from .vec3 import Vec3

FEWEST_POINTS = 5
NARROWEST = 0.16  # RMS width over radius; a full disc has 0.41, and one scan line no normal
GROWTH = 1.6
# The cosine of an angle's third, as a polynomial in that of its half: quicker than arccos and cos.
_THIRD_FROM_HALF = tuple(
    Chebyshev.interpolate(lambda half: np.cos(np.arccos(half) * 2 / 3), 8, [0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
)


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

    def facing(self, directions: np.ndarray) -> "Planes":
        """With each normal's sign chosen to agree with (M, 3) directions."""
        signs = np.copysign(1.0, np.einsum("ij,ij->i", self.normals, directions))
        return self._replace(normals=self.normals * signs[:, None])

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
def _moments(grid: Grid, centre: Vec3, radius: float, blocks: np.ndarray) -> tuple:
    """Of the points in a ball, whose weights fade to the rim: count, weight and two moments."""
    weights = grid.lanes[3]
    w = x = y = z = xx = xy = xz = yy = yz = zz = filled(0)
    count = 0
    for block in range(find_blocks(grid, centre[0], centre[1], centre[2], radius, blocks)):
        start, stop = blocks[block, 0], blocks[block, 1]
        dx, dy, dz, squared = offsets_to(grid, start, centre[0], centre[1], centre[2])
        weight = read(weights, start) * faded(squared, radius, stop - start)
        wx, wy, wz = weight * dx, weight * dy, weight * dz
        count += count_positive(weight)
        w, x, y, z = w + weight, x + wx, y + wy, z + wz
        xx, xy, xz = xx + wx * dx, xy + wx * dy, xz + wx * dz
        yy, yz, zz = yy + wy * dy, yz + wy * dz, zz + wz * dz
    second = total(xx), total(xy), total(xz), total(yy), total(yz), total(zz)
    return count, np.float64(total(w)), (total(x), total(y), total(z)), second


@kernel
def _fit(
    grid: Grid,
    centres: np.ndarray,
    largest: float,
    blocks: np.ndarray,
    out: Planes,
) -> None:
    for m in range(len(centres)):
        cx, cy, cz = np.float32(centres[m, 0]), np.float32(centres[m, 1]), np.float32(centres[m, 2])
        radius = out.radii[m]
        while True:
            count, weight, (x, y, z), moments = _moments(grid, (cx, cy, cz), radius, blocks)
            if count >= FEWEST_POINTS:
                xx, xy, xz, yy, yz, zz = moments
                x, y, z = x / weight, y / weight, z / weight
                xx, xy, xz = xx / weight - x * x, xy / weight - x * y, xz / weight - x * z
                yy, yz, zz = yy / weight - y * y, yz / weight - y * z, zz / weight - z * z
                least, second, nx, ny, nz = _flattest_axis(xx, xy, xz, yy, yz, zz)
                if second > (NARROWEST * radius) ** 2:
                    out.centroids[m, 0], out.normals[m, 0] = cx + x, nx
                    out.centroids[m, 1], out.normals[m, 1] = cy + y, ny
                    out.centroids[m, 2], out.normals[m, 2] = cz + z, nz
                    out.thickness[m], out.support[m] = np.sqrt(max(least, 0.0)), weight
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
    half, cosine = np.sqrt(min(1.0, max(0.0, 0.5 + determinant / (4 * spread**3)))), 0.0
    for coefficient in _THIRD_FROM_HALF:
        cosine = cosine * half + coefficient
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
