"""Scans from the air whose patches say nothing: woodland on level ground."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data import Cloud
from pointlk.registration.geometry import se3
from pointlk.registration.preprocess import Pair
from pointlk.registration.search.height_maps import search_from_above, seen_from_above


def flight(site, seed, half, count):
    """A square of a site: returns from the ground, and from anywhere within the trees' crowns."""
    trees, rng = np.random.default_rng(site), np.random.default_rng([site, seed])
    crowns = trees.uniform((-150, -150, 6), (150, 150, 22), (1500, 3))
    leaves = crowns[rng.integers(len(crowns), size=count * 150**2 // half**2)]
    leaves += rng.normal(0, 1.8, leaves.shape)
    ground = np.c_[rng.uniform(-half, half, (count, 2)), rng.normal(0, 0.05, count)]
    return np.r_[ground, leaves[(np.abs(leaves[:, :2]) < half).all(1)]]


def woodland(case, heading, site=0):
    patch, truth = flight(site, 1, 60, 25_000), se3.translation(np.array([5e5, 4.8e6, 80]))
    truth[:3, :3] = Rotation.from_euler("zx", [heading, 0.7], degrees=True).as_matrix()
    patch = se3.apply(np.linalg.inv(truth), patch + truth[:3, 3])
    return case(patch, flight(0, 2, 150, 60_000) + truth[:3, 3], truth)


def prepared(pair):
    return Pair.of(Cloud(pair.source), Cloud(pair.target), 3.0)


@pytest.mark.parametrize("heading", [0, 101, -163])
@pytest.mark.parametrize("patch_is_source", [True, False])
def test_the_maps_give_the_pose_to_a_cell(case, heading, patch_is_source):
    pair = woodland(case, heading)
    if not patch_is_source:
        pair = case(pair.target, pair.source, np.linalg.inv(pair.truth))
    scans = prepared(pair)
    best = search_from_above(scans).best
    degrees, metres = pair.errors(scans.to_files(best.pose))
    assert best.clear_winner and degrees < 2 and metres < scans.voxel


def test_a_bird_or_a_stray_return_changes_nothing(case):
    pair = woodland(case, 40)
    strays = pair.target[:3] + np.array([[0, 0, 300], [9e4, 0, 0], [0, -9e4, 0]])
    scans = prepared(pair._replace(target=np.r_[pair.target, strays]))
    best = search_from_above(scans).best
    assert best.clear_winner and pair.errors(scans.to_files(best.pose))[1] < scans.voxel


def test_another_wood_has_no_clear_winner(case):
    assert not search_from_above(prepared(woodland(case, 40, site=1))).best.clear_winner


def test_ground_that_repeats_has_no_clear_winner(case):
    """The shift with the most overlap leads at every heading, but the next is close behind."""

    def rows_of_plots(seed):
        plot = flight(0, seed, 60, 25_000)
        plot = plot[np.abs(plot[:, 0]) < 20]
        return np.concatenate([plot + np.array([40 * n, 0, 0]) for n in range(4)])

    pair = case(rows_of_plots(1), rows_of_plots(2), np.eye(4))
    assert not search_from_above(prepared(pair)).best.clear_winner


@pytest.mark.filterwarnings("error")
def test_a_perfect_plane_gives_no_pose(case, rng):
    plane = np.c_[rng.uniform(0, 100, (20_000, 2)), np.zeros(20_000)]
    assert not search_from_above(prepared(case(plane, plane, np.eye(4))))


def test_a_walk_through_a_tunnel_is_not_seen_from_above(case, scanned):
    assert seen_from_above(prepared(woodland(case, 0)))
    walks = scanned("drift", scanner="handheld")
    assert not seen_from_above(Pair.of(Cloud(walks.source), Cloud(walks.target), 0.3))


def test_align_finds_the_pose_that_patches_miss(case):
    """Crowns with no surface at all may leave it ambiguous."""
    pair = woodland(case, 130)
    result = pair.align()
    degrees, metres = pair.errors(result.transform)
    assert result.status != "failed" and degrees < 0.5 and metres < 1
