"""What the scans say of one pose."""

from dataclasses import dataclass, replace

import numpy as np

from ..config import RankingConfig, Schedule
from ..geometry import se3
from ..geometry.threads import in_parallel
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.plane_pairs import PlanePairs, find_plane_pairs
from ..icp.refine import planes_to_fit
from ..preprocess.pair import Pair
from .degeneracy import Degeneracy
from .free_space import check_free_space


@dataclass(frozen=True, eq=False)
class Evidence:
    planes: PlanePairs
    degeneracy: Degeneracy | None  # None where the scans barely touch
    overlap: tuple[float, float]  # the shares of the source's surface and of the target's
    confirmed: float  # the larger of the two shares of samples that lie on the other scan
    violation_ratio: float
    cost: float
    confirmed_along_weakest: float  # the share of all samples that face that way and agree...
    violated_along_weakest: float  # ...and that lie in free space

    @property
    def normalised_residual(self) -> float:
        return self.planes.normalised_residual

    @property
    def disputed(self) -> bool:
        """Whether what faces along the weakest direction speaks largely against the pose."""
        return self.violated_along_weakest > 0.5 * self.confirmed_along_weakest + 0.004


def cost(violation_ratio: float, normalised_residual: float, config: RankingConfig) -> float:
    """What ranks poses. Not the overlap: in a tunnel, the largest puts both sensors on one spot."""
    residual = max(normalised_residual, config.min_normalised_residual)
    return (violation_ratio + config.chance_violation_ratio) * residual


def verify(pair: Pair, hypotheses: Hypotheses, schedule: Schedule) -> Hypotheses:
    """Each with its evidence, from ICP's last plane pairs or else as many as `schedule` has."""

    def verified(hypothesis: Hypothesis) -> Hypothesis:
        pose, planes = hypothesis.pose, hypothesis.planes
        if planes is None:
            planes = find_plane_pairs(pair, pose, planes_to_fit(pair, schedule))
        return replace(hypothesis, planes=None, verified=_evidence(pair, pose, planes))

    return Hypotheses.of(in_parallel(verified, hypotheses.items))


def _evidence(pair: Pair, pose: np.ndarray, planes: PlanePairs) -> Evidence:
    config = pair.config
    samples = min(config.free_space.samples, max(len(pair.source.flat), len(pair.target.flat)))
    free_space = check_free_space(pair, pose[None], samples)
    ratio = float(free_space.violation_ratio[0])
    degeneracy, total, along_weakest = None, np.inf, (0.0, 0.0)
    if planes.touching:
        degeneracy = Degeneracy.of(planes, pair.levelled)
        total = cost(ratio, planes.normalised_residual, config.ranking)
        _, axis = se3.screw(degeneracy.weakest, planes.centre)
        along_weakest = free_space.facing(axis, config.free_space.min_facing_cosine)
    source_share, target_share = free_space.overlap[:, 0].tolist()
    confirmed = float(free_space.confirmed.max())
    return Evidence(
        planes, degeneracy, (source_share, target_share), confirmed, ratio, total, *along_weakest
    )
