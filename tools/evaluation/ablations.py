"""The ablation table: each model with and without LK, and with and without intensity."""

from collections.abc import Sequence

from ...backbones import BACKBONES, shipped_models
from ..terminal.columns import cell, printable
from .run import ScoredPair
from .scoring import summarise

FIGURES = {  # headings, with the key and the format of each
    "Wrong": ("wrong_and_accepted", "d"),
    "Within limits": ("within_limits", "d"),
    "mm, right pairs": ("median_centre_mm", ".1f"),
    "mm, all pairs": ("median_centre_mm_of_all", ".1f"),
    "Seconds": ("median_seconds", ".2f"),
    "Right matches": ("right_matches", ".1%"),
}


def models() -> list[str]:
    names = (f"{backbone}-{data}" for backbone in BACKBONES for data in ("modelnet", "tunnel"))
    return [name for name in names if name in shipped_models()]


def chains(stages: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Without LK, and with it."""
    return [tuple(stage for stage in stages if stage != "lk"), stages]


def table(scored: Sequence[ScoredPair]) -> list[str]:
    """In Markdown, a row for each method, over all scenes."""
    rows = [["Model", "Intensity", "LK", "Right", *FIGURES]]
    rows.append(["---"] * len(rows[0]))
    for method in scored[0].trials:
        total = summarise([each.trials[method] for each in scored])
        uses = ("yes" if used else "no" for used in (method.intensity, "lk" in method.stages))
        rows.append([printable(method.model), *uses, f"{total['right']}/{total['count']}"])
        rows[-1] += [cell(total[key], form) for key, form in FIGURES.values()]
    return [f"| {' | '.join(row)} |" for row in rows]
