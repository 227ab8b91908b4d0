"""ICP as a stage: hypotheses in, refined hypotheses out."""

from dataclasses import replace

import numpy as np

from ..config import Schedule
from ..geometry import se3
from ..geometry.threads import in_parallel
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair
from .loop import NARROW, coarse_icp, fine_icp
from .majority import find_dispute
from .plane_pairs import PlanePairs
from .stable_ground import step_to_stable_ground

Fit = tuple[np.ndarray, PlanePairs]  # a (4, 4) pose, and the plane pairs there


def refine(pair: Pair, hypotheses: Hypotheses, schedule: Schedule) -> Hypotheses:
    """Coarse ICP takes all the poses as one batch. With fine ICP, each has a thread of its own."""
    if not hypotheses:
        return hypotheses
    if schedule.planes:
        refined = in_parallel(lambda each: _refined(pair, each, schedule), hypotheses.items)
        return Hypotheses.of(refined)
    poses = coarse_icp(
        pair, hypotheses.poses, pair.source.samples(schedule.samples), schedule.distances_voxels
    )
    return hypotheses.moved("refine", poses)


def planes_to_fit(pair: Pair, schedule: Schedule) -> int:
    """A small scan has too few points for the largest schedule."""
    available = max(len(pair.source.fine.points) // 4, pair.config.icp.finalist.planes)
    return min(schedule.planes, available)


def _refined(pair: Pair, hypothesis: Hypothesis, schedule: Schedule) -> Hypothesis:
    pose, held, config = hypothesis.pose, hypothesis.held, pair.config
    count, rounds = planes_to_fit(pair, schedule), config.icp.winner.max_rounds
    free = replace(pair, levelled=False)
    solved = pair if se3.is_level(pose) else free
    if distances := schedule.distances_voxels:
        pose = coarse_icp(
            solved, pose[None], pair.source.samples(schedule.samples), distances, held
        )[0]
    fit = fine_icp(solved, pose, count, schedule.max_rounds, held)
    if solved.levelled and not schedule.final:
        # No scanner is quite level, and a pose must not be ranked lower for that. So levelled
        # scans are compared with a tilt where that fits better. It is taken out at the end.
        fit = _better(fit, fine_icp(free, fit[0], count, rounds))
    if schedule.final and fit[1].touching and fit[1].offset_share > config.change.min_stable_share:
        step = step_to_stable_ground(solved, fit[1], held)
        fit = fine_icp(solved, step @ fit[0], count, rounds, held, NARROW)
    dispute = None
    if schedule.final and fit[1].touching and held is None and not pair.stable:
        dispute = find_dispute(solved, *fit, count)
    if dispute and dispute.lead > 1:  # a whole place, as the first fit has more points
        start = se3.exp(dispute.distance * dispute.direction) @ fit[0]
        fit = fine_icp(solved, start, count, rounds, dispute.direction[:, None], NARROW)
    return replace(hypothesis.moved("refine", fit[0]), planes=fit[1], dispute=dispute)


def _better(fit: Fit, other: Fit) -> Fit:
    """The other one only if its residuals are clearly smaller."""
    limit = fit[1].config.icp.max_retry_residual_ratio * fit[1].normalised_residual
    return other if other[1].normalised_residual < limit else fit
