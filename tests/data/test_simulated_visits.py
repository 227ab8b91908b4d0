"""What changes between visits, measured from the points."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.data import InputError, read_cloud
from pointlk.data.layouts import read_sites
from pointlk.data.rigid import move_points
from pointlk.data.simulation import (
    CHANGES,
    KINDS,
    scanner,
    simulate,
    simulate_pair,
    visits,
)
from pointlk.data.simulation.layout import Layout
from pointlk.tools.commands.simulate import simulate as simulate_command

RADIUS, AXIS = 3.0, 2.0


@pytest.fixture(autouse=True)
def tubes(monkeypatch):
    """Two kinds of known size, one smooth and one rough, and a scanner without noise."""

    def tube(octaves):
        site = Layout(np.array([[0.0, 0], [80, 0]]), (4, 6), octaves)
        site.cut((0, 0), (600, 2 * RADIUS, AXIS + RADIUS), rounding=RADIUS, bottom=AXIS - RADIUS)
        return site

    monkeypatch.setitem(KINDS, "tube", lambda rng: tube([]))
    monkeypatch.setitem(KINDS, "rough", lambda rng: tube([(3.0, 0.006), (0.8, 0.008)]))
    monkeypatch.setitem(scanner.TILT_AND_NOISE, "tripod", (0.03, 0.0))


def in_site(station):
    return move_points(station.site_from_scan, station.points)


def pair(kind, seed, *changes, step=1.5, **options):
    return simulate_pair(kind, seed, changes, step=step, dust=0, **options)


def inward(points):
    """How far inside the tube's design section the points lie."""
    return RADIUS - np.hypot(points[:, 1], points[:, 2] - AXIS)


def off_tube(station):
    points = in_site(station)
    return points[(inward(points) > 0.05) & (points[:, 2] > 0.05)]


@pytest.mark.parametrize("seed", range(4))
def test_an_even_coat_has_its_thickness_on_its_stretch_and_spares_the_floor(seed):
    before, after = pair("tube", seed, "shotcrete:even")
    [(first, last, thickness, *_)], points = after.works.coats, in_site(after)
    x, on_wall = points[:, 0], points[:, 2] > 0.5
    coated, bare = (x > first + 0.5) & (x < last - 0.5), (x < first) | (x > last)
    assert 0.01 <= thickness <= 0.1
    assert min(np.sum(on_wall & coated), np.sum(on_wall & bare)) > 50
    assert inward(points[on_wall & coated]) == pytest.approx(thickness, abs=5e-4)
    assert inward(points[on_wall & bare]) == pytest.approx(0, abs=5e-4)
    assert points[inward(points) > 0.11, 2] == pytest.approx(0, abs=5e-4)
    assert not len(off_tube(before))


def test_a_coat_keeps_smooths_or_replaces_the_relief(monkeypatch):
    monkeypatch.setattr(visits, "COAT", (0.06, 0.06))
    monkeypatch.setattr(
        visits, "_edge", lambda stations, towards, rng: stations[1, 0] - 2 * towards
    )

    def relief(station):
        points = in_site(station)
        points = points[
            (points[:, 2] > 1) & (abs(points[:, 0] - station.site_from_scan[0, 3]) < 1.4)
        ]
        return np.c_[points[:, 0], RADIUS * np.arctan2(points[:, 1], points[:, 2] - AXIS)], inward(
            points
        )

    places, bare = relief(pair("rough", 0, step=1)[1])
    likeness, spread = {}, {}
    for form in CHANGES["shotcrete"]:
        there, coated = relief(pair("rough", 0, f"shotcrete:{form}", step=1)[1])
        likeness[form] = np.corrcoef(coated, bare[KDTree(places).query(there)[1]])[0, 1]
        spread[form] = coated.std() / bare.std()
        assert coated.mean() - bare.mean() == pytest.approx(0.06, abs=0.008)
    assert likeness["even"] > 0.97
    assert spread["even"] == pytest.approx(1, abs=0.03)
    assert spread["smoothing"] < 0.7
    assert abs(likeness["replacing"]) < 0.25
    assert spread["replacing"] > 1


@pytest.mark.parametrize("seed", range(4))
def test_each_wall_converges_by_its_amount_and_one_stretch_stays_still(seed):
    _, after = pair("tube", seed, "convergence", step=0.7)
    [(middle, half_length, left, right, crown, heave)] = after.works.squeezes
    points = in_site(after)
    x, y, z = points.T
    along = np.clip(1 - abs(x - middle) / half_length, 0, 1)
    share = along**2 * (3 - 2 * along)
    assert 0.005 <= max(left, right, crown) <= 0.04
    for amount, rows, measured in (
        (left, (abs(z - AXIS) < 0.1) & (y > 0), inward(points)),
        (right, (abs(z - AXIS) < 0.1) & (y < 0), inward(points)),
        (crown, (abs(y) < 0.1) & (z > AXIS), inward(points)),
        (heave, (abs(y) < 0.3) & (z < AXIS), z),
    ):
        assert share[rows].max() > 0.7
        assert measured[rows] == pytest.approx(amount * share[rows], abs=1e-3)
    still = (share == 0) & (z > 0.1)
    assert still.sum() > 300
    assert inward(points[still]) == pytest.approx(0, abs=5e-4)


def test_fittings_move_with_the_wall(monkeypatch):
    site = KINDS["tube"](None)
    site.run(0, AXIS + RADIUS - 0.1, 1.0, 0.2, kind=0)
    monkeypatch.setitem(KINDS, "tray", lambda rng: site)
    _, after = pair("tray", 0, "convergence", step=1)
    x, y, z = in_site(after).T
    [(middle, _, _, _, crown, _)] = after.works.squeezes
    tray = z[(abs(y) < 0.3) & (z > AXIS) & (abs(x - middle) < 3)]
    assert 0.7 * crown < AXIS + RADIUS - 0.2 - np.median(tray) < crown


