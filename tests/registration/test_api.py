import json

import numpy as np
import pytest
import torch

from pointlk.data import Cloud, InputError, write_points
from pointlk.registration import align
from pointlk.registration.geometry import se3

CUBE = np.random.default_rng(0).random((500, 3))


def test_arrays_tensors_clouds_and_paths_give_one_answer_and_stay_unchanged(scanned, tmp_path):
    case = scanned("drift", step=1.0)
    source, target = case.source.copy(), case.target.copy()
    write_points(tmp_path / "source.ply", source)
    given = source, torch.from_numpy(source), Cloud(source), tmp_path / "source.ply"
    first, *others = (align(each, target) for each in given)
    case.check(first)
    assert first.transform.dtype == np.float64
    assert all(np.array_equal(first.transform, other.transform) for other in others)
    assert np.array_equal(source, case.source)
    assert np.array_equal(target, case.target)


def test_the_result_describes_the_fit_and_becomes_json(scanned):
    case = scanned("workings")
    result = case.align()
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain["format_version"] == 1
    assert plain["transform"] == result.transform.tolist()
    assert list(plain["ground"]) == ["stable", "moved", "different"] and result.ground.stable > 0.5
    assert set(result.seconds) == {"read", "prepare", "search", "lk", "refine", "verify"}
    assert [step.stage for step in result.steps[:2]] == ["search", "lk"]
    assert np.array_equal(result.steps[-1].transform, result.transform)
    assert result.movement.degrees == pytest.approx(np.degrees(se3.angle(case.truth)), abs=0.01)
    assert 0 < result.residuals.median_mm < result.residuals.rms_mm < result.residuals.p95_mm < 20


def test_a_known_gap_is_reported_in_millimetres(rng):
    floor = rng.uniform(-5, 5, (2, 50_000, 3)) * [1, 1, 0]
    result = align(*floor, init=se3.translation(np.array([0, 0, 0.007])), stages=[])
    assert result.residuals.rms_mm == pytest.approx(7, abs=0.01)


def test_overlap_is_given_both_ways(scanned):
    case = scanned("drift")
    half = case.target[case.target @ case.axis > 0]
    overlap = align(half, case.target).overlap
    assert overlap.source > 0.98
    assert 0.3 < overlap.target < 0.7


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (CUBE[:3], {}, "3 valid points"),
        (np.empty((0, 3)), {}, "0 valid points"),
        (np.full((99, 3), np.nan), {}, "0 valid points"),
        (CUBE[:, :2], {}, r"shape \(N, 3\)"),
        (CUBE[:, :1] * [1, 2, 3], {}, "on a line"),
        (np.ones((99, 3)), {}, "in one place"),
        ({"x": 1}, {}, "not a path"),
        (CUBE, {"init": np.diag([2.0, 2, 2, 1])}, "scales by 2"),
        (CUBE, {"init": np.eye(3)}, "4x4"),
        (CUBE, {"init": "abc"}, "abc"),
        (CUBE, {"init": [["a"]]}, "numbers"),
        (CUBE, {"init": np.eye(4), "point_pairs": (CUBE, CUBE)}, "not both"),
        (CUBE, {"point_pairs": (CUBE[:2], CUBE[:2])}, "three or more"),
        (CUBE, {"distance": -1}, "0 or more"),
        (CUBE, {"init_within": 1}, "needs --init"),
        (CUBE, {"init": np.eye(4), "init_within": np.nan}, "more than 0"),
        (CUBE, {"stable": [9, 9, 9, 10, 10, 10]}, "stable: region 1 holds none"),
        (CUBE, {"tolerance_mm": 0}, "more than 0"),
        (CUBE, {"stages": ["icp"]}, "no stage 'icp'"),
        (CUBE, {"model": "nothing"}, "pointnet-tunnel"),
        (CUBE, {"model": "pointnet-classifier", "stages": ["search"]}, "no patch descriptor"),
        (CUBE, {"device": "cuda:99"}, "no device"),
        (CUBE, {"units": "yards"}, "unknown unit"),
        (CUBE, {"cells": 0}, "at least one cell"),
    ],
)
def test_bad_input_is_named(source, options, message):
    with pytest.raises(InputError, match=message):
        align(source, CUBE, **options)


def test_the_scanner_is_placed_in_the_targets_frame(scanned):
    case = scanned("drift")
    bearing = np.degrees(np.arctan2(*case.truth[:2, 1])) % 360
    at_origin = case.align().scanner
    assert not at_origin.estimated
    assert at_origin.position == pytest.approx(case.truth[:3, 3], abs=0.005)
    assert at_origin.bearing_degrees == pytest.approx(bearing, abs=0.02)

    far = se3.translation(np.array([5e5, 5e6, 400]))
    estimated = case.moved(far, far).align().scanner
    assert estimated.estimated
    assert estimated.position == pytest.approx((far @ case.truth)[:3, 3], abs=0.3)


def test_a_files_pose_gives_the_scanner_and_its_own_axis(scanned, tmp_path):
    case, quarter = scanned("drift"), np.sqrt(0.5)
    header = f"FIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {len(case.source)}\n"
    header += f"HEIGHT 1\nVIEWPOINT 100 200 3 {quarter} 0 0 {quarter}\n"
    header += f"POINTS {len(case.source)}\nDATA binary\n"
    points = case.source[:, [1, 0, 2]] * [-1, 1, 1] + [100, 200, 3]
    (tmp_path / "a.pcd").write_bytes(b"VERSION 0.7\n" + header.encode() + points.tobytes())
    scanner, plain = align(tmp_path / "a.pcd", case.target).scanner, case.align().scanner
    assert not scanner.estimated
    assert scanner.position == pytest.approx(plain.position, abs=0.005)
    assert scanner.bearing_degrees == pytest.approx(plain.bearing_degrees, abs=0.02)


def test_a_bound_above_the_tolerance_is_not_aligned(scanned):
    case = scanned("drift")
    bound = case.align().uncertainty.position_mm
    assert case.align(tolerance_mm=1.01 * bound).status == "aligned"
    strict = case.align(tolerance_mm=0.05)
    assert (strict.status, strict.reason_codes[0]) == ("ambiguous", "above_tolerance")
    assert f"{bound:.2f} mm" in strict.reasons[0] and "0.05 mm" in strict.reasons[0]


def test_only_a_start_of_known_accuracy_settles_a_blank_tube(scanned):
    case = scanned("blank")
    assert case.align(init=case.slid(0.1)).status == "ambiguous"
    result = case.align(init=case.slid(0.1), init_within=0.15)
    case.check(result, degrees=0.1, length=0.11)
    assert result.uncertainty.position_mm >= 150
    assert case.align(init=case.slid(0.1), init_within=0.15, tolerance_mm=50).status == "ambiguous"
