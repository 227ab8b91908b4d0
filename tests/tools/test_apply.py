import sys
from pathlib import Path

import numpy as np
import pytest

from pointlk.data import read_cloud
from pointlk.tools.cli import main

SCAN = "X,Y,Z,Code\n500000.001,5400000.002,3.5,WALL\n500010.001,5400000.002,4.5,ROOF\n"


@pytest.fixture
def apply(tmp_path, monkeypatch):
    """Runs the command in a folder with a scan and a rounded matrix, and gives its exit status."""
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(SCAN)
    Path("m.txt").write_text("0.7071 -0.7071 0 5\n0.7071 0.7071 0 6\n0 0 1 7\n0 0 0 1\n")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pointlk", "apply", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


def test_the_matrix_is_used_as_given_and_losses_are_named(apply, capsys):
    assert apply("m.txt", "a.csv", "b.laz") == 0
    matrix = np.loadtxt("m.txt")
    expected = read_cloud("a.csv").points @ matrix[:3, :3].T + matrix[:3, 3]
    assert np.abs(read_cloud("b.laz").points - expected).max() < 1e-4
    assert capsys.readouterr().err == "pointlk: b.laz cannot hold: Code\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("m.txt a.csv a.csv", "never overwritten"),
        ("m.txt a.csv m.txt", "never overwritten"),
        ("a.csv m.txt b.ply", "a matrix is 4 rows"),
        ("m.txt missing.laz b.ply", "no such file"),
        ("m.txt a.csv b.ply --scan 3", "has no scan 3"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(apply, capsys, arguments, cause):
    assert apply(*arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "m.txt"]
    assert Path("a.csv").read_text() == SCAN