@pytest.mark.parametrize(("form", "within"), [("rock", 0.4), ("bulkhead", 0.001)])
def test_the_face_advances_by_whole_rounds_ahead_of_the_stations(form, within):
    scans = simulate("tube", 1, visits=6, changes=[f"face:{form}"], step=1.5, dust=0)
    ends = np.array([np.median(off_tube(scan)[:, 0]) for scan in scans]).reshape(6, 2)
    stands = np.array([scan.site_from_scan[0, 3] for scan in scans]).reshape(6, 2)
    gains = np.diff(ends[:, 1])
    misfits = [abs(gains - np.round(gains / r) * r).max() for r in np.arange(1, 4, 1e-4)]
    assert min(misfits) < within
    assert np.all((gains > 1 - within) & (gains < 16 + within))
    assert np.all((ends - stands)[:, 1] > 4) and np.all((ends - stands)[:, 1] < 19)
    assert all(in_site(scan)[:, 0].max() < ends[scan.visit, 1] + 1 for scan in scans)


def test_a_heading_ends_in_the_same_face_while_none_is_blasted():
    first, second = pair("heading", 0)
    assert first.works.face == second.works.face
    for scan in (first, second):
        assert in_site(scan)[:, 0].max() == pytest.approx(first.works.face, abs=0.5)


@pytest.mark.parametrize("others", [(), ("face:bulkhead",)])
def test_muck_comes_or_goes(others):
    there = []
    for seed in range(5):
        scans = pair("tube", seed, "muck", *others)
        [mucked] = [scan for scan in scans if len(scan.works.piles)]
        [(x, *_, height)], points = mucked.works.piles, off_tube(mucked)
        assert points[points[:, 0] < (x - 0.2 if others else 99), 2].max() == pytest.approx(
            height, abs=0.4
        )
        there.append(mucked.visit)
    assert set(there) == {0, 1}


@pytest.mark.parametrize("form", CHANGES["plant"])
def test_plant_is_in_both_scans_at_different_places(form):
    first, second = map(off_tube, pair("tube", 2, f"plant:{form}"))
    assert min(len(first), len(second)) > 30
    assert abs(first[:, 0].max() - second[:, 0].max()) > 1
    if form == "duct":
        assert second[:, 0].max() > first[:, 0].max() + 2
    if form in ("gantry", "formwork"):
        assert first[:, 1].min() < -2 and first[:, 1].max() > 2 and first[:, 2].max() > 3


def test_a_change_leaves_the_site_and_the_stations_as_they_were():
    still, changed = pair("drift", 3, step=4), pair("drift", 3, "shotcrete", "convergence", step=4)
    assert np.array_equal(still[0].points, changed[0].points)
    assert np.array_equal(still[1].site_from_scan, changed[1].site_from_scan)
    assert not np.array_equal(still[1].points, changed[1].points)


def test_many_visits_do_not_close_the_tunnel():
    last = simulate(
        "tube", stations=1, visits=60, changes=["shotcrete", "convergence"], step=9, dust=0
    )[-1]
    points = in_site(last)
    assert 0.15 < inward(points[points[:, 2] > 1]).max() < 2 * visits.MOST_COAT + 0.15


@pytest.mark.parametrize("kind", list(KINDS))
def test_every_kind_takes_many_stations_over_visits_with_all_its_changes(kind):
    scans = simulate(kind, 2, stations=14, visits=2, changes=["all"], step=15, dust=0)
    assert [scan.visit for scan in scans] == [0] * 14 + [1] * 14
    places = np.array([scan.site_from_scan[:3, 3] for scan in scans]).reshape(2, 14, 3)
    strides = np.linalg.norm(np.diff(places, axis=1), axis=2)
    assert np.quantile(strides, 0.2) > 2.5  # a stride over a turning point may be short
    assert all(np.median(np.linalg.norm(scan.points, axis=1)) > 1 for scan in scans)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("drift", {"changes": ["flood"]}, "choose from: face, muck"),
        ("drift", {"changes": ["plant:crane"]}, "choose from: plant:vehicles"),
        ("hall", {"changes": ["face"]}, "choose from: muck, plant"),
        ("vertical", {"changes": ["muck"]}, "choose from: wet"),
        ("drift", {"changes": ["muck"], "visits": 1}, "2 visits or more"),
        ("drift", {"carrier": "mule"}, "choose from: trolley"),
        ("drift", {"visits": 0}, "visits"),
        ("drift", {"spacing": np.nan}, "spacing"),
    ],
)
def test_impossible_changes_are_refused(kind, options, message):
    with pytest.raises(InputError, match=message):
        simulate(kind, **{"visits": 2} | options)


def test_the_command_writes_true_poses_within_and_across_visits(tmp_path):
    for refused in ({"changes": "face"}, {"stations": 1}, {"changes": "muck", "visits": 1}):
        with pytest.raises(InputError):
            simulate_command(tmp_path, "ribbed,hall", **refused)
    assert not any(tmp_path.iterdir())
    simulate_command(tmp_path, "heading", stations=2, step=0.8, changes="face, muck", errors=True)
    [site] = read_sites(tmp_path)
    assert [path.stem for path in site.scans] == ["visit0-0", "visit0-1", "visit1-2", "visit1-3"]
    across = {each.source.stem[:6] != each.target.stem[:6] for each in site.pairs}
    assert across == {True, False}
    for each in site.pairs:
        source, target = (read_cloud(path).points for path in (each.source, each.target))
        gaps = KDTree(target).query(move_points(each.target_from_source, source[::50]))[0]
        assert np.median(gaps) < 0.3
