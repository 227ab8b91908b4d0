"""The method for objects: small clouds that LK compares whole, as in the PointNetLK paper."""

from dataclasses import replace

from .hypotheses import Hypotheses
from .object_guess import by_points
from .pipeline import break_tie, from_afar, from_search, from_weak_direction, judge
from .preprocess.pair import Pair
from .search.weak_direction import may_have_slipped
from .stages import Stages
from .verify import tiebreak
from .verify.prior import Prior
from .verify.ranking import by_cost
from .verify.verdict import Verdict


def register_objects(pair: Pair, prior: Prior, stages: Stages) -> Verdict:
    """LK on the whole clouds leads. Most objects are symmetric, so the whole search is made."""
    pair = replace(pair, config=pair.config.for_objects())
    start = pair.centroids_matched if prior.pose is None else prior.pose
    from_lk = stages.lk_from_afar(pair, Hypotheses.starting_at(start))
    started = from_afar(pair, from_lk, stages)
    ranked, rough = by_cost(pair, started), from_lk[:-1]  # the start may stand before LK's pose
    for found in stages.search(pair):
        rough += found
        ranked = from_search(pair, found, ranked, stages)
        if may_have_slipped(pair, ranked):
            ranked = from_weak_direction(pair, ranked, stages)
    verdict = judge(pair, ranked, stages)
    if verdict.status == "ambiguous" and (prior.rules_out or prior.pose is not None):
        verdict = break_tie(pair, verdict, ranked, started, prior, stages)
    elif stages.refines and not pair.stable:
        verdict = by_points(pair, verdict, from_lk.items[-1], rough + ranked[:1], stages)
    elif verdict.status != "aligned":
        verdict = tiebreak.by_least_turn(pair, verdict, ranked, stages.finish)
    return stages.final_check(pair, verdict)
