"""What the user knows about the pose. It settles what the data cannot, and nothing else."""

from dataclasses import dataclass, replace
from itertools import compress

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
    within: float | None = None  # of the truth, at the source's centre; None for a rough pose
    distance: float | None = None  # between the stations
    tolerance: float = 0.0  # of that distance

    @classmethod
    def of(
        cls, pair: Pair, pose: np.ndarray | None, metres: float | None, within: float | None = None
    ) -> "Prior":
        """From a (4, 4) pose between the files, a distance, and the pose's accuracy in metres."""
        local = None if pose is None else pair.to_local(as_rigid(pose, at=pair.source.origin))
        within = None if within is None or pose is None else within / pair.unit
        if metres is None:
            return cls(pair, local, within)
        if not 0 <= metres < np.inf:
            raise InputError("the distance between the stations must be a number, 0 or more")
        if not pair.oriented:
            raise InputError("a distance needs two fixed stations; these scans do not show them")
        config, distance = pair.config.prior, metres / pair.unit
        share, least = config.distance_tolerance_share, config.min_distance_tolerance_metres
        tolerance = max(share * metres, least) / pair.unit
        if local is not None and within is None:  # the pose says which way, the distance how far
            baseline = _baselines(pair, local)
            stretch = distance / (np.linalg.norm(baseline) + 1e-30) - 1
            local, within = se3.translation(stretch * baseline) @ local, tolerance
        return cls(pair, local, within, distance, tolerance)

    @property
    def rules_out(self) -> bool:
        """Whether it has an accuracy, and so can tell against a pose."""
        return self.within is not None or self.distance is not None

    def allows(self, poses: np.ndarray) -> np.ndarray:
        """(P,) whether each of (P, 4, 4) poses agrees with it."""
        pair, allowed = self.pair, np.ones(len(poses), bool)
        if self.distance is not None:
            distances = np.linalg.norm(_baselines(pair, poses), axis=-1)
            allowed &= np.abs(distances - self.distance) < self.tolerance
        if self.pose is not None and self.within is not None:
            errors = [se3.pose_error(each, self.pose, pair.source.centre) for each in poses]
            # A voxel more, for poses that ICP has yet to refine.
            limits = pair.config.prior.max_turn_degrees, self.within + pair.voxel
            allowed &= (np.reshape(errors, (-1, 2)) < limits).all(1)
        return allowed

    def allowed(self, hypotheses: Hypotheses) -> Hypotheses:
        return Hypotheses.of(compress(hypotheses, self.allows(hypotheses.poses)))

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
