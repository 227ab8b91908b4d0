import json
import re
from pathlib import Path

import laspy
import numpy as np
import pytest

from pointlk.data import read_cloud, read_matrix, write_matrix, write_points
from pointlk.data.rigid import move_points
from pointlk.data.simulation import simulate

ALIGN = "align", "a.laz", "b.laz"
UTM = np.array([[512_345.678, 5_412_345.678, 432.1], [512_000.0, 5_412_000.0, 400.0]])


@pytest.fixture(scope="module")
def site():
    return simulate("drift", 0, step=1.0, spacing=5)


@pytest.fixture(autouse=True)
def scans(site, tmp_path, monkeypatch):
    """Each test runs in a folder with a.laz and b.laz at UTM size."""
    monkeypatch.chdir(tmp_path)
    for name, station, shift in zip(("a.laz", "b.laz"), site, UTM, strict=True):
        write_points(name, station.points + shift)


def test_the_saved_matrix_gives_the_saved_cloud_at_utm_size(pointlk, site):
    scan = laspy.read("a.laz")
    scan.intensity = np.arange(len(scan)) % 60_000
    scan.write("a.laz")
    status, out, _ = pointlk(*ALIGN, "-o", "c.laz", "--matrix", "m.txt", "--json")
    result, matrix, saved = json.loads(out), read_matrix("m.txt"), laspy.read("c.laz")
    assert (status, result["status"]) == (0, "aligned")
    assert result["transform"] == matrix.tolist()
    assert np.abs(move_points(matrix, scan.xyz) - saved.xyz).max() < 0.001
    assert np.array_equal(saved.intensity, scan.intensity)
    truth = move_points(site[0].pose_in(site[1]), site[0].points) + UTM[1]
    assert np.abs(saved.xyz - truth).max() < 0.02

    assess = *ALIGN, "--init", "m.txt", "--stages", "none"
    _, out, errors = pointlk(*assess)
    assert out.startswith("aligned: ") and "no matrix or cloud was saved" in errors
    assert pointlk(*ALIGN, "-o", "c.laz", "--matrix", "m.txt", "--overwrite")[::2] == (0, "")
    assert "arguments swapped" in pointlk("align", "m.txt", "b.laz")[2]


def test_each_text_file_may_have_its_own_columns(pointlk, site):
    np.savetxt("a.txt", site[0].points[:, [1, 0, 2]], "%.4f", header="Pohjoinen Ita Korkeus")
    np.savetxt("b.txt", site[1].points[:, ::-1], "%.4f")
    columns = "--columns", "Ita,Pohjoinen,Korkeus", "--target-columns", "3,2,1"
    assert pointlk("align", "a.txt", "b.txt", *columns, "-o", "c.ply")[0] == 0
    truth = move_points(site[0].pose_in(site[1]), site[0].points)
    assert np.abs(read_cloud("c.ply").points - truth).max() < 0.02


def test_a_pose_that_is_not_aligned_is_saved_only_on_request(pointlk):
    write_points("b.laz", simulate("hall", 0, step=1.0)[0].points)
    command = *ALIGN, "-o", "c.ply", "--matrix", "m.txt"
    status, _, errors = pointlk(*command)
    assert status == 3
    assert "--write-anyway" in errors
    assert sorted(path.name for path in Path().iterdir()) == ["a.laz", "b.laz"]
    assert pointlk(*command, "--write-anyway")[0] == 3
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
        "a.laz b.laz -o b.laz --overwrite",
        "a.laz b.laz -o three.ply",
        "a.laz b.laz --matrix three.ply --overwrite",
        "a.laz b.laz --matrix new.laz",
        "a.laz b.laz --matrix nan.xyz",
        "a.laz b.laz --init three.ply",
        "a.laz b.laz -o a.laz/c.laz",
        "a.laz b.laz -o c.unknown",
        "a.laz b.laz --model b.laz",
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(pointlk, arguments):
    Path("empty.laz").touch()
    Path("cut.laz").write_bytes(Path("a.laz").read_bytes()[:9000])
    Path("nan.xyz").write_text("nan nan nan\n" * 50)
    write_points("three.ply", np.eye(3))
    write_points("line.ply", np.arange(99.0)[:, None] * [1, 2, 3])
    write_matrix("scaled.txt", np.diag([2.0, 2, 2, 1]))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, errors = pointlk("align", *arguments.split())
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_leaves_its_files_and_spares_other_files(pointlk):
    assert pointlk("demo")[1].startswith("aligned: ")
    folder = Path("pointlk-demo")
    moved = move_points(
        read_matrix(folder / "matrix.txt"), read_cloud(folder / "source.laz").points
    )
    assert np.allclose(read_cloud(folder / "aligned.laz").points, moved, rtol=0, atol=0.001)
    assert (folder / "before-after.png").read_bytes().startswith(b"\x89PNG")
    assert pointlk("demo")[0] == 0
    Path("a.laz").replace(folder / "source.laz")
    assert "source.laz: is not the demo's own" in pointlk("demo")[2]
    Path("matrix.txt").write_text("mine")
    assert pointlk("demo", ".")[0] == 2
    assert Path("matrix.txt").read_text() == "mine"


def test_the_scanner_is_printed_and_a_tolerance_can_refuse(pointlk):
    status, out, _ = pointlk(*ALIGN, "--tolerance-mm=0.01", "--matrix", "m.txt")
    assert status == 3 and "the tolerance is 0.01 mm" in out and not Path("m.txt").exists()
    assert re.search(r"scanner +at \(51\d+\.\d\d, .*, estimated from the points, bearing \d", out)


def test_boxes_and_clouds_are_ignored(pointlk, site):
    write_points("part.laz", site[1].points[site[1].points[:, 0] > 3] + UTM[1])
    box = ",".join(map(str, [-np.inf, -np.inf, -np.inf, UTM[1, 0] - 3, np.inf, np.inf]))
    result = json.loads(pointlk(*ALIGN, "--ignore", "part.laz", "--ignore", box, "--json")[1])
    assert (result["status"], result["settings"]["ignored_regions"]) == ("aligned", 2)
    assert abs(result["uncertainty"]["centre"][0] - UTM[1, 0]) < 3
    for options, message in [
        ("--ignore 1,2,3", "neither a file"),
        ("--ignore 0,0,0,1,1,1", "holds none"),
        ("--ignore part.laz -o part.laz --overwrite", "also an input"),
    ]:
        status, _, errors = pointlk(*ALIGN, *options.split())
        assert status == 2 and message in errors


def test_stable_ground_and_a_starts_accuracy_reach_the_result(pointlk):
    assert "needs --init" in pointlk(*ALIGN, "--init-within=0.5")[2]
    _, out, _ = pointlk(*ALIGN, "--matrix", "m.txt", "--report", "r.html")
    shares = re.search(r"ground +(\d+% stable, \d+% moved, \d+% different)", out)[1]
    assert shares in Path("r.html").read_text("utf-8")
    options = "--init=m.txt", "--init-within=0.5", "--stable=b.laz", "--json"
    settings = json.loads(pointlk(*ALIGN, *options)[1])["settings"]
    assert (settings["init_within_metres"], settings["stable_regions"]) == (0.5, 1)
