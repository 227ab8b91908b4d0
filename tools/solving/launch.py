"""Starting the child process, handing it tasks, and ending it."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from ...registration import Result, Task

Progress = Callable[[str], None]
Solve = Callable[["Task", Progress], "Result"]


@contextmanager
def solver(model: str, device: str | None, meanwhile: bool) -> Iterator[Solve]:
    """Gives `solve(task, progress)`, and may load PyTorch and the model `meanwhile`."""
    if not meanwhile or "torch" in sys.modules:
        yield partial(solve_here, model, device)
        return
    # Its standard error is held back, so that Ctrl-C shows no traceback of the child's.
    with TemporaryFile(buffering=0) as errors:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__, model, *([] if device is None else [device])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        try:
            yield partial(_solve_in, child, errors)
        finally:
            child.kill()  # it writes no output, and PyTorch is slow to unload
            child.communicate()


def solve_here(model: str, device: str | None, task: "Task", progress: Progress) -> "Result":
    from ...registration import as_model, solve_task

    return solve_task(task, as_model(model, device), model, progress)


def _solve_in(
    child: subprocess.Popen, errors: IO[bytes], task: "Task", progress: Progress
) -> "Result":
    import cloudpickle  # the masks of regions are closures

    assert child.stdin and child.stdout
    try:
        cloudpickle.dump(task, child.stdin)
        child.stdin.flush()
        while isinstance(answer := pickle.load(child.stdout), str | tuple):
            if isinstance(answer, str):
                progress(answer)
            else:
                logging.getLogger("pointlk").log(*answer)
    except (OSError, EOFError, pickle.UnpicklingError):
        child.communicate()
        answer = SystemExit(f"pointlk: the aligning process stopped with status {child.returncode}")
    errors.seek(0)
    sys.stderr.write(errors.read().decode(errors="replace"))
    errors.seek(0)
    errors.truncate()
    if isinstance(answer, BaseException):
        raise answer
    return answer
