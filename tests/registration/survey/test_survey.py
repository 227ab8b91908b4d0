"""Whole surveys of a small simulated tunnel."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

from pointlk.data import Cloud, InputError, record_store, write_points
from pointlk.data.simulation import simulate
from pointlk.registration.geometry import se3
from pointlk.registration.preprocess import prepare
from pointlk.registration.survey import scan_cache, sources, survey, walls, workers
from pointlk.registration.survey.link import Link
from pointlk.registration.survey.periods import Period, repeat_of

SHIFT = se3.translation(np.array([1.5, 1.5, 0]))


@pytest.fixture(scope="module")
def site():
    return dict(zip("abcd", simulate("drift", 0, stations=4, step=1.0, spacing=5), strict=True))


@pytest.fixture
def scans(site):
    return lambda names: {name: site[name].points for name in names}


def worst_error(result, site):
    """In metres, over the points of all placed scans."""
    return max(
        np.abs(
            se3.apply(pose - site[name].pose_in(site[result.reference]), site[name].points)
        ).max()
        for name, pose in result.poses.items()
    )


def tamper(monkeypatch, change):
    """Pass every link through `change` as it is made."""
    honest = Link.of
    monkeypatch.setattr(Link, "of", lambda *arguments: change(honest(*arguments)))


def test_shuffled_scans_are_placed_and_a_stranger_changes_nothing(site, scans):
    alone = survey(scans("cadb"))
    assert list(alone.poses) == list("cadb")
    assert np.array_equal(alone.poses["c"], np.eye(4))
    assert worst_error(alone, site) < 0.03
    assert sum(link.basis == "search" for link in alone.links) == 3
    assert alone.loops and all(loop.closes for loop in alone.loops)

    mixed = survey(scans("ca") | {"x": simulate("hall", 0, step=1.5)[0].points} | scans("db"))
    assert list(mixed.unplaced) == ["x"]
    assert all(np.allclose(mixed.poses[name], alone.poses[name], atol=1e-6) for name in "abcd")


def test_a_wrong_link_is_rejected_and_the_station_placed_by_others(site, scans, monkeypatch):
    made = []

    def spoil_the_first(link):
        made.append(link)
        return link if len(made) > 1 else replace(link, transform=SHIFT @ link.transform)

    tamper(monkeypatch, spoil_the_first)
    result = survey(scans("abcd"))
    assert not result.unplaced
    assert worst_error(result, site) < 0.03
    (rejected,) = (link for link in result.links if link.outcome == "rejected")
    assert rejected.correction_mm == pytest.approx(1500 * np.sqrt(2), abs=20)
    assert any(not loop.closes for loop in result.loops)


def test_neighbours_choose_among_the_poses_of_an_ambiguous_link(site, scans, monkeypatch):
    along = se3.translation(np.array([1.5, 0, 0]))
    poses = [site[name].site_from_scan for name in "abc"]

    def confuse_the_last(link):
        if link.basis != "search" or 2 not in link.pair:
            return link
        wrong = np.linalg.inv(poses[link.target]) @ along @ poses[link.source]
        return replace(link, status="ambiguous", transform=wrong, rivals=link.transform[None])

    tamper(monkeypatch, confuse_the_last)
    result = survey(scans("abc"))
    assert not result.unplaced
    assert worst_error(result, site) < 0.03
    assert "neighbours" in {link.basis for link in result.links}


def test_a_blank_tube_stays_unplaced_unless_an_accurate_pose_is_given(tmp_path):
    first, second = simulate("blank", 0, step=1.2)
    tube = {"a": first.points, "b": second.points}
    assert "ambiguous" in survey(tube).unplaced["b"]
    listed = {"links": [("b", "a", second.pose_in(first))], "resume": tmp_path}
    assert "ambiguous" in survey(tube, **listed).unplaced["b"]
    given = survey(tube, init_within=0.1, **listed)
    assert worst_error(given, {"a": first, "b": second}) < 0.05
    assert "given matrix" in given.stations[1].note
    assert survey(tube, init_within=0.1, **listed).alignments_made == 0
    assert "b" in survey(tube, **listed).unplaced
    with pytest.raises(InputError, match="there is none"):
        survey(tube, init_within=0.1)


@pytest.mark.parametrize(("seed", "period"), [(0, "21."), (4, "17.")])
def test_stations_stay_unplaced_where_the_niches_repeat(seed, period, tmp_path):
    stations = simulate("niches", seed, stations=4, step=0.8)
    scans = {str(number): station.points for number, station in enumerate(stations)}
    for _ in range(2):  # the second time from the saved links
        result = survey(scans, resume=tmp_path)
        assert list(result.poses) == ["0"] and "used" not in {link.outcome for link in result.links}
        assert any(f"repeats every {period}" in why for why in result.unplaced.values())
    assert result.alignments_made == 0


@pytest.mark.parametrize("kind", ["cabinets", "sprayed"])
def test_odd_fittings_or_relief_leave_a_lining_no_period(kind):
    for station in simulate(kind, 2, step=0.8):
        assert Period.of(prepare(Cloud(station.points), 0.15)).length == 0


def test_finished_work_survives_a_kill_a_new_station_and_a_new_name(site, scans, tmp_path):
    def kill(doing, done):
        if doing.startswith("checking"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        survey(scans("abc"), resume=tmp_path, progress=kill)
    resumed = survey(scans("abc"), resume=tmp_path)
    assert (resumed.alignments_reused, resumed.alignments_made) == (2, 1)

    grown = survey(scans("dcba"), resume=tmp_path, reference="b")
    assert (grown.alignments_reused, grown.alignments_made) == (3, 3)
    assert worst_error(grown, site) < 0.03
    assert survey(list(scans("abcd").values()), resume=tmp_path).alignments_made == 0


def test_text_files_are_read_by_their_columns_and_resumed_by_them(site, tmp_path):
    paths = [tmp_path / f"{name}.xyz" for name in "ab"]
    for path in paths:
        np.savetxt(path, site[path.stem].points[:, [1, 2, 0]], "%.4f")
    assert survey(paths, resume=tmp_path).alignments_made == 1
    result = survey(paths, resume=tmp_path, columns="3,1,2")
    assert (result.alignments_made, result.alignments_reused) == (1, 0)
    assert np.allclose(result.poses["b.xyz"], site["b"].pose_in(site["a"]), atol=0.01)
    assert survey(paths, resume=tmp_path, columns="3,1,2").alignments_made == 0
    assert survey(paths, resume=tmp_path).alignments_made == 0


def test_a_stopped_survey_gives_what_it_has(site, scans):
    result = survey(scans("abc"), links=[("b", "a"), ("c", "a")], stop=lambda: True)
    assert (result.alignments_made, len(result.poses)) == (1, 2)
    assert worst_error(result, site) < 0.03
    assert "stopped" in result.unplaced.popitem()[1]


def test_saved_work_is_dropped_if_changed_damaged_or_of_another_version(
    scans, tmp_path, monkeypatch
):
    pair = scans("ab")
    before = survey(pair, resume=tmp_path)
    moved = survey(pair | {"b": se3.apply(SHIFT, pair["b"])}, resume=tmp_path)
    assert np.allclose(moved.poses["b"] @ SHIFT, before.poses["b"], atol=0.01)
    for path in tmp_path.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:200])
    assert survey(pair, resume=tmp_path).alignments_made == 1
    monkeypatch.setattr(record_store, "FORMAT_VERSION", record_store.FORMAT_VERSION + 1)
    assert survey(pair, resume=tmp_path).alignments_made == 1


def test_each_scan_is_prepared_once_and_few_stay_in_memory(scans, monkeypatch):
    roomy, prepare, arrays, alive = survey(scans("abc")), workers.prepare, [], []

    def watched(*arguments):
        scan = prepare(*arguments)
        arrays.append(weakref.ref(scan.fine.points))
        alive.append(sum(array() is not None for array in arrays))
        return scan

    monkeypatch.setattr(workers, "prepare", watched)
    monkeypatch.setattr(scan_cache, "IN_MEMORY", 2)
    assert np.array_equal(survey(scans("abc")).poses["c"], roomy.poses["c"])
    assert alive == [1, 2, 2]


def test_each_file_is_read_once(scans, tmp_path, monkeypatch):
    paths, read, load = [tmp_path / f"{name}.ply" for name in "ab"], [], sources.load
    for path, points in zip(paths, scans("ab").values(), strict=True):
        write_points(path, points)
    monkeypatch.setattr(sources, "load", lambda *file: read.append(file[0]) or load(*file))
    assert len(survey(paths).poses) == 2
    assert read == paths


def test_levelled_scans_in_millimetres_at_map_coordinates(site):
    offset, clouds = np.array([5e8, 5.4e9, 1e5]), {}
    for name in "abc":
        upright = site[name].points @ site[name].site_from_scan[:3, :3].T
        clouds[name] = 1000 * upright + offset
    result = survey(clouds, levelled=True, units="mm")
    assert np.allclose(result.poses["c"][2, :3], [0, 0, 1], atol=1e-12)
    baseline = 1000 * (site["c"].site_from_scan - site["a"].site_from_scan)[:3, 3]
    assert np.allclose(se3.apply(result.poses["c"], offset[None]) - offset, baseline, atol=10)
    assert result.loops[0].closes and result.loops[0].misclosure_mm < 10


def test_bad_input_is_named(scans):
    pair = scans("ab")
    feet = {"a": Cloud(pair["a"], metres_per_unit=1.0), "b": Cloud(pair["b"], None, 0.3048)}
    for given, options, message in [
        (scans("a"), {}, "two or more"),
        (pair, {"reference": "z"}, "z: is not one of the stations"),
        (pair, {"links": [("a", "a")]}, "linked to itself"),
        (pair, {"links": [("a", "b", 2 * np.eye(4))]}, "not rigid"),
        (pair | {"b": pair["b"][:5]}, {}, "'b': 5 valid points"),
        (pair, {"model": "pointnet-classifier"}, "pointnet-classifier has no patch descriptor"),
        (feet, {}, "a is in m but b is in ft"),
    ]:
        with pytest.raises(InputError, match=message):
            survey(given, **options)


def test_a_long_simulated_chain_keeps_its_spacing_and_its_walls():
    chain = simulate("sprayed", 0, stations=40, step=10, spacing=12)
    assert np.allclose(np.diff([each.site_from_scan[0, 3] for each in chain]), 12, atol=1)
    assert len(chain[-1].points) == pytest.approx(len(chain[0].points), rel=0.05)


def test_a_period_of_the_lamps_does_not_unsettle_a_link_that_relief_fixes():
    first, second = simulate("sprayed", 31, step=0.5, spacing=10)
    source, target = (prepare(Cloud(each.points), 0.25) for each in (second, first))
    axis = first.site_from_scan[0, :3]
    assert repeat_of(source, target, second.pose_in(first), axis, np.arange(6, 16, 0.25)) is None


def test_unrolled_walls_tell_neighbours_among_scans_that_look_alike():
    stations = simulate("ribbed", 3, stations=5, step=0.8, spacing=8)
    pictures = [walls.unrolled(prepare(each.cloud, 0.22)) for each in stations]
    scores, gaps = walls.correlations(pictures, 5), abs(np.arange(5)[:, None] - range(5))
    assert scores[gaps == 1].min() > walls.CLEAR > scores[gaps > 2].max()
    assert np.array_equal(walls.correlations(pictures, 2), scores[:2])
