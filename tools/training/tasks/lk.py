"""Teaching a backbone features on which LK converges, by differentiating through the solver."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ....backbones import Backbone
from ....registration.geometry import se3
from ....registration.lk import solver as lk
from ..muon import Muon
from .distances import distance_loss

UNROLLED = 5
WEIGHT_DECAY = 0.01
LK_SHARE = 0.1  # of the steps on whole shapes, that unroll the solver
VALIDATION_STEPS = 10
VALIDATION_BATCHES = 16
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
    learning_rate: float = 6e-3
    slack: float = 0.035  # the standard error of a share of some 200 pairs

    def optimiser(self) -> torch.optim.Optimizer:
        return Muon(self.network.parameters(), self.learning_rate, WEIGHT_DECAY)

    def loss(self, rng: np.random.Generator) -> Tensor:
        problem, start = self.training(rng)
        if problem.faded:
            return self._unrolled(problem, start)
        loss = distance_loss(self.network, problem.source_cells(start))
        return loss + self._unrolled(problem, start) if rng.random() < LK_SHARE else loss

    def validate(self) -> float:
        rng, errors = np.random.default_rng(0), []
        for _ in range(VALIDATION_BATCHES):
            problem, start = self.validation(rng)
            first = lk.ROBUST if problem.faded else lk.LENIENT
            solver = lk.Solver(self.network, problem)
            rough = solver.solve(start, VALIDATION_STEPS, first)[-1]
            errors.append(_error(problem, solver.solve(rough, VALIDATION_STEPS, lk.STRICT)[-1]))
        return (torch.cat(errors) < CLOSE).float().mean().item()

    def _unrolled(self, problem: lk.Problem, start: Tensor) -> Tensor:
        path = islice(lk.Solver(self.network, problem).iterate(start), UNROLLED)
        errors = torch.stack([_error(problem, poses) for poses in path])
        # The logarithm keeps pairs that cannot be solved from drowning those that nearly are.
        return (errors[1:] + CLOSE).log().mean()


def _error(problem: lk.Problem, poses: Tensor) -> Tensor:
    """(P,) how far the poses move the points half a radius from each cell's centre, as an RMS."""
    axes = torch.eye(3, device=poses.device) / 2
    probes = (problem.centres[:, :, None] + torch.cat([axes, -axes])).flatten(1, 2)
    return ((se3.apply(poses, probes) - probes).square().sum(-1).mean(1) + 1e-10).sqrt()
