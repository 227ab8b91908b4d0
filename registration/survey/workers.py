"""The heavy work on scans, done in this process or on any `concurrent.futures` executor.

A task needs only its arguments and writes nothing, so it gives the same answer wherever it runs,
and a worker that dies takes no result with it.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import uuid4

from ...backbones import Model
from ...data import Cloud, InputError
from ..geometry.threads import serial_blas
from ..inputs import as_model
from ..preprocess import Scan, prepare
from .scan_cache import ScanCache
from .sources import Source

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished
Task = tuple[str, Callable[["Worker"], Any]]  # what it does, in words, and the call

_of_thread = threading.local()


@dataclass(frozen=True)
class Setup:
    """What a worker is made from, once in each survey."""

    model: Model | str | Path
    device: Any
    survey: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(cls, model: Model | str | Path, device: Any) -> "Setup":
        """A worker may have been started in another folder."""
        is_file = not isinstance(model, Model) and Path(model).is_file()
        return cls(Path(str(model)).absolute() if is_file else model, device)


class Worker:
    def __init__(self, model: Model, scratch: IO[bytes]) -> None:
        self.model, self._scans = model, ScanCache(scratch)

    def scan(self, source: Source, voxel: float, cloud: Cloud | None = None) -> Scan:
        """Prepared once. Give the `cloud` if it has been read already."""
        return self._scans.get((source.name, voxel), lambda: prepare(cloud or source.read(), voxel))


@dataclass(frozen=True)
class Workers:
    local: Worker
    setup: Setup
    executor: Executor | None
    progress: Progress

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's number and result, as it ends. What the caller leaves unread is cancelled."""
        if self.executor is None:
            for number, (doing, call) in enumerate(tasks):
                self.progress(doing, number / len(tasks))
                yield number, call(self.local)
            return
        numbers = {}
        try:
            for number, (_, call) in enumerate(tasks):
                numbers[self.executor.submit(partial(_remotely, self.setup, call))] = number
            for done, future in enumerate(as_completed(numbers)):
                yield numbers[future], future.result()
                self.progress(tasks[numbers[future]][0], (done + 1) / len(tasks))
        except BrokenExecutor as error:
            raise InputError("a worker has died; run again to take up the finished work") from error
        finally:
            for future in numbers:
                future.cancel()


@serial_blas()
def _remotely(setup: Setup, call: Callable[[Worker], Any]) -> Any:
    """Each thread keeps its prepared scans from task to task, until the next survey."""
    if getattr(_of_thread, "survey", None) != setup.survey:
        _of_thread.worker = Worker(as_model(setup.model, setup.device), TemporaryFile())  # noqa: SIM115
        _of_thread.survey = setup.survey
    return call(_of_thread.worker)
