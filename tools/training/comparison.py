"""A trained model against its start: which parts to keep, and whether the whole is better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ...backbones import Model
from ...registration import STAGES, align_prepared
from ...registration.preprocess import Pair
from ..evaluation import copies
from ..evaluation.matches import right_matches
from ..evaluation.scoring import PoseError, Trial
from .budget import Budget
from .data.field_sites import FieldSite, Progress
from .data.scan_pairs import ScanPair
from .gains import Gain, Ground, measure_gain
from .plan import Plan

MOST_PAIRS = 24
MEASURING = 0.5  # of the time, for the parts; aligning gets the rest
MOST_FORGOTTEN = 0.1  # of a part's score on other ground
MOST_LOST = 0.1  # of the pairs: one at the verdict's edge goes either way with any new weights
BLENDS = 1.0, 0.5, 0.25, 0.125  # how far from the starting weights to the trained ones
NETWORKS = {
    "patches": "describer",
    "lk": "features",
    "reflectance-patches": "reflectance.describer",
    "reflectance-lk": "reflectance.features",
}

HeldOut = Sequence[tuple[FieldSite, ScanPair]]


@dataclass(frozen=True)
class Score:
    """By the product's own search and verdict."""

    pairs: int
    right: int
    wrong: int  # and accepted
    right_matches: float | None  # None where no search ran


@dataclass(frozen=True)
class PartGains:
    blend: float
    held_out: Gain | None
    other_ground: Gain | None

    @property
    def forgot(self) -> bool:
        return _forgot(self.other_ground)

    @property
    def kept(self) -> bool:
        gain = self.held_out
        return bool(gain and gain.after > gain.before and not self.forgot)

    @property
    def is_better(self) -> bool:
        return bool(self.kept and self.held_out and self.held_out.is_clear)


@dataclass(frozen=True)
class Comparison:
    gains: dict[str, PartGains]  # by trained part
    before: Score
    after: Score  # of the start with the parts that were kept

    @property
    def aligns_worse(self) -> bool:
        lost = self.before.right - self.after.right
        return lost > MOST_LOST * self.before.pairs or self.after.wrong > self.before.wrong

    @property
    def improved(self) -> bool:
        return any(part.is_better for part in self.gains.values()) and not self.aligns_worse


def compare(
    plan: Plan,
    trained: Model,
    held_out: HeldOut,
    other_ground: Ground,
    budget: Budget,
    progress: Progress,
) -> tuple[Model, Comparison]:
    """The start with those trained parts that are worth keeping, and the evidence."""
    held_out, measuring, gains = held_out[:MOST_PAIRS], budget.share(MEASURING), {}
    own = [(site.name, pair) for site, pair in held_out]
    for done, part in enumerate(plan.parts):
        progress("measuring the gains", done / len(plan.parts))
        allowed = measuring.share(1 / (len(plan.parts) - done))
        gains[part] = _without_forgetting(plan, trained, part, own, other_ground, allowed)
    tuned = blended(plan, trained, {part: each.blend for part, each in gains.items() if each.kept})
    stages = copies.STAGES if plan.on_copies else STAGES
    before = score(plan.start, held_out, stages, budget.share(0.5), progress)
    after = score(tuned, held_out[: before.pairs], stages, Budget(), progress)
    return tuned, Comparison(gains, before, after)


def blended(plan: Plan, trained: Model, blends: dict[str, float]) -> Model:
    """The start, with each named part moved that share of the way to its trained weights."""
    model = plan.model_for(list(blends))
    for part, blend in blends.items():
        ours, theirs = (each.get_submodule(NETWORKS[part]) for each in (model, trained))
        goals = theirs.state_dict()
        for name, weights in ours.state_dict().items():
            if weights.is_floating_point():
                weights.lerp_(goals[name], blend)
    return model


def _without_forgetting(
    plan: Plan, trained: Model, part: str, own: Ground, other_ground: Ground, budget: Budget
) -> PartGains:
    """Draws a part back towards its start until it does nearly as well on other ground.

    The held-out pairs have no say in that, and are measured once.
    """
    start = plan.model_for([])
    renewed = part == "lk" and trained.architecture.features != start.architecture.features
    for blend in BLENDS[:1] if renewed else BLENDS:
        models = start, blended(plan, trained, {part: blend})
        elsewhere = measure_gain(part, models, other_ground, budget.share(0.4))
        if not _forgot(elsewhere):
            break
    return PartGains(blend, measure_gain(part, models, own, budget, plan.on_copies), elsewhere)


def _forgot(gain: Gain | None) -> bool:
    """A loss that is large and beyond the noise. With no interval, a large one is enough."""
    if gain is None:
        return False
    noise = gain.margin if math.isfinite(gain.margin) else 0
    return gain.before - gain.after > max(MOST_FORGOTTEN * gain.before, noise)


def score(
    model: Model, held_out: HeldOut, stages: tuple[str, ...], budget: Budget, progress: Progress
) -> Score:
    """On as many of the first pairs as there is time for."""
    outcomes, matches = list[str](), []
    for site, each in budget.within(held_out):
        progress("aligning held-out pairs", len(outcomes) / len(held_out))
        pair = Pair(each.source, each.target)
        result = align_prepared(pair, model, site.unit, stages)
        found = pair.to_local(result.transform)
        error = PoseError.between(found, each.truth, each.source.centre, site.unit)
        outcomes.append(Trial(result.status, result.reasons, site.limits, error=error).outcome)
        if "search" in stages:
            matches.append(right_matches(model, pair, each.truth))
    right, wrong = outcomes.count("right"), outcomes.count("wrong")
    return Score(len(outcomes), right, wrong, fmean(matches) if matches else None)
