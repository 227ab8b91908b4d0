"""Signed distances, their level of detection, areas and volumes, against known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data import InputError, write_points
from pointlk.data.simulation import simulate_pair
from pointlk.registration import align
from pointlk.registration.change import NotAlignedError, Seen, compare, placement, sections_of
from pointlk.registration.change.m3c2 import m3c2
from pointlk.registration.geometry import build_grid, se3
from pointlk.registration.preprocess import streaming

UTM = np.array([500_000.0, 5_400_000.0, 300.0])
EXACT = {"same_grid": True, "registration_mm": 0}
RADIUS, LENGTH = 2.0, 16.0


def tube(seed, inward=lambda along, angle: 0.0, end=LENGTH, count=60_000, noise=0.002):
    """Along x, with the angle clockwise from the crown. It has no viewpoint."""
    rng = np.random.default_rng(seed)
    along, angle = rng.uniform((0, -np.pi), (end, np.pi), (count, 2)).T
    radius = rng.normal(RADIUS - inward(along, angle), noise, count)
    return np.c_[along, -radius * np.sin(angle), radius * np.cos(angle)]


def ring(along, angle):
    return 0.02 * (np.abs(along - 6) < 2)


@pytest.fixture(scope="module")
def squeezed():
    return compare(tube(1, ring, end=20) + UTM, tube(0) + UTM, **EXACT)


def test_a_ring_that_came_in_has_its_sign_area_and_volume(squeezed):
    along = squeezed.points[:, 0] - UTM[0]
    assert np.nanmedian(squeezed.change_mm[np.abs(along - 6) < 1.5]) == pytest.approx(20, abs=0.2)
    assert squeezed.significant[np.abs(along - 6) < 1.5].mean() > 0.99
    area, totals = 2 * np.pi * RADIUS * 4, squeezed.totals
    assert totals.measured_m2 == pytest.approx(4 * area, rel=0.05)
    assert totals.inward_m2 == pytest.approx(area, rel=0.15)  # with its rim, and chance
    assert totals.inward_m3 == pytest.approx(0.02 * area, rel=0.03)


def test_still_ground_is_flagged_no_more_often_than_the_level_says(squeezed):
    still = (np.abs(squeezed.points[:, 0] - UTM[0] - 6) > 2.5) & (squeezed.seen == Seen.BOTH)
    assert squeezed.significant[still].mean() < 0.05
    assert np.median(squeezed.lod_mm[still]) < 4  # twice the noise of one point


def test_what_one_visit_has_is_marked_and_not_measured(squeezed):
    beyond = squeezed.points[:, 0] - UTM[0] > LENGTH + 0.2
    assert (squeezed.seen[beyond] == Seen.LATER_ONLY).all()
    assert np.array_equal(np.isnan(squeezed.change_mm), squeezed.seen != Seen.BOTH)
    assert squeezed.totals.later_only_m2 == pytest.approx(2 * np.pi * RADIUS * 4, rel=0.1)
    back = compare(tube(0), tube(1, end=20), **EXACT)
    assert (back.seen[back.points[:, 0] > LENGTH + 0.2] == Seen.EARLIER_ONLY).all()


def test_sections_name_each_side_and_add_up():
    def sides(along, angle):
        return 0.01 * (np.abs(angle) < 0.7) - 0.03 * (np.abs(angle - np.pi / 2) < 0.7)

    floor = np.array([[0, 0, -RADIUS], [LENGTH, 0, -RADIUS]])
    for line, right, left in (floor, -30, 0), (floor[::-1], 0, -30):
        change = compare(tube(1, sides), tube(0), centre_line=line, start_chainage=1200, **EXACT)
        sections = sections_of(change, 2)
        assert [each.chainage_m for each in sections] == list(range(1200, 1217, 2))
        moved = {name: each.change_mm for name, each in sections[3].sides.items()}
        wanted = {"crown": 10, "right wall": right, "floor": 0, "left wall": left}
        assert moved == pytest.approx(wanted, abs=0.4)
        summed = np.sum([each.amounts for each in sections], axis=0)
        assert summed[:6] == pytest.approx(change.totals[:6], rel=0.01)


def test_feet_give_the_same_millimetres_and_cubic_metres(squeezed):
    feet = compare(tube(1, ring) / 0.3048, tube(0) / 0.3048, units="ft", **EXACT)
    assert feet.totals.inward_m3 == pytest.approx(squeezed.totals.inward_m3, rel=0.02)
    assert max(each.sides["crown"].change_mm for each in sections_of(feet)) == pytest.approx(
        20, 0.03
    )


@pytest.mark.parametrize("winding", ["in", "out", "mixed"])
def test_overbreak_is_outward_whatever_the_winding_of_a_long_design(winding, tmp_path):
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    circle = RADIUS * np.c_[np.sin(angles), np.cos(angles)]
    vertices = np.vstack([np.c_[np.full(96, x), circle] for x in (-400, -3, 20, 400)])
    faces = np.array([[n, n // 96 * 96 + (n + 1) % 96, 0, 0] for n in range(3 * 96)])
    faces[:, 2:] = faces[:, 1::-1] + 96
    flipped = {"in": slice(0), "out": slice(None), "mixed": slice(None, None, 2)}[winding]
    faces[flipped] = faces[flipped, ::-1]
    rows = [" ".join(map(str, row)) for row in [*vertices, *np.c_[np.full(len(faces), 4), faces]]]
    (path := tmp_path / "design.off").write_text(
        "\n".join([f"OFF\n{4 * 96} {len(faces)} 0", *rows])
    )
    scan = tube(0, lambda along, angle: np.where(along < 8, -0.4, 0.05))
    change = compare(scan, path, same_grid=True)
    assert change.is_design and change.points[:, 0].max() < LENGTH + 3
    assert change.totals.outward_m3 == pytest.approx(8 * np.pi * (2.4**2 - 4), rel=0.04)
    assert change.totals.inward_m3 == pytest.approx(8 * np.pi * (4 - 1.95**2), rel=0.06)


def test_a_heap_outdoors_has_come_into_the_open():
    def ground(seed, height):
        flat = np.random.default_rng(seed).uniform(-8, 8, (60_000, 2))
        hill = 3 * np.exp(-(((flat - 4) ** 2).sum(1)) / 8)
        return np.c_[flat, hill + height * np.exp(-(((flat + 4) ** 2).sum(1)) / 2)] + UTM

    change = compare(ground(1, 0.5), ground(0, 0), **EXACT)
    assert (change.normals[:, 2] > 0).all() and change.centre_line is None
    assert change.totals.net_m3 == pytest.approx(0.5 * 2 * np.pi, rel=0.05)
    removed = compare(ground(1, 0), ground(0, 0.5), **EXACT)
    assert removed.totals.net_m3 == pytest.approx(-0.5 * 2 * np.pi, rel=0.05)


def test_a_surface_behind_a_shadow_is_not_taken_for_change():
    def scene(seed, with_shelf):
        flat = np.random.default_rng(seed).uniform(-4, 4, (40_000, 2))
        shelf = flat[np.abs(flat).max(1) < 1]
        return np.r_[np.c_[flat, 0 * flat[:, 0]], np.c_[shelf, 0 * shelf[:, 0] + 0.6][:with_shelf]]

    change = compare(scene(1, 0), scene(0, None), **EXACT)
    assert (change.seen[change.points[:, 2] > 0.5] == Seen.EARLIER_ONLY).all()


@pytest.fixture(scope="module")
def visits():
    earlier, later = simulate_pair("drift", 0, {"convergence"}, step=0.6, errors=True)
    return later, earlier, align(later.cloud, earlier.cloud)


def still_in(change, earlier, later):
    middle, half = later.works.squeezes[0, :2]
    along = se3.apply(earlier.site_from_scan, change.points)[:, 0]
    measured = change.seen == Seen.BOTH
    return measured & (np.abs(along - middle) > half), measured & (np.abs(along - middle) < 1)


def test_two_visits_are_aligned_on_the_ground_that_stayed(visits):
    later, earlier, _ = visits
    change = compare(later.cloud, earlier.cloud)
    still, middle = still_in(change, earlier, later)
    crown = middle & (change.normals[:, 2] < -0.9)
    assert change.significant[still].mean() < 0.05
    truth = 1000 * later.works.squeezes[0, 4]
    assert np.median(change.change_mm[crown]) == pytest.approx(truth, abs=2.5)


def test_a_stated_accuracy_is_reported_as_it_was_given(visits):
    later, earlier, _ = visits
    pose = later.pose_in(earlier)
    change = compare(later.points, earlier.points, matrix=pose, registration_mm=3)
    assert change.registration_mm == pytest.approx(3)


def test_a_given_pose_stands_and_its_error_widens_the_level(visits):
    later, earlier, _ = visits
    wrong = se3.translation(np.array([0, 0, 0.02])) @ later.pose_in(earlier)
    checked, trusted = (
        compare(later.points, earlier.points, matrix=wrong, registration_mm=bound)
        for bound in (None, 0)
    )
    assert np.allclose(checked.transform, wrong, atol=1e-9)
    shares = [
        each.significant[still_in(each, earlier, later)[0]].mean() for each in (checked, trusted)
    ]
    assert shares[0] < 0.05 and shares[1] > 0.3


def test_the_poses_covariance_is_taken_along_each_normal(visits):
    result = visits[2]
    information = np.diag([1e12, 1e12, 1 / 0.001**2, 1 / 0.01**2, 1e12, 1e12])
    known = replace(result.uncertainty, information=information, centre=np.zeros(3))
    placed = placement.aligned(replace(result, uncertainty=known))
    points, normals = np.array([[0, 0, 0], [0, 0, 0], [30, 0, 0.0]]), np.eye(3)[[0, 2, 1]]
    assert np.sqrt(placed.variances(points, normals)) == pytest.approx([0.01, 0, 0.03], abs=1e-4)


def test_a_pose_in_doubt_measures_nothing(visits):
    later, earlier, result = visits
    with pytest.raises(NotAlignedError, match="nothing was measured"):
        compare(later.points, earlier.points, matrix=replace(result, status="ambiguous"))
    with pytest.raises(NotAlignedError, match="do not fit at the given pose"):
        compare(later.points + 500, earlier.points, same_grid=True)
    with pytest.raises(InputError, match="no surface in common"):
        compare(later.points + 500, earlier.points, **EXACT)


def test_files_too_large_to_hold_give_the_same_volume(squeezed, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "HELD_WHOLE", 20_000)
    for name, points in ("a.ply", tube(1, ring)), ("b.ply", tube(0)):
        write_points(tmp_path / name, points + UTM)
    change = compare(tmp_path / "a.ply", tmp_path / "b.ply", **EXACT)
    assert change.later.points == 60_000
    assert change.totals.inward_m3 == pytest.approx(squeezed.totals.inward_m3, rel=0.02)


def test_the_kernel_gives_the_plain_formula_in_any_pose():
    rng, turn = np.random.default_rng(0), Rotation.random(None, 0).as_matrix()
    old, new = (np.c_[rng.uniform(-1, 1, (8000, 2)), rng.normal(z, 0.004, 8000)] for z in (0, -0.5))
    cores = np.c_[rng.uniform(-0.7, 0.7, (20, 2)), np.zeros(20)]
    grids = [build_grid(points @ turn, 0.2)[0] for points in (old, new)]
    found = m3c2(*grids, cores @ turn, np.tile(turn[2], (20, 1)), 0.15, 0.15, 1.0)
    for core, along, variance in zip(cores, found.along, found.variances, strict=True):
        first, second = (p[np.hypot(*(p - core).T[:2]) < 0.15, 2] for p in (old, new))
        assert along == pytest.approx(second.mean() - first.mean(), abs=1e-5)
        assert variance > 0.999 * sum(each.var(ddof=1) / len(each) for each in (first, second))


def test_distances_agree_with_py4dgeo(visits):
    pytest.importorskip("py4dgeo")
    from pointlk.tools.benchmark.comparing import peer_distances

    later, earlier, result = visits
    change = compare(later.points, earlier.points, matrix=result, radius=0.15)
    rows = np.flatnonzero(change.seen == Seen.BOTH)[::10]
    moved = se3.apply(result.transform, later.points)
    theirs = peer_distances(moved, earlier.points, change.points[rows], change.normals[rows])
    assert np.nanmedian(np.abs(theirs - change.change_mm[rows])) < 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"matrix": np.eye(4), "same_grid": True}, "not both"),
        ({"registration_mm": 2}, "needs one"),
        ({"same_grid": True, "init": np.eye(4)}, "final"),
        ({"radius": np.nan}, "--radius"),
        ({"radius": 0.1, "normal_radius": 5}, "0.1 to 1.2 m"),
        ({"max_change": 1e6}, "at most"),
        ({"centre_line": np.zeros((3, 3))}, "two different points"),
        ({"centre_line": [[500, 0, 0], [600, 0, 0]], **EXACT}, "does not pass through"),
    ],
)
def test_bad_requests_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        compare(tube(1, count=20_000), tube(0, count=20_000), **options)
