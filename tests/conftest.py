import sys

import pytest

from pointlk.tools.cli import main


@pytest.fixture
def pointlk(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status, output and errors."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["pointlk", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call
