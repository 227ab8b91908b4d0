"""The best guess for small, noisy objects, and the fit of points that it rests on."""

import numpy as np
import pytest

from pointlk.backbones import load_model
from pointlk.data import Cloud
from pointlk.registration.config import PointFitSchedule
from pointlk.registration.geometry import se3
from pointlk.registration.icp.point_fit import PointFit
from pointlk.registration.preprocess.pair import Pair

MOTION = se3.exp(np.r_[0.4, -0.4, 0.4, 3, 1, 2])


@pytest.fixture(scope="module")
def model():
    return load_model("pointnet-modelnet")


def table(rng, count=1024):
    """A thin top on four legs: all but symmetric, and free to slide where a view lacks an end."""
    legs = [[[x, y, -0.4], [x + 0.03, y + 0.03, 0]] for x in (-0.45, 0.42) for y in (-0.27, 0.24)]
    boxes = np.array([[[-0.5, -0.3, 0], [0.5, 0.3, 0.02]], *legs])
    chosen = boxes[rng.choice(5, count, p=[0.84, 0.04, 0.04, 0.04, 0.04])]
    return rng.uniform(chosen[:, 0], chosen[:, 1])


def post(rng, half_widths):
    """It tapers, so end for end is no rival."""
    points = rng.uniform(-1, 1, (1024, 3))
    points *= np.r_[half_widths, 0.5] / np.abs(points).max(-1, keepdims=True)
    points[:, :2] *= 1 - points[:, 2:]
    return points


def noisy(views, rng, deviation=0.01):
    return [view + rng.normal(0, deviation, view.shape) for view in views]


def fit_of(source, target, levelled=False):
    pair = Pair.of(Cloud(source), Cloud(target), 0.08, levelled)
    return pair, PointFit.of(pair)


@pytest.mark.parametrize("seed", range(2))
def test_icp_and_the_search_leave_a_noisy_table_where_lk_put_it(case, model, seed):
    rng = np.random.default_rng(seed)
    pair = case(*noisy(np.split(table(rng), 2), rng), np.eye(4)).moved(MOTION, np.eye(4))
    for stages in ["lk", "refine"], None:
        degrees, length = pair.errors(pair.align(model=model, stages=stages).transform)
        assert degrees < 3 and length < 0.03


def test_two_ends_of_a_table_are_not_slid_onto_each_other(case, model, rng):
    points = table(rng)
    views = noisy([points[points[:, 0] < 0.3], points[points[:, 0] > -0.3]], rng, 0.004)
    pair = case(*views, np.eye(4)).moved(MOTION, np.eye(4))
    degrees, length = pair.errors(pair.align(model=model).transform)
    assert degrees < 2 and length < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_post_that_fits_when_turned_about_its_length_is_not_aligned(case, model, seed):
    """That turn moves its points by only a few voxels, and once passed for the same pose."""
    rng = np.random.default_rng(seed)
    views = noisy(np.split(post(rng, [0.16, 0.14]), 2), rng)
    assert case(*views, np.eye(4)).moved(MOTION, np.eye(4)).align(model=model).status != "aligned"


def test_lk_alone_also_finds_that_a_square_post_fits_when_turned(case, model, rng):
    pair = case(*noisy(np.split(post(rng, [0.3, 0.3]), 2), rng), np.eye(4))
    assert pair.align(model=model, stages=["lk"]).status == "ambiguous"


def test_an_objects_rotation_bound_is_of_the_size_of_its_error(case, model, rng):
    pair = case(*noisy(np.split(table(rng), 2), rng), np.eye(4))
    result = pair.align(model=model, init=np.eye(4), stages=["refine"])
    assert pair.errors(result.transform)[0] < result.uncertainty.rotation_mdeg / 1000 < 10


def test_the_vote_finds_a_shift_along_a_plane(rng):
    points = table(rng)
    pair, fit = fit_of(points[:800], points[200:])
    start = se3.translation(np.r_[0.21, -0.13, 0]) @ pair.as_given
    found = fit.voted_shifts(start, 2, 0.8)
    assert np.linalg.norm(found[0] - pair.as_given) < fit.spacing
    assert np.linalg.norm(found[1] - found[0]) > 2 * fit.spacing


@pytest.mark.parametrize("levelled", [False, True])
def test_a_copy_is_fitted_exactly_and_a_cloud_out_of_reach_stays(rng, levelled):
    points = table(rng, 300).repeat(2, axis=0)  # repeated points must not make the spacing 0
    pair, fit = fit_of(points, points, levelled)
    starts = se3.exp(np.array([[0, 0, 0.03, 0.01, 0, 0.01], [0, 0, 1, 5, 0, 0]]))
    near, far = poses = fit.refined(starts, PointFitSchedule(600, (1,) * 10))
    assert np.allclose(near, pair.as_given, atol=1e-6) and np.array_equal(far, starts[1])
    assert np.exp(fit.log_agreement(poses, 600, 0.5)) == pytest.approx([1, 0], abs=1e-6)
