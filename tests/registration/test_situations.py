"""What makes tunnels hard, each on simulated scans whose pose is known."""

import numpy as np
import pytest

from pointlk.data.simulation import simulate
from pointlk.registration.geometry import se3


@pytest.mark.parametrize("kind", ["drift", "sprayed", "segmental", "workings", "hall", "street"])
def test_each_kind_of_site_aligns_with_no_settings(scanned, kind):
    scanned(kind).check(scanned(kind).align())


@pytest.mark.parametrize("kind", ["sprayed", "segmental"])
def test_a_start_turned_end_for_end_is_not_kept(scanned, kind):
    case = scanned(kind)
    middle = case.truth[:3, 3] / 2
    flipped = se3.turn_about(middle, np.array([0, 0, np.pi])) @ case.truth
    case.check(case.align(init=flipped))
    assert case.align(init=flipped, stages=["refine"]).status != "aligned"


@pytest.mark.parametrize(("kind", "metres"), [("segmental", 1.7), ("sprayed", 10), ("hall", 6)])
def test_a_start_that_slipped_by_a_ring_a_lamp_or_a_pillar_is_not_kept(scanned, kind, metres):
    case = scanned(kind)
    case.check(case.align(init=case.slid(metres)))
    local = case.align(init=case.slid(metres), stages=["refine"])
    assert (local.status == "aligned") == (case.errors(local.transform)[1] < 0.02)


@pytest.fixture(scope="module")
def steel_sets():
    """A drift with a set every 1.13 m."""
    return simulate("drift", 31, stations=9, step=0.5, spacing=10)


def test_the_front_of_a_steel_set_is_not_joined_to_its_back(case, steel_sets):
    target, source = steel_sets[0], steel_sets[2]
    pair = case(source.points, target.points, source.pose_in(target))
    pair.check(pair.align(init=pair.truth, stages=["refine"]))


@pytest.mark.parametrize("first", [0, 4, 7])
def test_one_steel_set_is_told_from_the_next(case, steel_sets, first):
    target, source = steel_sets[first : first + 2]
    pair = case(source.points, target.points, source.pose_in(target), target.site_from_scan[0, :3])
    pair.check(pair.align())
    assert pair.align(init=pair.slid(1.13), stages=["refine"]).status != "aligned"


def test_a_tenth_of_overlap_is_enough(scanned):
    case = scanned("drift", 2, spacing=44, step=0.3)
    result = case.align()
    case.check(result)
    assert 0.05 < min(result.overlap.source, result.overlap.target) < 0.13


@pytest.mark.parametrize("kind", ["drift", "sprayed"])
def test_scans_in_any_attitude_and_far_from_the_origin(scanned, random_pose, kind):
    case = scanned(kind).moved(random_pose(5e6), random_pose(5e6))
    case.check(case.align(), length=0.003)


def test_handheld_maps_have_no_viewpoint(scanned):
    case = scanned("drift", scanner="handheld")
    case.check(case.align())


@pytest.mark.parametrize("kind", ["drift", "sprayed"])
def test_a_small_scan_is_found_in_a_long_map(case, kind):
    stations = simulate(kind, 1, stations=12, step=0.8, spacing=10)
    scan = stations.pop(7)
    tunnel = np.vstack([se3.apply(each.site_from_scan, each.points) for each in stations])
    piece = scan.points[np.linalg.norm(scan.points, axis=1) < 8]
    inside = case(piece, tunnel, scan.site_from_scan)
    around = case(tunnel, piece, np.linalg.inv(scan.site_from_scan))
    inside.check(inside.align())
    around.check(around.align())


def test_one_scan_has_a_hundredth_of_the_points(scanned, rng):
    case = scanned("drift")
    case = case._replace(source=rng.permutation(case.source)[: len(case.source) // 100])
    case.check(case.align(), degrees=0.1)


@pytest.mark.parametrize("kind", ["drift", "sprayed", "segmental"])
def test_people_and_a_vehicle_have_moved(scanned, kind):
    case = scanned(kind, 2, people=4, vehicles=1)
    case.check(case.align())


def test_far_outliers_and_empty_returns_change_nothing(scanned, rng):
    case = scanned("drift")
    strays = rng.normal(size=(2, 1000, 3)) * 10 ** rng.uniform(1, 7, (2, 1000, 1))
    source = np.r_[case.source, strays[0], np.full((9, 3), np.nan)]
    result = case._replace(source=source, target=np.r_[strays[1], np.zeros((5000, 3)), case.target])
    case.check(result.align(), length=0.002)


@pytest.mark.parametrize(("units", "metres"), [("mm", 0.001), ("ft", 0.3048)])
def test_other_units_give_the_same_millimetres(scanned, units, metres):
    case = scanned("drift")
    truth = case.truth.copy()
    truth[:3, 3] /= metres
    scaled = case._replace(source=case.source / metres, target=case.target / metres, truth=truth)
    result, plain = scaled.align(units=units), case.align()
    scaled.check(result, length=0.002 / metres)
    assert result.residuals.median_mm == pytest.approx(plain.residuals.median_mm, rel=0.1)
    assert result.movement.metres == pytest.approx(plain.movement.metres, abs=0.01)


@pytest.mark.parametrize("kind", ["drift", "segmental"])
def test_aligned_input_stays(scanned, kind):
    case = scanned(kind).moved(scanned(kind).truth, np.eye(4))
    case.check(case.align())


def test_a_scan_aligns_with_itself(scanned):
    case = scanned("drift")._replace(source=scanned("drift").target, truth=np.eye(4))
    case.check(case.align(), degrees=1e-4, length=1e-5)


def test_levelled_scans_turn_about_z_alone(scanned):
    result = scanned("drift").align(levelled=True)
    scanned("drift").check(result, degrees=0.1)
    assert np.allclose(result.transform[2, :3], [0, 0, 1], rtol=0, atol=1e-12)


def test_tilted_scans_are_not_passed_off_as_levelled(scanned):
    tipped = se3.exp(np.array([np.radians(1.5), 0, 0, 0, 0, 0]))
    assert scanned("drift").moved(tipped, np.eye(4)).align(levelled=True).status != "aligned"


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_error_lies_within_a_bound_that_is_not_idle(scanned, seed):
    case = scanned("drift", seed)
    result = case.align()
    centre = np.r_[case.source.mean(0), 1]
    millimetres = 1000 * np.linalg.norm((result.transform - case.truth) @ centre)
    assert millimetres < result.uncertainty.position_mm < 3
    assert 1000 * case.errors(result.transform)[0] < result.uncertainty.rotation_mdeg < 20
