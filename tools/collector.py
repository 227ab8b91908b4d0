"""Python's cycle collector, for a process that spends much of its life on imports."""

import atexit
import gc

COLLECT_AFTER = 600_000  # new objects. Imports make about as many, and next to no garbage


def collect_seldom() -> None:
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)  # or the interpreter searches them all again on its way out
