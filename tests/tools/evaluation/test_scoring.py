import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data.datasets.site import Limits
from pointlk.tools.evaluation.scoring import PoseError, Trial, summarise


def test_a_turn_about_a_far_centre_shows_only_at_the_origin():
    centre, pose = np.array([345.0, 0, 0]), np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", 0.01, degrees=True).as_matrix()
    pose[:3, 3] = centre - pose[:3, :3] @ centre
    error = PoseError.between(pose, np.eye(4), centre)
    assert error.rotation_mdeg == pytest.approx(10)
    assert error.centre_mm == pytest.approx(0, abs=1e-6)
    assert error.origin_mm == pytest.approx(60.21, abs=0.01)


def test_errors_are_in_millimetres_whatever_the_unit():
    pose = np.eye(4)
    pose[2, 3] = 1
    assert PoseError.between(pose, np.eye(4), np.ones(3), 0.3048) == PoseError(0, 304.8, 304.8)


def test_only_accepted_close_and_solvable_pairs_are_right():
    def trial(status, *error, solvable=True):
        return Trial(status, (), Limits(1, 0.3), solvable, np.eye(4), PoseError(*error), 2.0)

    trials = [
        trial("aligned", 10, 1, 60),
        trial("aligned", 50, 3, 300),
        trial("aligned", 400, 5, 2400),
        trial("aligned", 20, 200, 200),
        trial("aligned", 20, 301, 301),
        trial("aligned", 1001, 1, 1),
        trial("aligned", 1, 1, 1, solvable=False),
        trial("ambiguous", 1, 1, 1),
        trial("failed", 9000, 9000, 9000),
        Trial("error", ("truncated",), Limits()),
    ]
    assert summarise(trials) == {
        "recall": 0.4,
        "recall_500mdeg_100mm": 0.3,
        "recall_100mdeg_100mm": 0.2,
        "recall_100mdeg_100mm_at_origin": 0.1,
        "count": 10,
        "right": 4,
        "wrong_and_accepted": 2,
        "within_limits": 6,
        "median_centre_mm_of_all": 3,
        "ambiguous": 1,
        "failed": 1,
        "errors": 1,
        "unsolvable": 1,
        "median_rotation_mdeg": 35,
        "median_centre_mm": 4,
        "median_origin_mm": 250,
        "right_matches": None,
        "median_seconds": 2,
    }
