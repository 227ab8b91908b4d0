"""A model's figures on held-out pairs, by the product's own search and verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ...backbones import Model
from ...registration import align_prepared
from ...registration.preprocess import Pair
from ..evaluation.matches import right_matches
from ..evaluation.scoring import PoseError, Trial
from .budget import Budget
from .data.field_sites import FieldSite, Progress
from .data.scan_pairs import ScanPair

MOST_PAIRS = 24


@dataclass(frozen=True)
class Score:
    pairs: int
    right: int
    wrong: int  # and accepted
    right_matches: float | None  # None where no search ran

    def is_worse_than(self, other: "Score") -> bool:
        fewer_matches = (self.right_matches or 0) < (other.right_matches or 0)
        return self.right < other.right or self.wrong > other.wrong or fewer_matches


def score(
    model: Model,
    held_out: Sequence[tuple[FieldSite, ScanPair]],
    stages: tuple[str, ...],
    budget: Budget,
    progress: Progress,
) -> Score:
    """On as many of the first pairs as there is time for.

    Scans remember what a `Model` object made of them, so its weights must not change afterwards.
    """
    outcomes, chosen = list[str](), held_out[:MOST_PAIRS]
    for site, each in chosen:
        progress("aligning held-out pairs", len(outcomes) / len(chosen))
        pair = Pair(each.source, each.target)
        result = align_prepared(pair, model, site.unit, stages)
        found = pair.to_local(result.transform)
        error = PoseError.between(found, each.truth, each.source.centre, site.unit)
        outcomes.append(Trial(result.status, result.reasons, site.limits, error=error).outcome)
        if budget.spent:
            break
    matches = mean_right_matches(model, chosen[: len(outcomes)]) if "search" in stages else None
    return Score(len(outcomes), outcomes.count("right"), outcomes.count("wrong"), matches)


def mean_right_matches(model: Model, held_out: Sequence[tuple[FieldSite, ScanPair]]) -> float:
    return fmean(
        right_matches(model, Pair(each.source, each.target), each.truth) for _, each in held_out
    )
