"""Teaching a backbone features on which LK converges, by differentiating through the solver."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ...backbones import Backbone
from ...registration import lk, se3

UNROLLED = 5
VALIDATION_STEPS = 20
VALIDATION_BATCHES = 24
CLOSE = 0.03  # cell radii

# Draws a problem whose true poses are the identity, with (P, 4, 4) poses to start from.
Sampler = Callable[[np.random.Generator], tuple[lk.Problem, Tensor]]


@dataclass
class LKTask:
    network: Backbone
    training: Sampler
    validation: Sampler
    name: str = "LK features"
    metric: str = "converged"
    learning_rate: float = 3e-3

    def loss(self, rng: np.random.Generator) -> Tensor:
        problem, start = self.training(rng)
        path = islice(lk.iterate(self.network, problem, start), UNROLLED)
        errors = torch.stack([_error(problem, poses) for poses in path])
        # The logarithm keeps pairs that cannot be solved from drowning those that nearly are.
        return (errors[1:] + CLOSE).log().mean()

    def validate(self) -> float:
        rng, errors = np.random.default_rng(0), []
        for _ in range(VALIDATION_BATCHES):
            problem, start = self.validation(rng)
            path = lk.solve(self.network, problem, start, VALIDATION_STEPS)
            errors.append(_error(problem, path[-1]))
        return (torch.cat(errors) < CLOSE).float().mean().item()


def _error(problem: lk.Problem, poses: Tensor) -> Tensor:
    """(P,) how far the poses move the points half a radius from each cell's centre, as an RMS."""
    axes = torch.eye(3, device=poses.device) / 2
    probes = (problem.centres[:, :, None] + torch.cat([axes, -axes])).flatten(1, 2)
    return ((se3.apply(poses, probes) - probes).square().sum(-1).mean(1) + 1e-10).sqrt()
