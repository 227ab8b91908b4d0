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
        ("a.csv m.txt b.ply", "swapped: the matrix m.txt goes first"),
        ("a.csv b.ply m.txt", "swapped: the matrix m.txt goes first"),
        ("m.txt b.ply a.csv", "are IN and OUT swapped"),
        ("m.txt a.csv a.csv --overwrite", "never overwritten"),
        ("m.txt a.csv b.ply --columns 1,2", "--columns takes three"),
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


def test_a_cloud_is_replaced_only_on_request(apply, capsys):
    Path("b.ply").write_text("a raw scan")
    assert apply("m.txt", "a.csv", "b.ply") == 2
    assert "--overwrite" in capsys.readouterr().err and Path("b.ply").read_text() == "a raw scan"
    assert apply("m.txt", "a.csv", "b.ply", "--overwrite") == 0
    assert len(read_cloud("b.ply").points) == 2


def test_columns_are_for_text_alone(apply, capsys):
    np.savetxt("m.txt", np.eye(4))
    assert apply("m.txt", "a.csv", "b.ply", "--columns", "Y,X,Z") == 0
    assert read_cloud("b.ply").points[0].tolist() == [5400000.002, 500000.001, 3.5]
    assert apply("m.txt", "b.ply", "c.ply", "--columns", "2,1,3") == 2
    assert "--columns is for text files" in capsys.readouterr().err
