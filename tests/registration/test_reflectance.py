"""Aligning by intensity, where shape cannot decide."""

import json
from dataclasses import asdict, replace
from functools import cache

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from pointlk.backbones import BACKBONES, Cells, Model, create_backbone, load_model
from pointlk.backbones.presets import presets
from pointlk.data import Cloud
from pointlk.data.simulation import simulate, simulate_pair
from pointlk.registration import Reason, align
from pointlk.registration.geometry import se3
from pointlk.registration.geometry.neighbours import ball_means, build_grid
from pointlk.registration.geometry.stretches import long_axis
from pointlk.registration.hypotheses import Hypotheses
from pointlk.registration.preprocess import prepare
from pointlk.registration.preprocess.pair import Pair
from pointlk.registration.survey import survey
from pointlk.registration.verify.reflectance_score import alike_beyond_chance, likeness


@cache
def stations(kind="blank", seed=1, **options):
    return simulate(kind, seed, **{"step": 0.5, "stains": 0.15, "spacing": 7} | options)


def aligned(pair, **options):
    """The result, and its error in millimetres at the source's middle."""
    target, source = pair
    result = align(source.cloud, target.cloud, **options)
    error = se3.pose_error(result.transform, source.pose_in(target), source.points.mean(0))[1]
    return result, 1000 * error


def test_a_ball_gives_the_value_and_the_slope_of_a_ramp(rng):
    points = np.mgrid[-1:1:0.02, -1:1:0.02, 0:1].reshape(3, -1).T
    grid, _ = build_grid(points, 0.2)
    centres = np.r_[rng.uniform(-0.5, 0.5, (20, 3)) * [1, 1, 0], [[5, 5, 5]]]
    means = ball_means(grid, grid.points @ [2, -1, 0], centres, 0.2)
    np.testing.assert_allclose(means[:-1, 0], centres[:-1] @ [2, -1, 0], atol=2e-3)
    np.testing.assert_allclose(means[:-1, 1:], np.tile([2, -1, 0], (20, 1)), atol=0.05)
    assert np.isnan(means[-1, 0])


def test_the_true_pose_is_alike_beyond_chance_and_slid_ones_are_not():
    target, source = stations()
    pair = replace(Pair.of(source.cloud, target.cloud, 0.2), reads_reflectance=True)
    truth, axis = pair.to_local(source.pose_in(target)), long_axis(pair.target.surface.points)
    poses = se3.translation(np.outer([3, 0, -3, 500], axis)) @ truth
    tried = Hypotheses.of(Hypotheses.starting_at(pose).best for pose in poses)
    assert alike_beyond_chance(pair, tried) == tried[1:2]
    assert likeness(pair, poses)[-1] == 0


@pytest.mark.parametrize(
    "record",
    [
        lambda echo, ranges: echo,
        lambda echo, ranges: 65535 * echo / ranges**2,
        lambda echo, ranges: (echo * ranges / (ranges**2 + 9)) ** 0.45,
        lambda echo, ranges: 10 * np.log10(echo / ranges),
        lambda echo, ranges: 3000 * echo / ranges**0.5 - 2048,
    ],
    ids=["calibrated", "inverse square", "dimmed nearby, with a gamma", "decibels", "signed"],
)
def test_contrast_is_the_surfaces_own_whatever_the_scanner(record):
    def stains(places):
        return np.sin(places @ [5, 3, 2]) + np.sin(places @ [-2, 4, 5])

    points = stations()[0].points
    echo = 0.4 * np.exp(0.1 * stains(points))
    scan = prepare(Cloud(points, intensity=record(echo, np.linalg.norm(points, axis=1))), 0.2)
    grid, contrast = scan.reflectance.fine
    assert np.corrcoef(contrast, stains(grid.points + scan.origin))[0, 1] > 0.9


