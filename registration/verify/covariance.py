"""Confidence bounds on a pose, from how the gaps vary from place to place."""

import numpy as np

from ..geometry import se3
from ..icp.gauss_newton import normal_equations, plane_rows
from ..icp.plane_pairs import Contact
from ..preprocess.pair import Pair
from ..result import Uncertainty, WeakestDirection
from .evidence import Candidate

BLOCK = 8.0  # voxels; errors within a block are taken as one, not as independent
BOUND = 2.0  # standard deviations
SAFETY = 1.6  # set on simulated sites, as is the next
BIAS_SHARE = 0.5


def estimate_uncertainty(pair: Pair, candidate: Candidate, unit: float) -> Uncertainty | None:
    """`unit` is metres per length."""
    contact, constraint = candidate.contact, candidate.constraint
    if constraint is None:
        return None
    pinned = constraint.pinned
    points = contact.source.centroids
    cubes = np.floor(points / (BLOCK * pair.voxel)) @ [2.0**34, 2.0**17, 1]
    equations = normal_equations(
        plane_rows(points, contact.normals),
        contact.gaps,
        contact.weights,
        np.unique_inverse(cubes)[1],
    )
    normals, gradients = pinned.T @ equations[0] @ pinned, equations[1] @ pinned
    whole = normals.sum(0)
    # The jackknife: how far the pose would move without each block in turn.
    moves = np.linalg.solve(1.001 * whole - normals, gradients[..., None])[..., 0]
    # Noise in the normals seems to resist motion, but only what both scans share does.
    slack = np.linalg.solve(pinned.T @ constraint.shared @ pinned, whole)
    covariance = SAFETY**2 * slack @ (moves.T @ moves + np.linalg.inv(whole)) @ slack.T
    bias = (np.linalg.pinv(constraint.directions) @ _bias(contact, constraint.weakest))[
        ~constraint.loose
    ]
    covariance += np.outer(bias, bias)

    about_centre = se3.adjoint(se3.translation(-contact.centre))
    centre = contact.centre + pair.target.origin
    coordinates = np.linalg.pinv(about_centre @ constraint.directions)[~constraint.loose]
    information = coordinates.T @ np.linalg.inv(covariance) @ coordinates
    if constraint.free.size:
        weakest = WeakestDirection(*se3.screw(constraint.free[:, 0], contact.centre), None)
        return Uncertainty(weakest, None, None, centre, information)

    twists = pinned @ covariance @ pinned.T
    in_motions = np.linalg.pinv(constraint.motions.twists)
    variances, axes = np.linalg.eigh(in_motions @ twists @ in_motions.T)
    at_source = se3.adjoint(
        se3.translation(-se3.apply(candidate.pose, pair.source.centre[None])[0])
    )
    diagonal = (at_source @ twists @ at_source.T).diagonal()
    millimetres = 1000 * unit * BOUND
    weakest = WeakestDirection(
        *se3.screw(constraint.motions.twists @ axes[:, -1], contact.centre),
        float(millimetres * np.sqrt(variances[-1])),
    )
    position = float(millimetres * np.sqrt(diagonal[3:].sum()))
    rotation = float(1000 * BOUND * np.degrees(np.sqrt(diagonal[:3].sum())))
    return Uncertainty(weakest, position, rotation, centre, information)


def _bias(contact: Contact, twist: np.ndarray) -> np.ndarray:
    """A (6,) twist the size of the error that all blocks share, along the weakest `twist`.

    Each scanner favours the side of a bump that faces it. That draws the planes' centroids apart,
    and it moves the pose as far as the two scans' normals disagree.
    """
    source, target, weights = contact.source, contact.target, contact.weights
    motions = source.centroids @ se3.hat(-twist[:3]) + twist[3:]
    drawn, disagreement, resistance = (
        np.einsum("ij,ij->i", motions, vectors)
        for vectors in (
            source.centroids - target.centroids,
            source.normals - target.normals,
            contact.normals,
        )
    )
    share = np.sqrt((weights * disagreement**2).sum() / ((weights * resistance**2).sum() + 1e-300))
    return BIAS_SHARE * np.average(drawn, weights=weights) * share * twist
