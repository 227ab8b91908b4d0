"""LK on reflectance, as stages. It settles the directions that shape leaves free.

Noise in a gradient seems to resist motion, so a step of LK covers only a share of the way. That
share is measured, by starting from either side. Where it is next to nothing, LK is blind.
"""

from dataclasses import replace

import numpy as np
import torch

from ...backbones import Model
from ..geometry import se3
from ..geometry.voxels import cube_numbers
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.directions import overlap_at, weak_directions
from ..preprocess.pair import Pair
from ..verify.covariance import twist_covariance
from ..verify.degeneracy import Settled
from .cells import cell_radius
from .contrast_cells import MIDDLE, MOST_CELLS, NARROW, WIDE, contrast_problem
from .solver import CONTRAST, Solver


def lk_on_reflectance(model: Model, pair: Pair, starts: Hypotheses) -> Hypotheses:
    """From within a few voxels, all poses at once, each along its weak directions."""
    overlaps = {each: overlap_at(pair, each.pose) for each in starts}
    if not (starts := starts.where(lambda each: len(overlaps[each]) >= 3)):
        return starts
    found = [weak_directions(pair, overlaps[each]) for each in starts]
    most = max(each.shape[1] for each in found)  # a twist of zeros moves nothing
    twists = np.stack([np.pad(each, [(0, 0), (0, most - each.shape[1])]) for each in found])
    return _roughly(model, replace(pair, stable=None), starts, twists)


def settle(model: Model, pair: Pair, winner: Hypothesis) -> Hypothesis:
    """To millimetres, along the weakest direction and any others that shape leaves free.

    Where shape has a say too, the two are weighed by their variances. If they conflict, shape has
    caught on something that moved. ICP must then keep the result.
    """
    config, evidence = pair.config.reflectance, winner.evidence
    if evidence.degeneracy is None or len(overlap := overlap_at(pair, winner.pose)) < 3:
        return winner
    twists = weak_directions(pair, overlap, max(1, evidence.degeneracy.degenerate.shape[1]))
    start = _roughly(model, pair, Hypotheses((winner,)), twists[None]).best
    # Narrow cells are the more exact, unless the stains are all broad.
    tries = (_finely(model, pair, start, twists, level) for level in (NARROW, MIDDLE))
    if (found := next(filter(None, tries), None)) is None:
        return winner
    moved, covariance = found
    coordinates = evidence.degeneracy.basis.coordinates_along(twists)
    offset = coordinates @ se3.log(winner.pose @ np.linalg.inv(moved.pose))
    by_shape = coordinates @ twist_covariance(winner, evidence.degeneracy) @ coordinates.T
    inverse = np.linalg.inv(covariance + by_shape)
    if offset @ inverse @ offset < config.conflict_deviations**2:
        moved = moved.moved("lk", se3.exp(twists @ covariance @ inverse @ offset) @ moved.pose)
        covariance = covariance @ inverse @ by_shape
    return replace(moved, held=twists, settled=Settled(twists, covariance))


def _finely(
    model: Model, pair: Pair, start: Hypothesis, twists: np.ndarray, level: float
) -> tuple[Hypothesis, np.ndarray] | None:
    """After LK along (6, H) twists, with the (H, H) covariance; None if it sees too little."""
    config, count = pair.config.reflectance, twists.shape[1]
    reach = config.probe_radii * cell_radius(pair.target, level)
    offsets = reach * np.r_[np.eye(count), -np.eye(count)]
    probes = se3.exp(offsets @ twists.T) @ start.pose
    steps = _steps(model, pair, probes, twists, level, config.probe_cells)[0].sum(1)
    shares = -np.linalg.lstsq(offsets, steps)[0].T  # (H, H)
    if np.linalg.eigvalsh(shares + shares.T)[0] < 2 * config.min_step_share:
        return None
    gain = np.linalg.inv(shares)
    moved = start.moved("lk", se3.exp(twists @ gain @ steps.mean(0)) @ start.pose)
    for _ in range(config.fine_steps):
        parts, centres = _steps(model, pair, moved.pose[None], twists, level, MOST_CELLS[level])
        last = gain @ parts[0].sum(0)
        moved = moved.moved("lk", se3.exp(twists @ last) @ moved.pose)
    # Neighbouring cells err alike, so the scatter is that of their sums over larger places.
    places = cube_numbers(centres[0], config.cell_voxels[1] * pair.voxel)
    moves = config.inflation * gain @ [np.bincount(places, each) for each in parts[0].T]
    floor = (pair.config.icp.planes.calibration_voxels * pair.voxel) ** 2 * np.eye(count)
    covariance = moves @ moves.T + np.outer(last, last) + floor
    sure = np.linalg.eigvalsh(covariance)[-1] < (config.max_deviation_voxels * pair.voxel) ** 2
    return (moved, covariance) if sure else None


def _roughly(model: Model, pair: Pair, poses: Hypotheses, twists: np.ndarray) -> Hypotheses:
    """After LK on wide cells, along (P, 6, F) twists."""
    config = pair.config.reflectance
    for _ in range(config.wide_steps):
        steps = _steps(model, pair, poses.poses, twists, WIDE, MOST_CELLS[WIDE])[0].sum(1)
        poses = poses.moved("lk", se3.exp(np.vecdot(twists, steps[:, None])) @ poses.poses)
    return poses


@torch.no_grad()
def _steps(
    model: Model, pair: Pair, poses: np.ndarray, twists: np.ndarray, level: float, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """(P, K, F) each cell's part of one step from (P, 4, 4) poses, and their (P, K, 3) centres."""
    assert model.reflectance is not None
    radius, device = cell_radius(pair.target, level), model.device
    twists = np.broadcast_to(twists, (len(poses), *twists.shape[-2:]))
    problem = contrast_problem(pair, poses, twists, level, cells, device)
    starts = torch.from_numpy(se3.in_units(poses, radius)).to(device)
    parts = Solver(model.reflectance.features, problem).step_by_cell(starts, CONTRAST)
    return radius * parts.cpu().numpy(), radius * problem.centres.cpu().numpy()
