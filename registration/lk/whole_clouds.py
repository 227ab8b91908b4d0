"""LK on whole clouds, each as one cell, for one pair or for many at once."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...backbones import Model
from ...backbones.shapes import whole_cell
from ...data import InputError
from ...data.formats.stream import slices
from ..geometry import se3
from ..geometry.voxels import sample
from ..inputs import FEWEST_POINTS, as_array, as_model
from ..preprocess.scan import EXCERPT
from . import solver as lk
from .restarts import solve_from_afar

STEPS = 12  # from nearby
CPU_POINTS, GPU_POINTS = 8_192, 262_144  # a batch waits for its slowest pair


def align_batch(
    sources: Any,
    targets: Any,
    *,
    model: Model | str | Path = "pointnet-modelnet",
    levelled: bool = False,
    device: str | torch.device | None = None,
) -> np.ndarray:
    """(P, 4, 4) poses that take (P, N, 3) objects to (P, M, 3) others, by LK alone.

    The steps are those of `align(..., stages=["lk"], cells=1)`, but no verdict follows.
    """
    clouds = _as_batch(sources, "sources"), _as_batch(targets, "targets")
    if len(clouds[0]) != len(clouds[1]):
        raise InputError(f"there are {len(clouds[0])} sources but {len(clouds[1])} targets")
    network, centres = as_model(model, device), [each.mean(1) for each in clouds]
    budget = CPU_POINTS if network.device.type == "cpu" else GPU_POINTS
    count = max(1, budget // max(each.shape[1] for each in clouds))
    poses = se3.translation(np.zeros((len(clouds[0]), 3)))
    for rows in slices(len(poses), count):
        moving, fixed = (
            each[rows] - at[rows, None] for each, at in zip(clouds, centres, strict=True)
        )
        paths = lk_on_whole_clouds(network, moving, fixed, poses[rows], levelled, from_afar=True)
        poses[rows] = [path[-1] for path in paths]
    return se3.translation(centres[1]) @ poses @ se3.translation(-centres[0])


@torch.inference_mode()
def lk_on_whole_clouds(
    model: Model,
    sources: np.ndarray,
    targets: np.ndarray,
    poses: np.ndarray,
    levelled: bool,
    from_afar: bool,
) -> list[np.ndarray]:
    """The (S, 4, 4) steps from each of (P, 4, 4) poses, for (P, N, 3) and (P, M, 3) clouds."""
    centres, radii = whole_cell(torch.from_numpy(targets))
    clouds = torch.from_numpy(sources), torch.from_numpy(targets) - centres
    problem = lk.Problem.whole(*((each / radii).to(model.device, torch.float32) for each in clouds))
    solver = lk.Solver(model.features, problem, levelled)
    shifts, sizes = centres.numpy()[:, 0], radii.numpy()[:, 0]
    local = se3.in_units(se3.translation(-shifts) @ poses, sizes)
    starts = torch.from_numpy(local).to(model.device)
    if from_afar:
        paths = solve_from_afar(solver, starts)
    else:
        paths = list(solver.solve(starts, STEPS, lk.STRICT).unbind(1))
    return [
        se3.translation(shift) @ se3.in_units(path.cpu().numpy(), 1 / size)
        for path, shift, size in zip(paths, shifts, sizes, strict=True)
    ]


def _as_batch(given: Any, role: str) -> np.ndarray:
    """(P, N, 3), with no more points than `align` gives to LK."""
    batch = as_array(given, f"the {role} must be one array: give each cloud as many points")
    if batch.ndim != 3 or batch.shape[2] != 3 or batch.shape[1] < FEWEST_POINTS:
        raise InputError(f"the {role} must be (P, {FEWEST_POINTS} or more, 3), not {batch.shape}")
    if (bad := ~(np.isfinite(batch).all((1, 2)) & (batch != batch[:, :1]).any((1, 2)))).any():
        raise InputError(f"{role}[{bad.argmax()}]: its points are not finite, or all in one place")
    return batch[:, sample(np.arange(batch.shape[1]), EXCERPT)]
