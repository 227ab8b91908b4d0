"""Scored pairs as plain values, for JSON and CSV."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from ...data.formats.text import FORMULA
from ...data.output import atomic_output
from .run import Method, ScoredPair
from .scoring import PoseError, summarise
from .starts import StartError

FORMAT_VERSION = 2


def to_dict(scored: Sequence[ScoredPair], start: StartError | None = None) -> dict[str, Any]:
    """The top level repeats the first method's totals, so that "recall" is always there."""
    methods = list(scored[0].trials)
    return {
        "format_version": FORMAT_VERSION,
        "start_error": start and asdict(start),
        **(summarise([each.trials[methods[0]] for each in scored]) if methods else {}),
        "methods": [_method_record(scored, method) for method in methods],
        "poses": [_pair_record(each) | {"reason": each.check.reason} for each in scored],
    }


def by_scene(scored: Sequence[ScoredPair]) -> dict[str, list[ScoredPair]]:
    scenes: dict[str, list[ScoredPair]] = {}
    for each in scored:
        scenes.setdefault(each.site.name, []).append(each)
    return scenes


def write_csv(path: Path, scored: Sequence[ScoredPair]) -> None:
    """A row for each pair and method."""
    import polars as pl

    rows = [
        {"model": method.model, "stages": " ".join(method.stages)}
        | _trial_record(each, method)
        | {"reasons": "; ".join(trial.reasons), "intensity": method.intensity}
        for each in scored
        for method, trial in each.trials.items()
    ]
    table = pl.DataFrame(rows, infer_schema_length=None).drop("transform")
    with atomic_output(path) as temporary:
        safe = table.with_columns(pl.col(pl.String).str.replace(FORMULA, "'${1}"))
        safe.write_csv(temporary)


def _method_record(scored: Sequence[ScoredPair], method: Method) -> dict[str, Any]:
    scenes = [
        {"scene": name, **asdict(pairs[0].site.limits)}
        | summarise([each.trials[method] for each in pairs])
        for name, pairs in by_scene(scored).items()
    ]
    return {
        **asdict(method),
        **summarise([each.trials[method] for each in scored]),
        "scenes": scenes,
        "pairs": [_trial_record(each, method) for each in scored],
    }


def _pair_record(scored: ScoredPair) -> dict[str, Any]:
    return {
        "scene": scored.site.name,
        "source": str(scored.pair.source),
        "target": str(scored.pair.target),
        "overlap": scored.overlap,
        "solvable": scored.pair.solvable,
        "given_pose": scored.check.verdict,
    }


def _trial_record(scored: ScoredPair, method: Method) -> dict[str, Any]:
    trial = scored.trials[method]
    return {
        **_pair_record(scored),
        "status": trial.status,
        "outcome": trial.outcome,
        **{field.name: getattr(trial.error, field.name, None) for field in fields(PoseError)},
        **asdict(trial.limits),
        "seconds": trial.seconds,
        "right_matches": trial.right_matches,
        "reasons": list(trial.reasons),
        "transform": np.asarray(trial.transform).tolist(),
    }
