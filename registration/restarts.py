"""LK on one cell from afar: restarts around the best pose so far, judged by the features alone."""

import numpy as np
import torch
from torch import Tensor

from . import se3
from .lk import STRICT, Solver

FIRST_STEPS = 14
STEPS = 8
STARTS = 12
TURN, SHIFT = 0.3, 0.25  # radians and cell radii between a restart and the best pose
# The agreement that ends the search before each round: an exact copy needs none at all.
ENOUGH = 0.8, 0.55, 0.5, 0.45, 0.4, 0.4


def solve_from_afar(solver: Solver, start: Tensor) -> Tensor:
    """(S, 1, 4, 4) the steps from a (1, 4, 4) start to the best pose found.

    Clouds that overlap in part have different centroids, and a single run ends between them.
    """
    path, rng = solver.solve(start, FIRST_STEPS), np.random.default_rng(0)
    agreement = solver.agreement(path[-1])[0]
    for enough in ENOUGH:
        if agreement > enough:
            break
        steps = solver.solve(_kicks(solver.free, rng).to(start) @ path[-1], STEPS, STRICT)
        agreement, best = solver.agreement(steps[-1]).max(0)
        path = torch.cat([path, steps[:, best, None]])
    return torch.cat([path, solver.solve(path[-1], STEPS, STRICT)])


def _kicks(free: Tensor, rng: np.random.Generator) -> Tensor:
    """(STARTS, 4, 4) random motions within the (F, 6) `free` axes. The first is none."""
    directions = rng.normal(size=(STARTS, 2, 3))
    twists = directions / np.linalg.norm(directions, axis=-1, keepdims=True) * [[TURN], [SHIFT]]
    twists[0] = 0
    return se3.exp(torch.from_numpy(twists.reshape(STARTS, 6)).to(free) @ free.T @ free)
