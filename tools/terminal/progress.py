"""Word of long work, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.logging import RichHandler
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

LOG_EVERY = 15.0  # seconds between lines, where there is no terminal to redraw


@contextmanager
def progress_display() -> Iterator[Callable[..., None]]:
    """Gives `report(text, done=None)`, where `done` is the share of the work that is finished."""
    console, logged = Console(stderr=True), time.monotonic()
    text_column = TextColumn("{task.description}", markup=False)  # it may hold file names
    columns = SpinnerColumn(), text_column, BarColumn(), TimeElapsedColumn()
    live = console.is_terminal
    with Progress(
        *columns, console=console, transient=True, disable=not live, redirect_stdout=False
    ) as bar:
        task = bar.add_task("starting", total=None)

        def report(text: str, done: float | None = None) -> None:
            nonlocal logged
            bar.update(
                task, description=text, completed=done, total=None if done is None else 1.001
            )
            if not live and time.monotonic() - logged > LOG_EVERY:
                logged = time.monotonic()
                print(text if done is None else f"{done:4.0%} {text}", file=sys.stderr, flush=True)

        notices = logging.getLogger("pointlk")
        handler = RichHandler(console=console, show_time=False, show_level=False, show_path=False)
        notices.setLevel(logging.INFO)
        notices.addHandler(handler)
        try:
            yield report
        finally:
            notices.removeHandler(handler)
