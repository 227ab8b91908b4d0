"""Which side of a surface is the open one, for a map or a mesh that has no single viewpoint.

Rays leave the surface on both sides. Underground, those on the open side strike another wall,
and those in the rock strike nothing. Outdoors, the open side has the sky and the ground.
"""

from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import kernel
from ..geometry import build_grid, fit_planes, nearest, sample, voxelise
from ..geometry.neighbours import BLOCK, Grid, block_list, find_blocks, neighbours, offset_to
from ..geometry.threads import in_parts
from .config import OPEN_SPACE

CLEARANCE = 1.5  # probes off the surface, where rays start
THICKNESS = 0.75  # probes: the radius of a ray, which cannot slip between them
LONG = 8  # probes, beyond which a ray says no more of how open a side is
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


class Probes(NamedTuple):
    """A surface thinned to one point a voxel."""

    grid: Grid
    size: float
    votes: np.ndarray  # (P, 3) towards the open space, up to 1 long where that is clear
    width: float  # of the open space, at the median; NaN outdoors

    def votes_at(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) for (N, 3) points of the same surface."""
        rows = nearest(self.grid, points, 2 * self.size)
        return self.votes[rows] * (rows >= 0)[:, None]


def probe(points: np.ndarray, size: float) -> Probes:
    """Look both ways from the voxels of that size that (N, 3) local points occupy."""
    grid, _ = build_grid(voxelise(points, size).points, 2 * size)
    casters = sample(
        np.arange(len(grid.points)), len(grid.points) // OPEN_SPACE.probes_a_caster + 1
    )
    planes = fit_planes(grid, grid.points[casters], 2 * size, 6 * size)
    casters, normals = casters[planes.support > 0], planes.normals[planes.support > 0]
    own = np.zeros((len(grid.points) + 1, 3), np.float32)  # the last row is for no neighbour
    if not len(casters):
        return Probes(grid, size, own[:-1], np.nan)
    sides = np.array([1, -1], np.float32)[:, None, None]
    starts = grid.points[casters] + sides * CLEARANCE * size * normals  # (2, C, 3)
    rays = sides[..., None] * _cone(normals)  # (2, C, R, 3)
    lengths = _cast(grid, size, np.vstack(starts), np.vstack(rays)).reshape(rays.shape[:3])
    struck = np.isfinite(lengths)
    enclosed = struck.mean(2).max(0).mean() > OPEN_SPACE.min_enclosed_share
    if enclosed:  # a short ray counts for less, or the inside of a duct would pass for open
        openness = np.where(struck, np.minimum(lengths / (LONG * size), 1), 0).mean(2)
    else:
        openness = (struck == (rays[..., 2] < 0)).mean(2)
    margins = openness[0] - openness[1]
    own[casters] = normals * margins[:, None]
    around = neighbours(grid, grid.points, OPEN_SPACE.vote_radius_probes * size, 32)
    voters = np.isin(np.arange(len(own)), casters)[around].sum(1, keepdims=True)
    across = np.where(margins > 0, lengths[0, :, 0], lengths[1, :, 0])
    across = across[np.isfinite(across)]
    width = float(np.median(across)) if enclosed and len(across) else np.nan
    return Probes(grid, size, np.einsum("pki->pi", own[around]) / voters.clip(1), width)


def towards_open_space(
    points: np.ndarray, normals: np.ndarray, probes: Probes, sensor: np.ndarray | None, stated: bool
) -> np.ndarray:
    """(N,) 1 or -1, to turn the (N, 3) normals at (N, 3) points that way.

    The (3,) place of a scanner votes too. One that its file has not `stated` may be no more than a
    place from which most of a map can be seen.
    """
    votes = np.vecdot(probes.votes_at(points), normals)
    if sensor is not None:
        sights = sensor - points
        facing = np.vecdot(sights, normals) / np.linalg.norm(sights, axis=1).clip(1e-12)
        votes += facing * (
            OPEN_SPACE.stated_sensor_weight if stated else OPEN_SPACE.fitted_sensor_weight
        )
    return np.copysign(1.0, votes)


def _cone(normals: np.ndarray) -> np.ndarray:
    """(P, R, 3) float32 rays spread evenly about (P, 3) normals, the first along it."""
    turns = np.arange(OPEN_SPACE.rays)
    cosines = np.linspace(1, np.cos(np.radians(OPEN_SPACE.max_ray_degrees)), len(turns))
    ring = np.sqrt(1 - cosines**2) * np.exp(1j * GOLDEN_ANGLE * turns)
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True).clip(1e-12)
    frames = np.stack([first, np.cross(normals, first), normals], 1)
    return np.c_[ring.real, ring.imag, cosines].astype(np.float32) @ frames.astype(np.float32)


def _cast(grid: Grid, size: float, starts: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """(P, R) from the surface to where (P, R, 3) rays from (P, 3) starts strike it, or infinity."""
    lengths = np.full(rays.shape[:2], np.inf)

    def march(rows: slice) -> None:
        steps = OPEN_SPACE.reach_probes
        _march(grid, starts[rows], rays[rows], float(size), steps, block_list(), lengths[rows])

    in_parts(march, len(starts), 500)
    return lengths + (CLEARANCE + THICKNESS / 2) * size


@kernel
def _march(
    grid: Grid,
    starts: np.ndarray,
    rays: np.ndarray,
    size: float,
    steps: int,
    blocks: np.ndarray,
    lengths: np.ndarray,
) -> None:
    limit = np.float32((THICKNESS * size) ** 2)
    for p in range(len(starts)):
        for r in range(rays.shape[1]):
            for step in range(steps):
                length, struck = step * size, False
                x = starts[p, 0] + length * rays[p, r, 0]
                y = starts[p, 1] + length * rays[p, r, 1]
                z = starts[p, 2] + length * rays[p, r, 2]
                for block in range(find_blocks(grid, x, y, z, THICKNESS * size, blocks)):
                    start = blocks[block, 0]
                    for lane in range(BLOCK):
                        struck |= offset_to(grid, start + np.uint64(lane), x, y, z)[3] < limit
                if struck:
                    lengths[p, r] = length
                    break
