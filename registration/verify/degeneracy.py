"""Which motions the overlap makes observable, and which it leaves degenerate."""

from dataclasses import dataclass

import numpy as np

from ..icp.gauss_newton import MotionBasis, plane_jacobian
from ..icp.plane_pairs import PlanePairs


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

    @classmethod
    def of(cls, planes: PlanePairs, levelled: bool) -> "Degeneracy":
        basis = MotionBasis.of(planes.points, planes.in_overlap, levelled)
        roots = np.sqrt(planes.weights(planes.residuals))[:, None]
        rows = [
            plane_jacobian(planes.points, side.normals) * roots
            for side in (planes.source, planes.target)
        ]
        ours, theirs = (each @ basis.twists for each in rows)
        shared, hessian = ours.T @ theirs, (ours.T @ ours + theirs.T @ theirs) / 2
        # Without this, a perfect plane or tube with no noise at all would correlate with itself.
        hessian += 1e-7 * hessian.trace() * np.eye(len(hessian))
        eigenvalues, principal = np.linalg.eigh(hessian)
        whitening = principal / np.sqrt(eigenvalues)
        correlation, axes = np.linalg.eigh(whitening.T @ (shared + shared.T) @ whitening / 2)
        axes = whitening @ axes
        products = (ours @ axes) * (theirs @ axes)
        significance = products.sum(0) / (np.linalg.norm(products, axis=0) + 1e-300)

        def above(limits: tuple[float, float]) -> np.ndarray:
            return (correlation > limits[0]) & (significance > limits[1])

        config = planes.config.degeneracy
        return cls(
            basis,
            (rows[0].T @ rows[1] + rows[1].T @ rows[0]) / 2,
            basis.twists @ principal[:, 0],
            float(eigenvalues[0] / eigenvalues.sum()),
            basis.twists @ (axes / np.linalg.norm(axes, axis=0)),
            above(config.observable_by_faces) | above(config.observable_by_faint_relief),
            float(correlation[0]),
            bool(above(config.distinctive)[0]),
        )

    @property
    def degenerate(self) -> np.ndarray:
        """(6, H) twists."""
        return self.directions[:, ~self.is_observable]

    @property
    def observable(self) -> np.ndarray:
        """(6, F - H) twists."""
        return self.directions[:, self.is_observable]
