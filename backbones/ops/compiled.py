"""How work on single points is compiled, here and in `registration`."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from numba import boolean, njit
from numba.core import event
from numba.extending import intrinsic

from ...data.kernel_cache import UNCOUNTED, cached, tune_loading

_compile: Any = partial(
    cast(Any, njit),
    fastmath={"contract", "reassoc", "arcp", "nsz"},
    error_model="numpy",  # a test for zero before each division would keep loops scalar
    no_cfunc_wrapper=True,
)

# A helper is called by kernels only.
helper = partial(_compile, forceinline=True, no_cpython_wrapper=True, **UNCOUNTED)


def kernel(function: Callable) -> Any:
    """Serial and free of the GIL, so that threads can share out the work.

    It fills the arrays that it is given and makes none, so that no loop counts references.
    """
    dispatcher = cached(function, partial(_compile, nogil=True, **UNCOUNTED), __file__)
    return tune_loading(dispatcher, allocates=not UNCOUNTED)


def allocating_kernel(function: Callable) -> Any:
    return tune_loading(cached(function, partial(_compile, nogil=True), __file__), allocates=True)


def _bit_count(instruction: str) -> Any:
    """An LLVM instruction on an integer, for kernels. It gives the integer's width for 0."""

    def count(typing_context: Any, integer: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], context.get_constant(boolean, 0))

        return integer(integer), generate

    return intrinsic(count)


leading_zeros, trailing_zeros = _bit_count("ctlz"), _bit_count("cttz")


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
