"""`align_batch`: many pairs of objects through PointNetLK at once."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...backbones import Model
from ...data import InputError
from ...data.formats.stream import slices
from ..geometry.voxels import sample
from ..inputs import FEWEST_POINTS, as_array, as_model
from ..preprocess.scan import EXCERPT
from .module import PointNetLK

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
    network = as_model(model, device)
    lk = PointNetLK(network, levelled=levelled, restarts=True)
    budget = CPU_POINTS if network.device.type == "cpu" else GPU_POINTS
    count = max(1, budget // max(each.shape[1] for each in clouds))
    poses = np.empty((len(clouds[0]), 4, 4))
    with torch.inference_mode():
        for rows in slices(len(poses), count):
            batch = (torch.tensor(each[rows], device=network.device) for each in clouds)
            poses[rows] = lk(*batch).transform.cpu().numpy()
    return poses


def _as_batch(given: Any, role: str) -> np.ndarray:
    """(P, N, 3), with no more points than `align` gives to LK."""
    batch = as_array(given, f"the {role} must be one array: give each cloud as many points")
    if batch.ndim != 3 or batch.shape[2] != 3 or batch.shape[1] < FEWEST_POINTS:
        raise InputError(f"the {role} must be (P, {FEWEST_POINTS} or more, 3), not {batch.shape}")
    if (bad := ~(np.isfinite(batch).all((1, 2)) & (batch != batch[:, :1]).any((1, 2)))).any():
        raise InputError(f"{role}[{bad.argmax()}]: its points are not finite, or all in one place")
    return batch[:, sample(np.arange(batch.shape[1]), EXCERPT)]
