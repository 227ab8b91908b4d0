"""Something large that has moved by centimetres between two visits, so that ICP would follow it."""

import numpy as np
import pytest

from pointlk.data.simulation import simulate_pair, visits
from pointlk.registration.icp.majority import Dispute


@pytest.fixture
def crept(case, monkeypatch):
    def visit(kind, change, metres, seed, **options):
        monkeypatch.setattr(visits, "ROUND", (metres, metres))
        monkeypatch.setattr(visits, "MOST_ROUNDS", 1)
        if change.startswith("plant"):
            draw, places = visits._clear_of, []

            def a_little_further(*arguments):
                places.append(draw(*arguments))
                return places[0] + metres * (len(places) - 1)

            monkeypatch.setattr(visits, "_clear_of", a_little_further)
        target, source = simulate_pair(kind, seed, [change], step=0.4, errors=True, **options)
        return case(source.points, target.points, source.pose_in(target))

    return visit


@pytest.mark.parametrize(
    ("kind", "change", "metres", "seed", "spacing"),
    [
        ("drift", "face:bulkhead", 0.04, 30039, None),
        ("cabinets", "face:bulkhead", 0.02, 30032, None),
        ("sprayed", "plant:gantry", 0.15, 30050, 3.9492119042722558),
    ],
)
def test_the_rest_of_the_tunnel_outvotes_it(crept, kind, change, metres, seed, spacing):
    pair = crept(kind, change, metres, seed, spacing=spacing)
    pair.check(pair.align(), length=max(0.005, metres / 10))


def test_landmarks_do_not_vouch_for_a_pose_that_a_gantry_alone_holds(crept):
    """The cabinets' fronts fit as well 250 mm along, and the pose was accepted there."""
    pair = crept("cabinets", "plant:gantry", 0.25, 30084, spacing=3.249789702281232)
    result = pair.align()
    assert result.status != "aligned" or pair.errors(result.transform)[1] < 0.005


def test_a_gantry_does_not_outvote_the_ground_that_holds_the_pose(crept):
    """Here the firmest stretch is still ground, and the fit without it follows the gantry."""
    pair = crept("drift", "plant:gantry", 0.02, 30063, spacing=3.42)
    pair.check(pair.align(), length=0.005)


def test_it_is_not_taken_for_a_difference_in_scale(crept):
    pair = crept("drift", "face:bulkhead", 0.06, 30023)
    pair.check(pair.align(), length=0.005)


def test_a_close_vote_widens_the_bound(crept):
    pair = crept("niches", "face:bulkhead", 0.02, 30027)
    result = pair.align()
    assert 1000 * pair.errors(result.transform)[1] < result.uncertainty.position_mm < 40


def test_a_disputes_error_falls_from_a_toss_up_to_nothing():
    errors = [Dispute(np.eye(6)[3], -0.1, lead).error for lead in (0, -1, 1, 6)]
    assert errors[0] == pytest.approx(0.1 / 2**0.5)
    assert errors[0] > errors[1] == errors[2] > 100 * errors[3]
