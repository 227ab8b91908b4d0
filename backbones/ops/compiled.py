"""How work on single points is compiled, here and in `registration`."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.cpython.unsafe import numbers

_compile: Any = partial(
    cast(Any, njit),
    fastmath={"contract", "reassoc", "arcp", "nsz"},
    error_model="numpy",  # a test for zero before each division would keep loops scalar
    no_cfunc_wrapper=True,
)

# A helper is called by kernels only.
helper = _compile(forceinline=True, no_cpython_wrapper=True, _nrt=False)
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros


def kernel(function: Callable) -> Any:
    """Serial and free of the GIL, so that threads can share out the work.

    It fills the arrays that it is given and makes none, so that no loop counts references.
    """
    return _cached(_compile(nogil=True, _nrt=False)(function), _BareCache)


def allocating_kernel(function: Callable) -> Any:
    return _cached(_compile(nogil=True)(function), FunctionCache)


def _cached(dispatcher: Any, cache: type[FunctionCache]) -> Any:
    with suppress(RuntimeError):  # neither the package nor the user's cache folder is writable
        dispatcher._cache = cache(dispatcher.py_func)
    return dispatcher


class _BareCache(FunctionCache):
    """Numba readies its compiler, and SciPy, before it loads code. That takes half a second.

    Code that allocates nothing needs neither.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Notice(event.Listener):
    """Says once why a first run is slow."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.given and compiling.data["dispatcher"].__module__.startswith("pointlk."):
            self.given = True
            logging.getLogger("pointlk").info("compiling for this machine; later runs are quicker")

    def on_end(self, compiling: event.Event) -> None:
        pass


NOTICE = _Notice()
event.register("numba:compile", NOTICE)
