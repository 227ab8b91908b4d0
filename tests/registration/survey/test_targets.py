"""Finding targets in scans, and telling which is which."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data import Cloud, write_points
from pointlk.data.simulation import simulate
from pointlk.data.simulation.targets import Checkerboard, Sphere, with_targets
from pointlk.registration.geometry import se3
from pointlk.registration.preprocess import load, streaming
from pointlk.registration.survey.targets import Marks, find_targets, match_by_geometry

EYE = np.zeros(3)


@pytest.fixture(scope="module")
def scan():
    """In a frame whose origin is the scanner."""
    station = simulate("drift", 0, stations=1, step=0.6)[0]
    return replace(
        station, points=station.points @ station.site_from_scan[:3, :3].T, site_from_scan=np.eye(4)
    )


def test_spheres_of_each_size_and_boards_at_any_turn_are_found_to_two_millimetres(scan):
    sizes = 0.1, 0.139, 0.145, 0.2
    spheres = [Sphere((3 + n, 0.7 - 0.45 * n, 0.3), size) for n, size in enumerate(sizes)]
    boards = [
        Checkerboard((-3 - n, 0.8 * n - 0.6, 0.2), (1, 0.4 * n, 0.2), turn=n) for n in range(3)
    ]
    found = find_targets(with_targets(scan, spheres + boards).cloud, 1.0, EYE)
    marks = Marks.of([found], np.zeros(1), np.eye(4)[None], EYE[None], 1.0)
    gaps = np.linalg.norm(
        marks.points[:, None] - [each.centre for each in spheres + boards], axis=2
    )
    assert len(found) == 7 and gaps.min(0).max() < 0.002
    kinds = [f"{1000 * size:.0f} mm sphere" for size in sizes] + ["checkerboard"] * 3
    assert [marks.kinds[mark] for mark in marks.marks[gaps.argmin(0)]] == kinds


def test_a_file_too_large_to_hold_is_read_again_in_its_own_unit(scan, tmp_path, monkeypatch):
    cloud, offset = with_targets(scan, [Sphere((3, 0, 0.3))]).cloud, np.array([5e8, 4e9, 0])
    write_points(path := tmp_path / "a.ply", 1000 * cloud.points + offset, cloud.intensity)
    monkeypatch.setattr(streaming, "HELD_WHOLE", 1000)
    monkeypatch.setattr(streaming, "SAMPLED", 5000)
    (sphere,) = find_targets(load(path), 0.001, offset)
    assert np.linalg.norm(sphere.position - offset - [3000, 0, 300]) < 2


def seen(surface):
    """A scan of a shape 3 m along x, given as the depth of its front at each y and z."""
    y, z = np.mgrid[-0.3:0.3:0.005, -0.3:0.3:0.005].reshape(2, -1)
    with np.errstate(invalid="ignore"):
        depth = np.nan_to_num(surface(y, z), nan=-0.4)
    return np.c_[3 - depth + np.random.default_rng(0).normal(0, 0.001, len(y)), y, z]


def ball(y, z, radius=0.0725):
    return np.sqrt(radius**2 - y**2 - z**2)


SHAPES = {
    "a target": ball,
    "a lamp of another size": lambda y, z: ball(y, z, 0.06),
    "an oval lamp": lambda y, z: ball(y, z / 1.15),
    "a helmet": lambda y, z: np.where(z > -0.01, ball(y, z, 0.1), np.nan),
    "a helmet from above": lambda y, z: np.fmax(ball(y, z / 1.1, 0.1), 0 * ball(y, z, 0.14)),
    "a pipe": lambda y, z: ball(y, 0 * z),
    "a pipe's round end": lambda y, z: ball(y, z.clip(0)),
    "a boss of rock": lambda y, z: np.fmax(ball(y, z), 0.01),
    "a bowl": lambda y, z: -ball(y, z),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_a_free_standing_sphere_of_a_known_size_is_a_target(shape):
    assert len(find_targets(Cloud(seen(SHAPES[shape])), 1.0, EYE)) == (shape == "a target")


@pytest.mark.parametrize(
    ("light", "count"),
    [
        (lambda y, z: y * z > 0, 1),
        (lambda y, z: abs(y) > 0.03, 0),
        (lambda y, z: (y > 0) | (z > 0), 0),
        (lambda y, z: (abs(y) > 0.02) & (abs(z) > 0.02), 0),
    ],
    ids=["a board", "a stripe", "a corner", "a cross"],
)
def test_paint_is_no_checkerboard(light, count):
    points = seen(lambda y, z: 0 * y)
    cloud = Cloud(points, intensity=np.where(light(*points.T[1:]), 0.8, 0.1).astype("f4"))
    assert len(find_targets(cloud, 1.0, EYE)) == count


def layout(rng, count, length=200):
    return rng.uniform([0, -3.5, 1], [length, 3.5, 2.4], (count, 3))


@pytest.mark.parametrize("seed", range(4))
def test_listed_points_are_found_among_others_in_a_bent_chain(seed):
    rng = np.random.default_rng(seed)
    shared, pose = layout(rng, 7), se3.translation(np.array([5e5, 4e6, 100]))
    pose[:3, :3] = Rotation.from_euler("z", rng.uniform(0, 7)).as_matrix()
    ours = np.r_[shared, layout(rng, 15)] + rng.normal(0, 0.002, (22, 3))
    ours[:, 2] += 0.2 * (ours[:, 0] / 200) ** 2
    theirs = se3.apply(pose, np.r_[layout(rng, 20, 900), shared])
    match = match_by_geometry(ours, theirs, 0.015, 0.001, np.eye(3)[2])
    assert not match.doubtful and len(match.pairs) > 5
    assert match.pairs.items() <= {n: 20 + n for n in range(7)}.items()


def test_targets_at_even_spacing_are_in_doubt_until_one_is_named():
    listed = np.array([[25.0 * n, y, z] for n in range(8) for y, z in [(-3, 1), (3, 2)]])
    assert match_by_geometry(listed[4:12], listed, 0.015).doubtful
    match = match_by_geometry(listed[4:12], listed, 0.015, up=np.eye(3)[2], known={0: 4})
    assert not match.doubtful and match.pairs == {n: 4 + n for n in range(8)}


@pytest.mark.parametrize("seed", range(8))
def test_strangers_are_not_matched_to_a_long_list(seed):
    rng = np.random.default_rng(seed)
    match = match_by_geometry(layout(rng, 4, 30), layout(rng, 60), 0.015, 0.001, np.eye(3)[2])
    assert match is None or match.doubtful
