"""Training batches from shapes: each is stretched, seen twice and turned."""

import numpy as np
import torch
from torch import Tensor

from ....backbones.shapes import whole_cell
from ....data.datasets.object_pairs import Protocol, random_rotations, two_views
from ....registration import lk
from ....registration.geometry import se3

BATCH = 12
MAX_DEGREES = 55
MIX: tuple[Protocol, ...] = ("copy", "noisy", "noisy", "partial", "partial")


def varied(shapes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, N, 3) drawn from (S, N, 3) shapes; stretching them stands in for unseen classes."""
    chosen = shapes[rng.integers(len(shapes), size=count)] * rng.uniform(0.6, 1.4, (count, 1, 3))
    chosen /= np.ptp(chosen, axis=1).max(1)[:, None, None]
    shuffled = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
    return chosen @ shuffled @ random_rotations(count, float(rng.choice([5, 180])), rng)


def object_problem(
    shapes: np.ndarray, device: torch.device, rng: np.random.Generator
) -> tuple[lk.Problem, Tensor]:
    """A batch of one-cell problems that start turned, with their centroids matched."""
    views = two_views(varied(shapes, BATCH, rng), MIX[rng.integers(len(MIX))], rng)
    source, target = (torch.tensor(view, dtype=torch.float32) for view in views)
    centre, radius = whole_cell(target)
    source, target = (source - centre) / radius, (target - centre) / radius
    start = se3.translation(-source.mean(1).numpy())
    start[:, :3] = random_rotations(BATCH, MAX_DEGREES, rng) @ start[:, :3]
    problem = lk.Problem.whole(source.to(device), target.to(device))
    return problem, torch.from_numpy(start).to(problem.source)
