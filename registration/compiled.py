"""How per-point work is compiled and shared among cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from numba import njit
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# Kernels are serial and release the GIL. Threads then share out scans or candidates, together
# with the NumPy between the kernels, and the answer cannot depend on the number of cores.
kernel = njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "arcp", "nsz"})
helper = njit(inline="always")


@contextmanager
def serial_blas() -> Iterator[None]:
    """After each call OpenBLAS's threads spin, on the cores that PyTorch and the kernels need."""
    with _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


def in_parallel(work: Callable[..., Result], items: Sequence) -> list[Result]:
    """`map`, on threads."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        others = pool.map(work, items[1:])
        return [work(items[0]), *others]
