"""The one training loop: bounded in time, guarded against non-finite steps, saved as it goes."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

VALIDATIONS = 8
WARM_UP = 0.03  # of the run
MOST_BAD_STEPS = 20  # in a row


class Task(Protocol):
    """Something to learn, for one part of a model."""

    name: str
    metric: str  # what `validate` measures
    network: nn.Module
    learning_rate: float

    def loss(self, rng: np.random.Generator) -> Tensor:
        """The loss on a fresh batch."""

    def validate(self) -> float:
        """A score on held-out data, the same data each time. Higher is better."""


@dataclass(frozen=True)
class Outcome:
    steps: int
    before: float
    after: float
    diverged: bool


def fit(
    task: Task,
    *,
    minutes: float,
    steps: int | None,
    seed: int,
    on_best: Callable[[Outcome], None],
    on_step: Callable[[str, float], None],
) -> Outcome:
    """Train for `steps` or else for `minutes`, and leave the best validated weights in place.

    `on_best` is called while new best weights are in the network; `on_step` is given a line of
    status and the share of the run that is done.
    """
    network, rng = task.network, np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(network.parameters(), task.learning_rate, weight_decay=0.01)
    before = best = _validate(task)
    best_weights = copy.deepcopy(network.state_dict())
    began, step, bad_steps, validated, done = time.monotonic(), 0, 0, 0, 0.0
    while done < 1 and bad_steps < MOST_BAD_STEPS:
        schedule = min(1, 0.05 + done / WARM_UP) * (0.51 + 0.49 * math.cos(math.pi * done))
        optimiser.param_groups[0]["lr"] = task.learning_rate * schedule
        loss = _step(task, optimiser, rng)
        bad_steps = 0 if math.isfinite(loss) else bad_steps + 1
        step += 1
        done = min(1, step / steps if steps else (time.monotonic() - began) / (60 * minutes))
        if int(done * VALIDATIONS) > validated:
            validated = int(done * VALIDATIONS)
            if (score := _validate(task)) >= best:
                best, best_weights = score, copy.deepcopy(network.state_dict())
                on_best(Outcome(step, before, best, diverged=False))
        on_step(f"{task.name}: loss {loss:.3f}, {task.metric} {best:.1%}", done)
    network.load_state_dict(best_weights)
    return Outcome(step, before, best, diverged=bad_steps >= MOST_BAD_STEPS)


def _step(task: Task, optimiser: torch.optim.Optimizer, rng: np.random.Generator) -> float:
    """One update. Gives the loss, or NaN for a batch that was skipped and left no trace."""
    network = task.network.train()
    statistics = [buffer.clone() for buffer in network.buffers()]
    optimiser.zero_grad()
    loss = task.loss(rng)
    loss.backward()
    if (loss + nn.utils.clip_grad_norm_(network.parameters(), 1.0)).isfinite():
        optimiser.step()
        return loss.item()
    for buffer, saved in zip(network.buffers(), statistics, strict=True):
        buffer.copy_(saved)
    return math.nan


@torch.no_grad()
def _validate(task: Task) -> float:
    task.network.eval()
    return task.validate()
