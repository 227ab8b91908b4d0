"""Python's cycle collector, for a process that spends much of its life on imports."""

import atexit
import gc
import sys

COLLECT_AFTER = 600_000  # new objects. Imports make about as many, and next to no garbage


def collect_seldom() -> None:
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(_leave_uncollected)


def _leave_uncollected() -> None:
    """Or the interpreter searches all objects again on its way out."""
    if "triton" not in sys.modules:  # PyTorch's optimisers load it, and it would print leak reports
        gc.freeze()
