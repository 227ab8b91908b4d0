"""Running methods over the pairs of some sites, with one pair's scans in memory at a time."""

import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ... import registration
from ...backbones import DEFAULT_MODEL, Model
from ...data import Cloud, InputError, common_unit
from ...data.datasets.site import Limits, PosedPair, Site
from ...data.formats import open_stream
from ...registration import STAGES, Result, as_cloud, as_model, as_stages
from .coloured_icp import PeerResult, coloured_icp, load_open3d
from .copies import rotated_copy
from .matches import prepared, right_matches
from .pose_check import PoseCheck, check_pose
from .scoring import PoseError, Trial
from .starts import StartError

WARM_UP_POINTS = 20_000


@dataclass(frozen=True)
class Method:
    model: str = DEFAULT_MODEL
    stages: tuple[str, ...] = STAGES
    intensity: bool = True

    def __str__(self) -> str:
        name = f"{self.model} {','.join(self.stages) or 'none'}"
        return name if self.intensity else f"{name} no-intensity"

    def sees(self, *clouds: Cloud) -> list[Cloud]:
        return [cloud if self.intensity else replace(cloud, intensity=None) for cloud in clouds]


COLOURED_ICP = Method("open3d-coloured-icp", ("refine",))
Models = dict[Method, Model]  # of pointlk's own methods


@dataclass(frozen=True)
class ScoredPair:
    site: Site
    pair: PosedPair
    check: PoseCheck
    trials: dict[Method, Trial]

    @property
    def name(self) -> str:
        return f"{self.pair.source.name} > {self.pair.target.name}"

    @property
    def overlap(self) -> float | None:
        return self.check.overlap if self.pair.overlap is None else self.pair.overlap


def evaluate(
    sites: Sequence[Site],
    methods: Sequence[Method] = (Method(),),
    progress: Callable[[str, float], None] = lambda text, done: None,
    on_pair: Callable[[ScoredPair, Cloud, Cloud], None] | None = None,
    copies: bool = False,
    matches: bool = False,
    start: StartError | None = None,
    **options: Any,
) -> list[ScoredPair]:
    """Score each method on each pair, and check the true poses. `options` go to `align`.

    A pair that cannot be read or aligned gets the status "error", and the others go on.
    `on_pair` sees each of those while its scans are in memory. With `copies`, each source is a
    rotated copy; see `with_copies`. `matches` also measures each model's descriptor. With
    `start`, all methods begin at one rough pose for each pair; `COLOURED_ICP` must.
    """
    work = [(site, pair) for site in sites for pair in site.pairs]
    _check_scans([pair for _, pair in work], options.get("units"))
    if COLOURED_ICP in methods:
        if start is None:
            raise InputError("coloured ICP needs a start: give --start-metres or --start-degrees")
        load_open3d()
    own = [method for method in methods if method != COLOURED_ICP]
    models = _load_models(own, matches, options.get("device"))
    clouds: dict[Path, Cloud] = {}
    scored, warm = [], False
    for index, (site, pair) in enumerate(work):
        progress(f"{site.name}: {pair.source.name} > {pair.target.name}", index / len(work))
        try:
            _hold_only(clouds, pair)
            source, target = clouds[pair.source], clouds[pair.target]
            if copies:
                pair, source = rotated_copy(pair, source, seed=index)
            if not warm:
                _warm_up(source, target, models, options)
                warm = True
            result = _score(site, pair, source, target, methods, models, options, start, index)
            scored.append(_with_matches(result, source, target, models) if matches else result)
        except InputError as error:
            refused = Trial("error", (str(error),), site.limits, pair.solvable)
            check = PoseCheck("unchecked", reason=str(error))
            scored.append(ScoredPair(site, pair, check, dict.fromkeys(methods, refused)))
            continue
        if on_pair:
            on_pair(scored[-1], source, target)
        del source, target  # before the next pair is read
    if all(each.check.verdict == "unchecked" for each in scored):
        raise InputError(scored[0].check.reason)
    return scored


