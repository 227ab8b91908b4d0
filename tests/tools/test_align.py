import json
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest

from pointlk.data import read_cloud, read_matrix, write_matrix, write_points
from pointlk.data.rigid import move_points
from pointlk.data.simulation import simulate
from pointlk.tools.cli import main

UTM = np.array([[512_345.678, 5_412_345.678, 432.1], [512_000.0, 5_412_000.0, 400.0]])


@pytest.fixture(scope="module")
def site():
    return simulate("drift", 0, step=1.0, spacing=5)


@pytest.fixture
def run(site, tmp_path, monkeypatch):
    """Runs a command in a folder with a.laz and b.laz at UTM size, and gives its exit status."""
    monkeypatch.chdir(tmp_path)
    for name, station, shift in zip(("a.laz", "b.laz"), site, UTM, strict=True):
        write_points(name, station.points + shift)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["pointlk", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return command


def test_the_saved_matrix_gives_the_saved_cloud_at_utm_size(run, site, capsys):
    scan = laspy.read("a.laz")
    scan.intensity = np.arange(len(scan)) % 60_000
    scan.write("a.laz")
    assert run("align", "a.laz", "b.laz", "-o", "c.laz", "--matrix", "m.txt", "--json") == 0
    result, matrix, saved = (
        json.loads(capsys.readouterr().out),
        read_matrix("m.txt"),
        laspy.read("c.laz"),
    )
    assert result["status"] == "aligned"
    assert result["transform"] == matrix.tolist()
    assert np.abs(move_points(matrix, scan.xyz) - saved.xyz).max() < 0.001
    assert np.array_equal(saved.intensity, scan.intensity)
    truth = move_points(site[0].pose_in(site[1]), site[0].points) + UTM[1]
    assert np.abs(saved.xyz - truth).max() < 0.02

    assert run("align", "a.laz", "b.laz", "--init", "m.txt", "--stages", "none") == 0
    assert capsys.readouterr().out.startswith("aligned: ")


def test_a_pose_that_is_not_aligned_is_saved_only_on_request(run, capsys):
    write_points("b.laz", simulate("hall", 0, step=1.0)[0].points)
    command = "align", "a.laz", "b.laz", "-o", "c.ply", "--matrix", "m.txt"
    assert run(*command) == 3
    assert "--write-anyway" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["a.laz", "b.laz"]
    assert run(*command, "--write-anyway") == 3
    moved = move_points(read_matrix("m.txt"), read_cloud("a.laz").points)
    assert np.allclose(read_cloud("c.ply").points, moved, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "arguments",
    [
        "missing.laz b.laz",
        "empty.laz b.laz",
        "cut.laz b.laz",
        "three.ply b.laz",
        "nan.xyz b.laz",
        "line.ply b.laz",
        "a.laz b.laz --init scaled.txt",
        "a.laz b.laz -o a.laz",
        "a.laz b.laz --matrix b.laz",
        "a.laz b.laz -o a.laz/c.laz",
        "a.laz b.laz -o c.unknown",
        "a.laz b.laz --model b.laz",
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(run, capsys, arguments):
    Path("empty.laz").touch()
    Path("cut.laz").write_bytes(Path("a.laz").read_bytes()[:9000])
    Path("nan.xyz").write_text("nan nan nan\n" * 50)
    write_points("three.ply", np.eye(3))
    write_points("line.ply", np.arange(99.0)[:, None] * [1, 2, 3])
    write_matrix("scaled.txt", np.diag([2.0, 2, 2, 1]))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run("align", *arguments.split()) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_leaves_its_files_and_spares_the_user_s(run, capsys):
    assert run("demo") == 0
    assert "aligned: " in capsys.readouterr().out
    folder = Path("pointlk-demo")
    moved = move_points(
        read_matrix(folder / "matrix.txt"), read_cloud(folder / "source.laz").points
    )
    assert np.allclose(read_cloud(folder / "aligned.laz").points, moved, rtol=0, atol=0.001)
    assert (folder / "before-after.png").read_bytes().startswith(b"\x89PNG")
    Path("matrix.txt").write_text("mine")
    assert run("demo", ".") == 2
    assert Path("matrix.txt").read_text() == "mine"
