"""What the user knows about the pose. It settles what the data cannot, and nothing else."""

from dataclasses import dataclass

import numpy as np

from ...data import InputError, as_rigid
from ..geometry import se3
from ..preprocess.pair import Pair

DISTANCE_SLACK = 0.05  # as a share of the distance, and at least...
LEAST_SLACK = 0.5  # ...this many metres


@dataclass(frozen=True)
class Prior:
    """In the scans' local coordinates and the files' unit."""

    pair: Pair
    pose: np.ndarray | None = None  # (4, 4)
    distance: float | None = None  # between the stations
    slack: float = 0.0

    @classmethod
    def of(cls, pair: Pair, pose: np.ndarray | None, metres: float | None, unit: float) -> "Prior":
        """From a (4, 4) pose between the files, and a distance."""
        local = None if pose is None else pair.to_local(as_rigid(pose, at=pair.source.origin))
        if metres is None:
            return cls(pair, local)
        if not 0 <= metres < np.inf:
            raise InputError("the distance between the stations must be a number, 0 or more")
        if not pair.oriented:
            raise InputError("a distance needs two fixed stations; these scans do not show them")
        slack = max(DISTANCE_SLACK * metres, LEAST_SLACK)
        prior = cls(pair, None, metres / unit, slack / unit)
        if local is None:
            return prior
        baseline = prior._baselines(local)  # the pose says which way, the distance how far
        stretch = metres / unit / (np.linalg.norm(baseline) + 1e-30) - 1
        return cls(pair, se3.translation(stretch * baseline) @ local, prior.distance, prior.slack)

    def allows(self, poses: np.ndarray) -> np.ndarray:
        """(P,) whether each of (P, 4, 4) poses puts the stations about the right distance apart."""
        if self.distance is None:
            return np.ones(len(poses), bool)
        return np.abs(np.linalg.norm(self._baselines(poses), axis=1) - self.distance) < self.slack

    def restore(self, pose: np.ndarray, free: np.ndarray) -> np.ndarray:
        """The (4, 4) pose, taken along (6, H) `free` twists to where the prior has it."""
        assert self.pose is not None
        points = self.pair.source.surface.points[self.pair.source.samples(200)]
        for _ in range(3):
            moved = se3.apply(pose, points)
            motions = np.stack([np.cross(twist[:3], moved) + twist[3:] for twist in free.T], -1)
            misses = se3.apply(self.pose, points) - moved
            amounts = np.linalg.lstsq(motions.reshape(misses.size, -1), misses.ravel())[0]
            pose = se3.exp(free @ amounts) @ pose
        return pose

    def _baselines(self, poses: np.ndarray) -> np.ndarray:
        assert self.pair.source.sensor_origin is not None
        return (
            se3.apply(poses, self.pair.source.sensor_origin[None])[..., 0, :]
            - self.pair.target.sensor_origin
        )
