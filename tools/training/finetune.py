"""`finetune`: a model adapted to some scans, and the evidence that it is better on them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...backbones import DEFAULT_MODEL, Model, find_checkpoint, load_model, save_model
from ...backbones.devices import seed_generators
from ...data import InputError, check_output
from ..evaluation import copies
from . import distributed
from .budget import Budget
from .comparison import Comparison, compare
from .data.field_data import SCAN_TERMS, Reading, gather
from .data.field_sites import Progress
from .data.other_ground import other_ground
from .journal import Journal
from .loop import Outcome, Task, check_length
from .parts import add_terms, note_outcome, open_run
from .plan import Plan

LK_SHARE = 0.3
COMPARING, LONGEST_COMPARING = 0.3, 2.0  # of the time that is left, and minutes
WRITING = 0.08  # minutes kept for the checkpoint and the curves, or that share of a brief run


@dataclass(frozen=True)
class Finetuned(Comparison):
    """What came of a run. Unless `improved`, the output holds the starting model."""

    outcomes: dict[str, Outcome]  # by task, on the pairs that it trained on
    held_out: list[str]
    notes: list[str]


def finetune(
    data: str | Path | Sequence[str | Path],
    output: str | Path,
    model: str | Path = DEFAULT_MODEL,
    *,
    minutes: float = 10.0,
    steps: int | None = None,
    lk_share: float = LK_SHARE,
    protocol: str = "overlap",
    reading: Reading | None = None,
    terms: str = SCAN_TERMS,
    seed: int = 0,
    resume: bool = False,
    device: str | None = None,
    progress: Progress = lambda status, done: None,
) -> Finetuned:
    """Train a model's descriptor and LK features on scans, and save it if it is better.

    Args:
        data: folders of sites or of scans, or scans' files; with true poses or without.
        output: the checkpoint to write.
        model: a shipped model's name, or a checkpoint, to start from.
        minutes: for the whole run, from reading the scans to writing the checkpoint.
        steps: for each part, instead of `minutes`. This makes a run repeatable.
        lk_share: how much of the training time goes to the LK features, from 0 to 1.
        protocol: "overlap"; or "copy", for whole-cloud LK on each scan and its rotated copy.
        reading: which scenes to take, whether to use their poses, their units and the cache.
        terms: those of the scans, for the model's card.
        resume: take up a run that was stopped.
        progress: called with what is being done, and the share of that step that is finished.

    Raises:
        InputError: for input that cannot be used. A model that is no better is a result.
    """
    check_length(minutes, steps)
    if not 0 <= lk_share <= 1:
        raise InputError(f"LK's share must be from 0 to 1, not {lk_share}")
    budget = Budget(math.inf if steps else minutes - WRITING * min(1, minutes))
    paths = [Path(each) for each in ([data] if isinstance(data, str | Path) else data)]
    output, reading, on_copies = Path(output), reading or Reading(), copies.is_copy(protocol)
    sites, names = reading.sites(paths), [path.resolve().name for path in paths]
    check_output(output, [find_checkpoint(model), *(path for site in sites for path in site.files)])
    shares = {"lk": 1.0} if on_copies else {"patches": 1 - lk_share, "lk": lk_share}
    recipe = {"data": names, "protocol": protocol, "shares": shares, "steps": steps, "seed": seed}
    ours = recipe | {"model": Path(model).name, "scenes": reading.scenes, "poses": reading.poses}
    with distributed.joined(device) as chosen, Journal(output, ours, resume) as journal:
        seed_generators(seed, chosen)
        given, rng = load_model(model).to(chosen), np.random.default_rng(seed)
        if given.describer is None and not on_copies:
            raise InputError(f"{model}: cannot align yet; run pointlk train on it first")
        start = given.for_pairs(1).eval() if on_copies else given

        plan = Plan(start, shares, on_copies, steps, seed).fitted_to(minutes)
        other = [] if on_copies else other_ground()
        field = gather(sites, reading, output, start, budget, rng, progress, on_copies)
        plan = plan.with_reflectance() if field.has_reflectance else plan
        training = budget.but_for(min(COMPARING * budget.minutes_left, LONGEST_COMPARING))
        trained, tasks = plan.train(field.training, training, journal, progress)
        tuned, comparison = compare(plan, trained, field.held_out, other, budget, progress)

        timed = None if steps else round(minutes, 1)
        run = open_run(tuned, "finetune", model, **recipe, **field.record, minutes=timed)
        _fill_card(tuned, run, start, tasks, comparison, terms)
        if distributed.is_first():
            save_model(tuned if comparison.improved else given, output)
    stopped = [
        f"the {t.name} stopped early, as the loss was not finite" for t, o in tasks if o.diverged
    ]
    return Finetuned(
        **vars(comparison),
        outcomes={task.name: outcome for task, outcome in tasks},
        held_out=field.record["held_out"],
        notes=[*field.notes, *plan.notes, *stopped],
    )


def _fill_card(
    tuned: Model,
    run: dict[str, Any],
    start: Model,
    tasks: list[tuple[Task, Outcome]],
    comparison: Comparison,
    terms: str,
) -> None:
    for task, outcome in tasks:
        note_outcome(run, task, outcome)
    run["kept"] = {part: gains.blend for part, gains in comparison.gains.items() if gains.kept}
    run["new_lk_features"] = tuned.architecture.features != start.architecture.features
    scores = {"before": asdict(comparison.before), "after": asdict(comparison.after)}
    tuned.card["measured"] = {"held_out": scores}
    add_terms(tuned, terms)
