from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data.simulation import simulate
from pointlk.registration import align
from pointlk.registration.geometry import se3


class Case(NamedTuple):
    """Two clouds and the true pose between them."""

    source: np.ndarray
    target: np.ndarray
    truth: np.ndarray
    axis: np.ndarray | None = None  # along the tunnel, in the target's frame

    def align(self, **options):
        return align(self.source, self.target, **options)

    def errors(self, pose):
        """Degrees, and length at the source's middle."""
        middle = np.r_[np.median(self.source, axis=0), 1]
        turn = se3.angle(pose @ np.linalg.inv(self.truth))
        return np.degrees(turn), np.linalg.norm((pose - self.truth) @ middle)

    def check(self, result, degrees=0.05, length=0.02):
        assert result.status == "aligned", result.reasons
        turn, shift = self.errors(result.transform)
        assert turn < degrees
        assert shift < length

    def moved(self, source_by, target_by):
        return Case(
            se3.apply(source_by, self.source),
            se3.apply(target_by, self.target),
            target_by @ self.truth @ np.linalg.inv(source_by),
        )

    def slid(self, metres):
        return se3.translation(metres * self.axis) @ self.truth


@pytest.fixture(scope="session")
def case():
    return Case


@pytest.fixture(scope="session")
def scanned():
    @cache
    def scan(kind, seed=1, **options):
        target, source = simulate(kind, seed, **{"step": 0.5} | options)
        axis = target.site_from_scan[0, :3]
        return Case(source.points, target.points, source.pose_in(target), axis)

    return scan


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def random_pose(rng):
    def draw(reach=1.0):
        pose = se3.translation(rng.uniform(-reach, reach, 3))
        pose[:3, :3] = Rotation.random(None, rng).as_matrix()
        return pose

    return draw