def _check_scans(pairs: list[PosedPair], units: str | None) -> None:
    """Whatever can be refused without reading any points."""
    if not pairs:
        raise InputError("there are no pairs to evaluate")
    for path in dict.fromkeys(path for pair in pairs for path in (pair.source, pair.target)):
        open_stream(path)
    nothing = Cloud(np.empty((0, 3)))
    common_unit(nothing, nothing, units)


def _load_models(methods: Sequence[Method], matches: bool, device: str | None) -> Models:
    """Once for the whole run, so that no trial's time includes it."""
    loaded = {name: as_model(name, device) for name in dict.fromkeys(m.model for m in methods)}
    for method in methods:
        as_stages(method.stages, loaded[method.model])
        if matches and loaded[method.model].describer is None:
            raise InputError(f"{method.model}: has no patch descriptor, so it makes no matches")
    return {method: loaded[method.model] for method in methods}


def _hold_only(clouds: dict[Path, Cloud], pair: PosedPair) -> None:
    """Lets go before it reads, and keeps a scan that the last pair had too."""
    wanted = pair.source, pair.target
    for path in clouds.keys() - wanted:
        del clouds[path]
    for path in wanted:
        if path not in clouds:
            clouds[path] = as_cloud(path, "scan")


def _warm_up(source: Cloud, target: Cloud, models: Models, options: dict) -> None:
    """Loads the kernels, so that the first method does not look slower than the others.

    A thinned pair is hard, and so calls the most. Once is enough; a scan with itself is quick.
    """
    thinned = [
        cloud.take(np.arange(0, len(cloud.points), len(cloud.points) // WARM_UP_POINTS + 1))
        for cloud in (source, target)
    ]
    for method in sorted(models, key=lambda method: (-len(method.stages), -method.intensity)):
        registration.align(
            *method.sees(*thinned), model=models[method], stages=method.stages, **options
        )
        thinned[0] = thinned[1]


def _score(
    site: Site,
    pair: PosedPair,
    source: Cloud,
    target: Cloud,
    methods: Sequence[Method],
    models: Models,
    options: dict,
    start: StartError | None,
    seed: int,
) -> ScoredPair:
    align = partial(registration.align, **options)
    centre, unit = np.mean(source.points, 0), common_unit(source, target, options.get("units"))
    truth, levelled = pair.target_from_source, options.get("levelled", False)
    given: dict = {"init": start.rough_pose(truth, centre, unit, levelled, seed)} if start else {}
    trials, check = {}, None
    for method in methods:
        began = time.perf_counter()
        result: Result | PeerResult = (
            coloured_icp(source, target, given["init"], unit)
            if method == COLOURED_ICP
            else align(
                *method.sees(source, target), model=models[method], stages=method.stages, **given
            )
        )
        seconds = time.perf_counter() - began
        error = PoseError.between(result.transform, truth, centre, unit)
        trials[method] = Trial(
            result.status,
            result.reasons,
            site.limits,
            pair.solvable,
            result.transform,
            error,
            seconds,
        )
        if isinstance(result, Result) and trials[method].is_right():  # verified, so it confirms
            check = check or PoseCheck("fits", result.overlap.source)
    # A user's tight limits test the method. They are no reason to doubt the truth.
    lenient = Limits(*np.maximum(astuple(site.limits), astuple(Limits())).tolist())
    assess = partial(align, source, target, levelled=False)
    check = check or check_pose(assess, truth, centre, lenient)
    return ScoredPair(site, pair, check, trials)


def _with_matches(scored: ScoredPair, source: Cloud, target: Cloud, models: Models) -> ScoredPair:
    trials = dict(scored.trials)
    for method, model in models.items():
        pair = prepared(*method.sees(source, target))
        share = right_matches(model, pair, pair.to_local(scored.pair.target_from_source))
        trials[method] = replace(trials[method], right_matches=share)
    return replace(scored, trials=trials)
