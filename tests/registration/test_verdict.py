"""When the data cannot decide, and what lets the user settle it."""

from itertools import pairwise

import numpy as np
import pytest

from pointlk.data import InputError
from pointlk.data.simulation import KINDS
from pointlk.data.simulation.layout import Layout
from pointlk.registration import Reason, align
from pointlk.registration.geometry import se3


@pytest.mark.parametrize("options", [{}, {"scanner": "handheld"}, {"people": 1}])
def test_a_blank_tube_is_ambiguous_and_says_what_would_settle_it(scanned, options):
    case = scanned("blank", **options)
    result = case.align()
    assert result.status == "ambiguous"
    assert result.reasons[0] == "the position along the tunnel is not pinned down"
    assert "--init" in result.reasons[-1]
    assert result.rivals
    assert result.uncertainty.position_mm is None
    assert abs(result.uncertainty.weakest.axis @ case.axis) > 0.999


@pytest.fixture
def tube_with_cabinets(scanned, monkeypatch):
    def build(places):
        site = Layout(np.array([[0.0, 0], [80, 0]]), spacing=(6, 7))
        site.cut((0, 0), (600, 6, 4.8), rounding=3, bottom=-1.2)
        for along in places:
            site.put((along, 2.8, 1.5), (0.8, 0.6, 0.8))
        monkeypatch.setitem(KINDS, name := f"{len(places)} cabinets", lambda rng: site)
        return scanned(name, step=0.3)

    return build


def test_one_cabinet_may_have_moved_but_several_settle_a_blank_tube(tube_with_cabinets):
    case = tube_with_cabinets([21])
    result = case.align()
    assert result.status == "ambiguous"
    assert case.errors(result.transform)[1] < 0.02
    assert case.align(init=case.slid(0.3), init_within=0.5).uncertainty.position_mm >= 500
    case = tube_with_cabinets([-6, 3, 11, 21, 28])
    case.check(case.align())


def test_evenly_spaced_cabinets_are_ambiguous_until_the_distance_is_given(tube_with_cabinets):
    case = tube_with_cabinets(range(-69, 120, 18))
    result = case.align()
    assert result.status == "ambiguous"
    assert any(abs(rival.metres_apart - 18) < 0.1 for rival in result.rivals)
    case.check(case.align(distance=np.linalg.norm(case.truth[:3, 3]) + 0.2))
    case.check(case.align(init=case.slid(0.5), init_within=1))


@pytest.mark.parametrize(("within", "advice"), [(None, Reason.NEEDS_ACCURACY), (12, Reason.RIVAL)])
def test_a_start_that_is_not_good_enough_settles_nothing(tube_with_cabinets, within, advice):
    case = tube_with_cabinets(range(-69, 120, 18))
    result = case.align(init=case.slid(-8), init_within=within)
    assert result.status == "ambiguous"
    assert advice in result.reason_codes
    assert result.reason_codes[-1] is Reason.NEEDS_BETTER_POSE
    assert 0 < float(result.reasons[-1].split()[-2]) < 9


def test_a_start_two_metres_off_in_a_ring_lining_is_not_called_aligned(scanned):
    case = scanned("niches")
    result = case.align(init=case.slid(2))
    assert result.status != "aligned" or case.errors(result.transform)[1] < 0.1


def test_aligned_scans_of_a_blank_tube_are_left_where_they_are(scanned):
    case = scanned("blank").moved(scanned("blank").truth, np.eye(4))
    result = case.align()
    assert result.status == "ambiguous"
    degrees, metres = case.errors(result.transform)
    assert degrees < 0.01
    assert metres < 0.002


def test_scans_of_different_places_are_never_aligned(scanned):
    kinds = "drift", "workings", "hall", "street", "sprayed", "segmental"
    pairs = [(scanned(first), scanned(second)) for first, second in pairwise(kinds)]
    pairs += [(scanned(kind, 1), scanned(kind, 2)) for kind in ("drift", "sprayed")]
    assert "aligned" not in [align(first.source, second.target).status for first, second in pairs]


