"""Two visits to a tunnel that is being built."""

import numpy as np
import pytest

from pointlk.data.simulation import simulate, simulate_pair
from pointlk.registration import align
from pointlk.registration.geometry.stretches import outside_firmest_stretch, stretches
from pointlk.registration.icp.offsets import Offsets


@pytest.fixture
def visited(case):
    def visit(kind, *changes, seed=1, **options):
        target, source = simulate_pair(kind, seed, changes, step=0.5, **options)
        return case(source.points, target.points, source.pose_in(target))

    return visit


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("drift", "face:rock"),
        ("ribbed", "face:rock"),
        ("sprayed", "face:bulkhead"),
        ("cabinets", "face:bulkhead"),
        ("sprayed", "plant:gantry"),
        ("drift", "muck"),
    ],
)
def test_what_has_moved_does_not_take_the_pose_with_it(visited, kind, change):
    pair = visited(kind, change)
    pair.check(pair.align(), length=0.005)


def test_a_sprayed_wall_is_not_laid_on_the_bare_one(visited):
    """Only the floor is as it was. The pose was 90 mm to one side."""
    pair = visited("drift", "shotcrete:even", seed=3)
    pair.check(pair.align(), length=0.005)


@pytest.mark.parametrize(
    ("kind", "changes", "seed"),
    [
        ("sprayed", ["convergence", "face", "shotcrete"], 21014),
        ("drift", ["convergence", "face", "shotcrete"], 26011),
    ],
)
def test_a_coat_over_most_of_the_overlap_does_not_draw_the_pose(visited, kind, changes, seed):
    """ICP's widened kernel left these 68 and 37 mm off."""
    pair = visited(kind, *changes, seed=seed, errors=True)
    pair.check(pair.align(), length=0.015)


def test_a_thick_coat_beside_convergence_gives_no_wrong_pose(visited):
    """Little but the floor is stable. It was aligned 108 mm off."""
    pair = visited("sprayed", "all", seed=20046, errors=True)
    result = pair.align()
    assert result.status != "aligned" or pair.errors(result.transform)[1] < 0.08


def test_the_way_back_from_a_coat_does_not_slide_along_a_lining():
    changes = ["convergence", "plant", "shotcrete"]
    target, source = simulate_pair("niches", 26068, changes, step=0.5, errors=True)
    result = align(source.points, target.points, intensity=(source.intensity, target.intensity))
    miss = (result.transform - source.pose_in(target)) @ [*source.points.mean(0), 1]
    assert np.linalg.norm(miss) < 0.01  # a fit to one face left it 106 mm along


@pytest.mark.parametrize("kind", ["drift", "sprayed"])
@pytest.mark.parametrize("change", ["shotcrete:even", "convergence"])
def test_the_pose_comes_from_the_stable_ground(visited, kind, change):
    pair = visited(kind, change)
    result = pair.align()
    # Convergence fades out smoothly, so a little of it passes for stable ground.
    pair.check(result, length=0.015 if change == "convergence" else 0.005)
    error = 1000 * np.linalg.norm((result.transform - pair.truth) @ [*pair.source.mean(0), 1])
    assert error < result.uncertainty.position_mm
    assert result.ground.moved > 0.1
    assert result.ground.stable > 0.2


def test_a_gantry_that_is_longer_than_a_stretch_does_not_take_the_pose(visited):
    pair = visited("segmental", "face", "plant", seed=8700, errors=True)
    result = pair.align()
    assert result.status != "aligned" or pair.errors(result.transform)[1] < 0.1


def test_rock_that_agrees_far_from_a_face_needs_no_second_search(scanned, monkeypatch):
    monkeypatch.setattr("pointlk.registration.pipeline.from_doubt", lambda *_: pytest.fail())
    scanned("drift", seed=2).check(scanned("drift", seed=2).align())


def test_ground_that_has_not_changed_is_called_stable(visited):
    assert visited("sprayed").align().ground.stable > 0.95


def test_thinly_scanned_rock_is_not_said_to_have_moved(scanned):
    assert scanned("drift", seed=7, spacing=12.0).align().ground.moved < 0.04


@pytest.mark.parametrize("kind", ["blank", "niches"])
@pytest.mark.parametrize("change", ["face:bulkhead", "plant:gantry"])
def test_one_thing_that_has_moved_never_decides(visited, kind, change):
    assert visited(kind, change).align().status != "aligned"


