"""The linear algebra of fitting planes to planes, shared by the coarse and the fine solver."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Motions:
    """Coordinates for small motions, in which one unit moves a set of points by one, as an RMS.

    In them turns and shifts compare fairly, and so do long tunnels and small rooms.
    """

    twists: np.ndarray  # (..., 6, F): each column is one coordinate's twist

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray, levelled: bool) -> "Motions":
        """From (..., N, 3) points with (..., N) weights."""
        shares = (weights / (weights.sum(-1, keepdims=True) + 1e-300))[..., None]
        centre = shares.mT @ points
        spread = (shares * (points - centre)).mT @ (points - centre)
        size = spread.trace(axis1=-2, axis2=-1)[..., None, None]
        inertia = (1.000001 * size + 1e-12) * np.eye(3) - spread
        free = slice(2 if levelled else 0, 3)
        turns = np.eye(3)[:, free] @ np.linalg.inv(np.linalg.cholesky(inertia[..., free, free])).mT
        twists = np.zeros((*turns.shape[:-2], 6, turns.shape[-1] + 3))
        twists[..., :3, :-3], twists[..., 3:, :-3] = turns, np.cross(centre, turns.mT).mT
        twists[..., 3:, -3:] = np.eye(3)
        return cls(twists)

    def without(self, held: np.ndarray | None) -> "Motions":
        """The motions at right angles to the (6, H) twists `held`."""
        if held is None:
            return self
        across = np.linalg.svd(np.linalg.pinv(self.twists) @ held).U[..., held.shape[1] :]
        return Motions(self.twists @ across)

    def step(self, normal: np.ndarray, gradient: np.ndarray, damping: float) -> np.ndarray:
        """The (..., 6) twist that solves the normal equations within these motions."""
        reduced = self.twists.mT @ normal @ self.twists
        scale = damping * reduced.trace(axis1=-2, axis2=-1)[..., None, None] + 1e-30
        damped = reduced + scale * np.eye(reduced.shape[-1])
        step = np.linalg.solve(damped, -self.twists.mT @ gradient[..., None])
        return (self.twists @ step)[..., 0]


def plane_rows(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(..., 6): how a twist changes the heights of (..., 3) points along their normals."""
    return np.concatenate([np.cross(points, normals), normals], -1)


def normal_equations(
    rows: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(..., 6, 6) and (..., 6), from (..., N, 6) rows with (..., N) residuals and weights."""
    weighted = (rows * weights[..., None]).mT
    return weighted @ rows, (weighted @ residuals[..., None])[..., 0]
