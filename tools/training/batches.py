"""Drawing a task's batches while its network trains on earlier ones."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import Any

import numpy as np

from . import distributed

AHEAD = 3  # batches, each on a thread of its own


def draw(task: Any, rng: np.random.Generator) -> Any:
    """What the task's `loss` takes."""
    return task.draw(rng) if hasattr(task, "draw") else rng


def drawn_ahead(task: Any, seed: int, first_step: int) -> Iterator[tuple[int, Any]]:
    """For each step, a seed for PyTorch's generator, and a batch.

    Each step of each process has its own stream, so no generator's state needs saving.
    """
    rank, waiting = distributed.rank(), deque[Future]()

    def for_step(step: int) -> tuple[int, Any]:
        rng = np.random.default_rng([seed, rank, step])
        return int(rng.integers(2**62)), draw(task, rng)

    with ThreadPoolExecutor(AHEAD) as pool:
        for step in count(first_step):
            waiting.append(pool.submit(for_step, step))
            if len(waiting) > AHEAD:
                yield waiting.popleft().result()
