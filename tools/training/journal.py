"""What a run keeps beside its checkpoint: a metrics log, curves, and the state to resume from."""

import csv
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import torch
from torch import Tensor, nn

from ...backbones.tensor_file import read_tensors, write_tensors
from ...data import InputError, atomic_output, check_output
from . import distributed
from .curves import draw_curves

FORMAT_VERSION = 1
HEADER_KEY = "pointlk-run"
KIND = "a run's state"


@dataclass
class State:
    """How far one task has come."""

    metric: str
    before: float
    best: float
    best_weights: dict[str, Tensor]
    validation_seconds: float
    seconds: float
    step: int = 0
    done: float = 0.0
    bad_steps: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)  # one for each validation

    def record(self, score: float, losses: list[float]) -> None:
        finite = list(filter(math.isfinite, losses))
        self.rows.append(
            {
                "step": self.step,
                "seconds": round(self.seconds, 2),
                "loss": fmean(finite) if finite else None,
                "skipped": len(losses) - len(finite),
                "metric": self.metric,
                "score": score,
            }
        )


class Journal:
    """For `NAME.safetensors`: `NAME.metrics.csv`, `NAME.curves.png` and `NAME.resume`.

    Use it as a context around all of a run's tasks. When they end without an error, it draws the
    curves and removes the state. With no `output`, nothing is kept.
    """

    def __init__(
        self, output: Path | None = None, recipe: dict[str, Any] | None = None, resume: bool = False
    ) -> None:
        """`recipe` holds the run's settings, which a resumed run must share."""
        self._output, self._recipe = output, json.loads(json.dumps(recipe or {}, default=str))
        self._tasks: dict[str, dict[str, Any]] = {}  # with a tensor's key in place of each tensor
        self._tensors: dict[str, Tensor] = {}
        if output is None:
            return
        self.log, self.curves, self.state = (
            output.with_suffix(suffix) for suffix in (".metrics.csv", ".curves.png", ".resume")
        )
        for path in self.log, self.curves, self.state:
            check_output(path, [output])
        if resume:
            self._read()
        elif self.state.exists():
            raise InputError(f"{self.state}: holds a stopped run; add --resume, or delete it")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if self._output and self._tasks and distributed.is_first():
            draw_curves({name: task["rows"] for name, task in self._tasks.items()}, self.curves)
            if error is None:
                self.state.unlink(missing_ok=True)

    def save(
        self, name: str, state: State, network: nn.Module, optimiser: torch.optim.Optimizer
    ) -> None:
        if not (self._output and distributed.is_first()):
            return
        moments = optimiser.state_dict()["state"]
        task = vars(state) | {"weights": network.state_dict(), "optimiser": moments}
        self._tasks[name] = self._stowed(task, name)
        header = {"format_version": FORMAT_VERSION, "recipe": self._recipe, "tasks": self._tasks}
        write_tensors(self.state, HEADER_KEY, header, self._tensors)
        rows = [{"task": task, **row} for task, each in self._tasks.items() for row in each["rows"]]
        with atomic_output(self.log) as temporary, temporary.open("w", newline="") as file:
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            table.writerows(rows)

    def restore(
        self, name: str, network: nn.Module, optimiser: torch.optim.Optimizer
    ) -> State | None:
        """Puts the network and the optimiser back as they were, if this task was begun."""
        if name not in self._tasks:
            return None
        try:
            task = self._fetched(self._tasks[name])
            network.load_state_dict(task.pop("weights"))
            moments = {int(index): values for index, values in task.pop("optimiser").items()}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
            return State(**task)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{self.state}: does not fit this model; delete it") from error

    def _read(self) -> None:
        if not self.state.is_file():
            raise InputError(f"{self.state}: no such file, so there is no run to resume")
        header, self._tensors = read_tensors(self.state, HEADER_KEY, KIND, FORMAT_VERSION)
        try:
            recipe, tasks = header["recipe"], header["tasks"]
        except KeyError as error:
            raise InputError(f"{self.state}: not {KIND}, or a damaged one") from error
        for key, value in self._recipe.items():
            if recipe.get(key, value) != value:
                raise InputError(f"{self.state}: that run had {key} {recipe[key]}, not {value}")
        self._tasks = tasks

    def _stowed(self, value: Any, key: str) -> Any:
        if isinstance(value, Tensor):
            self._tensors[key] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"tensor": key}
        if isinstance(value, dict):
            return {name: self._stowed(item, f"{key}/{name}") for name, item in value.items()}
        return value

    def _fetched(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value.keys() == {"tensor"}:
            return self._tensors[value["tensor"]].clone()
        return {name: self._fetched(item) for name, item in value.items()}
