"""M3C2: how far apart two surfaces are along a normal, from their means in one cylinder.

The cylinder is searched outwards from its core point, so that it takes the nearest surface and
not whatever else lies within its length.
"""

from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import helper, kernel
from ..geometry.neighbours import BLOCK, Grid, block_list, find_blocks, offset_to
from ..geometry.planes import GROWTH
from ..geometry.threads import in_parts
from ..geometry.vec3 import Vec3, dot, row_of

FEWEST_POINTS = 5  # to measure by
A_SURFACE = 2  # points: one alone may be dust
FARTHEST_APART = 0.35  # radii between two centroids, across the axis; half a disc's is at 0.42
THICKEST = 0.4  # radii, RMS, of a surface; dust or a wall seen edge on has 0.58
STRIDE = 1.5  # radii between the places tried along the axis
BALL = 2**0.5  # radii, around a cylinder that is as long as it is wide


class Distances(NamedTuple):
    """NaN where the later scan has no surface to measure."""

    along: np.ndarray  # (M,) from the earlier surface to the later, along the normal
    variances: np.ndarray  # (M,) of that, from noise, roughness and uneven sampling
    freedom: np.ndarray  # (M,) the degrees of freedom of the variance
    radii: np.ndarray  # (M,)


class Disc(NamedTuple):
    """One scan's points in a short cylinder."""

    found: float  # how many points
    points: float  # how many of equal weight would give as good a mean; 0 if there are too few
    height: float  # their mean along the axis, from the core point
    variance: float  # of their heights
    aside: Vec3  # their centroid, from the axis


def m3c2(
    earlier: Grid,
    later: Grid,
    cores: np.ndarray,
    normals: np.ndarray,
    radius: float,
    largest: float,
    depth: float,
) -> Distances:
    """At (M, 3) core points of the earlier surface, and up to `depth` along their (M, 3) normals.

    A cylinder that holds too little of either scan grows, but not beyond `largest`.
    """
    found = Distances(*np.full((4, len(cores)), np.nan))

    def measure(rows: slice) -> None:
        out, sizes = Distances(*(each[rows] for each in found)), (radius, largest, depth)
        _measure(earlier, later, cores[rows], normals[rows], *map(float, sizes), block_list(), out)

    in_parts(measure, len(cores), 2000)
    return found


@kernel
def _measure(
    earlier: Grid,
    later: Grid,
    cores: np.ndarray,
    normals: np.ndarray,
    smallest: float,
    largest: float,
    depth: float,
    blocks: np.ndarray,
    out: Distances,
) -> None:
    for m in range(len(cores)):
        core, normal, radius = row_of(cores, m), row_of(normals, m), smallest
        while radius <= largest:
            old = _disc(earlier, core, normal, 0.0, radius, radius, blocks)
            new = _nearest_disc(later, core, normal, radius, depth if old.points else -1.0, blocks)
            change = new.height - old.height
            gap = (
                new.aside[0] - old.aside[0],
                new.aside[1] - old.aside[1],
                new.aside[2] - old.aside[2],
            )
            apart = dot(gap, gap) / radius**2
            matched = new.points > 0 and apart < FARTHEST_APART**2 and abs(change) <= depth
            matched &= max(old.variance, new.variance) < (THICKEST * radius) ** 2
            # What the earlier scan has too is another surface, seen past a shadow.
            if matched and abs(change) > radius:
                there = _disc(earlier, core, normal, new.height, radius, radius / 2, blocks)
                matched = there.found < A_SURFACE
            if matched:
                ours, theirs = old.variance / old.points, new.variance / new.points
                # Roughness averages out only as far as both scans cover the same ground.
                variance = ours + theirs + 2 * apart * (old.variance + new.variance)
                doubt = ours**2 / (old.points - 1) + theirs**2 / (new.points - 1)
                out.along[m], out.variances[m], out.radii[m] = change, variance, radius
                out.freedom[m] = (variance**2 + 1e-60) / (doubt + 1e-60)  # Welch-Satterthwaite
                break
            radius *= GROWTH


@helper
def _nearest_disc(
    grid: Grid, core: Vec3, normal: Vec3, radius: float, depth: float, blocks: np.ndarray
) -> Disc:
    """The first surface either way along the axis, with the cylinder centred on it."""
    disc, shift, tries, centrings = Disc(0.0, 0.0, 0.0, 0.0, (0.0, 0.0, 0.0)), 0.0, 0, 0
    while depth > 0 and abs(shift) < depth + radius:
        disc = _disc(grid, core, normal, shift, radius, radius, blocks)
        if disc.found < A_SURFACE:
            tries += 1
            shift = STRIDE * radius * ((tries + 1) // 2) * (1 if tries % 2 else -1)
        elif abs(disc.height - shift) > radius / 4 and centrings < 3:
            shift, centrings = disc.height, centrings + 1
        else:
            break
    return disc


@helper
def _disc(
    grid: Grid,
    core: Vec3,
    normal: Vec3,
    shift: float,
    radius: float,
    half_length: float,
    blocks: np.ndarray,
) -> Disc:
    """Of the cylinder whose middle is `shift` along the normal."""
    x, y, z = core[0] + shift * normal[0], core[1] + shift * normal[1], core[2] + shift * normal[2]
    nx, ny, nz = np.float32(normal[0]), np.float32(normal[1]), np.float32(normal[2])
    wide, long, zero = np.float32(radius**2), np.float32(half_length**2), np.float32(0)
    count = total = squares = sx = sy = sz = shh = zero
    for block in range(find_blocks(grid, x, y, z, BALL * radius, blocks)):
        start, stop = blocks[block, 0], blocks[block, 1]
        for lane in range(BLOCK):
            i = start + np.uint64(lane)
            dx, dy, dz, squared = offset_to(grid, i, x, y, z)
            h = dx * nx + dy * ny + dz * nz
            inside = (i < stop) & (h * h < long) & (squared - h * h < wide)
            w = grid.lanes[3, i] if inside else zero
            count, total, squares = count + np.float32(inside), total + w, squares + w * w
            sx, sy, sz, shh = sx + w * dx, sy + w * dy, sz + w * dz, shh + w * h * h
    if count < A_SURFACE:
        return Disc(0.0, 0.0, 0.0, 0.0, (0.0, 0.0, 0.0))
    weight = np.float64(total)
    mean, points = (sx / weight, sy / weight, sz / weight), weight**2 / squares
    height = dot(mean, normal)
    variance = max(shh / weight - height**2, 0.0) * points / (points - 1)
    aside = mean[0] - height * normal[0], mean[1] - height * normal[1], mean[2] - height * normal[2]
    return Disc(
        np.float64(count), points * (count >= FEWEST_POINTS), shift + height, variance, aside
    )
