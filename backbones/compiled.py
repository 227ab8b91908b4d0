"""How work on single points is compiled, here and in `registration`."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from numba import njit
from numba.core import event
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
    """Fills the arrays that it is given and makes none, so that no loop counts references."""
    return allocating_kernel(function, _nrt=False)


def allocating_kernel(function: Callable, **options: bool) -> Any:
    """Serial and free of the GIL, so that threads can share out the work."""
    try:
        return _compile(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache folder can be written to
        return _compile(nogil=True, **options)(function)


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
