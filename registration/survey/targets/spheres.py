"""Survey spheres, told from lamps, helmets, pipes and rock by their size, form and outline."""

import numpy as np

from ....data import Cloud
from ...geometry import fit_planes
from ...geometry.neighbours import Grid, neighbours
from .sighting import Sighting

DIAMETERS_MM = np.array([100.0, 139.0, 145.0, 200.0])
DIAMETER_SLACK_MM = 2.0  # by which a scanner's own errors change a sphere's size
LEAST_BULGE = 0.0025  # the thickness of a plane through a seed's points
FEWEST_SEED_POINTS, MOST_SEED_POINTS = 7, 24
FEWEST_POINTS = 14
MOST_RMS = 0.003
CLEARANCE = 1.35  # radii, within which nothing else may stand beside it
MOST_CLUTTER = 0.12  # of its own points: the mount, and beams that straddle its edge
SECTORS = 6
BATCH = 50_000


def likely_spheres(
    grid: Grid, seeds: np.ndarray, radius: float, eye: np.ndarray | None
) -> np.ndarray:
    """(K, 3) centres of spheres of about the right size around (N, 3) seeds, the best first."""
    seeds = seeds[fit_planes(grid, seeds, radius, radius).thickness > LEAST_BULGE]
    found = [np.empty((0, 4))]
    for start in range(0, len(seeds), BATCH):
        batch = seeds[start : start + BATCH]
        around = neighbours(grid, batch, radius, MOST_SEED_POINTS)
        enough = (around >= 0).sum(1) >= FEWEST_SEED_POINTS
        batch, around = batch[enough], around[enough]
        offsets, present = grid.points[around] - batch[:, None], around >= 0
        centres, radii = _algebraic_fit(offsets, present)
        gaps = np.linalg.norm(offsets - centres[:, None], axis=2) - radii[:, None]
        rms = np.sqrt((gaps**2 * present).sum(1) / (present.sum(1) - 4))
        good = (rms < MOST_RMS) & (2000 * radii > 0.75 * DIAMETERS_MM[0])
        good &= 2000 * radii < 1.25 * DIAMETERS_MM[-1]
        if eye is not None:
            good &= np.vecdot(centres, batch - eye) > 0
        found.append(np.c_[batch + centres, rms / np.sqrt(present.sum(1))][good])
    rows = np.concatenate(found)
    return rows[rows[:, 3].argsort(), :3]


def fit_sphere(near: Cloud, centre: np.ndarray, eye: np.ndarray | None) -> Sighting | None:
    """From the points around a rough (3,) centre; None unless they show a target."""
    points = near.points
    distances = np.linalg.norm(points - centre, axis=1)
    inside = distances[distances < DIAMETERS_MM[-1] / 1600]
    if len(inside) < FEWEST_POINTS:
        return None
    radius = float(np.sort(inside)[len(inside) // 4])
    for scale in MOST_RMS * np.array([4, 3, 2, 2, 1.5, 1.5, 1.5, 1.5]):
        distances = np.linalg.norm(points - centre, axis=1).clip(1e-9)
        gaps, normals = distances - radius, (points - centre) / distances[:, None]
        weights = (1 - (gaps / (2 * scale)) ** 2).clip(0) ** 2  # Tukey's
        if np.count_nonzero(weights) < FEWEST_POINTS:
            return None
        rows = np.c_[normals, np.ones(len(points))]
        hessian = (rows.T * weights) @ rows + 1e-9 * np.eye(4)
        step = np.linalg.solve(hessian, (rows.T * weights) @ gaps)
        centre, radius = centre + step[:3], radius + step[3]
    own = weights > 0
    rms = np.sqrt((gaps[own] ** 2).sum() / (own.sum() - 4))
    covariance = max(rms, 0.0005) ** 2 * np.linalg.inv(hessian)
    diameter, diameter_sigma = 2000 * radius, 2000 * np.sqrt(covariance[3, 3])
    allowed = min(3 * diameter_sigma + DIAMETER_SLACK_MM, 0.1 * diameter)
    if rms > MOST_RMS or np.abs(DIAMETERS_MM - diameter).min() > allowed:
        return None
    facing = normals[own].mean(0) if eye is None else eye - centre
    if not _stands_free(normals, distances / radius, own, facing / np.linalg.norm(facing)):
        return None
    if _is_out_of_round(normals[own], gaps[own]):
        return None
    slope = covariance[:3, 3] / covariance[3, 3]
    at_known_size = covariance[:3, :3] - np.outer(slope, covariance[3, :3])
    return Sighting(
        "sphere",
        tuple(centre),
        float(1000 * np.sqrt(np.trace(at_known_size) / 3)),
        diameter_mm=float(diameter),
        diameter_sigma_mm=float(diameter_sigma),
        slope=tuple(slope / 2000),
    )


def _algebraic_fit(points: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, 3) centres and (K,) radii for (K, N, 3) points, of which (K, N) are there."""
    rows = np.dstack([2 * points, np.ones(present.shape)]) * present[..., None]
    sums = rows.mT @ np.vecdot(points, points)[..., None]
    solved = np.linalg.solve(rows.mT @ rows + 1e-12 * np.eye(4), sums)[..., 0]
    return solved[:, :3], np.sqrt(np.abs(solved[:, 3] + np.vecdot(solved[:, :3], solved[:, :3])))


def _stands_free(
    normals: np.ndarray, radii: np.ndarray, own: np.ndarray, facing: np.ndarray
) -> bool:
    """Whether it is seen out to its rim all round, and does not run on into something else.

    For each of N points: its (N, 3) direction and (N,) distance in radii from the centre.
    """
    heights, across = normals @ facing, normals @ np.linalg.svd(facing[None]).Vh[1:].T
    rim = own & (heights < 0.8) & (heights > -0.2)
    sectors = np.floor(np.arctan2(*across[rim].T) / (2 * np.pi) * SECTORS) % SECTORS
    clutter = ~own & (radii < CLEARANCE) & (heights > -0.3)
    has_face = (own & (heights >= 0.8)).sum() > 0.1 * own.sum()
    return has_face and len(set(sectors)) == SECTORS and clutter.sum() <= MOST_CLUTTER * own.sum()


def _is_out_of_round(normals: np.ndarray, gaps: np.ndarray) -> bool:
    """Whether an ellipsoid fits (N,) gaps at (N, 3) normals clearly better than the sphere does."""
    rows = np.c_[normals, (normals[:, :, None] * normals[:, None]).reshape(-1, 9)]
    explained = rows @ np.linalg.lstsq(rows, gaps, rcond=1e-6)[0]
    noise = ((gaps - explained) ** 2).sum() / (len(gaps) - 9)
    return bool((explained**2).sum() > 25 * noise + len(gaps) * 0.0005**2)
