"""The kinds of site that bring their own sensor, and the ray caster that they share."""

import json
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointlk.data import InputError, read_cloud
from pointlk.data.datasets.site import read_limits, read_pairs
from pointlk.data.rigid import move_points
from pointlk.data.simulation import SENSOR_KINDS, check_choice, simulate, write_site
from pointlk.data.simulation.sensors.capture import pose_at, voxel_means
from pointlk.data.simulation.sensors.casting import Beams, Scenery
from pointlk.data.simulation.sensors.ground import Ground
from pointlk.data.simulation.sensors.noise import correlated, draw_lattice
from pointlk.data.simulation.sensors.parts import BALL, BOX, CYLINDER, GABLE, NOTHING, parts
from pointlk.tools.commands.simulate import simulate as command

SEEDS = {"room": 2, "object": 5, "trees": 4, "terrain": 1, "campus": 11}
LATTICE = draw_lattice(np.random.default_rng(0))
REACH = 100.0


@cache
def scans(kind):
    return simulate(kind, SEEDS[kind])


def cast(thing, beams, ground=None, beyond=None):
    return Scenery(thing, LATTICE, ground).cast(beams, REACH, np.random.default_rng(0), beyond)


def all_round(pose):
    return Beams.grid(pose, np.linspace(-np.pi, np.pi, 200), np.linspace(-1.55, 1.55, 100))


def narrow(half, pose=None):
    angles = np.linspace(-half, half, 101)
    return Beams.grid(np.eye(4) if pose is None else pose, angles, angles)


@pytest.mark.parametrize("centre", [(4, 1, 0), (-4, 0, 0), (0.2, 0, 3), (0, 1.6, 0)])
def test_a_ball_is_hit_by_the_beams_that_meet_it_on_any_side(centre):
    beams = all_round(np.eye(4)).jittered(0.02, np.random.default_rng(0))
    ranges, leafy = cast(parts(BALL, centre, 3.0), beams)
    along = beams.rays @ centre
    inside = 1.5**2 - np.dot(centre, centre) + along**2
    meets = (inside > 0.1) & (along > 0)
    assert meets.sum() > 100
    assert np.allclose(ranges[meets], along[meets] - np.sqrt(inside[meets]), atol=2e-3)
    assert (ranges[(inside < -0.01) | (along < 0)] == REACH).all()
    assert not leafy.any()


@pytest.mark.parametrize(
    ("shape", "level"),
    [
        (BOX, lambda x, y, z: np.maximum(np.maximum(abs(x), abs(y)), abs(z) / 2)),
        (CYLINDER, lambda x, y, z: np.maximum(np.hypot(x, y), abs(z) / 2)),
        (GABLE, lambda x, y, z: np.maximum(np.maximum(abs(x), 2 * abs(y) + z / 2), -z / 2)),
    ],
)
def test_points_lie_on_a_turned_part(shape, level):
    centre, beams = np.array([3, -4, 1]), all_round(pose_at(np.ones(3), 1, 0.3, 2))
    for axes in Rotation.random(4, rng=1).as_matrix():
        ranges, _ = cast(parts(shape, centre, (2, 2, 4), axes=axes), beams)
        local = (beams.points(ranges, ranges < REACH) - centre) @ axes.T
        assert len(local) > 50
        assert np.allclose(level(*local.T), 1, atol=1e-3)


def test_foliage_passes_the_share_that_its_opacity_gives():
    hedge, beams = parts(BOX, (10, 0, 0), (2, 9, 9), opacity=0.5), narrow(0.01)
    _, leafy = cast(hedge, beams)
    assert 1 - leafy.mean() == pytest.approx(np.exp(-1), abs=0.02)
    ranges, leafy = cast(hedge, beams, beyond=np.full(leafy.shape, 10.0))
    assert 1 - leafy.mean() == pytest.approx(np.exp(-0.5), abs=0.02)
    assert ranges.min() > 10


def test_sloping_ground_is_found_where_it_is():
    axis = np.linspace(-200, 200, 401)
    ground = Ground(0.1 * axis[:, None] - 0.05 * axis, 1.0)
    beams = all_round(pose_at(np.array([0, 0, 2.0]), 0.5))
    ranges, _ = cast(NOTHING, beams, ground)
    expected = 2 / (beams.rays @ (0.1, -0.05, -1))
    meets = (expected > 0) & (expected < 0.9 * REACH)
    assert np.allclose(ranges[meets], expected[meets])
    assert (ranges[expected < 0] == REACH).all()


