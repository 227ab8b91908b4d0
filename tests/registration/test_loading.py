"""Large files are condensed while they are read. Here "large" is made small."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from pointlk.data import Cloud, write_points
from pointlk.data.formats import stream
from pointlk.registration import align
from pointlk.registration.geometry.voxels import voxelise
from pointlk.registration.preprocess import streaming as loading


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(loading, "HELD_WHOLE", 30_000)
    monkeypatch.setattr(loading, "SAMPLED", 70_000)
    monkeypatch.setattr(stream, "CHUNK_POINTS", 10_000)


@pytest.fixture
def saved(tmp_path):
    def save(points, name="scan.ply"):
        write_points(tmp_path / name, points)
        return tmp_path / name

    return save


def sheet(rng, count):
    return np.c_[rng.uniform(0, 10, (count, 2)), np.zeros(count)] + np.array([5e5, 5e6, 100.01])


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_condensed_pair_aligns_as_the_whole_one_does(scanned, saved, rng, shuffled):
    case, order = scanned("drift"), rng.permutation if shuffled else np.array
    source, target = saved(order(case.source), "a.ply"), saved(order(case.target), "b.ply")
    assert isinstance(loading.load(source), loading.Condensed)
    case.check(align(source, target), degrees=0.01, length=0.002)


@pytest.mark.parametrize("name", ["scan.ply", "scan.xyz"])  # with a count in the header, or none
def test_every_point_counts_and_the_sample_is_even(saved, rng, name):
    points = sheet(rng, 200_000)
    points = points[points[:, 0].argsort()]
    cloud = loading.load(saved(points, name))
    means, counts = loading.voxels_of(cloud, 1.0, points[0])
    assert counts.sum() == loading.point_count(cloud) == len(points)
    assert np.allclose(counts @ means / len(points), (points - points[0]).mean(0), atol=1e-6)
    assert 35_000 <= len(cloud.points) <= 70_000
    assert np.allclose(cloud.points.mean(0), points.mean(0), rtol=0, atol=0.01)


def test_filler_at_zero_costs_no_points_at_map_coordinates(saved, rng):
    points = sheet(rng, 150_000)
    points[:45_000] = points[50_000:58_000] = 0
    counts = loading.voxels_of(loading.load(saved(points)), 1.0, points[-1]).weights
    assert counts.sum() == 150_000 - 53_000


def test_finer_voxels_than_were_kept_come_from_the_file(saved, rng):
    points = sheet(rng, 100_000)
    cloud = loading.load(saved(points))
    found = loading.voxels_of(cloud, cloud.size / 3, points[0])
    assert len(found.weights) == pytest.approx(
        len(voxelise(points, cloud.size / 3, origin=points[0]).weights), rel=0.01
    )


def test_memory_follows_the_site_and_not_the_file(saved, rng):
    def peak(copies):
        path = saved(np.tile(site, (copies, 1)))
        tracemalloc.start()
        loading.load(path)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    site = sheet(rng, 50_000)
    peak(1)  # loads the kernels
    assert peak(24) < 1.3 * peak(6)


def test_a_small_file_is_held_whole(saved, rng):
    points = sheet(rng, 25_000)
    cloud = loading.load(saved(points))
    assert type(cloud) is Cloud
    assert np.array_equal(cloud.points, points)


@pytest.mark.parametrize("detail", [8, 1 / 3])  # from the parts that were kept, or from the file
def test_condensed_intensity_is_that_of_the_whole(tmp_path, rng, detail):
    points = sheet(rng, 100_000)
    write_points(tmp_path / "a.ply", points, points[:, 0] - 5e5)
    cloud = loading.load(tmp_path / "a.ply")
    assert np.allclose(cloud.intensity, cloud.points[:, 0] - 5e5, atol=1e-5)
    means, counts = loading.voxels_of(cloud, detail * cloud.size, np.array([5e5, 5e6, 100]))
    assert counts.sum() == len(points)
    assert np.allclose(means[:, 3], means[:, 0], atol=1e-5)
    bare = loading.voxels_of(replace(cloud, intensity=None), detail * cloud.size, points[0])
    assert bare.points.shape[1] == 3


def test_a_large_file_with_constant_or_damaged_intensity_has_none(tmp_path, rng):
    points, path = sheet(rng, 110_000), tmp_path / "a.csv"
    for values, last in (np.ones(110_000), "1"), (rng.random(110_000), "0.5x"):
        write_points(path, points, values)
        path.write_text(path.read_text() + f"500000,5000000,100,{last}\n")
        cloud = loading.load(path)
        means, counts = loading.voxels_of(cloud, 1.0, points[0])
        assert (cloud.intensity, means.shape[1], counts.sum()) == (None, 3, 110_001)


def test_a_mesh_has_its_vertices_colour_across_its_faces(tmp_path):
    corners = "0 0 0 0 0 0 255\n1 0 0 200 200 200 255\n0 1 0 0 0 0 255\n"
    (tmp_path / "a.off").write_text(f"COFF\n3 1 0\n{corners}3 0 1 2\n")
    cloud = loading.load(tmp_path / "a.off")
    assert np.allclose(cloud.intensity, 200 * cloud.points[:, 0], atol=1e-3)
