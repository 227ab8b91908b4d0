"""Scoring poses by the cells whose stains and marks match beyond chance."""

from dataclasses import replace

import numpy as np

from ..geometry import se3
from ..geometry.neighbours import nearest
from ..geometry.stretches import long_axis, stretches
from ..geometry.threads import in_parallel
from ..geometry.voxels import sample
from ..hypotheses import Hypotheses
from ..preprocess.pair import Pair

MOST_CORRELATION = 0.95  # beyond which a cell fits no better


def likeness(pair: Pair, poses: np.ndarray) -> np.ndarray:
    """(P,) a lower bound on how the two scans' contrast correlates at rough (P, 4, 4) poses."""
    assert pair.reflectance is not None
    config = pair.config.reflectance
    source, target = (each.level(config.rough_level_voxels) for each in pair.reflectance)
    rows = sample(np.arange(len(source.values)), config.rough_samples)
    moved = se3.apply(poses, source.grid.points[rows]).reshape(-1, 3)
    found = nearest(target.grid, moved, config.rough_level_voxels * pair.voxel)
    found = found.reshape(len(poses), len(rows))
    ours, theirs = source.values[rows] * (found >= 0), target.values[found] * (found >= 0)
    norms = np.sqrt(np.vecdot(ours, ours) * np.vecdot(theirs, theirs)) + 1e-9
    return np.vecdot(ours, theirs) / norms - 3 / np.sqrt((found >= 0).sum(1) + 1)


def most_alike(pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
    """The few distinct ones whose reflectance correlates best."""
    order = np.argsort(-likeness(pair, hypotheses.poses), kind="stable")
    apart, most = pair.config.search.other_place_voxels, pair.config.reflectance.finalists
    rows = order[pair.distinct(hypotheses.poses[order], apart, most)]
    return Hypotheses.of(hypotheses.items[row] for row in rows)


def matched_by_reflectance(pair: Pair, finalists: Hypotheses, others: Hypotheses) -> Hypotheses:
    """Those of the finalists that reflectance singles out."""
    config, counts = pair.config.reflectance, _count_matches(pair, finalists, others)
    return Hypotheses.of(
        replace(each, reflectance_matches=True, singled_out=True)
        for each, (matching, compared, _) in zip(finalists, counts, strict=True)
        if matching >= config.min_cells + config.chance_share * compared
    )


def _count_matches(pair: Pair, finalists: Hypotheses, others: Hypotheses) -> list:
    """Chance is the best that a cell does at any other place, or slid a little. So joints and lamps
    that repeat count for nothing, and nor do stripes along the tunnel.
    """
    assert pair.reflectance is not None
    config, poses = pair.config.reflectance, (finalists + others).poses
    points = sample(pair.reflectance[0].level(1).grid.points, config.samples)
    axis = long_axis(points)
    slides = se3.translation(np.outer([-1, 1], config.slide_voxels * pair.voxel * axis))
    slid = (finalists.poses[:, None] @ slides).reshape(-1, 4, 4)
    fits, centres = _cell_fits(pair, points, np.r_[poses, slid])
    elsewhere = pair.apart(finalists.poses, poses) > pair.config.search.other_place_voxels * pair.voxel
    outside = ~stretches(centres @ axis, pair.config.change.stretch_voxels * pair.voxel)
    scores = []
    for row in range(len(finalists)):
        chance = np.r_[fits[: len(poses)][elsewhere[row]], fits[len(poses) + 2 * row :][:2]]
        compared = np.isfinite(fits[row]) & (np.isfinite(chance).sum(0) > 2)
        matching = compared & (fits[row] > chance.max(0).clip(0) + config.margin)
        # Without the best stretch, as paint travels with a gantry or a train.
        best = (matching[:, None] & outside).sum(0).argmin()
        scores.append(((matching & outside[:, best]).sum(), (compared & outside[:, best]).sum(), dict(own=fits[row], chance=chance, outside=outside, centres=centres)))
    return scores


def _cell_fits(pair: Pair, points: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, C) Fisher's z of the correlation in each cell, or -inf; and the (C, 3) cells' centres."""
    assert pair.reflectance is not None
    config, (source, target) = pair.config.reflectance, pair.reflectance
    radius, side = config.radius_voxels * pair.voxel, config.cell_voxels * pair.voxel
    keys = (points // side) @ [2.0**34, 2.0**17, 1]
    _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
    ours = source.fine.around(points, radius)

    def fits(pose: np.ndarray) -> np.ndarray:
        theirs = target.fine.around(se3.apply(pose, points), radius)
        both = np.flatnonzero(np.isfinite(ours + theirs))
        a, b = ours[both], theirs[both]
        n, sum_a, sum_b, aa, bb, ab = (
            np.bincount(cells[both], each, len(firsts))
            for each in (None, a, b, a * a, b * b, a * b)
        )
        spread = np.sqrt(((n * aa - sum_a**2) * (n * bb - sum_b**2)).clip(1e-12))
        correlation = ((n * ab - sum_a * sum_b) / spread).clip(-MOST_CORRELATION, MOST_CORRELATION)
        return np.where(n >= config.min_cell_samples, np.arctanh(correlation), -np.inf)

    return np.array(in_parallel(fits, poses)), points[firsts]