@pytest.mark.parametrize(
    ("kind", "changes", "seed", "errors"),
    [
        ("ribbed", ["all"], 674561, True),
        ("ribbed", ["all"], 833476, True),
        ("cabinets", ["all"], 729901, True),
        ("segmental", ["all"], 20069, True),  # plant holds it three rings off
        ("niches", ["face", "plant", "shotcrete"], 23066, True),  # and here wins the vote
        ("segmental", ["shotcrete:smoothing", "shotcrete:replacing"], 501678, True),
    ],
)
def test_a_repeat_is_not_accepted_when_the_true_pose_fits_badly(
    visited, kind, changes, seed, errors
):
    pair = visited(kind, *changes, seed=seed, errors=errors)
    result = pair.align()
    error = np.linalg.norm((result.transform - pair.truth) @ [*pair.source.mean(0), 1])
    assert result.status != "aligned" or error < 0.1


def test_a_carrier_never_decides(case):
    target, source = simulate("blank", 1, step=0.5, carrier="vehicle")
    assert case(source.points, target.points, np.eye(4)).align().status != "aligned"


@pytest.mark.parametrize("seed", range(1, 4))
def test_the_bound_covers_a_scanners_errors(visited, seed):
    pair = visited("drift", seed=seed, errors=True)
    result = pair.align()
    error = 1000 * np.linalg.norm((result.transform - pair.truth) @ [*pair.source.mean(0), 1])
    assert error < result.uncertainty.position_mm < 10


def test_a_cell_that_has_moved_is_freed_and_the_others_are_not(rng):
    cells, rows = np.arange(4).repeat(50), rng.normal(1, 1, (200, 6))
    residuals = rng.normal(0, 1e-3, 200) + 0.05 * (cells == 2)
    residuals[0] = 1  # an outlier, which does not move its cell
    offsets = Offsets.of(cells, residuals, np.full(200, 1e-6), 2.4)
    assert offsets.means == pytest.approx([0, 0, 0.05, 0], abs=1e-3)
    freed_rows, left = offsets.taken_from(rows, residuals, cells, offsets.freed(0.005))
    assert np.allclose(freed_rows[cells != 2], rows[cells != 2], atol=1e-3)
    assert np.average(freed_rows[cells == 2], 0, offsets.weights[cells == 2]) == pytest.approx(
        0, abs=1e-3
    )
    assert np.abs(left[1:]).max() < 0.004


@pytest.mark.parametrize(
    ("kind", "changes", "seed", "errors"),
    [
        ("segmental", ["plant"], 464734, False),
        ("lagged", ["plant"], 217655, True),
        ("blank", ["all"], 601788, True),
        ("blank", ["plant"], 212075, True),
        ("cabinets", ["face", "plant", "shotcrete"], 890623, True),
    ],
    ids=[
        "two gantries that moved alike",
        "the same among sets",
        "long formwork",
        "a gantry longer than a stretch",
        "a face and one box",
    ],
)
def test_a_pose_that_rests_on_plant_is_not_accepted(visited, kind, changes, seed, errors):
    pair = visited(kind, *changes, seed=seed, errors=errors)
    result = pair.align()
    assert result.status != "aligned" or pair.errors(result.transform)[1] < 0.02


@pytest.mark.parametrize("seed", [1, 2, 7])
def test_two_gantries_are_refused_whatever_the_noise(visited, seed):
    """With these tenths of a millimetre they were aligned, 14 m off."""
    pair = visited("segmental", "plant", seed=464734)
    source = pair.source + np.random.default_rng(seed).normal(0, 1e-4, pair.source.shape)
    assert align(source, pair.target).status != "aligned"


def test_relief_within_one_stretch_does_not_single_a_pose_out():
    """Plant that was laid on itself end for end had the only relief, and took the pose 23 m off."""
    first, second = simulate("segmental", 8102, stations=1, visits=2, changes=["all"], errors=True)
    result = align(second.cloud, first.cloud)
    miss = (result.transform - second.pose_in(first)) @ [*second.points.mean(0), 1]
    assert result.status != "aligned" or np.linalg.norm(miss) < 0.02


@pytest.mark.parametrize("length", [3, 10, 1000])
def test_anything_short_enough_lies_within_one_stretch(rng, length):
    chainages = rng.uniform(0, 90, 2000)
    inside, longest = stretches(chainages, length), min(length, 30)
    assert max(np.ptp(chainages[each]) for each in inside.T) < longest + 2
    for start in rng.uniform(0, 60, 20):
        thing = (chainages > start) & (chainages < start + 0.7 * longest)
        assert inside[thing].all(0).any()


def test_the_firmest_stretch_is_the_one_with_the_face(rng):
    points, normals = rng.uniform(0, [60, 5, 5], (1000, 3)), np.tile([0.0, 0, 1], (1000, 1))
    face = np.abs(points[:, 0] - 41) < 0.5
    normals[face] = 1, 0, 0
    outside = outside_firmest_stretch(points, normals, normals, 8)
    assert not outside[face].any()
    assert outside.mean() > 0.8
