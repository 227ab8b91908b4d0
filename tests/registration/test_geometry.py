"""The compiled kernels and the pose algebra, against plain references."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointlk.data import Cloud
from pointlk.registration.geometry import se3
from pointlk.registration.geometry.neighbours import build_grid, nearest, neighbours
from pointlk.registration.geometry.planes import fit_planes
from pointlk.registration.geometry.range_image import RangeImage
from pointlk.registration.geometry.voxels import choose_voxel, voxelise
from pointlk.registration.icp.gauss_newton import normal_equations, plane_jacobian
from pointlk.registration.preprocess.scan import prepare
from pointlk.registration.search.matching import match


@pytest.mark.parametrize("size", [0, 1e-9, 1e-3, 1.0])
def test_exp_obeys_the_group_laws(rng, size):
    twists = size * rng.normal(size=(20, 6))
    poses = se3.exp(twists)
    assert np.allclose(poses @ se3.exp(-twists), np.eye(4), atol=1e-12)
    assert np.allclose(poses @ poses, se3.exp(2 * twists), atol=1e-12)
    assert np.allclose(poses[:, :3, :3], Rotation.from_rotvec(twists[:, :3]).as_matrix())
    assert np.allclose(se3.exp(torch.tensor(twists, requires_grad=True)).detach(), poses, atol=1e-9)
    assert np.allclose(
        se3.angle(poses), Rotation.from_rotvec(twists[:, :3]).magnitude(), atol=1e-15
    )


@pytest.mark.parametrize("size", [0, 1e-9, 1e-3, 0.8])
def test_log_inverts_exp(rng, size):
    twists = rng.normal(size=(20, 6)) * np.repeat([size, 1], 3)
    assert np.allclose(se3.log(se3.exp(twists)), twists, rtol=0, atol=1e-9)


@pytest.mark.parametrize("angle", [1e-12, 1.0, 3.0, np.pi - 1e-9])
def test_log_gives_the_rotation_vector_up_to_a_half_turn(rng, angle):
    axes = np.r_[rng.normal(size=(20, 3)), np.eye(3), -np.eye(3)]
    vectors = angle * axes / np.linalg.norm(axes, axis=1, keepdims=True)
    poses = se3.translation(np.zeros_like(vectors))
    poses[:, :3, :3] = Rotation.from_rotvec(vectors).as_matrix()
    assert np.allclose(se3.log(poses)[:, :3], vectors, rtol=0, atol=1e-14)
    assert np.allclose(se3.log(poses[0])[:3], vectors[0], rtol=0, atol=1e-14)


def test_the_adjoint_carries_a_twist_into_another_frame(rng, random_pose):
    for _ in range(10):
        pose, twist = random_pose(10), rng.normal(size=6)
        assert np.allclose(se3.exp(se3.adjoint(pose) @ twist) @ pose, pose @ se3.exp(twist))


def test_pose_error_is_measured_at_the_given_point(rng, random_pose):
    pose, at = random_pose(1e6), rng.normal(0, 1e6, 3)
    other = (
        se3.translation(np.array([0.3, 0, 0.4])) @ pose @ se3.turn_about(at, np.radians([0, 2, 0]))
    )
    assert se3.pose_error(pose, other, at) == pytest.approx((2, 0.5), abs=1e-6)


def test_exp_has_a_gradient_at_zero():
    assert torch.autograd.gradcheck(se3.exp, torch.zeros(6, dtype=torch.float64).requires_grad_())


def test_a_recentred_twist_moves_points_alike(rng):
    twist, centre, point = rng.normal(size=6), *rng.normal(size=(2, 3))
    turn, shift = np.split(se3.adjoint(se3.translation(-centre)) @ twist, 2)
    assert np.allclose(np.cross(turn, point - centre) + shift, np.cross(turn, point) + twist[3:])


@pytest.mark.parametrize("thickness", [0, 1])
def test_kabsch_recovers_a_pose_and_never_a_mirror(rng, random_pose, thickness):
    for _ in range(20):
        pose, points = random_pose(100), rng.normal(size=(9, 3)) * [1, 1, thickness]
        moved = se3.apply(pose, points)
        moved[0] += 50
        assert np.allclose(se3.kabsch(points, moved, np.r_[0, np.ones(8)]), pose)


@pytest.mark.parametrize("radius", [0.2, 0.7, 1.5])
def test_the_grid_finds_what_a_tree_finds(rng, radius):
    points, queries = rng.normal(0, [30, 1, 1], (3000, 3)), rng.normal(0, [60, 1, 1], (400, 3))
    grid, order = build_grid(points, 0.5)
    tree = KDTree(grid.points)
    distances, rows = tree.query(queries)
    assert np.array_equal(grid.points, points[order])
    assert np.array_equal(nearest(grid, queries, radius), np.where(distances < radius, rows, -1))
    found = [sorted(row[row >= 0]) for row in neighbours(grid, queries, radius, 500)]
    assert found == tree.query_ball_point(queries, radius, return_sorted=True).tolist()


@pytest.mark.parametrize("count", [1, 5000, 400_000])  # the last outgrows the first hash table
def test_voxels_are_the_means_of_their_points(rng, count):
    points = rng.normal(0, 30, (count, 3))
    cubes = np.ravel_multi_index(np.floor(points / 0.7 + 500).astype(int).T, (1000,) * 3)
    _, first, owners, counts = np.unique(cubes, True, True, True)
    means = np.transpose([np.bincount(owners, axis) / counts for axis in points.T])
    voxels = voxelise(points, 0.7)
    assert np.allclose(voxels.points, means[first.argsort()])
    assert np.array_equal(voxels.weights, counts[first.argsort()])


def test_planes_have_the_normal_and_the_noise_of_their_points(rng, random_pose):
    for pose in (np.eye(4), *(random_pose() for _ in range(10))):
        sheet = np.c_[rng.uniform(-1, 1, (3000, 2)), rng.normal(0, 0.01, 3000)]
        grid, _ = build_grid(se3.apply(pose, sheet), 1.0)
        planes = fit_planes(grid, pose[:3, 3] + [[0], [50]], 1.0, 1.0)
        assert abs(planes.normals[0] @ pose[:3, 2]) > 0.9999
        assert planes.thickness[0] == pytest.approx(0.01, rel=0.1)
        assert planes.support[1] == 0


def test_a_plane_is_the_weighted_fit_to_its_ball(rng):
    points, counts = rng.normal(0, [1, 1, 0.1], (4000, 3)), rng.integers(1, 9, 4000)
    grid, _ = build_grid(points, 0.5, counts)
    planes = fit_planes(grid, points[:50] / 2, 0.6, 0.6)
    for centre, centroid, _, thickness, support, _ in zip(points[:50] / 2, *planes, strict=True):
        weights = counts * (1 - ((points - centre) ** 2).sum(1) / 0.6**2).clip(0)
        variances = np.linalg.eigvalsh(np.cov(points.T, aweights=weights, bias=True))
        assert support == pytest.approx(weights.sum(), rel=1e-4)
        assert centroid == pytest.approx(weights @ points / weights.sum(), abs=1e-5)
        assert thickness == pytest.approx(np.sqrt(variances[0]), rel=1e-3)


def test_a_range_image_sees_through_open_space_alone(rng):
    rays = rng.normal(size=(200_000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    image = RangeImage.of(10 * rays[rays[:, 2] > -0.5], np.zeros(3), 0.1)
    above, below = rays[rays[:, 2] > 0][:500], rays[rays[:, 2] < -0.7][:500]
    assert image.sees_through(8 * above, above, 0.2).all()
    assert not image.sees_through(np.r_[10 * above, 12 * above], np.r_[above, above], 0.2).any()
    assert not image.sees_through(8 * below, below, 0.2).any()  # no return proves nothing


def test_the_scanner_is_found_from_the_points_alone(scanned, random_pose):
    pose = random_pose(1000)
    points = se3.apply(pose, scanned("drift").source)
    scan = prepare(Cloud(points), choose_voxel([points]))
    assert np.linalg.norm(scan.sensor_origin + scan.origin - pose[:3, 3]) < 0.3


@pytest.mark.parametrize("count", [3, 95, 1000])
def test_each_query_is_matched_with_its_twin(count):
    torch.manual_seed(0)
    others = torch.nn.functional.normalize(torch.randn(count, 48))
    twins = torch.randint(count, (300,))
    rows = match(others[twins], others, 3)
    assert rows.max() < max(count, 300)
    assert set(enumerate(twins.tolist())) <= set(map(tuple, rows.T.tolist()))


def test_normal_equations_are_summed_by_group(rng):
    points, normals = rng.normal(size=(2, 50, 3))
    residuals, weights, groups = rng.normal(size=50), rng.random(50), rng.integers(0, 3, 50)
    rows = plane_jacobian(points, normals)
    assert np.allclose(rows, np.c_[np.cross(points, normals), normals])
    normal, gradient = normal_equations(rows, residuals, weights, groups)
    for group in range(3):
        weighted = rows.T * weights * (groups == group)
        assert np.allclose(normal[group], weighted @ rows)
        assert np.allclose(gradient[group], weighted @ residuals)
