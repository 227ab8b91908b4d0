"""What a feature is timed with, and the rows that come of it."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...data import InputError
from ..commands.options import NOT_ALIGNED
from .clock import Finished, Timing, time_calls, time_module, time_processes
from .scans import Scans

CLI = "pointlk.tools.cli"
ANSWERED = 0, NOT_ALIGNED  # exit statuses


@dataclass(frozen=True)
class Row:
    name: str
    command: Timing | None = None  # of a whole process
    python: Timing | None = None  # of a warm call
    note: str = ""  # how it came out, or why it did not run


@dataclass(frozen=True)
class Bench:
    scans: Scans
    out: Path  # emptied before each run, so that none resumes from another or finds its cache
    device: str
    repeats: int

    def time(
        self,
        name: str,
        call: Callable[[], Any] | None = None,
        command: Sequence[object] = (),
        note: Callable[[Any], str] = lambda result: "",
        environment: Mapping[str, str] | None = None,
    ) -> Row:
        """One job as a Python call and as a `pointlk` command. `note` judges what the call gave.

        The call comes first, and leaves the kernels compiled for the command.
        """
        python, outcome = None, ""
        if call:
            try:
                python, results = time_calls(call, self.repeats, self._empty)
            except InputError as error:  # nothing can draw here, or the site does not suit the job
                return Row(name, note=f"skipped: {error}")
            outcome = note(results[-1])
        if not command:
            return Row(name, None, python, outcome)

        def run() -> Finished:
            self._empty()
            return time_module(CLI, command, environment=environment)

        process = time_processes(run, self.repeats, ANSWERED)
        if process.status not in ANSWERED:
            return Row(name, None, python, f"the command failed: {process.complaint}")
        refusal = "not aligned" if process.status == NOT_ALIGNED else ""
        return Row(name, process.timing, python, outcome or refusal)

    def _empty(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir(parents=True)
