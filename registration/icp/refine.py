"""ICP as a stage: hypotheses in, refined hypotheses out."""

from dataclasses import replace

from ..config import Schedule
from ..geometry import se3
from ..geometry.threads import in_parallel
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair
from .loop import coarse_icp, fine_icp


def refine(pair: Pair, hypotheses: Hypotheses, schedule: Schedule) -> Hypotheses:
    """Coarse ICP takes all the poses as one batch. With fine ICP, each has a thread of its own."""
    if not hypotheses:
        return hypotheses
    if schedule.planes:
        refined = in_parallel(lambda each: _refined(pair, each, schedule), hypotheses.items)
        return Hypotheses.of(refined)
    poses = coarse_icp(pair, hypotheses.poses, schedule.samples, schedule.distances_voxels)
    return hypotheses.moved("refine", poses)


def planes_to_fit(pair: Pair, schedule: Schedule) -> int:
    """A small scan has too few points for the largest schedule."""
    available = max(len(pair.source.fine.points) // 4, pair.config.icp.finalist.planes)
    return min(schedule.planes, available)


def _refined(pair: Pair, hypothesis: Hypothesis, schedule: Schedule) -> Hypothesis:
    pose, held, config = hypothesis.pose, hypothesis.held, pair.config.icp
    # No scanner is quite level, and a pose must not be ranked lower for that. So levelled scans
    # are compared with a tilt where that fits clearly better, and it is taken out at the end.
    free = replace(pair, levelled=False)
    solved = pair if se3.is_level(pose) else free
    if schedule.distances_voxels:
        pose = coarse_icp(solved, pose[None], schedule.samples, schedule.distances_voxels, held)[0]
    count = planes_to_fit(pair, schedule)
    pose, planes = fine_icp(solved, pose, count, schedule.max_rounds, held)
    if solved.levelled and hypothesis.verified is None and held is None:
        tilted, closer = fine_icp(free, pose, count, config.winner.max_rounds)
        if (
            closer.normalised_residual
            < config.max_tilted_residual_ratio * planes.normalised_residual
        ):
            pose, planes = tilted, closer
    return replace(hypothesis.moved("refine", pose), planes=planes)
