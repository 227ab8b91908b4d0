"""Parts of the target that the user names."""

import numpy as np
import pytest

from pointlk.data import Cloud, InputError, write_points
from pointlk.registration import align, align_prepared, api
from pointlk.registration.geometry import se3
from pointlk.registration.preprocess import Condensed, load, prepare, streaming
from pointlk.registration.regions import as_regions, mask_of

BOX = [0, 0, 0, 1, 1, 1]
UTM = np.array([512_345.0, 5_412_345.0, 432.0])


def beyond(case, metres):
    """The target's points farther than this along x, and a box that holds them."""
    return case.target[:, 0] > metres, [metres, -np.inf, -np.inf, np.inf, np.inf, np.inf]


@pytest.mark.parametrize(
    ("given", "kinds"),
    [
        (None, ""),
        ([], ""),
        (BOX, "b"),
        ([[1, 1, 1], [0, 0, 0]], "b"),
        (np.array([BOX, BOX]), "bb"),
        (np.eye(3), "c"),
        (Cloud(np.eye(3)[:2]), "c"),
        ([np.eye(3), np.eye(3)], "cc"),
        ((BOX, np.eye(3), Cloud(np.eye(3))), "bcc"),
    ],
)
def test_one_region_is_told_from_several(given, kinds):
    regions = as_regions(given, "ignore")
    assert "".join("c" if isinstance(each, Cloud) else "b" for each in regions) == kinds


@pytest.mark.parametrize(
    ("region", "message"),
    [
        (BOX[:5], "six numbers"),
        (np.ones((9, 2)), "six numbers"),
        ({"x": 1}, "six numbers"),
        ([0, 0, 0, 1, 1, 0], "must differ"),
        ([0, 0, 0, 1, 1, np.nan], "must differ"),
        ("missing.laz", "missing.laz"),
        ([BOX, [5, 5, 5, 6, 6, 6]], "region 2 holds none"),
        (np.eye(3) + 50, "holds none"),
        (np.empty((0, 3)), "holds none"),
        ([-1, -1, -1, 2, 2, 2], "nothing of the target is left"),
    ],
)
def test_a_bad_region_is_named(region, message, rng):
    with pytest.raises(InputError, match=message):
        align(*rng.random((2, 500, 3)), ignore=region)


@pytest.mark.parametrize(("spacing", "reach"), [(0.01, 0.1), (0.5, 0.5)])
def test_a_cloud_reaches_a_voxel_or_its_own_spacing(spacing, reach, rng):
    floor = np.mgrid[0:5:spacing, 0:5:spacing, :1].reshape(3, -1).T + UTM
    mask = mask_of(as_regions(floor, "ignore"), Cloud(floor), 0.1, "ignore")
    places = rng.uniform(1, 4, (200, 3)) * [1, 1, 0] + UTM
    assert mask(places + np.array([0, 0, 0.6 * reach])).all()
    assert not mask(places + np.array([0, 0, 1.1 * reach])).any()


@pytest.mark.parametrize("as_cloud", [False, True])
def test_ignored_ground_has_no_say_in_the_pose(scanned, as_cloud):
    case = scanned("drift")
    rows, box = beyond(case, -1)
    case = case._replace(target=case.target + np.outer(rows, [0, 0.04, 0.04]))
    result = case.align(ignore=case.target[rows] if as_cloud else box)
    case.check(result, length=0.005)
    assert result.settings["ignored_regions"] == 1
    assert result.uncertainty.centre[0] < -1


def test_ignoring_opens_no_space_and_leaves_none_open_within(scanned, rng):
    case = scanned("drift")
    cloud, box = Cloud(case.target), np.array([[1, -3, -3], [4, 3, 3.0]])
    mask = mask_of([box], cloud, 0.2, "ignore")
    whole, less = prepare(cloud, 0.2), prepare(cloud, 0.2, ignore=mask)
    places = rng.uniform(-8, 8, (200_000, 3))
    view = places - whole.origin, places / np.linalg.norm(places, axis=1)[:, None], 0.1
    before, after = (scan.range_image.sees_through(*view) for scan in (whole, less))
    assert (before & mask(places)).sum() > 100 and not (after & mask(places)).any()
    assert after.any() and not (after & ~before).any()


def test_a_condensed_file_loses_its_ignored_ground_too(scanned, tmp_path, monkeypatch):
    case = scanned("drift").moved(np.eye(4), se3.translation(UTM))
    write_points(tmp_path / "large.ply", case.target)
    monkeypatch.setattr(streaming, "HELD_WHOLE", 50_000)
    monkeypatch.setattr(streaming, "SAMPLED", 20_000)
    cloud, (rows, box) = load(tmp_path / "large.ply"), beyond(case, UTM[0] + 1)
    assert isinstance(cloud, Condensed)
    scan = prepare(cloud, 0.2, ignore=mask_of(as_regions(box, "ignore"), cloud, 0.2, "ignore"))
    assert (scan.fine.points + scan.origin)[:, 0].max() <= box[0]
    assert scan.fine.weights.sum() == pytest.approx((~rows).sum(), rel=0.02)


def test_stable_ground_reaches_the_pair_in_local_coordinates(scanned, monkeypatch):
    case, pairs = scanned("drift").moved(np.eye(4), se3.translation(UTM)), []
    monkeypatch.setattr(
        api, "align_prepared", lambda pair, *rest: pairs.append(pair) or align_prepared(pair, *rest)
    )
    rows, box = beyond(case, UTM[0] + 1)
    case.align(stable=box, stages=[])
    assert np.array_equal(pairs[0].stable(case.target - pairs[0].target.origin), rows)
    with pytest.raises(InputError, match="ignored too"):
        case.align(stable=box, ignore=box)


def test_stable_ground_alone_gives_the_final_pose(scanned):
    case = scanned("drift")
    moved = case.target[:, 1] > -3  # the tunnel runs along y
    case = case._replace(target=case.target + np.outer(moved, [0.008, 0, 0.008]))
    case.check(case.align(stable=[-99, -99, -99, 99, -3.5, 99]), length=0.004)
    assert case.errors(case.align(stable=case.target[moved]).transform)[1] > 0.008
