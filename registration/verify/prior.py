"""What the user knows about the pose. It settles what the data cannot, and nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from ...data import InputError, as_rigid
from ..geometry import se3
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair


@dataclass(frozen=True)
class Prior:
    """In the scans' local coordinates and the files' unit."""

    pair: Pair
    pose: np.ndarray | None = None  # (4, 4)
    distance: float | None = None  # between the stations
    tolerance: float = 0.0  # of that distance

    @classmethod
    def of(cls, pair: Pair, pose: np.ndarray | None, metres: float | None) -> "Prior":
        """From a (4, 4) pose between the files, and a distance."""
        local = None if pose is None else pair.to_local(as_rigid(pose, at=pair.source.origin))
        if metres is None:
            return cls(pair, local)
        if not 0 <= metres < np.inf:
            raise InputError("the distance between the stations must be a number, 0 or more")
        if not pair.oriented:
            raise InputError("a distance needs two fixed stations; these scans do not show them")
        config, distance = pair.config.prior, metres / pair.unit
        if local is not None:  # the pose says which way, and the distance how far
            baseline = _baselines(pair, local)
            stretch = distance / (np.linalg.norm(baseline) + 1e-30) - 1
            local = se3.translation(stretch * baseline) @ local
        tolerance = max(
            config.distance_tolerance_share * metres, config.min_distance_tolerance_metres
        )
        return cls(pair, local, distance, tolerance / pair.unit)

    @property
    def given(self) -> bool:
        return self.pose is not None or self.distance is not None

    def allows(self, poses: np.ndarray) -> np.ndarray:
        """Whether (..., 4, 4) poses put the stations about the given distance apart."""
        assert self.distance is not None
        distances = np.linalg.norm(_baselines(self.pair, poses), axis=-1)
        return np.abs(distances - self.distance) < self.tolerance

    def allowed(self, hypotheses: Hypotheses) -> Hypotheses:
        """Those that it `allows`, and that may be the result."""
        return hypotheses.where(lambda each: not each.rival_only and self.allows(each.pose))

    def imposed_on(self, hypothesis: Hypothesis, twists: np.ndarray) -> Hypothesis:
        """Moved along (6, H) twists to where the given pose has it, and held there."""
        assert self.pose is not None
        pose, points = (
            hypothesis.pose,
            self.pair.source.surface.points[self.pair.source.samples(200)],
        )
        for _ in range(3):
            moved = se3.apply(pose, points)
            motions = np.stack([np.cross(twist[:3], moved) + twist[3:] for twist in twists.T], -1)
            misses = se3.apply(self.pose, points) - moved
            amounts = np.linalg.lstsq(motions.reshape(misses.size, -1), misses.ravel())[0]
            pose = se3.exp(twists @ amounts) @ pose
        return replace(hypothesis.moved("slide", pose), held=twists)


def _baselines(pair: Pair, poses: np.ndarray) -> np.ndarray:
    """(..., 3) from the target's sensor to the source's."""
    sensors = pair.sensors_at(poses)
    return sensors[..., 0, :] - sensors[..., 1, :]
