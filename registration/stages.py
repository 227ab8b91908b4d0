"""The functions that the pipeline calls, picked by the stages that were asked for, and timed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..backbones import Model
from .config import Schedule
from .hypotheses import Hypotheses, Hypothesis
from .icp.refine import refine
from .lk.settle import lk_on_reflectance, settle
from .lk.stage import lk_from_afar, lk_from_nearby
from .preprocess.pair import Pair
from .search.global_search import search, search_mirrored, search_reflectance
from .search.weak_direction import Allows, along_weak_direction
from .stopwatch import Stopwatch
from .verify.evidence import verify
from .verify.final_checks import require_converged, require_level
from .verify.ranking import screen
from .verify.verdict import Verdict, fits

Search = Callable[[Pair], Iterator[Hypotheses]]
Stage = Callable[[Pair, Hypotheses], Hypotheses]
ScheduledStage = Callable[[Pair, Hypotheses, Schedule], Hypotheses]


@dataclass(frozen=True)
class Stages:
    """A stage that was left out finds nothing, or gives its hypotheses back as they were."""

    default_start: Callable[[Pair], np.ndarray | None]
    search: Search
    search_mirrored: Callable[[Pair], Hypotheses]
    search_reflectance: Search
    along_weak_direction: Callable[[Pair, Hypothesis, Allows], Hypotheses]
    lk_from_afar: Stage
    lk_from_nearby: Stage
    lk_on_reflectance: Stage
    settle: Callable[[Pair, Hypothesis], Hypothesis]
    icp: ScheduledStage
    verify: ScheduledStage
    final_check: Callable[[Pair, Verdict], Verdict]
    refines: bool = False  # whether ICP may move the result, and not only its rivals

    def screen(self, pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
        """Coarse ICP and a quick free-space check, for many poses."""
        return screen(pair, self.icp(pair, hypotheses, pair.config.icp.from_nearby))

    def examine(self, pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
        """Fine ICP and all the evidence, for a few."""
        pair, schedule = replace(pair, stable=None), pair.config.icp.finalist
        return self.verify(pair, self.icp(pair, hypotheses, schedule), schedule)

    def finish(self, pair: Pair, winner: Hypothesis) -> Hypothesis:
        """The same for one, on all the points, or on the ground that the user calls stable."""
        schedule = pair.config.icp.winner
        return self.verify(pair, self.icp(pair, Hypotheses((winner,)), schedule), schedule).best


def pick_stages(names: tuple[str, ...], model: Model, cells: int, clock: Stopwatch) -> Stages:
    stages = Stages(
        default_start=lambda pair: pair.centroids_matched,
        search=lambda pair: iter([Hypotheses()]),
        search_mirrored=lambda pair: Hypotheses(),
        search_reflectance=lambda pair: iter([Hypotheses()]),
        along_weak_direction=clock.timed("verify", partial(_weak_direction_within, 0.0)),
        lk_from_afar=_unchanged,
        lk_from_nearby=_unchanged,
        lk_on_reflectance=_unchanged,
        settle=lambda pair, winner: winner,
        icp=clock.timed("verify", _refine_rivals),
        verify=clock.timed("verify", verify),
        final_check=clock.timed("verify", require_converged),
    )
    if "search" in names:
        stages = replace(
            stages,
            default_start=lambda pair: None,
            search=partial(_timed_rounds, clock, partial(search, model)),
            search_reflectance=partial(_timed_rounds, clock, partial(search_reflectance, model)),
            search_mirrored=clock.timed("search", partial(search_mirrored, model)),
        )
    if "lk" in names:
        from_afar = clock.timed("lk", partial(lk_from_afar, model, cells))
        stages = replace(
            stages,
            lk_from_afar=partial(_beside_start, from_afar) if "refine" in names else from_afar,
            lk_from_nearby=clock.timed("lk", partial(lk_from_nearby, model, cells)),
            lk_on_reflectance=clock.timed("lk", partial(lk_on_reflectance, model)),
            settle=clock.timed("lk", partial(settle, model)),
        )
    if "refine" in names:
        share = np.inf if "search" in names else 1.0 if "lk" in names else 0.0
        stages = replace(
            stages,
            along_weak_direction=clock.timed("verify", partial(_weak_direction_within, share)),
            icp=clock.timed("refine", refine),
            final_check=clock.timed("verify", require_level),
            refines=True,
        )
    return stages


def _unchanged(pair: Pair, hypotheses: Hypotheses) -> Hypotheses:
    return hypotheses


def _timed_rounds(clock: Stopwatch, find: Search, pair: Pair) -> Iterator[Hypotheses]:
    rounds = find(pair)
    return iter(clock.timed("search", lambda: next(rounds, None)), None)


def _beside_start(lk: Stage, pair: Pair, starts: Hypotheses) -> Hypotheses:
    """LK may carry off a pose that was right, so both go on to ICP."""
    return starts + lk(pair, starts)


def _refine_rivals(pair: Pair, hypotheses: Hypotheses, schedule: Schedule) -> Hypotheses:
    """A rival that was not refined would seem not to fit, and a wrong pose could then pass."""
    rivals = refine(pair, hypotheses.where(lambda each: each.rival_only), schedule)
    return hypotheses.where(lambda each: not each.rival_only) + rivals


def _weak_direction_within(
    share: float, pair: Pair, start: Hypothesis, allows: Allows
) -> Hypotheses:
    """Poses further from the start than this share of LK's range can only be its rivals."""
    if not share and not fits(pair, start):
        return Hypotheses()
    found = along_weak_direction(pair, start, allows)
    limit = share * pair.config.lk.range_voxels * pair.voxel
    distances = pair.apart(found.poses, start.pose[None])[:, 0]
    return Hypotheses.of(
        replace(each, rival_only=bool(distance >= limit))
        for each, distance in zip(found, distances, strict=True)
    )
