"""The method for objects: small clouds that LK compares whole, as in the PointNetLK paper."""

from dataclasses import replace

from .pipeline import break_tie, from_search, from_start, from_weak_direction, judge
from .preprocess.pair import Pair
from .search.weak_direction import may_have_slipped
from .stages import Stages
from .verify import tiebreak
from .verify.prior import Prior
from .verify.ranking import by_cost
from .verify.verdict import Verdict


def register_objects(pair: Pair, prior: Prior, stages: Stages) -> Verdict:
    """LK on the whole clouds leads. Most objects are symmetric, so every up axis is tried."""
    pair = replace(pair, config=pair.config.for_objects())
    start = pair.centroids_matched if prior.pose is None else prior.pose
    started = from_start(pair, start, stages)
    ranked = by_cost(pair, started)
    for found in stages.search(pair):
        ranked = from_search(pair, found, ranked, stages)
        if may_have_slipped(pair, ranked, found):
            ranked = from_weak_direction(pair, ranked, stages)
    verdict = judge(pair, ranked, stages)
    if verdict.status == "ambiguous" and (prior.rules_out or prior.pose is not None):
        verdict = break_tie(pair, verdict, ranked, started, prior, stages)
    elif verdict.status != "aligned":
        verdict = tiebreak.by_least_turn(pair, verdict, ranked, stages.finish)
    return stages.final_check(pair, verdict)
