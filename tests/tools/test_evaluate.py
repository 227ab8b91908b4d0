import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pointlk import registration
from pointlk.data import InputError, read_cloud, write_matrix, write_points
from pointlk.data.layouts import read_sites
from pointlk.data.simulation import simulate
from pointlk.tools.evaluation import run
from pointlk.tools.evaluation.tables import report_lines

SCANNER = np.array([131.0, 319.0, 14.0])
OUTPUTS = {"csv": "csv", "plot": "pdf", "sheet": "png"}


def shift(by):
    pose = np.eye(4)
    pose[:3, 3] = by
    return pose


@pytest.fixture(scope="module")
def scans():
    """Two scans far from their origins, and the pose of the second in the first."""
    first, second = simulate("drift", 1, step=1.0, spacing=5)
    truth = shift(SCANNER) @ second.pose_in(first) @ shift(-SCANNER)
    return first.points + SCANNER, second.points + SCANNER, truth


@pytest.fixture
def scene(tmp_path, scans):
    """WHU-TLS's own layout."""
    folder = tmp_path / "WHU-TLS/11-Tunnel"
    for name in "1-RawPointCloud", "3-GroundTruth/2-1":
        (folder / name).mkdir(parents=True)
    for station in 1, 2:
        write_points(folder / f"1-RawPointCloud/{station}.las", scans[station - 1])
    write_matrix(folder / "3-GroundTruth/2-1/transformation.txt", scans[2])
    write_matrix(folder / "3-GroundTruth/2-1/transformation-Dong2018.txt", np.eye(4))
    return folder


@pytest.fixture
def evaluate(pointlk):
    return partial(pointlk, "evaluate")


def test_both_whu_layouts_with_stages_side_by_side(scene, scans, evaluate, tmp_path):
    logged = scene.parent / "Park/PointCloud"
    logged.mkdir(parents=True)
    for station in 0, 1:
        write_points(logged / f"cloud_bin_{station}.ply", scans[station])
    np.savetxt(logged / "gt.log", scans[2], delimiter="\t", header="0\t1\t2", comments="")
    (logged / "site.json").write_text('{"max_metres": 1e-9}')
    files = {name: tmp_path / f"{name}.{kind}" for name, kind in OUTPUTS.items()}
    code, out, _ = evaluate(
        scene.parent,
        *("--stages", "search,lk,refine", "--stages", "none", "--json"),
        *(f"--{name}={path}" for name, path in files.items()),
    )
    result = json.loads(out)
    full, unmoved = result["methods"]
    assert (code, result["format_version"]) == (0, 2)
    assert (result["recall"], result["recall_100mdeg_100mm"], unmoved["recall"]) == (0.5, 1, 0)
    assert {each["scene"]: each["right"] for each in full["scenes"]} == {"11-Tunnel": 1, "Park": 0}
    assert [each["given_pose"] for each in result["poses"]] == ["fits", "fits"]
    np.testing.assert_allclose(full["pairs"][0]["transform"], scans[2], atol=0.2)
    assert len(files["csv"].read_text().splitlines()) == 1 + 2 * 2
    assert files["plot"].read_bytes().startswith(b"%PDF")
    assert files["sheet"].read_bytes().startswith(b"\x89PNG")


def test_suspect_poses_are_named(scene, scans):
    [site], truth = read_sites(scene), scans[2]
    poses = truth, np.linalg.inv(truth), shift([0, 0, 0.15]) @ truth, shift([0, 0, 40]) @ truth
    site = replace(site, pairs=[replace(site.pairs[0], target_from_source=each) for each in poses])
    scored = run.evaluate([site], methods=[])
    assert [each.check.verdict for each in scored] == ["fits", "inverted", "off", "wrong"]
    lines = report_lines(scored)
    assert lines[0] == "1 of 4 given poses fit the scans."
    assert lines[1].startswith("11-Tunnel: 2.las > 1.las: the given pose looks inverted")


def test_the_true_pose_reaches_the_scorer_only(scene, monkeypatch):
    [site], calls, align = read_sites(scene), [], registration.align

    def spy(source, target, **options):
        calls.append((source.points, options))
        return align(source, target, **options)

    monkeypatch.setattr(registration, "align", spy)
    [scored] = run.evaluate([site])
    assert scored.trials[run.Method()].outcome == "right"
    assert all(options.keys() == {"model", "stages"} for _, options in calls)
    np.testing.assert_array_equal(calls[-1][0], read_cloud(site.pairs[0].source).points)


def test_a_missing_scan_is_reported_before_any_work(scene, monkeypatch):
    [site] = read_sites(scene)
    site.pairs.append(replace(site.pairs[0], source=scene / "gone.las"))
    monkeypatch.delattr(run, "as_cloud")
    with pytest.raises(InputError, match=r"gone\.las: no such file"):
        run.evaluate([site])


def test_an_unusable_scan_loses_no_other_result(scene, evaluate):
    write_points(scene / "1-RawPointCloud/3.las", np.eye(3))
    (scene / "3-GroundTruth/1-3").mkdir()
    write_matrix(scene / "3-GroundTruth/1-3/transformation.txt", np.eye(4))
    code, out, err = evaluate(scene, "--max-metres", "0.05")
    assert code == 2
    assert "1/2      0   50.0%" in out
    assert "within 500 mdeg and 50 mm" in out
    assert "1 of 2 pairs could not be run" in err
    assert "3.las: 3 valid points" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--csv", "3-GroundTruth/2-1/transformation.txt"], "inputs are never overwritten"),
        (["--plot", "a.png", "--sheet", "a.png"], "two outputs"),
        (["--plot", "a.docx"], "pictures are written as"),
        (["--max-degrees", "0"], "must be a number above 0"),
        (["--stages", "icp"], "no stage 'icp'"),
        (["--model", "best"], "best: neither a file"),
        (["--model", "pointnet-classifier"], "no patch descriptor to search with"),
        (["--model", "pointnet-classifier", "--stages", "lk", "--matches"], "makes no matches"),
        (["--units", "yards"], "unknown unit"),
        (["--check-only", "--csv", "a.csv"], "aligns nothing"),
    ],
)
def test_bad_usage_gets_one_line_before_any_work(scene, evaluate, monkeypatch, arguments, message):
    monkeypatch.delattr(run, "as_cloud")
    monkeypatch.chdir(scene)
    code, out, err = evaluate(".", *arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