@pytest.mark.parametrize("backbone", BACKBONES)
def test_contrast_pooling_gives_an_even_contrast_back_at_any_density(backbone):
    torch.manual_seed(0)
    network = create_backbone(backbone, 4, **presets(backbone).reflectance).eval()
    for count in 200, 800:
        points = torch.cat([torch.rand(1, count, 3) - 0.5, torch.full((1, count, 1), 0.3)], -1)
        features = network(Cells(points, torch.ones(1, count, dtype=bool), faded=True))
        assert 0.28 < features.max() < 0.3


@pytest.mark.parametrize("backbone", BACKBONES)
def test_lk_settles_a_perfect_tube(backbone):
    result, error = aligned(stations(), model=f"{backbone}-tunnel")
    assert result.reason_codes == (Reason.REFLECTANCE_AGREES,)
    assert error < 5
    assert error < result.uncertainty.position_mm < 20
    assert result.settings["intensity"]


def test_without_lk_or_without_intensity_the_tube_stays_open():
    for options in {"stages": ["search", "refine"]}, {"intensity": False}:
        result, _ = aligned(stations(), **options)
        assert result.status == "ambiguous"
        assert result.uncertainty.position_mm is None


def test_one_scan_with_intensity_is_as_good_as_none():
    target, source = stations()
    result = align(source.points, target.cloud)
    assert (result.status, result.settings["intensity"]) == ("ambiguous", False)


def test_lk_settles_a_rough_start_without_the_search():
    target, source = pair = stations()
    start = se3.translation(0.4 * target.site_from_scan[0, :3]) @ source.pose_in(target)
    result, error = aligned(pair, init=start, stages=["lk", "refine"])
    assert result.status == "aligned"
    assert error < 5


def shaft(rng, waves, height, turn):
    """A perfect one, whose stains are a sum of (W, 4) waves: their vectors and phases."""
    angles, z = rng.uniform(0, 2 * np.pi, 150_000), height + rng.uniform(-9, 9, 150_000)
    places = np.c_[3 * np.cos(angles), 3 * np.sin(angles), z]
    intensity = np.exp(0.03 * np.sin(places @ waves[:, :3].T + waves[:, 3]).sum(1))
    pose = se3.translation(np.r_[0, 0, height]) @ se3.exp(np.r_[0, 0, turn, 0, 0, 0])
    points = se3.apply(np.linalg.inv(pose), places + rng.normal(0, 0.002, places.shape))
    return Cloud(points, intensity=intensity), pose


def test_a_flat_wall_is_settled_in_three_directions(rng):
    def scan(scanner):
        rays = rng.normal(size=(400_000, 3))
        rays = rays[rays[:, 1] > 0.3 * np.linalg.norm(rays, axis=1)]
        points = rays * (4 / rays[:, 1:2]) + rng.normal(0, 0.002, rays.shape)
        stains = np.sin((points + scanner) @ waves[:, :3].T + waves[:, 3]).sum(1)
        return Cloud(points, intensity=np.exp(0.03 * stains))

    waves, shift = rng.normal(0, 3, (40, 4)), np.array([5.0, 0, 0])
    start = se3.exp(np.r_[0, 0.005, 0, 5.1, 0, -0.1])
    result = align(scan(shift), scan(np.zeros(3)), init=start, stages=["lk", "refine"])
    assert result.status == "aligned"
    degrees, length = se3.pose_error(result.transform, se3.translation(shift), np.r_[0, 4, 0])
    assert degrees < 0.02
    assert 1000 * length < result.uncertainty.position_mm < 20


def test_a_walk_and_its_own_copy_have_a_finite_bound():
    cloud = stations(scanner="handheld", stains=0.25, spacing=4)[0].cloud
    result = align(cloud, cloud)
    assert result.status == "aligned"
    assert 0 < result.uncertainty.position_mm < 5


def test_the_same_formwork_under_other_dirt_is_another_place(rng):
    formwork, dirt, other_dirt = (rng.normal(0, size, (40, 4)) for size in (2, 10, 10))
    target, _ = shaft(rng, np.r_[formwork, dirt], 0.0, 0.0)
    same, other = (shaft(rng, np.r_[formwork, each], 4.0, 1.1)[0] for each in (dirt, other_dirt))
    assert align(same, target).status == "aligned"
    assert align(other, target).status == "ambiguous"


