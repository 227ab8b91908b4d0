"""Confidence bounds on a pose, from how the residuals vary from place to place."""

import numpy as np

from ..geometry import se3
from ..hypotheses import Hypothesis
from ..icp.gauss_newton import normal_equations, plane_jacobian
from ..icp.plane_pairs import PlanePairs
from ..preprocess.pair import Pair
from ..result import Uncertainty, WeakestDirection

BOUND = 2.0  # standard deviations


def estimate_uncertainty(pair: Pair, best: Hypothesis) -> Uncertainty | None:
    planes, degeneracy, config = (
        best.evidence.planes,
        best.evidence.degeneracy,
        pair.config.covariance,
    )
    if degeneracy is None:
        return None
    observable = degeneracy.observable
    points = planes.points
    cubes = np.floor(points / (config.block_voxels * pair.voxel)) @ [2.0**34, 2.0**17, 1]
    equations = normal_equations(
        plane_jacobian(points, planes.normals),
        planes.residuals,
        planes.weights(planes.residuals),
        np.unique_inverse(cubes)[1],
    )
    hessians, gradients = observable.T @ equations[0] @ observable, equations[1] @ observable
    whole = hessians.sum(0)
    # The jackknife: how far the pose would move without each block in turn.
    moves = np.linalg.solve(1.001 * whole - hessians, gradients[..., None])[..., 0]
    # Noise in the normals seems to resist motion, but only what both scans share does.
    correction = np.linalg.solve(observable.T @ degeneracy.shared_hessian @ observable, whole)
    covariance = (
        config.inflation**2 * correction @ (moves.T @ moves + np.linalg.inv(whole)) @ correction.T
    )
    bias = (np.linalg.pinv(degeneracy.directions) @ _bias(planes, degeneracy.weakest))[
        degeneracy.is_observable
    ]
    covariance += np.outer(bias, bias)

    about_centre = se3.adjoint(se3.translation(-planes.centre))
    centre = planes.centre + pair.target.origin
    coordinates = np.linalg.pinv(about_centre @ degeneracy.directions)[degeneracy.is_observable]
    information = coordinates.T @ np.linalg.inv(covariance) @ coordinates
    if degeneracy.degenerate.size:
        weakest = WeakestDirection(*se3.screw(degeneracy.degenerate[:, 0], planes.centre), None)
        return Uncertainty(weakest, None, None, centre, information)

    twists = observable @ covariance @ observable.T
    in_basis = np.linalg.pinv(degeneracy.basis.twists)
    variances, axes = np.linalg.eigh(in_basis @ twists @ in_basis.T)
    at_source = se3.adjoint(se3.translation(-se3.apply(best.pose, pair.source.centre[None])[0]))
    diagonal = (at_source @ twists @ at_source.T).diagonal()
    millimetres = 1000 * pair.unit * BOUND
    weakest = WeakestDirection(
        *se3.screw(degeneracy.basis.twists @ axes[:, -1], planes.centre),
        float(millimetres * np.sqrt(variances[-1])),
    )
    position = float(millimetres * np.sqrt(diagonal[3:].sum()))
    rotation = float(1000 * BOUND * np.degrees(np.sqrt(diagonal[:3].sum())))
    return Uncertainty(weakest, position, rotation, centre, information)


def _bias(planes: PlanePairs, twist: np.ndarray) -> np.ndarray:
    """A (6,) twist the size of the error that all blocks share, along the weakest `twist`.

    Each scanner favours the side of a bump that faces it. That draws the planes' centroids apart,
    and it moves the pose as far as the two scans' normals disagree.
    """
    source, target, weights = planes.source, planes.target, planes.weights(planes.residuals)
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
