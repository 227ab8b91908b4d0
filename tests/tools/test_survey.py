import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.data import read_cloud, read_matrix, write_matrix, write_points
from pointlk.data.rigid import move_points
from pointlk.data.simulation import simulate
from pointlk.registration import survey as surveys
from pointlk.tools.surveying.summary import summary_lines

NAMES = "day1/scan.ply", "day2/scan.ply", "a&b.ply"


@pytest.fixture(scope="module")
def site():
    return simulate("drift", 0, stations=3, step=1.0, spacing=5)


@pytest.fixture
def survey(site, tmp_path, monkeypatch, pointlk):
    """Runs the command in a folder with three scans."""
    monkeypatch.chdir(tmp_path)
    for name, station in zip(NAMES, site, strict=True):
        Path(name).parent.mkdir(exist_ok=True)
        write_points(name, station.points)
    return partial(pointlk, "survey", "-o", "out")


def poses():
    return json.loads(Path("out/poses.json").read_text())


def test_poses_clouds_and_report_are_written(survey, site):
    code, out, _ = survey(*NAMES, "--clouds", "laz", "--merged", "out/all.ply", "--spacing", "0.25")
    assert code == 0 and out.startswith("3 of 3 stations placed")
    assert list(poses()) == list(NAMES)
    moved = []
    for name, stem, station in zip(NAMES, ("day1_scan", "day2_scan", "a&b"), site, strict=True):
        matrix = read_matrix(f"out/matrices/{stem}.txt")
        assert np.array_equal(matrix, poses()[name])
        assert np.allclose(matrix, station.pose_in(site[0]), atol=0.01)
        moved.append(move_points(matrix, station.points))
        assert np.allclose(read_cloud(f"out/clouds/{stem}.laz").points, moved[-1], atol=1e-4)

    everything = np.vstack(moved)
    _, cubes, counts = np.unique(np.floor(everything / 0.25 + 1e-6), False, True, True, axis=0)
    means = np.transpose([np.bincount(cubes.ravel(), axis) / counts for axis in everything.T])
    merged = read_cloud("out/all.ply").points
    assert len(merged) == len(means)
    assert KDTree(merged).query(means)[0].max() < 1e-6

    page = Path("out/report.html").read_text()
    assert "a&amp;b.ply" in page and "a&b" not in page
    assert "<img" in page and ">pass</td>" in page


def test_a_station_that_loses_its_place_loses_its_matrix(survey):
    assert survey(*NAMES, "--clouds", "ply")[0] == 0
    write_points(NAMES[2], simulate("hall", 0, step=1.5)[0].points)
    assert "a&b.ply: has changed since it was placed" in survey(*NAMES)[2] and len(poses()) == 3
    code, out, err = survey(*NAMES, "--remove", NAMES[2])
    assert code == 3 and "a&b.ply is unplaced" in out and "from an earlier run" in err
    assert list(poses()) == list(NAMES[:2])
    assert {path.stem for path in Path("out/matrices").iterdir()} == {"day1_scan", "day2_scan"}


@pytest.mark.parametrize("recorded", [True, False], ids=["this version", "0.1.0"])
def test_a_survey_renews_its_own_files_and_no_others(survey, site, recorded):
    def again(*options):
        if not recorded:
            Path("out/pointlk-clouds.json").unlink(missing_ok=True)
        if not recorded and (record := Path("out/survey.json")).exists():
            record.write_text(record.read_text().replace('version": 2', 'version": 1'))
            os.utime(record, (0, 0))
        return survey(*NAMES, "--clouds", "laz", "--merged", "out/all.laz", *options)

    assert again()[0] == again()[0] == 0
    write_points("out/all.laz", site[0].points)
    scan = Path("out/all.laz").read_bytes()
    assert "all.laz: already exists" in again()[2] and Path("out/all.laz").read_bytes() == scan
    assert again("--overwrite")[0] == 0 and Path("out/all.laz").read_bytes() != scan


def test_poses_and_matrices_of_the_users_are_spared(survey, site):
    Path("out").mkdir()
    Path("out/poses.json").write_text("{}")
    assert "poses.json: already exists" in survey(*NAMES)[2]
    assert survey(*NAMES, "--overwrite")[0] == 0
    write_matrix("out/matrices/a&b.txt", np.eye(4))
    assert survey("--remove", NAMES[2])[0] == 0 and len(poses()) == 2
    assert np.array_equal(read_matrix("out/matrices/a&b.txt"), np.eye(4))