def test_incidence_on_a_turned_wall():
    beams = narrow(0.02, pose_at(np.zeros(3), np.radians(60)))
    ranges, _ = cast(parts(BOX, (3, 0, 0), (1, 30, 30)), beams)
    assert np.allclose(beams.incidence(ranges), np.arccos(beams.rays[..., 0]), atol=0.01)


def test_correlated_noise_has_unit_size_and_its_length():
    line = np.outer(np.arange(20_000) * 0.05, (1, 0, 0))
    values = correlated(line, 0.5, np.random.default_rng(0))
    assert values.std() == pytest.approx(1, abs=0.1)
    assert np.corrcoef(values[1:], values[:-1])[0, 1] > 0.9
    assert abs(np.corrcoef(values[40:], values[:-40])[0, 1]) < 0.1


def test_voxel_means():
    points = np.array([(0.1, 0.1, 0.1), (0.3, 0.5, 0.7), (-0.2, 0.1, 0.1)])
    assert np.allclose(voxel_means(points, 1, np.eye(4)), [points[2], (0.2, 0.3, 0.4)])


@pytest.mark.parametrize("kind", SENSOR_KINDS)
def test_the_best_fit_is_within_the_limit_of_the_true_pose(kind):
    target, source = scans(kind)
    truth, scoring, tree = source.pose_in(target), target.scoring, KDTree(target.points)
    assert np.linalg.det(source.site_from_scan) == pytest.approx(1)
    near = scoring.overlap_metres
    even = voxel_means(source.points, near / 2, np.eye(4))  # or the ground by a lidar outweighs all
    moved = move_points(truth, even[:: len(even) // 3000 + 1])

    def misfit(points):
        return np.minimum(tree.query(points, distance_upper_bound=near)[0], near).mean()

    # A best fit past the limit would be nearer to a shift of twice the limit.
    for shift in np.r_[np.eye(3), -np.eye(3)] * 2 * scoring.limits.max_metres:
        assert misfit(moved) < misfit(moved + shift)


def test_each_scan_is_in_its_sensors_frame():
    for room in scans("room"):
        assert np.median(room.points[:, 2]) > 0.5
        assert room.site_from_scan[2, 1] < 0  # y is down
        assert np.linalg.norm(room.points, axis=1).max() < 4.2
    for scan in scans("object"):
        assert 20_000 < len(scan.points) < 60_000
        assert np.linalg.norm(scan.points.mean(axis=0)) < np.ptp(scan.points, axis=0).max() <= 1.5
    for scan in (*scans("trees"), *scans("terrain"), scans("campus")[0]):
        assert np.allclose(scan.site_from_scan[2, :3], (0, 0, 1))
    whole, robot = scans("campus")
    assert np.ptp(whole.points, axis=0).max() > 100
    assert np.linalg.norm(robot.points, axis=1).max() < 42


def test_a_seed_gives_the_same_scans_again():
    for first, again in zip(scans("trees"), simulate("trees", SEEDS["trees"]), strict=True):
        assert np.array_equal(first.points, again.points)


def test_a_map_is_the_target_of_every_pair(tmp_path):
    robot = scans("campus")[1]
    pairs = write_site(tmp_path, [robot] * 3)
    assert [(pair.source.stem, pair.target.stem) for pair in pairs] == [("1", "0"), ("2", "0")]


def test_the_command_writes_a_site_with_limits_for_its_size(tmp_path):
    command(tmp_path, kinds="object", stations=2, seed=SEEDS["object"])
    folder, (target, source) = tmp_path / f"object-{SEEDS['object']}", scans("object")
    (pair,) = read_pairs(folder)
    assert np.allclose(pair.target_from_source, source.pose_in(target))
    assert np.allclose(read_cloud(pair.source).points, source.points, rtol=0, atol=1e-4)
    assert read_limits(folder) == target.scoring.limits
    assert read_limits(folder).max_metres < 0.03 * np.ptp(target.points, axis=0).max()
    assert json.loads((folder / "site.json").read_text())["voxels"] == [*target.scoring.voxels]


def test_what_only_tunnels_have_is_refused():
    with pytest.raises(InputError, match="takes none"):
        simulate("room", visits=2, changes=["muck"])
    with pytest.raises(InputError, match="cannot simulate 'room'"):
        check_choice("room", "tripod")
