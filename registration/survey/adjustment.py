"""Least-squares adjustment of all the poses, each link weighted by its information matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ..geometry import se3
from .link import Link

ITERATIONS = 5


def adjust(
    poses: np.ndarray, links: list[Link], fixed: np.ndarray, levelled: bool = False
) -> np.ndarray:
    """Gauss-Newton from (S, 4, 4) poses. `fixed` is (S,) bool, with one station in each group."""
    if not links:
        return poses
    ends = np.array([link.pair for link in links])  # (L, 2)
    frames = np.array([link.frames for link in links])  # (L, 2, 4, 4)
    whitening = np.linalg.cholesky([link.information for link in links]).mT
    # Each station turns about a point of its own: a map's origin is too far away to pivot on.
    pivots = np.tile(np.eye(4), (len(poses), 1, 1))
    pivots[ends] = se3.translation(frames[..., :3, 3])
    blocks = whitening[:, None] @ se3.adjoint(np.linalg.solve(frames, pivots[ends]))
    blocks[:, 1] *= -1
    layout = blocks.reshape(-1, 6, 6), ends.ravel(), 2 * np.arange(len(links) + 1)
    free = np.outer(~fixed, np.isin(range(6), se3.free_axes(levelled)))
    jacobian = sparse.bsr_array(layout, (6 * len(links), free.size)).tocsc()[:, free.ravel()]
    for _ in range(ITERATIONS):
        placed = poses[ends] @ frames
        relative = np.linalg.solve(placed[:, 1], placed[:, 0])
        # A link's error is its turn, and the shift of the middle of its overlap.
        errors = whitening @ np.c_[se3.log(relative)[:, :3], relative[:, :3, 3]][..., None]
        steps = np.zeros(free.shape)
        steps[free] = spsolve((jacobian.T @ jacobian).tocsc(), -jacobian.T @ errors.ravel())
        poses = poses @ (pivots @ se3.exp(steps) @ np.linalg.inv(pivots))
    return poses
