import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.data import InputError, read_cloud
from pointlk.data.layouts import read_sites
from pointlk.data.rigid import move_points
from pointlk.data.simulation import KINDS, SCANNERS, scanner, scene, simulate, support, survey
from pointlk.tools.commands.simulate import simulate as simulate_command


def in_site(station):
    return move_points(station.site_from_scan, station.points)


def first_scan(kind, **options):
    return simulate(kind, 4, **{"stations": 1, "step": 1.5, "dust": 0} | options)[0]


def shortened(station, other):
    """Per direction, by how much `station`'s beams stop short of `other`'s, from the same place."""
    ranges = [np.linalg.norm(each.points, axis=1) for each in (station, other)]
    rays = [each.points / r[:, None] for each, r in zip((station, other), ranges, strict=True)]
    gaps, rows = KDTree(rays[1]).query(rays[0])
    return (ranges[1][rows] - ranges[0])[gaps < 1e-9]


@pytest.mark.parametrize(
    ("kind", "scanner"), [(kind, "tripod") for kind in KINDS] + [("drift", s) for s in SCANNERS[1:]]
)
def test_the_true_pose_lays_one_scan_on_the_other(kind, scanner):
    first, second = simulate(kind, 1, scanner=scanner, step=2, spacing=2)
    tree, truth = KDTree(first.points), second.pose_in(first)
    gap = np.median(tree.query(move_points(truth, second.points))[0])
    truth[0 if kind == "vertical" else 2, 3] += 0.5
    assert gap < min(0.2, 0.7 * np.median(tree.query(move_points(truth, second.points))[0]))


def test_a_seed_gives_one_site():
    first, again, other = (simulate("drift", seed, step=3)[1].points for seed in (5, 5, 6))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("kind", "device", "count", "spread"),
    [
        ("drift", "tripod", 3329, [2.014436, 1.591099, 1.957273]),
        ("bolted", "spinning", 2878, [3.046067, 2.055424, 0.967156]),
        ("sprayed", "handheld", 2543, [4.43996, 2.774918, 2.239597]),
        ("hall", "tripod", 3330, [2.272494, 2.001114, 1.392653]),
    ],
)
def test_a_seed_gives_the_site_that_documented_figures_rest_on(kind, device, count, spread):
    points = simulate(kind, 3, scanner=device, step=4, people=1)[1].points
    assert len(points) == count
    assert np.abs(points).mean(axis=0) == pytest.approx(spread, abs=1e-5)


@pytest.mark.parametrize("kind", ["ribbed", "lagged"])
def test_steel_sets_stand_at_their_pitch_and_depth(kind, monkeypatch):
    site = KINDS[kind](np.random.default_rng(1))
    site.bend, site.things, site.sets = (0, 0, 0), [], (1.2, 0.15, 0.2, 0.0)
    monkeypatch.setitem(KINDS, kind, lambda rng: site)
    x, y, z = in_site(first_scan(kind, step=0.7)).T
    proud, off_set = site.section[0] - np.abs(y), np.abs((x + 0.6) % 1.2 - 0.6)
    on_wall = (z > 0.3) & (z < 1.3)
    assert np.median(proud[on_wall & (off_set < 0.06)]) == pytest.approx(0.2, abs=0.002)
    between = proud[on_wall & (off_set > 0.1)]
    assert abs(between.mean()) < 0.05
    assert 0.003 < between.std() < 0.06


@pytest.mark.parametrize(("kind", "repeats"), [("niches", True), ("cabinets", False)])
def test_a_cast_lining_repeats_far_along_unless_it_has_cabinets(kind, repeats):
    site = KINDS[kind](np.random.default_rng(1))
    (period, _), rng = site.patterns[0], np.random.default_rng(0)
    site.lengthen(400, rng)
    site.fit_patterns(400)
    rays, rock, solids = rng.normal(size=(20_000, 3)), site.rock(rng), site.solids()
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    here, periods_on, between = (
        scene.cast(rock, solids, np.array([30 + n * period, 0, 1.5]), rays, rays[:, 0] * 0, 60.0)
        for n in (0, 7, 7.4)
    )
    assert np.sum(np.abs(here - between) > 0.1) > 20
    assert (np.sum(np.abs(here - periods_on) > 0.1) < 3) == repeats


@pytest.mark.parametrize("bad", [{"stations": 0}, {"step": np.nan}, {"people": -1}, {"wet": 1}])
def test_impossible_settings_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        simulate("drift", **bad)


def test_a_shaft_is_seen_far_above_the_drift():
    heights = [
        in_site(each)[:, 2] - each.site_from_scan[2, 3]
        for each in simulate("shaft", 2, stations=5, spacing=4, step=2)
    ]
    assert max(each.max() for each in heights) > 40


@pytest.mark.parametrize(("part", "depth"), [("drill_bolts", 0.3), ("stop_at_mesh", 0.4)])
def test_bolts_and_mesh_each_stop_a_few_beams_just_before_the_rock(part, depth, monkeypatch):
    supported = first_scan("bolted")
    monkeypatch.setattr(
        survey if part == "drill_bolts" else scanner, part, lambda *arguments: arguments[-1]
    )
    gains = shortened(supported, first_scan("bolted"))
    assert 0.003 < np.mean(gains > 0.02) < 0.12
    assert support.STANDOFF / 2 < np.median(gains[gains > 0.02]) < depth


@pytest.mark.parametrize("visitors", [{"people": 3}, {"vehicles": 1}])
def test_visitors_have_left_by_the_next_scan(visitors):
    def unexplained(**options):
        first, second = map(in_site, simulate("blank", 3, step=1, spacing=1, dust=0, **options))
        near = first[np.abs(first[:, 0] - survey.FIRST_STATION) < 9]
        return np.sum(KDTree(second).query(near[near[:, 2] > 0.3])[0] > 0.6)

    assert unexplained() == 0
    assert unexplained(**visitors) > 30


def test_dust_stops_its_share_of_beams():
    gains = shortened(first_scan("sprayed", dust=0.1), first_scan("sprayed"))
    assert np.mean(gains > 0) == pytest.approx(0.1, abs=0.01)


def test_wet_patches_are_the_same_for_every_scan():
    dry, wet = (simulate("sprayed", 1, step=1, spacing=1, dust=0, wet=wet) for wet in (0, 0.3))
    assert len(wet[0].points) / len(dry[0].points) == pytest.approx(0.7, abs=0.12)
    lost = in_site(dry[0])[KDTree(in_site(wet[0])).query(in_site(dry[0]))[0] > 0.3]
    assert len(lost) > 1000
    assert np.quantile(KDTree(in_site(wet[1])).query(lost)[0], 0.02) > 0.15


def test_the_command_writes_sites_and_refuses_before_it_writes_any(tmp_path):
    with pytest.raises(InputError, match="cannot simulate 'cave'"):
        simulate_command(tmp_path, "drift,cave")
    assert not any(tmp_path.iterdir())
    simulate_command(tmp_path, "drift", stations=2, step=0.8, vehicles=1, wet=0.1)
    with pytest.raises(InputError, match="already exists"):
        simulate_command(tmp_path, "sprayed,drift")
    [site] = read_sites(tmp_path)
    [pair] = site.pairs
    source, target = (read_cloud(path).points for path in (pair.source, pair.target))
    gaps = KDTree(target).query(move_points(pair.target_from_source, source[::20]))[0]
    assert np.median(gaps) < 0.25
