"""Scored pairs as text for a terminal."""

from collections.abc import Sequence

from ..terminal.columns import cell, in_columns, printable
from .records import by_scene
from .run import Method, ScoredPair
from .scoring import summarise

MEDIANS = "median_rotation_mdeg", "median_centre_mm", "median_origin_mm"
ERRORS = "mdeg", "mm", "mm at origin"


def report_lines(scored: Sequence[ScoredPair]) -> list[str]:
    """Each pair, then each scene, then what is amiss with the true poses."""
    methods = list(scored[0].trials)
    suspects = [
        f"{each.site.name}: {each.name}: the given pose looks {each.check.verdict}: "
        + each.check.reason
        for each in scored
        if each.check.suspect
    ]
    fitting = sum(each.check.verdict == "fits" for each in scored)
    lines = [f"{fitting} of {len(scored)} given poses fit the scans.", *suspects]
    if methods:
        lines = [
            *_pair_table(scored),
            "",
            *_scene_table(scored, methods),
            "",
            *_key(scored),
            *lines,
        ]
    return [printable(line) for line in lines]


def _pair_table(scored: Sequence[ScoredPair]) -> list[str]:
    rows = [["scene", "pair", "method", "outcome", "overlap", *ERRORS, "seconds"]]
    for each in scored:
        for method, trial in each.trials.items():
            errors = vars(trial.error).values() if trial.error else [None] * 3
            labels = [each.site.name, each.name, str(method), trial.outcome]
            figures = [cell(each.overlap, ".0%"), *map(cell, errors), cell(trial.seconds, ".2f")]
            rows.append(labels + figures)
    return in_columns(rows, labels=4)


def _scene_table(scored: Sequence[ScoredPair], methods: list[Method]) -> list[str]:
    scenes = list(by_scene(scored).items())
    rows = [["scene", "method", "right", "wrong", "recall", "100/100", *ERRORS, "seconds"]]
    matched = any(t.right_matches is not None for each in scored for t in each.trials.values())
    rows[0] += ["right matches"] * matched
    for name, pairs in [*scenes, ("all", list(scored))] if len(scenes) > 1 else scenes:
        for method in methods:
            total = summarise([each.trials[method] for each in pairs])
            counts = f"{total['right']}/{total['count']}", str(total["wrong_and_accepted"])
            recalls = (f"{total[key]:.1%}" for key in ("recall", "recall_100mdeg_100mm"))
            errors = (cell(total[key]) for key in MEDIANS)
            seconds = cell(total["median_seconds"], ".2f")
            rows.append([name, str(method), *counts, *recalls, *errors, seconds])
            rows[-1] += [cell(total["right_matches"], ".1%")] * matched
    return in_columns(rows, labels=2)


def _key(scored: Sequence[ScoredPair]) -> list[str]:
    limits = {each.site.name: each.site.limits for each in scored}
    lines = []
    for limit in dict.fromkeys(limits.values()):
        names = [name for name in limits if limits[name] == limit]
        where = f" in {', '.join(names)}" if len(names) < len(limits) else ""
        lines.append(
            f"Right{where}: aligned, within {1000 * limit.max_degrees:g} mdeg and "
            f"{1000 * limit.max_metres:g} mm at the source's centroid."
        )
    lines += [
        "Wrong: aligned, but outside those limits. 100/100: recall at 100 mdeg and 100 mm.",
        "A scene's errors are medians over its right pairs.",
    ]
    if unsolvable := sum(not each.pair.solvable for each in scored):
        lines.append(f"Marked unsolvable, and so never right: {unsolvable} of {len(scored)} pairs.")
    return lines
