"""What a pose must still pass once it has won, by whether ICP has refined it or not."""

from dataclasses import replace

import numpy as np

from ..geometry import se3
from ..hypotheses import Hypotheses
from ..icp.loop import fine_icp
from ..preprocess.pair import Pair
from ..reasons import Reason
from .evidence import verify
from .verdict import Verdict


def require_converged(pair: Pair, verdict: Verdict) -> Verdict:
    """An unrefined pose can fit well enough by every test and still be a little off."""
    best, config = verdict.best, pair.config
    if verdict.status != "aligned" or (degeneracy := best.evidence.degeneracy) is None:
        return verdict
    planes, rounds = config.icp.finalist.planes, config.icp.winner.max_rounds
    refined, _ = fine_icp(pair, best.pose, planes, rounds, degeneracy.degenerate)
    shift = pair.apart(best.pose[None], refined[None]).item()
    if shift < config.verdict.max_unrefined_shift_voxels * pair.voxel:
        return verdict
    return Verdict.of(best, "failed", Reason.NOT_CONVERGED, 1000 * pair.unit * shift)


def require_level(pair: Pair, verdict: Verdict) -> Verdict:
    """For levelled scans, takes out the tilt that was allowed while poses were compared."""
    best = verdict.best
    if not pair.levelled or se3.is_level(best.pose):
        return verdict
    if (degrees := np.degrees(se3.tilt(best.pose))) > pair.config.verdict.max_tilt_degrees:
        verdict = Verdict.of(best, "failed", Reason.NOT_LEVEL, degrees)
    planes = best.evidence.planes
    points = planes.points if planes.touching else pair.target.surface.points
    moving = se3.apply(np.linalg.inv(best.pose), points)
    level = best.moved("refine", se3.kabsch(moving, points, np.ones(len(points)), levelled=True))
    return replace(verdict, best=verify(pair, Hypotheses((level,)), pair.config.icp.finalist).best)
