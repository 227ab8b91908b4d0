"""Whether one scan is larger than the other, as a cloud made from photographs may be."""

import numpy as np

from ..geometry.stretches import long_axis, stretches
from ..icp.gauss_newton import plane_jacobian
from ..icp.plane_pairs import PlanePairs
from ..preprocess.pair import Pair
from ..reasons import Reason
from .verdict import Verdict


def unless_scaled(pair: Pair, verdict: Verdict) -> Verdict:
    """Failed, if the scans surely differ in scale: a rigid pose is then right only at one place."""
    if verdict.status != "aligned" or not (planes := verdict.best.evidence.planes).touching:
        return verdict
    config, (excess, deviation) = pair.config.verdict, scale_excess(planes)
    if (least := abs(excess) - config.scale_deviations * deviation) <= config.max_scale_excess:
        return verdict
    # A gantry that has crept along seems to stretch the site, but a scale shows without it too.
    chainages = planes.points @ long_axis(planes.points)
    for inside in stretches(chainages, pair.config.change.stretch_voxels * pair.voxel).T:
        rest, _ = scale_excess(planes.take(np.flatnonzero(~inside)))
        if rest * np.sign(excess) <= config.max_scale_excess:
            return verdict
    size = "larger" if excess > 0 else "smaller"
    return Verdict.of(verdict.best, "failed", Reason.SCALES_DIFFER, least, size)


def scale_excess(planes: PlanePairs) -> tuple[float, float]:
    """The share by which the source is too large, and its standard deviation.

    It is one Gauss-Newton step for a pose and a scale, so it falls short of a large excess. Walls
    that converge or are sprayed seem to shrink. So the scale is taken along the long axis alone,
    and from the relief within each cell, without the cell's offset.
    """
    points, normals, cells = planes.points - planes.centre, planes.normals, planes.cells
    # ICP's own weights would take the ends, where a scale shows most, for outliers.
    axis, weights = long_axis(points), 1 / planes.base_variances
    along = (points @ axis) * (normals @ axis)
    across = np.einsum("mi,mi->m", points, normals) - along
    columns = np.vstack([plane_jacobian(points, normals).T, across, along, planes.residuals])
    means = np.array([np.bincount(cells, weights * each) for each in columns])
    means /= np.bincount(cells, weights)
    others, wanted = np.split((columns - means[:, cells]) * np.sqrt(weights), [-2])
    explained = np.linalg.lstsq(others @ others.T, others @ wanted.T)[0].T @ others
    growth, residuals = wanted - explained
    gradients, hessians = np.bincount(cells, growth * residuals), np.bincount(cells, growth**2)
    excess = gradients.sum() / (hessians.sum() + 1e-300)
    # The jackknife: the same without each cell in turn.
    without = (gradients.sum() - gradients) / (hessians.sum() - hessians + 1e-300)
    return float(excess), float(np.linalg.norm(without - excess))
