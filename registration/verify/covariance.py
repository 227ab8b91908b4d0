"""Confidence bounds on a pose, from how the residuals vary from cell to cell."""

import numpy as np

from ..geometry import se3
from ..hypotheses import Hypothesis
from ..icp.gauss_newton import normal_equations, plane_jacobian
from ..icp.plane_pairs import PlanePairs
from ..preprocess.pair import Pair
from ..result import Uncertainty, WeakestDirection
from .degeneracy import Degeneracy
from .verdict import Verdict

BOUND = 2.0  # standard deviations
VAST_VOXELS = 100.0


def estimate_uncertainty(pair: Pair, verdict: Verdict) -> Uncertainty | None:
    best, planes = verdict.best, verdict.best.evidence.planes
    if (degeneracy := best.evidence.degeneracy) is None:
        return None
    covariance, directions = _covariance(best, degeneracy), degeneracy.directions
    known = degeneracy.is_observable
    if best.settled:
        twists, count = best.settled.twists, len(best.settled.covariance)
        covariance = np.pad(covariance, (0, count))
        covariance[-count:, -count:] = best.settled.covariance
        directions, known = np.c_[directions, twists], np.r_[known, [True] * count]
    covariance += _distortion(planes) * np.eye(len(covariance))
    observable, about_centre = directions[:, known], se3.adjoint(se3.translation(-planes.centre))
    coordinates = np.linalg.pinv(about_centre @ directions)[known]
    information = coordinates.T @ np.linalg.inv(covariance) @ coordinates
    twists, millimetres = observable @ covariance @ observable.T, 1000 * pair.unit * BOUND

    if degenerate := degeneracy.degenerate.size:
        weakest = WeakestDirection(*se3.screw(degeneracy.degenerate[:, 0], planes.centre), None)
    else:
        in_basis = np.linalg.pinv(degeneracy.basis.twists)
        variances, axes = np.linalg.eigh(in_basis @ twists @ in_basis.T)
        motion = se3.screw(degeneracy.basis.twists @ axes[:, -1], planes.centre)
        weakest = WeakestDirection(*motion, float(millimetres * np.sqrt(variances[-1])))
    centre = planes.centre + pair.target.origin
    if degenerate and verdict.prior_error is None:
        return Uncertainty(weakest, None, None, centre, information)

    prior_variance = ((verdict.prior_error or 0.0) / BOUND) ** 2
    source_centre = se3.apply(best.pose, pair.source.centre[None])[0]
    at_source = se3.adjoint(se3.translation(-source_centre))
    shifts = (at_source @ twists @ at_source.T).diagonal()[3:].sum() + prior_variance
    turns = twists.diagonal()[:3].sum() + prior_variance * (degeneracy.degenerate[:3] ** 2).sum()
    position, rotation = millimetres * np.sqrt(shifts), 1000 * BOUND * np.degrees(np.sqrt(turns))
    return Uncertainty(weakest, float(position), float(rotation), centre, information)


def twist_covariance(hypothesis: Hypothesis, degeneracy: Degeneracy) -> np.ndarray:
    """(6, 6) by shape and its noise alone. Along a degenerate direction it is vast."""
    known, vast = degeneracy.observable, VAST_VOXELS * hypothesis.evidence.planes.voxel
    free = vast * degeneracy.degenerate
    return known @ _covariance(hypothesis, degeneracy) @ known.T + free @ free.T


def _covariance(hypothesis: Hypothesis, degeneracy: Degeneracy) -> np.ndarray:
    """(F, F) of the motions along the observable directions."""
    planes, dispute = hypothesis.evidence.planes, hypothesis.dispute
    observable, config = degeneracy.observable, planes.config.covariance
    rows = plane_jacobian(planes.points, planes.normals)
    # An object is one cell, and a jackknife needs many.
    cells = planes.cells if planes.cells.any() else np.arange(len(planes))
    by_cell = normal_equations(*planes.equations(rows, planes.residuals, 1.0), cells)
    hessians, gradients = observable.T @ by_cell[0] @ observable, by_cell[1] @ observable
    whole, weighted = hessians.sum(0), rows.T * planes.offsets.weights
    # The jackknife: how far the pose would move without each cell in turn.
    moves = np.linalg.solve(1.001 * whole - hessians, gradients[..., None])[..., 0]
    # Noise in the normals seems to resist motion, but only what both scans share does.
    shared = observable.T @ degeneracy.shared_hessian @ observable
    correction = np.linalg.solve(shared, observable.T @ weighted @ rows @ observable)
    scatter = correction @ (moves.T @ moves + np.linalg.inv(whole)) @ correction.T
    coordinates = np.linalg.pinv(degeneracy.directions)[degeneracy.is_observable]
    disputed = dispute.error * dispute.direction if dispute else np.zeros(6)
    biases = coordinates @ np.c_[_bias(planes, degeneracy.weakest), disputed]
    return config.inflation**2 * scatter + biases @ biases.T


def _distortion(planes: PlanePairs) -> float:
    """The variance from a scanner's errors and a map's warp, which bend the scans.

    The stable cells' offsets show the part that no pose takes up, and about as much has gone
    into the pose.
    """
    sizes = np.abs(planes.offsets.means)
    stable = sizes <= planes.moved_beyond
    unexplained = np.median(sizes[stable] ** 2) - np.median(1 / planes.offsets.totals[stable])
    return planes.config.covariance.distortion_ratio**2 * max(unexplained, 0)


def _bias(planes: PlanePairs, twist: np.ndarray) -> np.ndarray:
    """A (6,) twist the size of the error that all cells share, along the weakest `twist`.

    Each scanner favours the side of a bump that faces it. That draws the planes' centroids apart,
    and it moves the pose as far as the two scans' normals disagree.
    """
    source, target, weights = planes.source, planes.target, planes.offsets.weights
    motions = source.centroids @ se3.hat(-twist[:3]) + twist[3:]
    drawn, disagreement, resistance = (
        np.einsum("ij,ij->i", motions, vectors)
        for vectors in (
            source.centroids - target.centroids,
            source.normals - target.normals,
            planes.normals,
        )
    )
    share = np.sqrt((weights * disagreement**2).sum() / ((weights * resistance**2).sum() + 1e-300))
    return planes.config.covariance.bias_share * np.average(drawn, weights=weights) * share * twist
