"""Other starts for LK, where one run from afar is not enough."""

import numpy as np
import torch
from torch import Tensor

from ..geometry import se3
from ..preprocess.pair import Pair
from .solver import EXACT, LENIENT, STRICT, Solver

STEPS = 20
STARTS, HEAT = 14, 4  # so many restarts run for so many steps...
SURVIVORS, FINAL = 3, 10  # ...and the best of them go on
TURN, SHIFT = 0.45, 0.3  # radians and cell radii between a restart and the best pose, typically
ALONG = 0.4  # and further along the motion that the features see least
SCAN_TURN = np.radians(12)
ROUNDS = 6
SWEEP = 1.4  # how far along that motion to look, where all else agrees
SYMMETRIC = 0.67  # an agreement that, short of a copy, only a body of revolution reaches
ENOUGH, GAIN = 0.5, 0.01  # above this agreement, a round that gains no more is the last


def solve_from_afar(solver: Solver, starts: Tensor) -> list[Tensor]:
    """For each of P problems of one cell, the (S, 4, 4) steps from its start to its best pose."""
    paths, agreements = solver.solve_and_rate(starts, STEPS, LENIENT)
    best = list(paths.unbind(1))
    for row, agreement in enumerate(agreements.tolist()):
        if agreement <= EXACT:
            alone = (
                Solver(solver.backbone, solver.problem.only(row), solver.levelled)
                if len(best) > 1
                else solver
            )
            best[row] = _restarted(alone, paths[:, [row]], agreement)[:, 0]
    return best


def _restarted(solver: Solver, path: Tensor, agreement: float) -> Tensor:
    """The (S, 1, 4, 4) path, continued by restarts around the best pose so far.

    Clouds that overlap in part have different centroids, and a single run ends between them.
    The features alone judge the results.
    """
    rng, before = np.random.default_rng(0), 0.0
    for _ in range(ROUNDS):
        if agreement > EXACT or ENOUGH < agreement < min(before + GAIN, SYMMETRIC):
            break
        kicks = _kicks(solver, agreement > SYMMETRIC, rng).to(path)
        heats, agreements = solver.solve_and_rate(kicks @ path[-1], HEAT, STRICT)
        heats = heats[:, agreements.topk(SURVIVORS).indices]
        finals, agreements = solver.solve_and_rate(heats[-1], FINAL, STRICT)
        steps, (highest, best) = torch.cat([heats, finals]), agreements.max(0)
        path = torch.cat([path, steps[:, best, None]])
        agreement, before = highest.item(), agreement
    return path


def turned(pair: Pair, pose: np.ndarray) -> np.ndarray:
    """(P, 4, 4) starts for many cells: a (4, 4) pose, turned each way about each free axis."""
    centre, axes = se3.apply(pose, pair.source.centre[None])[0], np.eye(3)[2 * pair.levelled :]
    return np.stack([se3.turn_about(centre, SCAN_TURN * axis) for axis in (*axes, *-axes)]) @ pose


def _kicks(solver: Solver, sweep: bool, rng: np.random.Generator) -> Tensor:
    """(STARTS, 4, 4) random motions within the solver's free axes. The first is none."""
    free, jacobian = solver.free.cpu().numpy(), (solver.jacobian[0] @ solver.free.T).cpu().numpy()
    sizes = free @ np.repeat([TURN, SHIFT], 3) / np.sqrt(3)
    weakest = np.linalg.eigh(jacobian.T @ jacobian).eigenvectors[:, 0]
    twists = rng.normal(size=(STARTS, len(free))) * sizes
    twists[1::2] = twists[1::2] / 2 + rng.normal(0, ALONG, (STARTS // 2, 1)) * weakest
    if sweep:
        twists = rng.uniform(-SWEEP, SWEEP, (STARTS, 1)) * weakest
    twists[0] = 0
    return torch.from_numpy(se3.exp(twists @ free))
