"""The one training loop: bounded in time, guarded against non-finite steps, saved as it goes."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ...backbones.devices import keeping_random_state, seed_generators
from ...backbones.ops.precision import quick_dtype
from ...data import InputError
from . import distributed
from .batches import drawn_ahead
from .journal import Journal, State

VALIDATIONS = 8
VALIDATION_SHARE = 0.2  # of a timed run, beyond which there are fewer of them
WARM_UP = 0.03  # of the run
MOST_BAD_STEPS = 20  # in a row
SAVE_EVERY = 30.0  # seconds


class Task(Protocol):
    """Something to learn, for one part of a model.

    With a method `draw(rng)`, batches are drawn ahead on other threads, and `loss` is given each.
    It may also have a method `optimiser()`, used instead of AdamW, whose groups each keep their
    own peak rate; `mixed_precision = True`, if its loss is safe in bfloat16, which poses are not;
    and `slack`, the chance in its score: later weights within that of the highest are preferred.
    """

    name: str
    metric: str  # what `validate` measures
    learning_rate: float

    @property
    def network(self) -> nn.Module: ...

    def loss(self, batch: Any, /) -> Tensor:
        """On what `draw` gave, or else on a batch that it draws with the NumPy generator given.

        A run resumes exactly if a batch depends on that generator alone.
        """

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
    on_best: Callable[[Outcome], None] = lambda outcome: None,
    on_step: Callable[[str, float], None] = lambda status, done: None,
    journal: Journal | None = None,
) -> Outcome:
    """Train for `steps` or else for `minutes`, and leave the best validated weights in place.

    `on_best` is called while new best weights are in the network; `on_step` is given a line of
    status and the share of the run that is done. Of several processes, only the first calls them.
    A `journal` logs the run, and takes it up where it was stopped.
    """
    network, journal = task.network, journal or Journal()
    objective, optimiser = distributed.shared(Objective(task)), optimiser_for(task)
    peaks = [group["lr"] for group in optimiser.param_groups]
    state = journal.restore(task.name, network, optimiser) or _first_state(task)
    seconds = (
        distributed.from_first(60 * minutes) - state.validation_seconds
    )  # leaves time for the last
    affordable = VALIDATION_SHARE * seconds / max(state.validation_seconds, 1e-9)
    validations = VALIDATIONS if steps else int(np.clip(affordable, 1, VALIDATIONS))
    began, saved, losses = time.monotonic() - state.seconds, state.seconds, []
    device, batches = next(network.parameters()).device, drawn_ahead(task, seed, state.step)
    while state.done < 1 and state.bad_steps < MOST_BAD_STEPS:
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * _schedule(state.done)
        with keeping_random_state(device):
            dropout_seed, batch = next(batches)
            seed_generators(dropout_seed, device)
            losses.append(loss := take_step(objective, optimiser, batch))
        state.bad_steps = 0 if math.isfinite(loss) else state.bad_steps + 1
        state.step, state.seconds = state.step + 1, distributed.from_first(time.monotonic() - began)
        validated = int(state.done * validations)
        state.done = min(1, state.step / steps if steps else state.seconds / max(seconds, 1e-9))
        if due := int(state.done * validations) > validated:
            state.record(score := _validate(task), losses)
            losses = []
            highest = max(row["score"] for row in state.rows)
            if score >= max(state.before, highest - getattr(task, "slack", 0)):
                state.best, state.best_weights = score, copy.deepcopy(network.state_dict())
                if distributed.is_first():
                    on_best(Outcome(state.step, state.before, score, diverged=False))
        if due or state.seconds - saved > SAVE_EVERY:
            journal.save(task.name, state, network, optimiser)
            saved = state.seconds
        if distributed.is_first():
            left = timedelta(seconds=round(state.seconds * (1 / max(state.done, 1e-9) - 1)))
            status = f"{task.name}: loss {loss:.3f}, {task.metric} {state.best:.1%}, {left} left"
            on_step(status, state.done)
    network.load_state_dict(state.best_weights)
    network.eval()
    return Outcome(state.step, state.before, state.best, state.bad_steps >= MOST_BAD_STEPS)


def check_length(minutes: float, steps: int | None) -> None:
    """Refuses, before any data is read, a run that would be empty or endless."""
    if not (0 < minutes < math.inf if steps is None else steps > 0):
        raise InputError("minutes and steps must be finite numbers above 0")


class Objective(nn.Module):
    """A task's loss as a module's `forward`, which is where DistributedDataParallel hooks in."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.network = task, task.network

    def forward(self, batch: Any) -> Tensor:
        device = next(self.parameters()).device
        able = device.type == "cuda" and quick_dtype(device) == torch.bfloat16
        mixed = able and getattr(self.task, "mixed_precision", False)
        # bfloat16 has float32's range, so the loss needs no scaling. Older PyTorch would reuse a
        # cached cast that was made without gradients.
        with torch.autocast("cuda", torch.bfloat16, enabled=mixed, cache_enabled=False):
            return self.task.loss(batch).float()


def take_step(objective: nn.Module, optimiser: torch.optim.Optimizer, batch: Any) -> float:
    """One update. Gives the loss, or NaN for a batch that was skipped and left no trace."""
    statistics = [buffer.clone() for buffer in objective.train().buffers()]
    optimiser.zero_grad()
    loss = objective(batch)
    loss.backward()
    loss = distributed.mean(loss.detach())  # so that all processes skip the same batches
    length = nn.utils.clip_grad_norm_(objective.parameters(), 1.0)
    # The loop's one wait for a GPU. The update is then queued, and not waited for.
    if math.isfinite(value := loss.where(length.isfinite(), math.nan).item()):
        optimiser.step()
        return value
    for buffer, saved in zip(objective.buffers(), statistics, strict=True):
        buffer.copy_(saved)
    return math.nan


def stepping(task: Task) -> Callable[[], float]:
    """For timing: each call takes a step as `fit` does, at the peak learning rate."""
    objective, optimiser, batches = Objective(task), optimiser_for(task), drawn_ahead(task, 0, 0)
    return lambda: take_step(objective, optimiser, next(batches)[1])


def optimiser_for(task: Task) -> torch.optim.Optimizer:
    if own := getattr(task, "optimiser", None):
        return own()
    return torch.optim.AdamW(task.network.parameters(), task.learning_rate, weight_decay=0.01)


def _schedule(done: float) -> float:
    return min(1, 0.05 + done / WARM_UP) * (0.51 + 0.49 * math.cos(math.pi * done))


def _first_state(task: Task) -> State:
    began = time.monotonic()
    score = _validate(task)
    seconds = distributed.from_first(time.monotonic() - began)
    weights = copy.deepcopy(task.network.state_dict())
    state = State(task.metric, score, score, weights, seconds, seconds)
    state.record(score, [])
    return state


@torch.no_grad()
def _validate(task: Task) -> float:
    task.network.eval()
    return distributed.from_first(task.validate() if distributed.is_first() else 0.0)
