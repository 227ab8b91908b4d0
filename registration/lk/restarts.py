"""Restarts for LK on whole clouds, where one run from afar is not enough.

Clouds that overlap in part have different centroids, and a single run ends between them.
The features alone judge the restarts.
"""

import numpy as np
import torch
from torch import Tensor

from ..config import RestartConfig
from ..geometry import se3
from .solver import EXACT, STRICT, Solver, Weighting


def solve_with_restarts(
    solver: Solver, starts: Tensor, iterations: int, weighting: Weighting, config: RestartConfig
) -> Tensor:
    """(S, P, 4, 4) the steps to each problem's best pose. A shorter path repeats its last."""
    steps, agreements = solver.solve_and_rate(starts, iterations, weighting)
    paths = list(steps.split(1, dim=1))
    for row, agreement in enumerate(agreements.tolist()):
        if agreement <= EXACT:
            alone = solver
            if len(paths) > 1:
                alone = Solver(solver.backbone, solver.problem.only(row), solver.levelled)
            paths[row] = _restarted(alone, paths[row], agreement, config)
    longest = max(map(len, paths))
    padded = [torch.cat([path, path[-1:].expand(longest - len(path), 1, 4, 4)]) for path in paths]
    return torch.cat(padded, 1)


def _restarted(solver: Solver, path: Tensor, agreement: float, config: RestartConfig) -> Tensor:
    """The (S, 1, 4, 4) path, continued by rounds of restarts around the best pose so far."""
    rng, before = np.random.default_rng(0), 0.0
    for _ in range(config.max_rounds):
        symmetric = agreement > config.symmetric_agreement
        stalled = config.enough_agreement < agreement < before + config.min_gain
        if agreement > EXACT or (stalled and not symmetric):
            break
        starts = _perturbations(solver, symmetric, config, rng).to(path) @ path[-1]
        first, agreements = solver.solve_and_rate(starts, config.first_steps, STRICT)
        first = first[:, agreements.topk(config.survivors).indices]
        last, agreements = solver.solve_and_rate(first[-1], config.last_steps, STRICT)
        highest, best = agreements.max(0)
        path = torch.cat([path, first[:, best, None], last[:, best, None]])
        agreement, before = highest.item(), agreement
    return path


def _perturbations(
    solver: Solver, symmetric: bool, config: RestartConfig, rng: np.random.Generator
) -> Tensor:
    """(starts, 4, 4) random motions within the solver's free axes. The first is none."""
    free, count = solver.free.cpu().numpy(), config.starts
    jacobian = (solver.jacobian[0] @ solver.free.T).detach().cpu().numpy()
    weakest = np.linalg.eigh(jacobian.T @ jacobian).eigenvectors[:, 0]
    sizes = free @ np.repeat([config.turn_radians, config.shift_radii], 3) / np.sqrt(3)
    twists = rng.normal(size=(count, len(free))) * sizes
    along = rng.normal(0, config.weak_shift_radii, (count // 2, 1))
    twists[1::2] = twists[1::2] / 2 + along * weakest
    if symmetric:
        twists = rng.uniform(-config.sweep_radii, config.sweep_radii, (count, 1)) * weakest
    twists[0] = 0
    return torch.from_numpy(se3.exp(twists @ free))
