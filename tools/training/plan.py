"""Which parts of a model a run of `finetune` trains, and for how long."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...backbones import Model
from . import distributed
from .batches import draw
from .budget import Budget
from .data.field_sites import Progress
from .data.other_ground import simulated_pair
from .data.scan_pairs import LK_BATCH, ScanPair
from .journal import Journal
from .loop import Outcome, Task, fit
from .parts import for_scans, scan_tasks

REFLECTANCE_SHARE = 0.35  # of the training time, where the scans and the model have it
TRAINING = 0.4  # of a short run, usually; the rest reads, prepares and compares
FEWEST_PROBLEMS = 110  # that LK's time must pay for: two validations and a few steps
PROBLEMS_PER_BATCH = 360  # and for each problem in a batch
GENTLER = 0.4  # times the learning rate, for a model that knows scans already


@dataclass(frozen=True)
class Plan:
    start: Model
    shares: dict[str, float]  # of the training time, by part
    on_copies: bool
    steps: int | None  # for each part, instead of its share
    seed: int
    lk_batch: int = LK_BATCH
    notes: tuple[str, ...] = ()

    @property
    def parts(self) -> list[str]:
        return [part for part, share in self.shares.items() if share]

    def model_for(self, parts: Sequence[str]) -> Model:
        """A copy of the start, in the form in which those parts are trained."""
        if self.on_copies:
            return self.start.for_pairs().eval()
        return for_scans(self.start, "lk" in parts)

    def fitted_to(self, minutes: float) -> "Plan":
        """With a batch that leaves LK time to train. If none does, LK is left out, with a warning.

        It needs none of the user's scans, so the warning comes before they are read.
        """
        if self.steps or "lk" not in self.parts:
            return self
        problems_a_minute = 60 * TRAINING * self.shares["lk"] / self._lk_problem_seconds()
        if (problems := minutes * problems_a_minute) >= FEWEST_PROBLEMS:
            return replace(self, lk_batch=int(np.clip(problems / PROBLEMS_PER_BATCH, 1, LK_BATCH)))
        needed = math.ceil(FEWEST_PROBLEMS / problems_a_minute)
        note = f"too little time to train the LK features; --minutes {needed} would include them"
        if distributed.is_first():
            logging.getLogger("pointlk").warning(note)
        return replace(self, shares=self.shares | {"lk": 0}, notes=(note,))

    def with_reflectance(self) -> "Plan":
        """Each part has a twin that reads intensity, if the model has such networks."""
        if self.on_copies or not self.start.reflectance:
            return self
        ratio = REFLECTANCE_SHARE / (1 - REFLECTANCE_SHARE)
        twins = {f"reflectance-{part}": ratio * share for part, share in self.shares.items()}
        return replace(self, shares=self.shares | twins)

    def train(
        self, pairs: list[ScanPair], budget: Budget, journal: Journal, progress: Progress
    ) -> tuple[Model, list[tuple[Task, Outcome]]]:
        """The same pairs choose the checkpoints, so that the held-out ones stay a fair test."""
        model, done = self.model_for(self.parts), []
        tasks = scan_tasks(model, pairs, pairs, self.on_copies, self.lk_batch)
        for place, part in enumerate(self.parts):
            task, left = tasks[part](), sum(self.shares[each] for each in self.parts[place:])
            task.learning_rate *= GENTLER if self.start.architecture.cells > 1 else 1
            outcome = fit(
                task,
                minutes=budget.share(self.shares[part] / left).minutes,
                steps=self.steps,
                seed=self.seed,
                on_step=progress,
                journal=journal,
            )
            done.append((task, outcome))
        return model, done

    @torch.no_grad()
    def _lk_problem_seconds(self) -> float:
        """A backbone that was pretrained on objects takes ten times as long as a slim one."""
        pairs = [simulated_pair("drift")]
        task = scan_tasks(self.model_for(["lk"]), pairs, pairs, self.on_copies, 1)["lk"]()
        task.loss(draw(task, np.random.default_rng(0)))  # loads the kernels
        began = time.monotonic()
        task.loss(draw(task, np.random.default_rng(0)))
        return distributed.from_first(time.monotonic() - began)
