"""Scoring poses by the cells whose stains and marks match beyond chance."""

from dataclasses import replace
from itertools import compress

import numpy as np

from ...backbones.ops.compiled import kernel
from ..geometry import se3
from ..geometry.neighbours import Grid, block_list, nearest, nearest_to
from ..geometry.stretches import long_axis, stretches
from ..geometry.threads import in_parallel, in_parts
from ..geometry.vec3 import rotation_of, row_of, turned
from ..geometry.voxels import cube_numbers, sample
from ..hypotheses import Hypotheses
from ..preprocess.pair import Pair

MOST_CORRELATION = 0.95  # beyond which a cell fits no better


def likeness(pair: Pair, poses: np.ndarray) -> np.ndarray:
    """(P,) by how many deviations the two scans' contrast agrees, at rough (P, 4, 4) poses."""
    assert pair.reflectance is not None
    source, target = (each.level(1) for each in pair.reflectance)
    rows = sample(np.arange(len(source.values)), pair.config.reflectance.rough_samples)
    points, values, scores = source.grid.points[rows], source.values[rows], np.empty(len(poses))

    def score(part: slice) -> None:
        some = np.ascontiguousarray(poses[part])
        _likeness(some, points, values, *target, pair.voxel, block_list(), scores[part])

    in_parts(score, len(poses), 8)
    return scores


def most_alike(pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
    """The few distinct ones whose reflectance correlates best."""
    order = np.argsort(-likeness(pair, hypotheses.poses), kind="stable")
    apart, most = pair.config.search.other_place_voxels, pair.config.reflectance.finalists
    rows = order[pair.distinct(hypotheses.poses[order], apart, most)]
    return Hypotheses.of(hypotheses.items[row] for row in rows)


def alike_beyond_chance(pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
    """Those that are worth comparing cell by cell."""
    alike = likeness(pair, hypotheses.poses) > pair.config.reflectance.chance_deviations
    return Hypotheses.of(compress(hypotheses, alike))


def matched_by_reflectance(pair: Pair, finalists: Hypotheses, others: Hypotheses) -> Hypotheses:
    """Those of the finalists at which more cells match than chance allows."""
    config, poses = pair.config.reflectance, (finalists + others).poses
    finalists = alike_beyond_chance(pair, finalists)
    counts = in_parallel(lambda each: count_matches(pair, each.pose, poses), finalists.items)
    return Hypotheses.of(
        replace(each, reflectance_matches=True, singled_out=True)
        for each, (matching, compared) in zip(finalists, counts, strict=True)
        if matching >= config.min_cells + config.chance_share * compared
    )


def count_matches(pair: Pair, pose: np.ndarray, others: np.ndarray) -> tuple[int, int]:
    """The cells that match at a (4, 4) pose, and all that were compared.

    Chance is the best that a cell does when slid, or at any of (P, 4, 4) other poses. So joints
    and lamps that repeat count for nothing, and nor do stripes along the tunnel. The best stretch
    is left out, as paint travels with a gantry or a train.
    """
    assert pair.reflectance is not None
    config, (source, target) = pair.config.reflectance, pair.reflectance
    points = source.level(1).grid.points
    shared = nearest(target.level(1).grid, se3.apply(pose, points), pair.voxel) >= 0
    points = sample(points[shared], config.samples)
    if len(points) < config.min_cell_samples or _from_one_place(pair, pose):
        return 0, 0
    axis = long_axis(points)
    elsewhere = (
        pair.apart(others, pose[None])[:, 0] > pair.config.search.other_place_voxels * pair.voxel
    )
    poses = np.r_[pose[None], _slid(pair, pose, axis), others[elsewhere]]
    fits, centres = _cell_fits(pair, points, poses)
    compared = np.isfinite(fits[0]) & (np.isfinite(fits).sum(0) > config.min_chances)
    if not compared.any():
        return 0, 0
    matching = (fits[0] > fits[1:].max(0).clip(0) + config.margin)[compared]
    length = pair.config.change.stretch_voxels * pair.voxel
    outside = ~stretches(centres[compared] @ axis, length)
    kept = outside[:, (matching @ outside.astype(int)).argmin()]
    return int(matching[kept].sum()), int(kept.sum())


def _slid(pair: Pair, pose: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """(S, 4, 4) the nearest slides along the source's axis, and those where a pattern repeats."""
    config = pair.config.reflectance
    lengths = pair.voxel * np.outer([-1, 1], np.arange(*config.slides_voxels))
    poses = pose @ se3.translation(lengths[..., None] * axis)
    scores = likeness(pair, poses.reshape(-1, 4, 4)).reshape(lengths.shape)
    inner = scores[:, 1:-1]
    peaks = np.where((inner > scores[:, :-2]) & (inner > scores[:, 2:]), inner, -np.inf)
    best = np.argsort(-peaks, axis=1, kind="stable")[:, : config.peaks] + 1
    return np.r_[poses[:, 0], poses[[[0], [1]], best].reshape(-1, 4, 4)]


def _from_one_place(pair: Pair, pose: np.ndarray) -> bool:
    """Whether both scanners stood on one spot, where their own patterns would match as well."""
    least = pair.config.reflectance.min_baseline_voxels * pair.voxel
    return pair.oriented and bool(np.linalg.norm(np.diff(pair.sensors_at(pose), axis=0)) < least)


def _cell_fits(pair: Pair, points: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, C) Fisher's z of the correlation in each cell, or -inf; and (C, 3) a point of each."""
    assert pair.reflectance is not None
    config, (source, target) = pair.config.reflectance, pair.reflectance
    # Large cells show faint stains, but a small overlap must still give enough of them.
    side = np.clip(np.sqrt(len(points) / config.wanted_cells), *config.cell_voxels) * pair.voxel
    radius = config.radius_voxels * pair.voxel
    cells = cube_numbers(points, side)
    firsts = np.unique_all(cells).indices
    ours = source.level(1).around(points, radius)
    theirs = target.level(1).around(se3.apply(poses, points).reshape(-1, 3), radius)
    rows, columns = np.nonzero(np.isfinite(ours + theirs.reshape(len(poses), -1)))
    a, b = ours[columns], theirs[rows * len(points) + columns]
    n, sum_a, sum_b, aa, bb, ab = (
        np.bincount(rows * len(firsts) + cells[columns], each, len(poses) * len(firsts))
        for each in (None, a, b, a * a, b * b, a * b)
    )
    spread = np.sqrt(((n * aa - sum_a**2) * (n * bb - sum_b**2)).clip(1e-12))
    correlations = ((n * ab - sum_a * sum_b) / spread).clip(-MOST_CORRELATION, MOST_CORRELATION)
    fits = np.where(n >= config.min_cell_samples, np.arctanh(correlations), -np.inf)
    return fits.reshape(len(poses), -1), points[firsts]


@kernel
def _likeness(
    poses: np.ndarray,
    points: np.ndarray,
    ours: np.ndarray,
    grid: Grid,
    theirs: np.ndarray,
    radius: float,
    blocks: np.ndarray,
    scores: np.ndarray,
) -> None:
    for p in range(len(poses)):
        rotation, products, squares = rotation_of(poses, p), 0.0, 1e-9
        dx, dy, dz = poses[p, 0, 3], poses[p, 1, 3], poses[p, 2, 3]
        for n in range(len(points)):
            x, y, z = turned(rotation, row_of(points, n))
            found = nearest_to(grid, x + dx, y + dy, z + dz, radius, blocks)
            product = ours[n] * theirs[np.uint64(max(found, 0))] * (found >= 0)
            products, squares = products + product, squares + product * product
        scores[p] = products / np.sqrt(squares)
