"""Word of long work, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_EVERY = 15.0  # seconds between lines, where there is no terminal to redraw

Display = tuple[Callable[..., None], logging.Handler]  # what shows the progress, and the notices


@contextmanager
def progress_display() -> Iterator[Callable[..., None]]:
    """Gives `report(text, done=None)`, where `done` is the share of the work that is finished."""
    with _bar() if sys.stderr.isatty() else _lines() as (report, handler):
        notices, seen = logging.getLogger("pointlk"), set[str]()

        def is_new(record: logging.LogRecord) -> bool:
            """A child process may give the same notice."""
            new = record.getMessage() not in seen
            seen.add(record.getMessage())
            return new

        handler.addFilter(is_new)
        notices.setLevel(logging.INFO)
        notices.addHandler(handler)
        try:
            yield report
        finally:
            notices.removeHandler(handler)


@contextmanager
def _lines() -> Iterator[Display]:
    logged = time.monotonic()

    def report(text: str, done: float | None = None) -> None:
        nonlocal logged
        if time.monotonic() - logged > LOG_EVERY:
            logged = time.monotonic()
            print(text if done is None else f"{done:4.0%} {text}", file=sys.stderr, flush=True)

    yield report, logging.StreamHandler()


@contextmanager
def _bar() -> Iterator[Display]:
    from rich.console import Console
    from rich.logging import RichHandler
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    text_column = TextColumn("{task.description}", markup=False)  # it may hold file names
    columns = SpinnerColumn(), text_column, BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)

        def report(text: str, done: float | None = None) -> None:
            total = None if done is None else 1.001
            bar.update(task, description=text, completed=done, total=total)

        yield (
            report,
            RichHandler(console=console, show_time=False, show_level=False, show_path=False),
        )
