"""LK on one cell from afar: restarts around the best pose so far, judged by the features alone."""

import numpy as np
import torch
from torch import Tensor

from . import se3
from .lk import LENIENT, STRICT, Solver

STEPS = 12
STARTS, HEAT = 14, 4  # so many restarts run for so many steps...
SURVIVORS, FINAL = 3, 10  # ...and the best of them go on
TURN, SHIFT = 0.45, 0.3  # radians and cell radii between a restart and the best pose, typically
# The agreement that ends the search before each round: an exact copy needs none at all.
ENOUGH = 0.8, 0.52, 0.52, 0.5, 0.5, 0.48, 0.46, 0.45


def solve_from_afar(solver: Solver, start: Tensor) -> Tensor:
    """(S, 1, 4, 4) the steps from a (1, 4, 4) start to the best pose found.

    Clouds that overlap in part have different centroids, and a single run ends between them.
    """
    path, rng = solver.solve(start, STEPS, LENIENT), np.random.default_rng(0)
    agreement = solver.agreement(path[-1])[0]
    for enough in ENOUGH:
        if agreement > enough:
            break
        heats = solver.solve(_kicks(solver.free, rng).to(start) @ path[-1], HEAT, STRICT)
        heats = heats[:, solver.agreement(heats[-1]).topk(SURVIVORS).indices]
        steps = torch.cat([heats, solver.solve(heats[-1], FINAL, STRICT)])
        agreement, best = solver.agreement(steps[-1]).max(0)
        path = torch.cat([path, steps[:, best, None]])
    return path


def _kicks(free: Tensor, rng: np.random.Generator) -> Tensor:
    """(STARTS, 4, 4) random motions within the (F, 6) `free` axes. The first is none."""
    twists = rng.normal(size=(STARTS, 6)) * np.repeat([TURN, SHIFT], 3) / np.sqrt(3)
    twists[0] = 0
    return se3.exp(torch.from_numpy(twists).to(free) @ free.T @ free)
