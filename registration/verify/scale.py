"""Whether one scan is larger than the other, as a cloud made from photographs may be."""

import numpy as np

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
    size = "larger" if excess > 0 else "smaller"
    return Verdict.of(verdict.best, "failed", Reason.SCALES_DIFFER, least, size)


def scale_excess(planes: PlanePairs) -> tuple[float, float]:
    """The share by which the source is too large, and its standard deviation.

    It is one Gauss-Newton step for a pose and a scale, so it falls short of a large excess. Only
    the relief within each cell counts: by their offsets, walls that converge would seem to shrink.
    """
    points, cells, weights = planes.points - planes.centre, planes.cells, planes.offsets.weights
    growth = np.einsum("mi,mi->m", points, planes.normals)
    columns = np.vstack([plane_jacobian(points, planes.normals).T, growth, planes.residuals])
    means = (
        np.array([np.bincount(cells, weights * each) for each in columns]) / planes.offsets.totals
    )
    columns = (columns - means[:, cells]) * np.sqrt(weights)
    # What a rigid motion explains is taken out of the last two.
    products = columns[:6] @ columns.T
    growth, residuals = columns[6:] - np.linalg.lstsq(*np.hsplit(products, [6]))[0].T @ columns[:6]
    gradients, hessians = np.bincount(cells, growth * residuals), np.bincount(cells, growth**2)
    excess = gradients.sum() / (hessians.sum() + 1e-300)
    # The jackknife: the same without each cell in turn.
    without = (gradients.sum() - gradients) / (hessians.sum() - hessians + 1e-300)
    return float(excess), float(np.linalg.norm(without - excess))
