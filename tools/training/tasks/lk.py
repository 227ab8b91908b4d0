"""Teaching a backbone features on which LK converges, by differentiating through the solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ....backbones import Backbone
from ....registration import lk
from ..muon import Muon
from .distances import distance_loss

WEIGHT_DECAY = 0.01
LK_SHARE = 0.1  # of the steps on whole shapes, that unroll the solver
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
    weightings: ClassVar[tuple[lk.Weighting, ...]] = (lk.ROBUST, lk.STRICT)  # on cells, in turn
    unrolled: ClassVar = 5  # steps, in training...
    validation_steps: ClassVar = 10  # ...and with each weighting

    def optimiser(self) -> torch.optim.Optimizer:
        return Muon(self.network.parameters(), self.learning_rate, WEIGHT_DECAY)

    def draw(self, rng: np.random.Generator) -> tuple[lk.Problem, Tensor, bool]:
        """A problem, its starting poses, and whether to train through the solver."""
        problem, start = self.training(rng)
        return problem, start, problem.faded or rng.random() < LK_SHARE

    def loss(self, batch: tuple[lk.Problem, Tensor, bool]) -> Tensor:
        problem, start, unroll = batch
        if problem.faded:
            return self._unrolled(problem, start)
        loss = distance_loss(self.network, problem.source_cells(start))
        return loss + self._unrolled(problem, start) if unroll else loss

    def validate(self) -> float:
        rng, errors = np.random.default_rng(0), []
        for _ in range(VALIDATION_BATCHES):
            problem, poses = self.validation(rng)
            for weighting in self.weightings if problem.faded else (lk.LENIENT, lk.STRICT):
                solver = lk.PointNetLK(self.network, self.validation_steps, weighting=weighting)
                poses = solver.solve(problem, poses)[-1]
            errors.append(lk.point_distance(poses, *_truth_and_points(problem)))
        return (torch.cat(errors) < CLOSE).float().mean().item()

    def _unrolled(self, problem: lk.Problem, start: Tensor) -> Tensor:
        solver = lk.PointNetLK(self.network, self.unrolled, weighting=self.weightings[0])
        steps = solver.solve(problem, start)
        return lk.pose_loss(steps[1 - self.unrolled :], *_truth_and_points(problem), CLOSE)


@dataclass
class ReflectanceLKTask(LKTask):
    name: str = "reflectance LK features"
    weightings = (lk.CONTRAST,)
    unrolled = validation_steps = 1  # cells of contrast are cut anew for each step


def _truth_and_points(problem: lk.Problem) -> tuple[Tensor, Tensor]:
    """The identity, and (P, 6K, 3) points half a radius from each cell's centre."""
    identity = torch.eye(4, device=problem.centres.device)
    axes = identity[:3, :3] / 2
    return identity, (problem.centres[:, :, None] + torch.cat([axes, -axes])).flatten(1, 2)
