import os
import sys

import pytest

from pointlk.tools.cli import main

# Idle threads of PyTorch and OpenBLAS spin, on the cores that the other test processes need.
# Both read these as they load.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.fixture
def pointlk(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status, output and errors."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["pointlk", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def brief(monkeypatch):
    """The same steps as a real run, but few of each."""
    for name, value in {
        "data.field_data.ROUNDS": 2,
        "data.field_data.HELD_OUT_ROUNDS": 1,
        "tasks.lk.VALIDATION_BATCHES": 1,
        "tasks.descriptor.VALIDATION_BATCHES": 2,
        "loop.VALIDATIONS": 2,
        "journal.draw_curves": lambda *arguments: None,
    }.items():
        monkeypatch.setattr(f"pointlk.tools.training.{name}", value)
