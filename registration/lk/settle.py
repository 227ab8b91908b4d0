"""LK on reflectance, as stages. It settles the directions that shape leaves free.

Noise in a gradient seems to resist motion, so a step of LK covers only a share of the way. That
share is measured, by starting from either side. Where it is next to nothing, LK is blind.
"""

from dataclasses import replace

import numpy as np
import torch

from ...backbones import Model
from ..geometry import se3
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.directions import overlap_at, weak_directions
from ..preprocess.pair import Pair
from ..verify.degeneracy import Settled
from .cells import RADIUS
from .contrast_cells import NARROW, WIDE, contrast_problem
from .solver import CONTRAST, Solver


def lk_on_reflectance(model: Model, pair: Pair, starts: Hypotheses) -> Hypotheses:
    """From within a few voxels, all poses at once, each along its weakest directions."""
    config, overlaps = pair.config.reflectance, {h: overlap_at(pair, h.pose) for h in starts}
    if not (starts := starts.where(lambda each: len(overlaps[each]) >= 3)):
        return starts
    twists = np.stack([weak_directions(pair, overlaps[h], config.directions) for h in starts])
    return _roughly(model, pair, starts, twists)


def settle(model: Model, pair: Pair, winner: Hypothesis) -> Hypothesis:
    """To millimetres, along the directions that shape fixes poorly. ICP must then keep them."""
    config, degeneracy = pair.config.reflectance, winner.evidence.degeneracy
    if degeneracy is None or not (twists := degeneracy.faint).size:
        return winner
    moved, count = _roughly(model, pair, Hypotheses((winner,)), twists[None]).best, twists.shape[1]

    offsets = config.probe_voxels * pair.voxel * np.r_[np.eye(count), -np.eye(count)]
    probes = se3.exp(offsets @ twists.T) @ moved.pose
    steps = _steps(model, pair, probes, twists, NARROW, config.probe_cells)[0].sum(1)
    shares = -np.linalg.lstsq(offsets, steps)[0].T  # (H, H)
    if np.linalg.eigvalsh(shares + shares.T)[0] < 2 * config.min_step_share:
        return winner
    gain = np.linalg.inv(shares)

    moved = moved.moved("lk", se3.exp(twists @ gain @ steps.mean(0)) @ moved.pose)
    for _ in range(config.narrow_steps):
        parts, centres = _steps(model, pair, moved.pose[None], twists, NARROW, config.narrow_cells)
        moved = moved.moved("lk", se3.exp(twists @ gain @ parts[0].sum(0)) @ moved.pose)
    # Neighbouring cells err alike, so the scatter is that of their sums over larger places.
    cubes = centres[0] // (config.cell_voxels * pair.voxel)
    places = np.unique(cubes, axis=0, return_inverse=True)[1].ravel()
    moves = config.inflation * gain @ [np.bincount(places, each) for each in parts[0].T]
    return replace(moved, held=twists, settled=Settled(twists, moves @ moves.T))


def _roughly(model: Model, pair: Pair, poses: Hypotheses, twists: np.ndarray) -> Hypotheses:
    """After LK on wide cells, along (P, 6, F) twists."""
    config = pair.config.reflectance
    for _ in range(config.wide_steps):
        steps = _steps(model, pair, poses.poses, twists, WIDE, config.wide_cells)[0].sum(1)
        poses = poses.moved("lk", se3.exp(np.vecdot(twists, steps[:, None])) @ poses.poses)
    return poses


@torch.no_grad()
def _steps(
    model: Model, pair: Pair, poses: np.ndarray, twists: np.ndarray, level: float, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """(P, K, F) each cell's part of one step from (P, 4, 4) poses, and their (P, K, 3) centres."""
    assert model.reflectance is not None and pair.reflectance is not None
    radius, device = RADIUS * level * pair.voxel, model.device
    twists = np.broadcast_to(twists, (len(poses), *twists.shape[-2:]))
    problem = contrast_problem(*pair.reflectance, poses, twists, level, cells, device)
    starts = torch.from_numpy(se3.in_units(poses, radius)).to(device)
    parts = Solver(model.reflectance.features, problem).step_by_cell(starts, CONTRAST)
    return radius * parts.cpu().numpy(), radius * problem.centres.cpu().numpy()
