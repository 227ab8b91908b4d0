"""How work is shared among cores.

Threads share out scans, poses and points, and each runs kernels, NumPy and PyTorch on one core.
The pieces never depend on each other, so the answer cannot depend on the number of cores.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

FEW_POINTS = 5000
MOST_THREADS = 8  # more would only queue for the GIL
_allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
_cores: int = vars(numba.config)["NUMBA_DEFAULT_NUM_THREADS"]  # those that this process may use
THREADS = min((_allowed.isdecimal() and int(_allowed)) or _cores, MOST_THREADS)

_settings = threading.Lock()  # held while a library's number of threads is read or set
_blas_users, _blas_limit = 0, ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    """After each call OpenBLAS's threads spin, on the cores that ours need.

    Their number is the whole process's, so of overlapping calls the last puts it back.
    """
    global _blas_users
    with _settings:
        _torch_threads()  # a thread's first call fixes its own number: see `_use_one_thread`
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _settings:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@contextmanager
def serial_torch() -> Iterator[None]:
    """The same for PyTorch's, while our threads each run a network of their own."""
    threads = _use_one_thread()
    try:
        yield
    finally:
        if threads > 1:
            import torch

            with _settings:
                torch.set_num_threads(threads)


@contextmanager
def alongside[Result](
    work: Callable[..., Result], *arguments: Any
) -> Iterator[Callable[[], Result]]:
    """Offers `work` to a free thread. Gives a call that waits for it, or does it if none has."""
    if THREADS == 1:
        yield lambda: work(*arguments)
        return
    future = _pool().submit(_on_one_core, work, *arguments)
    try:
        yield lambda: work(*arguments) if future.cancel() else future.result()
    finally:
        future.cancel()  # after an error or Ctrl-C, nobody wants it


def in_parallel[Result](
    work: Callable[..., Result], items: Sequence, worth: bool = True
) -> list[Result]:
    """`map`, on threads if that is `worth` it: on small arrays they only queue for the GIL.

    Put the longest item first: other threads help with work nested in it, but the caller cannot.
    """
    if not worth or len(items) < 2:
        return [work(item) for item in items]
    with ExitStack() as stack:
        # The threads take the items from the far end, and the caller from the near one.
        others = [stack.enter_context(alongside(work, item)) for item in reversed(items[1:])]
        return [work(items[0]), *(result() for result in reversed(others))]


def tensors_in_parallel[Result](work: Callable[..., Result], items: Sequence) -> list[Result]:
    """`in_parallel`, for work in PyTorch."""
    with serial_torch():
        return in_parallel(work, items)


def in_parts[Result](work: Callable[[slice], Result], count: int, least: int) -> list[Result]:
    """`work` on even slices of `count` rows, of at least `least`: a thread takes time to wake."""
    parts = max(1, min(THREADS, count // max(least, 1)))
    ends = [count * part // parts for part in range(parts + 1)]
    return in_parallel(work, [slice(*each) for each in pairwise(ends)])


def _on_one_core[Result](work: Callable[..., Result], *arguments: Any) -> Result:
    _use_one_thread()  # each time, as the pool's threads may have started before PyTorch's import
    return work(*arguments)


def _torch_threads() -> int:
    """This thread's number of them. Work that needs no network does not import PyTorch for this."""
    return import_module("torch").get_num_threads() if "torch" in sys.modules else 1


def _use_one_thread() -> int:
    """Sets this thread's number of PyTorch threads to 1, and gives what it was.

    PyTorch also makes that the number for threads that have yet to start, which may be the
    caller's. Only a call from another thread can undo the one and leave the other.
    """
    with _settings:
        if (threads := _torch_threads()) > 1:
            import torch

            torch.set_num_threads(1)
            (other := threading.Thread(target=torch.set_num_threads, args=[threads])).start()
            other.join()
    return threads


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS - 1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


if hasattr(os, "register_at_fork"):  # a forked child has none of the other threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(before=_settings.acquire, after_in_parent=_settings.release)
    os.register_at_fork(after_in_child=_settings.release)
