"""Methods with and without intensity, from rough starts, and beside coloured ICP."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from pointlk import registration
from pointlk.data import InputError
from pointlk.data.rigid import move_points
from pointlk.data.simulation import simulate, write_site
from pointlk.registration.geometry import se3
from pointlk.tools.evaluation import run
from pointlk.tools.evaluation.coloured_icp import coloured_icp
from pointlk.tools.evaluation.starts import StartError

START = "--start-metres", "0.3", "--start-degrees", "2"


@pytest.fixture(scope="module")
def scans():
    return simulate("drift", 1, step=1.2, spacing=4)


@pytest.fixture
def site(scans, tmp_path):
    write_site(tmp_path, scans)
    return tmp_path


@pytest.fixture
def calls(monkeypatch):
    """Whether each alignment had intensity in both scans, and its options."""
    seen, align = [], registration.align

    def spy(source, target, **options):
        seen.append((source.intensity is not None, target.intensity is not None, options))
        return align(source, target, **options)

    monkeypatch.setattr(registration, "align", spy)
    return seen


@pytest.fixture
def open3d():
    pytest.importorskip("open3d", exc_type=ImportError)


@pytest.mark.parametrize("levelled", [False, True])
def test_a_start_is_off_by_just_what_was_asked(levelled):
    truth, centre = se3.exp(np.array([0, 0, 1.0, 5, 6, 7])), np.array([300.0, -200, 10])
    first, again, other = (
        StartError(0.3, 2).rough_pose(truth, centre, 0.001, levelled, seed) for seed in (0, 0, 1)
    )
    assert se3.pose_error(first, truth, centre) == pytest.approx((2, 300))
    assert se3.is_level(first) == levelled
    assert np.array_equal(first, again) and not np.allclose(first, other)


@pytest.mark.parametrize("options", [[], ["--no-intensity"], ["--protocol", "copy"]])
def test_intensity_reaches_the_method_unless_it_is_turned_off(site, pointlk, calls, options):
    code, out, _ = pointlk("evaluate", site, "--json", *options)
    [method], used = json.loads(out)["methods"], "--no-intensity" not in options
    assert (code, method["intensity"]) == (0, used)
    assert {call[:2] for call in calls if "model" in call[2]} == {(used, used)}


def test_all_rows_of_an_ablation_share_one_start(open3d, site, pointlk, calls, monkeypatch):
    starts = []
    monkeypatch.setattr(
        run, "coloured_icp", lambda *given: starts.append(given[2]) or coloured_icp(*given)
    )
    options = "--ablation", "--model", "pointnet-tunnel", "--coloured-icp"
    code, out, _ = pointlk("evaluate", site, *options, *START)
    rows = [line.strip("| ").split(" | ")[:4] for line in out.splitlines()[2:]]
    assert code == 0
    assert rows == [
        *(["pointnet-tunnel", seen, lk, "1/1"] for seen in ("no", "yes") for lk in ("no", "yes")),
        ["open3d-coloured-icp", "yes", "no", "1/1"],
    ]
    assert [(seen, options["stages"]) for seen, _, options in calls[-4:]] == [
        (seen, stages) for seen in (False, True) for stages in (("refine",), ("lk", "refine"))
    ]
    assert all(np.array_equal(options["init"], starts[0]) for *_, options in calls[-4:])


def test_coloured_icp_takes_any_unit_and_origin_and_says_when_it_cannot_run(open3d, scans):
    far = se3.translation(np.array([5e8, 4e9, 0]))
    target, source = (
        replace(scan.cloud, points=move_points(far, 1000 * scan.points)) for scan in scans
    )
    truth = far @ se3.in_units(scans[1].pose_in(scans[0]), 0.001) @ np.linalg.inv(far)
    centre = source.points.mean(0)
    near, lost = (StartError(m, 2).rough_pose(truth, centre, 0.001, False, 0) for m in (0.3, 500))
    assert (
        se3.pose_error(coloured_icp(source, target, near, 0.001).transform, truth, centre)[1] < 20
    )
    assert coloured_icp(source, target, lost, 0.001).status == "failed"
    with pytest.raises(InputError, match="has no intensity"):
        coloured_icp(replace(source, intensity=None), target, near, 0.001)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--coloured-icp"], "needs a start"),
        (["--coloured-icp", *START], "pip install open3d"),
        (["--coloured-icp", "--no-intensity", *START], "aligns by intensity"),
        (["--start-metres", "nan"], "0 metres or more"),
        (["--start-degrees", "-1"], "0 to 180 degrees"),
    ],
)
def test_bad_usage_gets_one_line_before_any_work(site, pointlk, monkeypatch, options, message):
    monkeypatch.setitem(sys.modules, "open3d", None)
    monkeypatch.delattr(run, "as_cloud")
    code, out, err = pointlk("evaluate", site, *options)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
