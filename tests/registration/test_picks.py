"""Poses from picked point pairs."""

import numpy as np
import pytest

from pointlk.data import InputError
from pointlk.registration import Reason
from pointlk.registration.geometry import se3
from pointlk.registration.picks import as_picks, fit_picks


@pytest.fixture
def draw(rng, random_pose):
    """Picks in a stretch of tunnel at map coordinates, good to 1 cm, and their true pose."""

    def picks(count, blunders=(), error=0.01):
        source, truth = rng.uniform(-1, 1, (count, 3)) * [10, 3, 2], random_pose(5e6)
        target = se3.apply(truth, source) + rng.normal(0, error, (count, 3))
        for row in blunders:
            direction = rng.normal(size=3)
            target[row] += 1.5 * direction / np.linalg.norm(direction)
        return as_picks((source, target)), truth

    return picks


def worst_error(picked, truth, picks):
    return np.linalg.norm(se3.apply(picked.transform - truth, picks[0]), axis=1).max()


@pytest.mark.parametrize("unit", [1.0, 0.001])
@pytest.mark.parametrize(("count", "blunders"), [(5, [2]), (6, [0]), (8, [1, 6]), (300, [7, 8, 9])])
def test_blunders_are_named_and_left_out(draw, count, blunders, unit):
    named = 0
    for _ in range(30):
        picks, _ = draw(count, blunders)
        picked = fit_picks(picks / unit, unit=unit)
        assert [picked.left_out[row + 1] for row in blunders] == pytest.approx(
            [1.5] * len(blunders), abs=0.25
        )
        named += len(picked.left_out) == len(blunders)
    assert named >= 28


@pytest.mark.parametrize("error", [0.002, 0.05])
@pytest.mark.parametrize("count", [3, 4, 8])
def test_the_stated_accuracy_holds(draw, count, error):
    held = []
    for _ in range(100):
        picks, truth = draw(count, error=error)
        try:
            picked = fit_picks(picks)
        except InputError:  # nearly on a line
            continue
        assert picked.within >= 0.05
        held.append(worst_error(picked, truth, picks) < picked.within)
    assert len(held) > 95 and np.mean(held) >= 0.95


def test_three_exact_picks_near_a_line_are_known_to_be_poor():
    wide, narrow = (np.array([[-10, 0, 0], [10, 0, 0], [0, off, 0.0]]) for off in (10, 0.3))
    assert fit_picks(as_picks((wide, wide))).within < 0.1
    assert fit_picks(as_picks((narrow, narrow))).within > 0.5


def test_a_blunder_that_either_of_two_pairs_could_be_is_refused():
    source = np.array([[0, 0, 0], [10, 0, 0], [5, 3, 0], [5, 0, 3.0]])
    target = source.copy()
    target[3] = [5, 3 * np.sin(0.5), 3 * np.cos(0.5)]  # turned about the first two
    with pytest.raises(InputError, match=r"do not fit one pose: pair 3 or pair 4 .* too few"):
        fit_picks(as_picks((source, target)))


def test_five_picks_with_a_blunder_settle_a_blank_tube(scanned, rng):
    case = scanned("blank")
    picked = case.source[rng.integers(len(case.source), size=5)]
    same = se3.apply(case.truth, picked) + rng.normal(0, 0.01, (5, 3))
    same[3] += 1.5 * case.axis
    result = case.align(point_pairs=(picked, same))
    case.check(result, length=0.03)
    assert result.pairs_left_out == (4,) and result.reason_codes[-1] is Reason.PAIR_LEFT_OUT
    assert result.reasons[-1].startswith("point pair 4 is 1.")
