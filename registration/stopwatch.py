"""Time per stage, and word of each stage as it starts."""

import threading
import time
from collections.abc import Callable


class Stopwatch:
    """A stage lasts until the next starts. Only the caller's thread counts, so the times add up."""

    def __init__(self, progress: Callable[[str], None] | None = None) -> None:
        self._progress, self._thread = progress, threading.get_ident()
        self._starts: list[tuple[str, float]] = []

    def start(self, stage: str) -> None:
        if threading.get_ident() == self._thread:
            self._starts.append((stage, time.perf_counter()))
            if self._progress:
                self._progress(stage)

    def timed[**Arguments, Value](
        self, stage: str, work: Callable[Arguments, Value]
    ) -> Callable[Arguments, Value]:
        def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
            self.start(stage)
            return work(*arguments, **keywords)

        return run

    def seconds(self) -> dict[str, float]:
        """By stage, up to now."""
        totals: dict[str, float] = {}
        ends = [*(began for _, began in self._starts[1:]), time.perf_counter()]
        for (stage, began), ended in zip(self._starts, ends, strict=False):
            totals[stage] = totals.get(stage, 0.0) + ended - began
        return totals
