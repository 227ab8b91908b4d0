"""Confidence bounds on a pose, from how the gaps vary from place to place."""

import numpy as np

from . import se3
from .candidate import Candidate
from .gauss_newton import plane_rows
from .pair import Pair
from .result import Uncertainty, WeakestDirection
from .voxels import voxelise

BLOCK = 8.0  # voxels; errors within a block are taken as one, not as independent
BOUND = 2.0  # standard deviations
BIAS = 1.5  # widens them for what all blocks share, such as how each scanner grazes the relief


def estimate_uncertainty(pair: Pair, candidate: Candidate, unit: float) -> Uncertainty | None:
    """`unit` is metres per length."""
    contact, constraint = candidate.contact, candidate.constraint
    if constraint is None:
        return None
    pinned = constraint.pinned
    rows = plane_rows(contact.source.centroids, contact.normals) @ pinned
    pulls = rows * (contact.weights * contact.gaps)[:, None]
    means, counts = voxelise(np.c_[contact.source.centroids, pulls], BLOCK * pair.voxel)
    blocks = means[:, 3:] * counts[:, None]
    stiffness = pinned.T @ constraint.shared @ pinned
    compliance = np.linalg.inv(stiffness)
    # A few blocks understate the scatter, so independent noise is added as a floor.
    covariance = BIAS**2 * (compliance @ blocks.T @ blocks @ compliance + compliance)

    about_centre = se3.recentring(contact.centre)
    centre = contact.centre + pair.target.origin
    coordinates = np.linalg.pinv(about_centre @ constraint.directions)[~constraint.loose]
    information = coordinates.T @ np.linalg.inv(covariance) @ coordinates
    if constraint.free.size:
        weakest = WeakestDirection(*se3.screw(constraint.free[:, 0], contact.centre), None)
        return Uncertainty(weakest, None, None, centre, information)

    twists = pinned @ covariance @ pinned.T
    in_motions = np.linalg.pinv(constraint.motions.twists)
    variances, axes = np.linalg.eigh(in_motions @ twists @ in_motions.T)
    at_source = se3.recentring(se3.apply(candidate.pose, pair.source.centre[None])[0])
    diagonal = (at_source @ twists @ at_source.T).diagonal()
    millimetres = 1000 * unit * BOUND
    weakest = WeakestDirection(
        *se3.screw(constraint.motions.twists @ axes[:, -1], contact.centre),
        float(millimetres * np.sqrt(variances[-1])),
    )
    position = float(millimetres * np.sqrt(diagonal[3:].sum()))
    rotation = float(1000 * BOUND * np.degrees(np.sqrt(diagonal[:3].sum())))
    return Uncertainty(weakest, position, rotation, centre, information)
