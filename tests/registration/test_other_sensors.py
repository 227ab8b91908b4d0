"""Scans that are no tunnel and come from no tripod: rooms, objects, trees, terrain and maps."""

import gc
import weakref
from functools import cache

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pointlk.backbones import load_model
from pointlk.data import Cloud
from pointlk.data.simulation import simulate
from pointlk.registration import align, align_prepared
from pointlk.registration.geometry import choose_voxel, se3
from pointlk.registration.preprocess import Pair, prepare
from pointlk.registration.search import TURNS, Keypoints, find_keypoints
from pointlk.registration.search.matching import match

LIMITS = {  # degrees and metres
    "room": (1.5, 0.05),
    "object": (1.0, 0.005),
    "trees": (1.0, 0.15),
    "terrain": (0.2, 0.5),
    "campus": (0.5, 0.3),
}
SEEDS = {"room": 31, "object": 31, "trees": 33, "terrain": 31, "campus": 34}


@cache
def stations(kind, seed=None):
    return simulate(kind, seed or SEEDS[kind])


def prepared(points):
    return prepare(Cloud(points), choose_voxel([points]))


def pair_of(case, kind):
    target, source = stations(kind)
    return case(source.points, target.points, source.pose_in(target))


@pytest.mark.parametrize("kind", LIMITS)
def test_a_pair_from_each_sensor_aligns(case, kind):
    pair = pair_of(case, kind)
    pair.check(pair.align(), *LIMITS[kind])


@pytest.mark.parametrize("kind", ["room", "object", "trees", "terrain"])
def test_two_places_of_one_kind_do_not(kind):
    assert align(stations(kind)[1].points, stations(kind, 32)[0].points).status != "aligned"


def test_warped_fragments_align_if_the_votes_leave_no_doubt(case):
    *_, target, source = simulate("room", 8300, stations=4)
    pair = case(source.points, target.points, source.pose_in(target))
    pair.check(pair.align(), *LIMITS["room"])


@pytest.mark.parametrize("backbone", ["pointnet", "igcn", "mgsagc"])
def test_each_tunnel_model_aligns_by_shape(scanned, backbone):
    pair = scanned("drift")
    pair.check(pair.align(model=f"{backbone}-tunnel"))


def test_the_default_model_has_seen_only_the_simulator():
    card = load_model().card
    assert card["training"][0]["from"] is None
    assert {name for run in card["training"] for name in run["data"]} <= {
        "tunnels",
        "sensors",
        "sites",
    }
    assert "ModelNet" not in card["terms"]


def test_a_turn_in_foliage_is_refined_to_the_end(case):
    """Planes among leaves pull only weakly, so five rounds of ICP left degrees of it."""
    pair = pair_of(case, "trees")
    start = se3.turn_about(pair.target.mean(0), np.array([0, 0, 0.12])) @ pair.truth
    assert pair.errors(pair.align(init=start, stages=["refine"]).transform)[0] < 1


def test_a_scanner_is_inside_an_evenly_sampled_ball_only_if_the_file_says_so(rng):
    rays = rng.normal(size=(120_000, 3))
    points = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    assert prepared(points).sensor_origin is None
    scan = prepare(Cloud(points, np.zeros(3)), choose_voxel([points]))
    assert scan.sensor_origin + scan.origin == pytest.approx(0, abs=1e-9)


def test_open_ground_faces_up(rng):
    x, y = rng.uniform(0, 200, (2, 80_000))
    scan = prepared(np.c_[x, y, 2 * np.sin(x / 15) * np.cos(y / 20)] + 1000)
    assert np.mean(scan.surface.normals[:, 2] > 0) > 0.99


def test_a_scan_is_oriented_like_a_map_that_has_no_scanner():
    the_map, scan = (each.points for each in stations("campus"))
    pair = Pair.of(Cloud(scan), Cloud(the_map), choose_voxel([scan, the_map]))
    assert pair.source.sensor_origin is not None and pair.target.sensor_origin is None
    unplaced = pair.oriented_alike.source
    assert np.array_equal(unplaced.surface.points, pair.source.surface.points)
    assert 0 < np.mean(np.vecdot(unplaced.surface.normals, pair.source.surface.normals) < 0) < 0.5
    assert find_keypoints(unplaced) is not find_keypoints(pair.source)


@pytest.mark.parametrize("kind", ["room", "object"])
def test_aligned_scans_are_freed_without_the_collector(kind):
    """The command line seldom collects, and a survey's scans once took 8 GiB."""
    clouds = [Cloud(each.points) for each in stations(kind)]
    model, voxel = load_model(), choose_voxel([each.points for each in clouds])
    align_prepared(Pair.of(*clouds, voxel), model)  # loading kernels leaves cycles of its own
    gc.disable()
    try:
        align_prepared(pair := Pair.of(*clouds, voxel), model)
        scans = weakref.ref(pair.source), weakref.ref(pair.target)
        del pair
        assert [scan() for scan in scans] == [None, None]
    finally:
        gc.enable()


def test_one_of_the_turns_suits_any_frame(rng):
    normals = Rotation.random(200, rng).apply([0, 0, 1])
    keypoints = Keypoints(np.zeros_like(normals), normals)
    theirs = keypoints.towards(rng.normal(size=normals.shape)).axes
    ours = np.stack(
        [keypoints.turned(np.full(200, turn * 2 * np.pi / TURNS)).axes for turn in range(TURNS)]
    )
    assert np.allclose(ours @ ours.mT, np.eye(3)) and np.allclose(np.linalg.det(ours), 1)
    assert np.allclose(ours[:, :, 0], normals)
    assert np.vecdot(ours[:, :, 2], theirs[:, 2]).max(0).min() >= np.cos(np.pi / TURNS) - 1e-9


def test_the_turns_of_a_keypoint_are_one_query(rng):
    others, queries = (
        torch.nn.functional.normalize(torch.from_numpy(rng.normal(size=(count, 48))).float())
        for count in (300, 20 * TURNS)
    )
    rows, columns = TURNS * np.arange(20) + rng.integers(TURNS, size=20), rng.permutation(300)[:20]
    queries[rows] = others[columns]
    found = match(queries, others, 1, TURNS)
    assert sorted(zip(*found.tolist(), strict=True)) == list(zip(rows, columns, strict=True))
