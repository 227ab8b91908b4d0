"""Pictures, reports and the window, from the command line."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from html import escape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pointlk.data import read_cloud, read_matrix, read_point_pairs, write_matrix, write_points
from pointlk.data.simulation import simulate
from pointlk.registration import align
from pointlk.registration.preprocess import streaming as loading
from pointlk.tools import viewing
from pointlk.tools.cli import main
from pointlk.tools.commands.demo import demo

SOURCE = "<img src=x> $a^$.ply" if os.name == "posix" else "& $a^$.ply"
UTM = np.array([500_000.0, 5_400_000.0, 300.0])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-folder")
    fixed, moving = simulate("drift", seed=7, spacing=6.0, step=1.0)
    truth = moving.pose_in(fixed)
    truth[:3, 3] += UTM
    write_points(folder / SOURCE, moving.points)
    write_points(folder / "target.ply", fixed.points + UTM)
    write_matrix(folder / "truth.txt", truth)
    return folder / SOURCE, folder / "target.ply", folder / "truth.txt"


@pytest.fixture(scope="module")
def result(site):
    return align(*site[:2], init=site[2])


@pytest.fixture
def run(site, tmp_path, monkeypatch):
    """Runs a command on the pair, with no display, and gives its exit status."""
    monkeypatch.chdir(tmp_path)
    for name in "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR":
        monkeypatch.delenv(name, raising=False)

    def run(command, *options):
        monkeypatch.setattr(sys, "argv", ["pointlk", command, *map(str, (*site[:2], *options))])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


@pytest.fixture(scope="module")
def open3d():
    if "CI" not in os.environ and subprocess.call([sys.executable, "-c", "import open3d"]):
        pytest.skip("Open3D cannot load here")


def shares_of_primaries(path, split):
    """(2, 3) how much of a picture's left and right parts is red, green and blue."""
    pixels = np.asarray(Image.open(path).convert("RGB"), int)
    strong = pixels - np.median(pixels, axis=2, keepdims=True) > 40
    return np.array(
        [half.mean(axis=(0, 1)) for half in np.split(strong, [int(split * strong.shape[1])], 1)]
    )


def check_before_and_after(path, split=0.33):
    assert (shares_of_primaries(path, split) > 0.002).tolist() == [[1, 1, 0], [1, 0, 1]]


def test_open3d_renders_with_no_display(open3d, run, site):
    assert run("view", "--matrix", site[2], "--png", "pair.png") == 0
    check_before_and_after("pair.png", 0.5)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_report_counts_all_the_points_of_condensed_scans(site, result, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "HELD_WHOLE", 10_000)
    monkeypatch.setattr(loading, "SAMPLED", 20_000)
    viewing.write_report(*site[:2], result, tmp_path / "r.html")
    assert f"{len(read_cloud(site[0]).points):,}" in (tmp_path / "r.html").read_text()


def test_a_window_with_no_display_is_refused(open3d, run, capsys):
    assert run("view") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "no display" in line and "--png" in line


def test_the_plan_needs_only_matplotlib(site, tmp_path):
    viewing.write_picture(*site, tmp_path / "plan.png")
    check_before_and_after(tmp_path / "plan.png")


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        ("raise ImportError('libGL.so.1')", "libGL.so.1.*libegl1"),
        ("import os; os._exit(9)", "status 9"),
    ],
)
def test_results_are_saved_whatever_open3d_does(run, site, monkeypatch, capsys, module, cause):
    Path("broken").mkdir()
    Path("broken/open3d.py").write_text(module)
    monkeypatch.setenv("PYTHONPATH", "broken")
    outputs = "--matrix", "m.txt", "--report", "r.html", "--png", "p.png", "--view"
    assert run("align", "--init", site[2], *outputs) == 0
    assert re.search(cause, capsys.readouterr().err)
    assert sorted(path.name for path in Path().iterdir()) == ["broken", "m.txt", "r.html"]


def test_picked_points_restart_the_alignment(run, site, monkeypatch, capsys):
    truth, places = read_matrix(site[2]), 4 * np.eye(3)
    answers = [None, (places, places @ truth[:3, :3].T + truth[:3, 3])]
    monkeypatch.setattr(viewing, "view", lambda *_, **__: answers.pop())
    assert run("align", "--stages", "refine", "--view", "--matrix", "m.txt") == 0
    assert "not to be relied on" in capsys.readouterr().out
    assert np.abs(read_matrix("m.txt") - truth).max() < 0.02


def test_view_saves_picked_points_for_align(run, monkeypatch):
    picked = np.eye(3) / 3, np.eye(3) / 3 + UTM
    monkeypatch.setattr(viewing, "view", lambda *_, **__: picked)
    assert run("view", "--save-pairs", "picks.csv") == 0
    assert np.array_equal(read_point_pairs("picks.csv"), picked)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("align --report other.laz", "must end in .html"),
        ("align --report r.html --tolerance-mm nan", "tolerance"),
        ("align --matrix p.png --png p.png", "two outputs"),
        ("view --png missing/p.png", "does not exist"),
        ("view --matrix missing.txt", "no such file"),
    ],
)
def test_bad_requests_get_one_line_and_no_file(run, capsys, arguments, cause):
    assert run(*arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not list(Path().iterdir())


def test_the_report_is_whole_and_keeps_names_as_text(site, result, tmp_path):
    settings = {**result.settings, "model": str(site[0].parent / "tuned.safetensors")}
    viewing.write_report(*site[:2], replace(result, settings=settings), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert escape(SOURCE) in page and SOURCE not in page
    assert "private-folder" not in page and "tuned.safetensors" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 7
    assert f"{result.residuals.rms_mm:.1f} mm" in page and "relied on" not in page
    matrix = re.search("<pre>(.*)</pre>", page, re.DOTALL)[1].splitlines()
    assert np.array_equal(np.loadtxt(matrix), result.transform)


def test_the_tolerance_is_in_true_millimetres(site, tmp_path):
    scans = [read_cloud(path).points / 0.3048 for path in site[:2]]
    truth = read_matrix(site[2])
    truth[:3, 3] /= 0.3048
    feet = align(*scans, init=truth, units="ft")
    viewing.write_report(*scans, feet, tmp_path / "r.html", tolerance_mm=feet.residuals.median_mm)
    within = re.search(r"([\d.]+)% of the overlap", (tmp_path / "r.html").read_text())[1]
    assert 35 < float(within) < 65


def test_scans_that_do_not_touch_still_get_a_report(run):
    write_matrix("m.txt", np.eye(4))
    assert run("align", "--init", "m.txt", "--stages", "none", "--report", "r.html") == 3
    assert "Failed: this pose is not to be relied on" in Path("r.html").read_text()


def test_the_demo_leaves_a_picture(tmp_path):
    demo(tmp_path)
    check_before_and_after(tmp_path / "before-after.png")
