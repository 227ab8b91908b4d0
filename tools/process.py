"""What a command does about its surroundings: closed or narrow streams, and being told to stop."""

import errno
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
READER_GONE = errno.EPIPE, errno.EINVAL, errno.EBADF  # Windows gives EINVAL for a closed pipe


@contextmanager
def clean_stop() -> Iterator[None]:
    """Unwind on SIGTERM as on Ctrl-C, so that scratch folders and half-written files go."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if not isinstance(sys.exception(), SystemExit):  # `timeout` signals twice
            raise SystemExit

    # What is ignored stays so, as under `nohup`.
    caught = [each for each in STOP_SIGNALS if signal.getsignal(each) == signal.SIG_DFL]
    try:
        for each in caught:
            signal.signal(each, stop)
        yield
    finally:
        for each in caught:
            signal.signal(each, signal.SIG_DFL)
        if received:  # also where a library turned the exception into an error of its own
            signal.raise_signal(received[0])


@contextmanager
def forgiving_streams() -> Iterator[None]:
    """Printing never keeps a command from writing its files. A full disk is reported after."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass  # it takes a closed stream's number, which an output file would otherwise get
    os.close(spare)
    output, errors = (_Forgiving(stream or io.StringIO()) for stream in (sys.stdout, sys.stderr))
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            yield
    finally:
        output.flush()
        if output.error and output.error.errno not in READER_GONE:
            raise OSError(f"standard output cannot be written ({output.error.strerror})")


class _Forgiving:
    """A text stream that goes quiet at its first error."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.error: OSError | None = None
        if isinstance(stream, io.TextIOWrapper):  # redirected output is cp1252 on Windows
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        self._attempt(self.stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self.stream.flush)

    def _attempt(self, action: Callable[..., Any], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.error = error
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())
