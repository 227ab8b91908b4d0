"""From folders of scans to pairs: the cache, poses, and what is held out."""

import itertools
import json
import shutil
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.backbones import load_model
from pointlk.data import read_cloud, write_points
from pointlk.data.rigid import move_points
from pointlk.data.simulation import simulate, write_site
from pointlk.tools.training.budget import Budget
from pointlk.tools.training.data import field_data, field_sites, reduced, resampling, site_pairs
from pointlk.tools.training.data.field_data import Reading, gather
from pointlk.tools.training.data.field_sites import reduce_sites, self_aligned, with_chained_links
from pointlk.tools.training.data.holdout import hold_out


def quiet(status, done):
    pass


@pytest.fixture(scope="module")
def stations():
    return simulate("drift", 1, stations=4, step=1.0, spacing=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, stations):
    write_site(folder := tmp_path_factory.mktemp("sites") / "drift", stations)
    return folder


def field_site(path, cache, **reading):
    [site], _ = reduce_sites(Reading(**reading).sites([path]), cache, None, Budget(), quiet)
    return site


def gathered(path, tmp_path, monkeypatch):
    monkeypatch.setattr(field_data, "ROUNDS", 1)
    monkeypatch.setattr(field_data, "HELD_OUT_ROUNDS", 1)
    sites, rng = Reading().sites([path]), np.random.default_rng(0)
    return gather(sites, Reading(), tmp_path / "m", None, Budget(), rng, quiet)


def test_scans_are_read_once_and_one_at_a_time(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, copy := tmp_path / "site")
    read, alive = reduced.load, []

    def watched(*file):
        assert not any(each() is not None for each in alive)
        cloud = read(*file)
        alive.append(weakref.ref(cloud.points))
        return cloud

    monkeypatch.setattr(reduced, "load", watched)
    field_site(copy, tmp_path / "cache")
    field_site(copy, tmp_path / "cache")
    assert len(alive) == 4
    write_points(copy / "1.laz", read_cloud(folder / "1.laz").points[::2])
    next((tmp_path / "cache").iterdir()).write_bytes(b"damaged")
    assert len(field_site(copy, tmp_path / "cache").scans[1].read().points) < 30_000
    assert len(alive) in (5, 6)


def test_a_big_scan_keeps_its_far_walls_and_its_millimetres(tmp_path, monkeypatch):
    monkeypatch.setattr(reduced, "MOST_POINTS", 10_000)
    points = simulate("drift", 1, stations=1, step=0.4)[0].points + np.array([5e5, 6e6, 300])
    write_points(tmp_path / "utm.las", points)
    [scan] = reduced.reduce_scans(tmp_path / "utm.las", tmp_path, None, apart=True)
    kept = scan.read().points
    assert len(kept) < len(points) / 3
    far = points[np.linalg.norm(points - np.median(points, 0), axis=1) > 25]
    assert np.quantile(KDTree(kept).query(far)[0], 0.9) < scan.voxel / 4
    assert np.median(KDTree(points).query(kept[:10_000])[0]) < 1e-3


def test_reading_stops_when_time_is_up(folder, tmp_path):
    [site], unread = reduce_sites(Reading().sites([folder]), tmp_path, None, Budget(0), quiet)
    assert (list(site.scans), unread) == ([0, 1, 2], 1)
    assert {link.source for link in site.links} == {1, 2}


def test_without_poses_links_are_found_and_chained(folder, stations, tmp_path, monkeypatch):
    monkeypatch.setattr(field_sites, "SURVEYED_AT_ONCE", 3)
    bare = field_site(folder, tmp_path, poses=False)
    assert not bare.links
    links = with_chained_links(self_aligned(bare, load_model(), Budget(), quiet)).links
    assert [link.basis for link in links] == ["aligned"] * 3 + ["chained"] * 2
    for link in links:
        truth = stations[link.source].pose_in(stations[link.target])
        np.testing.assert_allclose(link.truth, truth, atol=0.02)


