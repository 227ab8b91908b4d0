"""How work is shared among cores.

Threads share out scans, poses and points, and each runs kernels, NumPy and PyTorch on one core.
The pieces never depend on each other, so the answer cannot depend on the number of cores.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import torch
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

FEW_POINTS = 5000
THREADS = min(torch.get_num_threads(), 8)  # more would only queue for the GIL


@contextmanager
def serial_blas() -> Iterator[None]:
    """After each call OpenBLAS's threads spin, on the cores that ours need."""
    with _blas().limit(limits=1):
        yield


@contextmanager
def serial_torch() -> Iterator[None]:
    """The same for PyTorch's, while our threads each run a network of their own."""
    if (threads := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def alongside(work: Callable[..., Result], *arguments: Any) -> Iterator[Callable[[], Result]]:
    """Offers `work` to a free thread. Gives a call that waits for it, or does it if none has."""
    if THREADS == 1:
        yield lambda: work(*arguments)
        return
    future = _pool().submit(work, *arguments)
    try:
        yield lambda: work(*arguments) if future.cancel() else future.result()
    finally:
        future.cancel()  # after an error or Ctrl-C, nobody wants it


def in_parallel(work: Callable[..., Result], items: Sequence, worth: bool = True) -> list[Result]:
    """`map`, on threads if that is `worth` it: on small arrays they only queue for the GIL.

    Put the longest item first: other threads help with work nested in it, but the caller cannot.
    """
    if not worth or len(items) < 2:
        return [work(item) for item in items]
    with ExitStack() as stack:
        # The threads take the items from the far end, and the caller from the near one.
        others = [stack.enter_context(alongside(work, item)) for item in reversed(items[1:])]
        return [work(items[0]), *(result() for result in reversed(others))]


def tensors_in_parallel(work: Callable[..., Result], items: Sequence) -> list[Result]:
    """`in_parallel`, for work in PyTorch, whose number of threads is each thread's own setting."""
    with serial_torch():
        return in_parallel(serial_torch()(work), items)


def in_parts(work: Callable[[slice], Result], count: int, least: int) -> list[Result]:
    """`work` on even slices of `count` rows, of at least `least`: a thread takes time to wake."""
    parts = max(1, min(THREADS, count // max(least, 1)))
    ends = [count * part // parts for part in range(parts + 1)]
    return in_parallel(work, [slice(*each) for each in pairwise(ends)])


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS - 1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
