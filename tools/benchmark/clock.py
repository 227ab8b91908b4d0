"""Timing a call once it is warm, and a command as a whole process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

ENOUGH = 60.0  # seconds of timed runs, after which a call or a process is not repeated
LONGEST = 3600.0  # seconds for a process that has no limit of its own


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float | None = None  # of all threads and child processes
    peak_mib: float | None = None
    runs: int = 1

    @staticmethod
    def over(timings: Sequence["Timing"]) -> "Timing":
        """The median times of several runs, and the greatest of their peaks."""
        cpu_seconds = [each.cpu_seconds for each in timings if each.cpu_seconds is not None]
        return Timing(
            median(each.seconds for each in timings),
            median(cpu_seconds) if cpu_seconds else None,
            max((each.peak_mib for each in timings if each.peak_mib is not None), default=None),
            len(timings),
        )


@dataclass(frozen=True)
class Finished:
    status: int | None  # None if it ran out of time
    output: str
    complaint: str  # its last line on standard error
    timing: Timing


def time_calls(
    call: Callable[[], Any], repeats: int, before: Callable[[], None] = lambda: None
) -> tuple[Timing, list[Any]]:
    """Medians over up to `repeats` calls after one that warms up, and what those gave.

    With no repeats there is only the one call, and it is timed.
    """
    if repeats:
        before()
        call()
    timings: list[Timing] = []
    results = []
    while _needs_more(timings, repeats):
        before()
        cpu, began = _cpu_time(), time.perf_counter()
        results.append(call())
        timings.append(Timing(time.perf_counter() - began, _cpu_time() - cpu))
    return Timing.over(timings), results


def time_processes(run: Callable[[], Finished], repeats: int, good: Collection[int]) -> Finished:
    """The last of up to `repeats` runs, with their medians. A status not in `good` ends them."""
    timings: list[Timing] = []
    while _needs_more(timings, repeats):
        if (process := run()).status not in good:
            return process
        timings.append(process.timing)
    return replace(process, timing=Timing.over(timings))


def time_module(
    module: str,
    arguments: Sequence[object],
    limit: float = LONGEST,
    environment: Mapping[str, str] | None = None,
) -> Finished:
    """One run of `python -m module`, from its start to its exit."""
    python = [sys.executable, "-P", "-m"]  # -P: no file in the user's folder stands in for a module
    command = [*python, f"{__package__}.launcher", limit, *python, module, *arguments]
    answer = subprocess.check_output(
        list(map(str, command)), env={**os.environ, **(environment or {})}
    )
    status, output, errors, timing = json.loads(answer)
    return Finished(status, output, errors.strip().rpartition("\n")[2], Timing(*timing))


def _needs_more(timings: Sequence[Timing], repeats: int) -> bool:
    return len(timings) < max(repeats, 1) and sum(each.seconds for each in timings) < ENOUGH


def _cpu_time() -> float:
    used = os.times()
    return time.process_time() + used.children_user + used.children_system
