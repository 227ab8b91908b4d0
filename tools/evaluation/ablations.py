"""The ablation table: each backbone before and after fine-tuning, with and without LK."""

from collections.abc import Sequence

from ...backbones import BACKBONES, shipped_models
from ..terminal.columns import cell, printable
from .run import Method, ScoredPair
from .scoring import summarise

CHAINS = {"Without LK": ("search", "refine"), "With LK": ("search", "lk", "refine")}


def models() -> list[str]:
    names = (f"{backbone}-{data}" for backbone in BACKBONES for data in ("modelnet", "tunnel"))
    return [name for name in names if name in shipped_models()]


def table(scored: Sequence[ScoredPair]) -> list[str]:
    """In Markdown, a row for each model, over all scenes."""
    rows = [["Model", "Right matches"]]
    rows[0] += [label for name in CHAINS for label in (f"{name}: right", "wrong", "seconds")]
    rows.append(["---"] * len(rows[0]))
    for model in dict.fromkeys(method.model for method in scored[0].trials):
        totals = [
            summarise([each.trials[Method(model, stages)] for each in scored])
            for stages in CHAINS.values()
        ]
        rows.append([printable(model), cell(totals[0]["right_matches"], ".1%")])
        for total in totals:
            rows[-1] += [f"{total['right']}/{total['count']}", str(total["wrong_and_accepted"])]
            rows[-1].append(cell(total["median_seconds"], ".2f"))
    return [f"| {' | '.join(row)} |" for row in rows]
