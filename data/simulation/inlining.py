"""Functions that are compiled into the kernels that call them, and cannot be called from Python."""

from typing import Any

from numba import njit

# LLVM inlines them. Numba's own `inline="always"` takes over twice as long to compile.
_OPTIONS: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
inlined = njit(fastmath=True, **_OPTIONS)