def test_a_free_direction_stays_at_the_prior(scanned):
    case = scanned("blank")
    across = se3.translation(0.1 * np.cross(case.axis, [0, 0, 1]))
    result = case.align(init=across @ case.slid(0.7), init_within=0.8)
    case._replace(truth=case.slid(0.7)).check(result, length=0.003)
    assert "stays as it was given" in result.reasons[0]
    assert result.uncertainty.weakest.bound_mm is None
    assert result.uncertainty.position_mm == pytest.approx(800, abs=1)


def test_picked_points_settle_a_blank_tube(scanned, rng):
    case = scanned("blank")
    picked = case.source[rng.integers(len(case.source), size=4)]
    same = se3.apply(case.truth, picked) + rng.normal(0, 0.02, (4, 3))
    case.check(case.align(point_pairs=(picked, same)), length=0.05)
    with pytest.raises(InputError, match="do not fit one pose"):
        case.align(point_pairs=(picked, same[[1, 0, 2, 3]]))


def test_a_distance_corrects_a_rough_pose_but_cannot_tell_the_way_round(scanned):
    case = scanned("blank")
    metres = np.linalg.norm(case.truth[:3, 3])
    case.check(case.align(init=case.slid(0.8), distance=metres), length=0.05)
    alone = case.align(distance=metres)
    assert alone.status == "ambiguous"
    assert "which way round" in alone.reasons[-1]


def test_a_prior_does_not_override_scans_that_decide(scanned):
    case = scanned("drift")
    case.check(case.align(init=case.slid(4)), length=0.002)


@pytest.mark.parametrize(("metres", "status"), [(0, "aligned"), (0.15, "failed"), (3, "failed")])
def test_a_pose_is_assessed_without_being_moved(scanned, metres, status):
    case = scanned("sprayed")
    result = case.align(init=case.slid(metres), stages=[])
    assert result.status == status
    assert np.allclose(result.transform, case.slid(metres), rtol=0, atol=1e-12)


@pytest.mark.parametrize("shape", ["plane", "sphere", "fog", "handful"])
@pytest.mark.parametrize("noise", [0, 0.003])
def test_shapes_that_fix_no_pose_are_not_aligned(rng, shape, noise):
    def draw():
        points = rng.uniform(-5, 5, (25 if shape == "handful" else 20_000, 3))
        if shape == "sphere":
            points *= 5 / np.linalg.norm(points, axis=1, keepdims=True)
        return points * [1, 1, shape != "plane"] + rng.normal(0, noise, points.shape)

    result = align(draw(), draw())
    assert result.status != "aligned"
    assert np.isfinite(result.transform).all()


def test_a_result_is_not_its_own_rival(tube_with_cabinets):
    case = tube_with_cabinets(range(-69, 120, 18))
    for slip in 0.5, -17.7:
        result = case.align(init=case.slid(slip), init_within=1)
        assert result.reason_codes == (Reason.CHOSEN_BY_POSE,)
        assert min(rival.metres_apart + rival.degrees_apart for rival in result.rivals) > 1


@pytest.mark.parametrize("grade", [0.05, -0.12])
def test_level_scans_of_a_grade_are_not_called_tilted(scanned, monkeypatch, grade):
    site = Layout(np.array([[0.0, 0], [80, 0]]), spacing=(6, 7), bend=(0, 0, grade))
    site.cut((0, 0), (600, 6, 4.8), rounding=3, bottom=-1.2)
    monkeypatch.setitem(KINDS, name := f"a grade of {grade}", lambda rng: site)
    case = scanned(name)
    result = case.align(levelled=True)
    assert result.reason_codes[0] is Reason.DEGENERATE
    assert all(se3.tilt(each.transform) < 0.005 for each in (result, *result.rivals))