def test_scans_are_linked_past_a_stranger_between_them(folder, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    for old, new in ("0.laz", "a.laz"), ("1.laz", "c.laz"):
        shutil.copy(folder / old, scans / new)
    write_points(scans / "b.laz", simulate("hall", 0, step=1.5)[0].points)
    site = self_aligned(field_site(scans, tmp_path / "cache"), load_model(), Budget(), quiet)
    assert [{link.source, link.target} for link in site.links] == [{0, 2}]


def test_linking_stops_when_time_is_up_and_keeps_what_it_found(folder, tmp_path):
    bare, budget = field_site(folder, tmp_path, poses=False), SimpleNamespace(spent=False)

    def spend(doing, done):
        budget.spent = True

    assert len(self_aligned(bare, load_model(), budget, spend).links) == 1
    assert not self_aligned(bare, load_model(), budget, spend).links


def test_a_held_out_station_is_in_no_training_pair(folder, tmp_path):
    split = hold_out([field_site(folder, tmp_path)])
    [training], [held_out] = split.training, split.held_out
    assert list(training.scans) == [0, 1, 2]
    assert len(training.links) == 3
    assert [link.source for link in held_out.links] == [3, 3, 3]


def test_of_many_sites_whole_ones_are_held_out(folder, tmp_path):
    site = field_site(folder, tmp_path)
    split = hold_out([replace(site, name=name) for name in "abcde"])
    assert ([site.name for site in split.training], split.names) == (list("abcd"), ["e"])


@pytest.mark.parametrize("places", [[0], [0, 1]])
def test_a_held_out_stretch_shares_no_surface_with_training(places, folder, stations, tmp_path):
    split = hold_out([field_site(folder, tmp_path).only(places)])
    training, held_out = (
        np.concatenate(
            [move_points(stations[n].site_from_scan, site.scans[n].read().points) for n in places]
        )
        for site in (*split.training, *split.held_out)
    )
    assert len(training) + len(held_out) == sum(len(stations[n].points) for n in places)
    assert np.median(KDTree(training).query(held_out)[0]) > 1


@pytest.mark.parametrize(("sites", "minutes", "count"), [(2, 9, 48), (90, 9, 48), (1, 0, 12)])
def test_a_big_job_prepares_no_more_held_out_pairs_than_it_needs(sites, minutes, count):
    endless = itertools.count()
    pairs = field_data._held_out_pairs(range(sites), lambda site, varied: endless, Budget(minutes))
    assert len(pairs) == next(endless) == count
    assert len({site for site, _ in pairs}) == min(sites, count)


def test_one_cloud_gives_pairs_of_its_own_samplings(tmp_path, monkeypatch):
    walk = simulate("drift", 2, stations=1, scanner="handheld", step=0.8)[0]
    write_points(tmp_path / "walk.laz", walk.points)
    data = gathered(tmp_path, tmp_path, monkeypatch)
    assert data.record["held_out"] == [f"one end of {tmp_path.name}"]
    for pair in data.training[0], data.validation[0]:
        moved = move_points(pair.truth, pair.source.excerpt)
        gaps = KDTree(pair.target.fine.points).query(moved)[0]
        assert 0 < np.median(gaps) < pair.target.voxel


def test_an_inverted_pose_is_named_and_not_trained_on(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, copy := tmp_path / "site")
    rows = json.loads((copy / "pairs.json").read_text())
    rows[0]["transform"] = np.linalg.inv(rows[0]["transform"]).tolist()
    (copy / "pairs.json").write_text(json.dumps(rows))
    data = gathered(copy, tmp_path, monkeypatch)
    assert len(data.training) == 2
    assert [note.split(": under")[0] for note in data.notes] == ["left out site: 1.laz > 0.laz"]


@pytest.mark.parametrize("sparsest", [1000, 100_000])  # halved, or resampled in between
def test_intensity_stays_with_its_points(tmp_path, monkeypatch, stations, sparsest):
    monkeypatch.setattr(reduced, "MOST_POINTS", 10_000)
    monkeypatch.setattr(resampling, "SPARSEST", sparsest)
    monkeypatch.setattr(resampling, "NOISE", 0)
    points, rng = stations[0].points, np.random.default_rng(0)
    write_points(tmp_path / "a.ply", points, points[:, 0])
    [scan] = reduced.reduce_scans(tmp_path / "a.ply", tmp_path, None, apart=False)
    whole = scan.read()
    clouds = [
        whole,
        scan.beyond(np.array([0, 1, 0, 0])).read(),
        site_pairs._thinned(whole, scan.voxel),
        next(resampling.stretches(whole, scan.voxel, 0.3, rng)),
        *resampling.two_samplings(whole, scan.voxel, rng),
    ]
    assert len(whole.points) > 10_000
    for cloud in clouds:
        assert np.allclose(cloud.intensity, cloud.points[:, 0], atol=1e-4)
