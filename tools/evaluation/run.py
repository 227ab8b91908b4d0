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
from ...registration import STAGES, as_cloud, as_model, as_stages
from .copies import rotated_copy
from .matches import prepared, right_matches
from .pose_check import PoseCheck, check_pose
from .scoring import PoseError, Trial

WARM_UP_POINTS = 20_000


@dataclass(frozen=True)
class Method:
    model: str = DEFAULT_MODEL
    stages: tuple[str, ...] = STAGES

    def __str__(self) -> str:
        return f"{self.model} {','.join(self.stages) or 'none'}"


Models = dict[Method, Model]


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
    **options: Any,
) -> list[ScoredPair]:
    """Score each method on each pair, and check the true poses. `options` go to `align`.

    A pair that cannot be read or aligned gets the status "error", and the others go on.
    `on_pair` sees each of those while its scans are in memory. With `copies`, each source is a
    rotated copy; see `with_copies`. `matches` also measures each model's descriptor.
    """
    work = [(site, pair) for site in sites for pair in site.pairs]
    _check_scans([pair for _, pair in work], options.get("units"))
    models = _load_models(methods, matches, options.get("device"))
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
            result = _score(site, pair, source, target, models, options)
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
        replace(cloud, points=cloud.points[:: len(cloud.points) // WARM_UP_POINTS + 1].copy())
        for cloud in (source, target)
    ]
    for method in sorted(models, key=lambda method: -len(method.stages)):
        registration.align(*thinned, model=models[method], stages=method.stages, **options)
        thinned[0] = thinned[1]


def _score(
    site: Site, pair: PosedPair, source: Cloud, target: Cloud, models: Models, options: dict
) -> ScoredPair:
    align = partial(registration.align, source, target, **options)
    centre, unit = np.mean(source.points, 0), common_unit(source, target, options.get("units"))
    trials, check = {}, None
    for method, model in models.items():
        began = time.perf_counter()
        result = align(model=model, stages=method.stages)
        seconds = time.perf_counter() - began
        error = PoseError.between(result.transform, pair.target_from_source, centre, unit)
        trials[method] = Trial(
            result.status,
            result.reasons,
            site.limits,
            pair.solvable,
            result.transform,
            error,
            seconds,
        )
        if trials[method].is_right():  # found without the given pose, so it confirms it
            check = check or PoseCheck("fits", result.overlap.source)
    # A user's tight limits test the method. They are no reason to doubt the truth.
    lenient = Limits(*np.maximum(astuple(site.limits), astuple(Limits())).tolist())
    assess = partial(align, levelled=False)
    check = check or check_pose(assess, pair.target_from_source, centre, lenient)
    return ScoredPair(site, pair, check, trials)


def _with_matches(scored: ScoredPair, source: Cloud, target: Cloud, models: Models) -> ScoredPair:
    pair = prepared(source, target)
    truth = pair.to_local(scored.pair.target_from_source)
    trials = {
        method: replace(trial, right_matches=right_matches(models[method], pair, truth))
        for method, trial in scored.trials.items()
    }
    return replace(scored, trials=trials)