def test_both_the_slide_and_the_turn_of_a_bare_shaft_are_settled(rng):
    waves = rng.normal(0, 3, (40, 4))
    (target, _), (source, truth) = shaft(rng, waves, 0.0, 0.0), shaft(rng, waves, 4.0, 1.1)
    result = align(source, target)
    assert result.status == "aligned"
    degrees, length = se3.pose_error(result.transform, truth, np.zeros(3))
    assert degrees < 0.05
    assert 1000 * length < result.uncertainty.position_mm < 20


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("niches", {}),
        ("lagged", {"seed": 4, "spacing": 9}),
        ("blank", {"scanner": "handheld", "stains": 0.25, "spacing": 4}),
        ("blank", {"carrier": "trolley", "errors": True}),
    ],
)
def test_stains_tell_the_place_in_a_tunnel_that_repeats(kind, options):
    result, error = aligned(stations(kind, **options))
    assert result.reason_codes == (Reason.REFLECTANCE_AGREES,)
    assert error < min(15, result.uncertainty.position_mm)


@pytest.mark.parametrize("change", ["plant", "face:bulkhead"])
def test_what_has_moved_does_not_take_the_pose_with_it(change):
    result, error = aligned(simulate_pair("blank", 4, [change], step=0.5, stains=0.15, spacing=5))
    assert result.status == "aligned"
    assert error < 10


@pytest.mark.parametrize("change", ["paint:whole", "shotcrete:replacing", "wet"])
@pytest.mark.parametrize("kind", ["blank", "segmental"])
def test_a_new_surface_never_gives_a_wrong_pose(kind, change):
    result, error = aligned(simulate_pair(kind, 2, [change], step=0.5, stains=0.15))
    assert result.status != "aligned" or error < result.uncertainty.position_mm < 100


@pytest.mark.parametrize(
    "pair",
    [
        lambda: stations(stains=0.0),
        lambda: stations("niches", stains=0.0, spacing=13),
        lambda: stations(stains=0.0, carrier="vehicle", scanner="spinning", step=0.2),
        lambda: simulate_pair("blank", 1, ["plant:gantry"], step=0.5, stains=0.0),
        lambda: (stations(seed=2)[0], stations()[1]),
    ],
    ids=["fresh paint", "lamps and joints", "a lidar's rings", "a painted gantry", "elsewhere"],
)
def test_nothing_but_stains_on_the_ground_decides(pair):
    result, _ = aligned(pair())
    assert Reason.REFLECTANCE_AGREES not in result.reason_codes


def test_scans_from_one_spot_are_not_matched_by_their_intensity():
    """What the scanner itself adds to both would match there too, wherever the spot was."""
    assert aligned(stations(spacing=0.01))[0].status == "ambiguous"


def test_a_checkpoint_of_format_1_aligns_by_shape_alone(tmp_path):
    shipped = load_model()
    model = Model(replace(shipped.architecture, reflectance=None))
    model.load_state_dict(shipped.state_dict(), strict=False)
    architecture = asdict(model.architecture)
    del architecture["reflectance"]
    header = {"format_version": 1, "architecture": architecture, "card": {}}
    save_file(
        model.state_dict(), path := tmp_path / "old.safetensors", {"pointlk": json.dumps(header)}
    )
    result, error = aligned(stations("drift"), model=path)
    assert (result.status, result.settings["intensity"]) == ("aligned", False)
    assert error < 5
    assert aligned(stations(), model=path)[0].status == "ambiguous"


def test_a_survey_follows_the_stains_through_a_lining_that_repeats():
    scans = stations("niches", stations=4, spacing=9)
    result = survey([scan.cloud for scan in scans])
    for scan, station in zip(scans, result.stations, strict=True):
        assert se3.pose_error(station.pose, scan.pose_in(scans[0]), np.zeros(3))[1] < 0.01
