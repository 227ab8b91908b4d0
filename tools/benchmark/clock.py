"""Timing a call once it is warm, and a command as a whole process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

ENOUGH = 2.0  # seconds of timed runs, after which a call is not repeated
LONGEST = 3600.0  # seconds for a process that has no limit of its own


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float | None = None  # of all threads and child processes
    peak_mib: float | None = None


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
    seconds: list[float] = []
    cpu_seconds, results = [], []
    while len(seconds) < max(repeats, 1) and sum(seconds) < ENOUGH:
        before()
        cpu, began = _cpu_time(), time.perf_counter()
        results.append(call())
        seconds.append(time.perf_counter() - began)
        cpu_seconds.append(_cpu_time() - cpu)
    return Timing(median(seconds), median(cpu_seconds)), results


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


def _cpu_time() -> float:
    used = os.times()
    return time.process_time() + used.children_user + used.children_system
