"""The plane-to-plane residual, its Jacobian, and the normal equations that they give."""

from dataclasses import dataclass

import numpy as np

from ...backbones.ops.compiled import helper, kernel
from ..geometry import se3
from ..geometry.vec3 import Vec3, cross, dot, row_of


@dataclass(frozen=True)
class MotionBasis:
    """Coordinates for small motions, in which one unit moves a set of points by one, as an RMS.

    In them turns and shifts compare fairly, and so do long tunnels and small rooms.
    """

    twists: np.ndarray  # (..., 6, F): each column is one coordinate's twist

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray, levelled: bool) -> "MotionBasis":
        """From (..., N, 3) points with (..., N) weights."""
        shares = (weights / (weights.sum(-1, keepdims=True) + 1e-300))[..., None, :]
        centre = shares @ points
        offsets = np.subtract(points.mT, centre.mT, order="C")  # NumPy is slow on rows of three
        spread = (shares * offsets) @ offsets.mT
        size = spread.trace(axis1=-2, axis2=-1)[..., None, None]
        inertia = (1.000001 * size + 1e-12) * np.eye(3) - spread
        free = slice(2 if levelled else 0, 3)
        turns = np.eye(3)[:, free] @ np.linalg.inv(np.linalg.cholesky(inertia[..., free, free])).mT
        twists = np.zeros((*turns.shape[:-2], 6, turns.shape[-1] + 3))
        twists[..., :3, :-3], twists[..., 3:, :-3] = turns, se3.hat(centre[..., 0, :]) @ turns
        twists[..., 3:, -3:] = np.eye(3)
        return cls(twists)

    def without(self, held: np.ndarray | None) -> "MotionBasis":
        """The motions at right angles to the (6, H) twists `held`."""
        if held is None:
            return self
        across = np.linalg.svd(np.linalg.pinv(self.twists) @ held).U[..., held.shape[1] :]
        return MotionBasis(self.twists @ across)

    def coordinates_along(self, twists: np.ndarray) -> np.ndarray:
        """(H, 6) what takes a twist to the amounts of (6, H) twists that come nearest to it."""
        coordinates = np.linalg.pinv(self.twists)
        return np.linalg.pinv(coordinates @ twists) @ coordinates

    def solve(self, hessian: np.ndarray, gradient: np.ndarray, damping: float) -> np.ndarray:
        """The (..., F, 1) coordinates of the step that solves a twist's normal equations."""
        reduced = self.twists.mT @ hessian @ self.twists
        scale = damping * reduced.trace(axis1=-2, axis2=-1)[..., None, None] + 1e-30
        damped = reduced + scale * np.eye(reduced.shape[-1])
        return np.linalg.solve(damped, -self.twists.mT @ gradient[..., None])


@helper
def plane_residual(
    point: Vec3, normal: Vec3, target_point: Vec3, target_normal: Vec3
) -> tuple[float, Vec3]:
    """Symmetric ICP's residual: the height over the target along the mean normal, and that mean."""
    mean = (
        (normal[0] + target_normal[0]) / 2,
        (normal[1] + target_normal[1]) / 2,
        (normal[2] + target_normal[2]) / 2,
    )
    offset = point[0] - target_point[0], point[1] - target_point[1], point[2] - target_point[2]
    return dot(offset, mean), mean


def plane_jacobian(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(N, 6): how a twist changes the heights of (N, 3) points along their normals."""
    rows = np.empty((len(points), 6))
    _fill_rows(np.ascontiguousarray(points), np.ascontiguousarray(normals), rows)
    return rows


def normal_equations(
    rows: np.ndarray, residuals: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(G, 6, 6) and (G, 6), from (N, 6) rows with (N,) residuals, weights and group numbers."""
    sums = np.zeros((groups.max(initial=0) + 1, 6, 7))
    _accumulate(rows, residuals, weights, groups, sums)
    return sums[..., :6], sums[..., 6]


@kernel
def _fill_rows(points: np.ndarray, normals: np.ndarray, rows: np.ndarray) -> None:
    for n in range(len(rows)):
        rows[n, 0], rows[n, 1], rows[n, 2] = cross(row_of(points, n), row_of(normals, n))
        rows[n, 3], rows[n, 4], rows[n, 5] = row_of(normals, n)


@kernel
def _accumulate(
    rows: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
) -> None:
    for n in range(len(rows)):
        if weights[n]:
            group, weight = np.uint64(groups[n]), weights[n]
            row = (
                rows[n, 0],
                rows[n, 1],
                rows[n, 2],
                rows[n, 3],
                rows[n, 4],
                rows[n, 5],
                residuals[n],
            )
            for a in range(6):
                for b in range(7):
                    sums[group, a, b] += weight * row[a] * row[b]