def test_text_scans_are_read_and_moved_by_their_columns(survey, site):
    for name, station in zip(("a.xyz", "b.xyz"), site, strict=False):
        np.savetxt(name, station.points[:, ::-1], "%.4f")
    options = "--columns", "3,2,1", "--clouds", "ply", "--merged", "all.ply"
    assert survey("a.xyz", "b.xyz", *options)[0] == 0
    truth = move_points(site[1].pose_in(site[0]), site[1].points)
    assert np.abs(read_cloud("out/clouds/b.ply").points - truth).max() < 0.02
    assert KDTree(read_cloud("all.ply").points).query(truth)[0].max() < 0.05


def test_a_list_of_links_names_the_only_pairs_to_align(survey, site):
    write_matrix("rough.txt", site[2].pose_in(site[1]).round(3))
    Path("links.csv").write_text(f"{NAMES[1]},{NAMES[0]}\n{NAMES[2]},{NAMES[1]},rough.txt\n")
    code, out, _ = survey("links.csv", "--json")
    result = json.loads(out)
    assert (code, result["format_version"], result["reference"]) == (0, 2, NAMES[0])
    assert [link["basis"] for link in result["links"]] == ["search", "given"]
    assert np.allclose(poses()[NAMES[2]], site[2].pose_in(site[0]), atol=0.01)


def test_each_scan_of_one_file_is_a_station(survey, site):
    with Path("both.ptx").open("w") as file:
        for station in site[:2]:
            file.write(f"{len(station.points)}\n1\n0 0 0\n")
            for rows in np.eye(3), np.eye(4), station.points:
                np.savetxt(file, rows, "%.4f")
    assert survey("both.ptx", "--reference", "both.ptx#1")[0] == 0
    assert np.allclose(read_matrix("out/matrices/both-0.txt"), site[0].pose_in(site[1]), atol=0.01)
    assert poses()["both.ptx#1"] == np.eye(4).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name the scans"),
        (NAMES[:1], "two or more"),
        ((*NAMES, "./a&b.ply"), "given twice"),
        ((*NAMES, "gone.laz"), "no such file"),
        ((*NAMES, "--reference", "scan.ply"), "not one of the stations"),
        ((*NAMES, "--merged", NAMES[0]), "never overwritten"),
        (("--merged", *NAMES), "already exists; --overwrite"),
        ((*NAMES, "--merged", NAMES[0], "--overwrite"), "never overwritten"),
        ((*NAMES, "--merged", "m.laz", "--spacing", "0"), "spacing"),
        ((*NAMES, "--merged", "out/clouds/a&b.laz", "--clouds", "laz"), "two outputs"),
        ((*NAMES, "--clouds", "doc"), "clouds are written as"),
        ((*NAMES, "-o", NAMES[0]), "is a file"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(survey, arguments, message):
    code, _, err = survey(*arguments)
    (line,) = err.splitlines()
    assert code == 2 and message in line
    assert not [path for path in Path("out").rglob("*") if path.is_file()]


def test_a_summary_prints_no_control_codes(site):
    lines = summary_lines(surveys.survey({"a\x1b[2J\n": site[0].points, "b": site[1].points}))
    assert lines[0].endswith("in the frame of a?[2J?")
    assert lines[1] == "alignments 1 made, 0 kept from an earlier run"
    assert lines[-2].startswith("precision") and lines[-1].endswith("a tolerance of 10 mm")


def test_names_that_a_file_system_would_confuse_get_files_of_their_own():
    files = surveys.Job(Path("out")).matrices(["a.laz", "A.ply", "x/a.laz", "x_a.laz"])
    assert [path.stem for path in files.values()] == ["A", "a~2", "x_a", "x_a~2"]


def test_links_made_with_and_without_intensity_are_kept_apart(survey, site):
    def made(*options):
        Path("out/survey.json").unlink(missing_ok=True)
        printed = survey(*NAMES[:2], "--json", "--overwrite", *options)[1]
        return json.loads(printed)["alignments_made"]

    for name, station in zip(NAMES[:2], site, strict=False):
        write_points(name, station.points, station.intensity)
    assert [made(), made("--no-intensity"), made(), made("--no-intensity")] == [1, 1, 0, 0]
