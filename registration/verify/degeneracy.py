"""Which motions the overlap makes observable, and which it leaves degenerate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..config import DegeneracyConfig
from ..geometry.stretches import long_axis, outside_firmest_stretch
from ..icp.gauss_newton import MotionBasis, plane_jacobian
from ..icp.plane_pairs import PlanePairs

CLIPPED = 6  # of the largest terms of a significance


class Settled(NamedTuple):
    """Directions that reflectance has fixed."""

    twists: np.ndarray  # (6, H)
    covariance: np.ndarray  # (H, H) of the motions along them


@dataclass(frozen=True)
class Degeneracy:
    """Noisy normals give even a blank tube a full-rank Hessian, but two scans' noise differs.

    So a motion is observable only if the two scans' Jacobians correlate along it.
    """

    basis: MotionBasis
    shared_hessian: np.ndarray  # (6, 6) one scan's Jacobian times the other's
    weakest: np.ndarray  # (6,) the twist of the Hessian's smallest eigenvalue
    smallest_eigenvalue: float  # as a share of their sum
    directions: np.ndarray  # (6, F) twists, from the least correlated
    is_observable: np.ndarray  # (F,) bool
    least_correlation: float
    distinctive: bool  # plenty of relief agrees, even in the direction where least does
    distinctive_throughout: bool  # the same, without the firmest stretch
    left_share: float  # of what faces along the long axis, outside the firmest stretch
    rests_on_one_stretch: bool  # a motion would be degenerate without it

    @classmethod
    def of(cls, planes: PlanePairs, levelled: bool, settled: Settled | None = None) -> "Degeneracy":
        """Of the motions other than those that are settled."""
        everything = MotionBasis.of(planes.points, planes.in_overlap, levelled)
        basis, config = everything.without(settled.twists if settled else None), planes.config
        roots, sides = np.sqrt(planes.offsets.weights)[:, None], (planes.source, planes.target)
        rows = [plane_jacobian(planes.points, side.normals) * roots for side in sides]
        ours, theirs = (each @ basis.twists for each in rows)
        whole = _Correlation.of(ours, theirs)
        length = config.change.stretch_voxels * planes.voxel
        outside = outside_firmest_stretch(planes.points, rows[0][:, 3:], rows[1][:, 3:], length)
        rest = _Correlation.of(ours[outside], theirs[outside])
        left, total = (np.diag(rest.axes.T @ each.shared @ rest.axes) for each in (rest, whole))
        lost = ~rest.observable(config.degeneracy) & (left < config.change.max_left_share * total)
        facing = (planes.normals @ long_axis(planes.points)) ** 2
        shared = rows[0].T @ rows[1]
        return cls(
            everything,
            (shared + shared.T) / 2,
            basis.twists @ whole.principal[:, 0],
            float(whole.eigenvalues[0] / whole.eigenvalues.sum()),
            basis.twists @ (whole.axes / np.linalg.norm(whole.axes, axis=0)),
            whole.observable(config.degeneracy),
            float(whole.correlations[0]),
            bool(whole.above(config.degeneracy.distinctive)[0]),
            bool(rest.above(config.degeneracy.distinctive)[0]),
            float(facing[outside].sum() / (facing.sum() + 1e-300)),
            bool(lost.any()) and not outside.all(),
        )

    @property
    def degenerate(self) -> np.ndarray:
        """(6, H) twists."""
        return self.directions[:, ~self.is_observable]

    @property
    def observable(self) -> np.ndarray:
        """(6, F - H) twists."""
        return self.directions[:, self.is_observable]


class _Correlation(NamedTuple):
    """Canonical correlation of two scans' (M, F) Jacobians."""

    eigenvalues: np.ndarray  # (F,) of the Hessian, rising
    principal: np.ndarray  # (F, F) its eigenvectors
    shared: np.ndarray  # (F, F) one Jacobian times the other
    axes: np.ndarray  # (F, F) from the least correlated
    correlations: np.ndarray  # (F,)
    significances: np.ndarray  # (F,)

    @classmethod
    def of(cls, ours: np.ndarray, theirs: np.ndarray) -> "_Correlation":
        shared, hessian = ours.T @ theirs, (ours.T @ ours + theirs.T @ theirs) / 2
        # Without this, a perfect plane or tube with no noise at all would correlate with itself.
        hessian += (1e-7 * hessian.trace() + 1e-100) * np.eye(len(hessian))
        eigenvalues, principal = np.linalg.eigh(hessian)
        whitening = principal / np.sqrt(eigenvalues)
        correlations, axes = np.linalg.eigh(whitening.T @ (shared + shared.T) @ whitening / 2)
        axes = whitening @ axes
        products = (ours @ axes) * (theirs @ axes)
        # Clipped, or the densest pair on a face would count as all the evidence.
        place = max(len(products) - CLIPPED, 0)
        limits = np.partition(np.abs(products), place, axis=0)[place] if len(products) else 0
        products = products.clip(-limits, limits)
        norms = np.sqrt(np.einsum("mf,mf->f", products, products)) + 1e-300
        return cls(
            eigenvalues, principal, shared, axes, correlations, np.einsum("mf->f", products) / norms
        )

    def above(self, limits: tuple[float, float]) -> np.ndarray:
        return (self.correlations > limits[0]) & (self.significances > limits[1])

    def observable(self, config: DegeneracyConfig) -> np.ndarray:
        return self.above(config.observable_by_faces) | self.above(
            config.observable_by_faint_relief
        )
