"""What the scans say of one pose."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..config import RankingConfig, Schedule
from ..geometry.stretches import long_axis
from ..geometry.threads import in_parallel
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.plane_pairs import PlanePairs, find_plane_pairs
from ..icp.refine import planes_to_fit
from ..preprocess.pair import Pair
from .degeneracy import Degeneracy
from .free_space import check_free_space
from .relief import Relief


@dataclass(frozen=True, eq=False)
class Evidence:
    planes: PlanePairs
    degeneracy: Degeneracy | None  # None where the scans barely touch
    overlap: tuple[float, float]  # the shares of the source's surface and of the target's
    confirmed: np.ndarray  # (2, N) which of each scan's samples lie on the other's surface...
    violated: np.ndarray  # (2, N) ...and which in its free space
    whole_violation_ratio: float
    violation_ratio: float  # without a stretch that has changed
    cost: float
    everywhere: PlanePairs  # `planes`, unless those are of the named stable ground alone

    @property
    def normalised_residual(self) -> float:
        return self.planes.normalised_residual

    @cached_property
    def confirmed_share(self) -> float:
        """Of the samples of the scan that has more of them on the other's surface."""
        return float(self.confirmed.mean(1).max())

    @property
    def distinctive(self) -> bool:
        return self.degeneracy is not None and self.degeneracy.distinctive

    @property
    def firmly_held(self) -> bool:
        """By distinctive relief, in more than one stretch."""
        found = self.degeneracy
        return found is not None and found.distinctive and not found.rests_on_one_stretch

    @property
    def relief_agrees(self) -> bool:
        """Whether the two scans' slopes correlate, in every direction of motion."""
        least = self.planes.config.verdict.min_relief_correlation
        return self.degeneracy is not None and self.degeneracy.least_correlation >= least

    @property
    def bare_walls(self) -> bool:
        """Whether most of the overlap runs exactly along one direction, as a lining does."""
        normals = self.planes.normals
        walls = normals[np.abs(normals @ long_axis(self.planes.points)) < 0.5]
        axis = np.linalg.eigh(walls.T @ walls).eigenvectors[:, 0]  # truer than the long axis
        bare = np.abs(walls @ axis) < self.planes.config.change.max_bare_slope
        return bool(2 * bare.sum() > len(walls))

    @cached_property
    def relief(self) -> Relief:
        return Relief.of(self.everywhere)

    @property
    def ground(self) -> tuple[float, float, float]:
        """The shares of the overlap that are stable, that have moved, and that differ."""
        return self.relief.shares(self.planes.config.change)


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
        evidence = _evidence(pair, hypothesis, planes)
        return replace(hypothesis, planes=None, verified=evidence)

    return Hypotheses.of(in_parallel(verified, hypotheses.items))


def _evidence(pair: Pair, hypothesis: Hypothesis, planes: PlanePairs) -> Evidence:
    config, pose, settled = pair.config, hypothesis.pose, hypothesis.settled
    samples = min(config.free_space.samples, max(len(pair.source.flat), len(pair.target.flat)))
    degeneracy = Degeneracy.of(planes, pair.levelled, settled) if planes.touching else None
    # Where the votes and the relief both say that the surfaces are the same, gaps are the sensors'.
    same = hypothesis.clear_winner and degeneracy is not None and degeneracy.distinctive
    distortion = float(np.median(np.abs(planes.residuals))) if same else 0.0
    checked = check_free_space(pair, pose[None], samples, distortion)
    # Where all else agrees to within the noise, one stretch may have changed between the scans.
    agrees = planes.normalised_residual < config.verdict.max_noise_residual
    whole = float(checked.violation_ratio[0])
    ratio = float(checked.ratio_if_changed[0]) if agrees else whole
    total = cost(ratio, planes.normalised_residual, config.ranking) if degeneracy else np.inf
    everywhere = planes
    if pair.stable:
        everywhere = find_plane_pairs(
            replace(pair, stable=None), pose, config.icp.close_rival.planes
        )
    source_share, target_share = checked.overlap[:, 0].tolist()
    confirmed, violated = checked.confirmed[:, 0], checked.violated[:, 0]
    return Evidence(
        planes,
        degeneracy,
        (source_share, target_share),
        confirmed,
        violated,
        whole,
        ratio,
        total,
        everywhere,
    )
