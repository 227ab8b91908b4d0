"""PointNetLK as a stage: on many cells of two scans, or on two whole clouds as one cell each."""

import numpy as np
import torch

from ...backbones import Model
from ..geometry import se3
from ..hypotheses import Hypotheses
from ..preprocess.pair import Pair
from .cells import NARROW, WIDE, cell_radius, overlap_problem
from .module import PointNetLK
from .solver import ROBUST, STRICT


def lk_from_afar(model: Model, cells: int, pair: Pair, starts: Hypotheses) -> Hypotheses:
    config, levelled = pair.config.lk, pair.levelled
    if cells == 1:
        steps, restarts = config.whole_steps_from_afar, config.restarts
        return _on_whole_clouds(
            PointNetLK(model, steps, levelled=levelled, restarts=restarts),
            model.device,
            pair,
            starts,
        )
    lk = PointNetLK(model, config.cell_steps_from_afar, levelled=levelled, weighting=ROBUST)
    for level in WIDE, WIDE, NARROW:
        starts = _on_cells(lk, model.device, pair, starts, level, cells)
    return starts


def lk_from_nearby(model: Model, cells: int, pair: Pair, starts: Hypotheses) -> Hypotheses:
    config, levelled = pair.config.lk, pair.levelled
    if cells == 1:
        lk = PointNetLK(model, config.whole_steps_from_nearby, levelled=levelled, weighting=STRICT)
        return _on_whole_clouds(lk, model.device, pair, starts)
    lk = PointNetLK(model, config.cell_steps_from_nearby, levelled=levelled, weighting=ROBUST)
    return _on_cells(lk, model.device, pair, starts, NARROW, cells)


@torch.inference_mode()
def _on_whole_clouds(
    lk: PointNetLK, device: torch.device, pair: Pair, starts: Hypotheses
) -> Hypotheses:
    if not starts:
        return starts
    source, target = (
        torch.tensor(scan.excerpt, device=device).expand(len(starts), -1, -1)
        for scan in (pair.source, pair.target)
    )
    steps = lk(source, target, torch.from_numpy(starts.poses)).steps
    return _moved(starts, steps.cpu().numpy())


@torch.no_grad()
def _on_cells(
    lk: PointNetLK, device: torch.device, pair: Pair, starts: Hypotheses, level: float, cells: int
) -> Hypotheses:
    """The cells are cut where each pose puts the overlap."""
    if not starts:
        return starts
    problem = overlap_problem(pair.source, pair.target, starts.poses, level, cells, device)
    radius = cell_radius(pair.target, level)
    steps = lk.solve(problem, torch.from_numpy(se3.in_units(starts.poses, radius)).to(device))
    return _moved(starts, se3.in_units(steps.cpu().numpy(), 1 / radius))


def _moved(starts: Hypotheses, steps: np.ndarray) -> Hypotheses:
    """Through (S, P, 4, 4) steps."""
    paths = zip(starts, steps.swapaxes(0, 1), strict=True)
    return Hypotheses.of(start.moved("lk", *path) for start, path in paths)
