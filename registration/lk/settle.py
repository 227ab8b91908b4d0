"""LK on reflectance, as stages. It settles the directions that shape leaves free."""

from dataclasses import replace

import numpy as np
import torch

from ...backbones import Model
from ..geometry import se3
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.directions import overlap_at, weak_directions
from ..preprocess.pair import Pair
from ..verify.degeneracy import Correlation, Settled
from .cells import RADIUS
from .contrast_cells import NARROW, WIDE, contrast_problem
from .solver import CONTRAST, Solver, robust_weights


def lk_on_reflectance(model: Model, pair: Pair, starts: Hypotheses) -> Hypotheses:
    """From within a few voxels, all poses at once, each along its weakest directions."""
    config, overlaps = pair.config.reflectance, {h: overlap_at(pair, h.pose) for h in starts}
    if not (starts := starts.where(lambda each: len(overlaps[each]) >= 3)):
        return starts
    twists = np.stack([weak_directions(pair, overlaps[h], config.directions) for h in starts])
    for _ in range(config.wide_passes):
        starts, _ = _solve(model, pair, starts, twists, WIDE, config.wide_cells)
    return starts


def settle(model: Model, pair: Pair, winner: Hypothesis) -> Hypothesis:
    """To the millimetre, along the directions that shape fixes poorly. ICP must then keep them."""
    config, degeneracy = pair.config.reflectance, winner.evidence.degeneracy
    if degeneracy is None or not (twists := degeneracy.faint).size:
        return winner
    moved, _ = _solve(model, pair, Hypotheses((winner,)), twists[None], WIDE, config.wide_cells)
    for _ in range(config.narrow_passes):
        moved, solver = _solve(model, pair, moved, twists[None], NARROW, config.narrow_cells)
    if (covariance := _covariance(pair, solver)) is None:
        return winner
    return replace(moved.best, held=twists, settled=Settled(twists, covariance))


@torch.no_grad()
def _solve(
    model: Model, pair: Pair, starts: Hypotheses, twists: np.ndarray, level: float, cells: int
) -> tuple[Hypotheses, Solver]:
    assert model.reflectance is not None and pair.reflectance is not None
    radius, device = RADIUS * level * pair.voxel, model.device
    problem = contrast_problem(*pair.reflectance, starts.poses, twists, level, cells, device)
    solver = Solver(model.reflectance.features, problem)
    poses = torch.from_numpy(se3.in_units(starts.poses, radius)).to(device)
    steps = solver.solve(poses, pair.config.reflectance.steps, CONTRAST)
    return starts.through("lk", se3.in_units(steps.cpu().numpy(), 1 / radius)), solver


@torch.no_grad()
def _covariance(pair: Pair, solver: Solver) -> np.ndarray | None:
    """(H, H) from how the residuals vary between places; None if a direction is not observed.

    Noise seems to resist motion too, so only what both scans' Jacobians share is counted.
    """
    config, problem = pair.config.reflectance, solver.problem
    as_source = torch.cat([problem.target[..., :3], problem.source[..., 3:]], -1)
    twin = Solver(solver.backbone, replace(problem, target=as_source))
    residuals, cells = solver.features - twin.features, problem.centres.shape[1]
    weights = robust_weights(residuals, solver.informative, cells, CONTRAST)
    ours, theirs, errors = (
        (weights.sqrt()[..., None] * each)[0].cpu().double().numpy()
        for each in (
            twin.jacobian @ twin.free.mT,
            solver.jacobian @ solver.free.mT,
            residuals[..., None],
        )
    )
    correlation = Correlation.of(ours, theirs)
    if not correlation.above(config.observable).all():
        return None
    radius = RADIUS * NARROW * pair.voxel
    cubes = (problem.centres[0].cpu().numpy() * radius) // (config.cell_voxels * pair.voxel)
    places = np.unique(cubes, axis=0, return_inverse=True)[1].ravel()
    gradients = np.zeros((places.max() + 1, ours.shape[1]))
    np.add.at(
        gradients, places, ((ours + theirs) / 2 * errors).reshape(cells, -1, ours.shape[1]).sum(1)
    )
    moves = radius * np.linalg.solve(correlation.shared, gradients.T)
    return config.inflation**2 * moves @ moves.T
