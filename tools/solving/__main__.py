"""Answers each pickled task with its stages' names and any notices, then a result or a refusal."""

import logging
import os
import pickle
import sys
import threading
from contextlib import suppress
from typing import Any

from ..collector import collect_seldom
from .launch import solve_here


class Answers(logging.Handler):
    """The pipe to the parent."""

    def __init__(self) -> None:
        super().__init__()
        self._pipe, self._writing = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)  # so that nothing that a library prints gets into the pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.send((record.levelno, record.getMessage()))

    def send(self, answer: Any) -> None:
        with self._writing:
            self._pipe.write(pickle.dumps(answer))
            self._pipe.flush()


def main(model: str, device: str | None = None) -> None:
    collect_seldom()
    answers, notices = Answers(), logging.getLogger("pointlk")
    notices.setLevel(logging.INFO)
    notices.addHandler(answers)
    from ...data import InputError
    from ...registration import as_model, solve_task  # noqa: F401 (loaded before it is needed)

    with suppress(InputError):  # it is raised again when there is a task to refuse
        as_model(model, device)
    with suppress(EOFError):  # the parent has gone
        while True:
            task = pickle.load(sys.stdin.buffer)
            try:
                answers.send(solve_here(model, device, task, answers.send))
            except (InputError, OSError) as error:
                answers.send(error)


if __name__ == "__main__":
    main(*sys.argv[1:])
