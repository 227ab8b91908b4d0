"""The interval of a gain, and the guard against forgetting."""

import copy
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from pointlk.backbones import load_model
from pointlk.registration.geometry import se3
from pointlk.tools.training.budget import Budget
from pointlk.tools.training.comparison import Comparison, PartGains, Score, _without_forgetting
from pointlk.tools.training.data.other_ground import simulated_pair
from pointlk.tools.training.gains import Gain, by_stretch, in_common_frames, measure_gain
from pointlk.tools.training.plan import Plan


@pytest.fixture(scope="module")
def start():
    return load_model()


@pytest.fixture(scope="module")
def drift():
    return [("drift", simulated_pair("drift"))]


@pytest.fixture(scope="module")
def spoilt(start):
    model, generator = copy.deepcopy(start), torch.Generator().manual_seed(0)
    for weights in model.describer.state_dict().values():
        if weights.ndim == 2:
            weights += 0.4 * weights.std() * torch.randn(weights.shape, generator=generator)
    return model


def test_the_interval_is_students():
    gain = Gain.paired([(0.5, 0.6), (0.2, 0.4), (0.2, 0.5)])
    assert (gain.before, gain.after) == pytest.approx((0.3, 0.5))
    assert gain.margin == pytest.approx(4.3027 * 0.1 / 3**0.5, rel=1e-4)
    assert not gain.is_clear
    assert Gain.paired([(0, 1), (0, 1)]).margin == math.inf


@pytest.mark.parametrize(("lift", "least", "most"), [(0, 0, 0.05), (0.25, 0.9, 1)])
def test_luck_that_neighbours_share_is_seldom_a_clear_gain(lift, least, most):
    rng, clear = np.random.default_rng(0), []
    for _ in range(300):
        places = rng.uniform(0, (40, 3, 3), (2000, 3))
        chances = rng.uniform(0.1, 0.6, (11, 2))[(places[:, 0] // 3.7).astype(int)] + [0, lift]
        clear.append(by_stretch(places, rng.random((2000, 2)) < chances).is_clear)
    assert least <= np.mean(clear) <= most


def test_pairs_that_share_scans_are_brought_into_one_frame():
    poses = [se3.exp(twist) for twist in np.random.default_rng(0).normal(size=(6, 6))]

    def pair(source, target):
        truth = np.linalg.inv(poses[target]) @ poses[source]
        return SimpleNamespace(source=poses[source], target=poses[target], truth=truth)

    joined, apart = in_common_frames([pair(1, 0), pair(5, 4), pair(2, 3), pair(1, 2)])
    assert (len(joined), len(apart)) == (3, 1)
    for each, pose in joined:
        np.testing.assert_allclose(poses[0] @ pose, each.target, atol=1e-9)


def test_only_other_sites_narrow_the_interval(start, spoilt, drift):
    def gain(ground):
        return measure_gain("patches", (spoilt, start), ground, Budget())

    once, again = gain(drift), simulated_pair("drift")
    assert once.is_clear
    assert gain([*drift, ("drift", again)]).margin == pytest.approx(once.margin)
    assert gain([*drift, ("other", again)]).margin == pytest.approx(once.margin / 2**0.5)


@pytest.mark.parametrize("part", ["patches", "lk", "reflectance-patches", "reflectance-lk"])
def test_both_models_face_the_same_trials(part, start, drift, brief):
    gain = measure_gain(part, (start, copy.deepcopy(start)), drift, Budget())
    assert (gain.after, gain.margin, gain.is_clear) == (gain.before, 0, False)


def test_a_part_that_forgot_is_drawn_back_towards_its_start(start, spoilt, drift):
    whole = measure_gain("patches", (start, spoilt), drift, Budget())
    plan = Plan(start, {"patches": 1}, on_copies=False, steps=1, seed=0)
    gains = _without_forgetting(plan, spoilt, "patches", drift, drift, Budget())
    assert gains.blend < 1
    assert whole.after < gains.other_ground.after
    assert not gains.forgot


@pytest.mark.parametrize(
    ("own", "elsewhere", "after", "improved"),
    [
        (0.60, 0.48, (8, 0), True),
        (0.60, 0.48, (7, 0), True),
        (0.53, 0.50, (9, 0), False),  # within the noise, though one more pair aligned
        (0.60, 0.40, (8, 0), False),
        (0.60, 0.50, (6, 0), False),
        (0.60, 0.50, (8, 1), False),
    ],
)
def test_better_takes_a_clear_gain_and_no_loss(own, elsewhere, after, improved):
    gains = {"patches": PartGains(1, Gain(0.5, own, 0.04), Gain(0.5, elsewhere, 0.02))}
    assert Comparison(gains, Score(12, 8, 0, 0.5), Score(12, *after, own)).improved == improved
