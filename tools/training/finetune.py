"""`finetune`: a model adapted to some scans, and the evidence that it is better on them."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ...backbones import DEFAULT_MODEL, Model, find_checkpoint, load_model, save_model
from ...backbones.devices import seed_generators
from ...data import InputError, check_output
from ...registration import STAGES
from ..evaluation import copies
from . import distributed
from .budget import Budget
from .comparison import Score, mean_right_matches, score
from .data.field_data import SCAN_TERMS, FieldData, Reading, gather
from .data.field_sites import Progress
from .data.scan_pairs import LK_BATCH
from .journal import Journal
from .loop import Outcome, Task, check_length, fit
from .parts import add_terms, for_scans, note_outcome, open_run, scan_tasks
from .tasks.descriptor import PatchTask
from .tasks.lk import LKTask

LK_SHARE = 0.3
REFLECTANCE_SHARE = 0.35  # of the training time, where the scans and the model have it
SCORING = 0.08  # of the time that is left, for the figures before; as much again for those after
WRITING = 0.08  # minutes kept for the checkpoint and the curves, or that share of a brief run
VALIDATION_COST = 45  # of LK, in batches' losses
GENTLER = 0.4  # times the learning rate, for a model that knows scans already


@dataclass(frozen=True)
class Finetuned:
    """What came of a run. Unless `improved`, the output holds the starting model."""

    improved: bool
    before: Score
    after: Score  # of the trained model, whether or not it was kept
    outcomes: dict[str, Outcome]  # by task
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
    budget, on_copies = Budget(math.inf if steps else minutes), copies.is_copy(protocol)
    paths = [Path(each) for each in ([data] if isinstance(data, str | Path) else data)]
    output, reading, names = Path(output), reading or Reading(), [p.resolve().name for p in paths]
    sites = reading.sites(paths)
    check_output(output, [find_checkpoint(model), *(path for site in sites for path in site.files)])
    shares = {"lk": 1.0} if on_copies else {"patches": 1 - lk_share, "lk": lk_share}
    stages = copies.STAGES if on_copies else STAGES
    recipe = {"data": names, "protocol": protocol, "shares": shares, "steps": steps, "seed": seed}
    ours = recipe | {"model": Path(model).name, "scenes": reading.scenes, "poses": reading.poses}
    with distributed.joined(device) as chosen, Journal(output, ours, resume) as journal:
        seed_generators(seed, chosen)
        given, rng = load_model(model).to(chosen), np.random.default_rng(seed)
        if given.describer is None and not on_copies:
            raise InputError(f"{model}: cannot align yet; run pointlk train on it first")
        start = given.for_pairs(1).eval() if on_copies else given
        field = gather(sites, reading, output, start, budget, rng, progress, on_copies)

        began = time.monotonic()
        before = score(start, field.held_out, stages, budget.share(SCORING), progress)
        scoring_again = 1.5 * (time.monotonic() - began) / 60
        training = Budget(budget.minutes_left - scoring_again - WRITING * min(1, minutes))
        trained = start.for_pairs().eval() if on_copies else for_scans(start, shares["lk"] > 0)
        make = partial(
            scan_tasks, training=field.training, validation=field.validation, copies=on_copies
        )
        batch = LK_BATCH
        if shares["lk"] and not steps:
            timed_task = make(trained, lk_batch=1)["lk"]()
            batch = _affordable_batch(timed_task, training.share(shares["lk"]))
        if not batch:
            field.notes.append("there was too little time to train the LK features")
            trained = trained if on_copies else for_scans(start, training_lk=False)
        if renewed := trained.architecture.features != start.architecture.features:
            field.notes.append("LK's 'before' is that of its slimmed features, not yet trained")
        timed = None if steps else round(minutes, 1)
        run = open_run(trained, "finetune", model, **recipe, **field.record, minutes=timed)
        run["new_lk_features"] = renewed
        parts = {part: share for part, share in shares.items() if share and (batch or part != "lk")}
        if trained.reflectance and field.has_reflectance and not on_copies:
            ratio = REFLECTANCE_SHARE / (1 - REFLECTANCE_SHARE)
            parts |= {f"reflectance-{part}": ratio * share for part, share in parts.items()}
        outcomes, left = {}, sum(parts.values())
        for part, share in parts.items():
            task = make(trained, lk_batch=batch)[part]()
            task.learning_rate *= GENTLER if start.architecture.cells > 1 else 1
            outcomes[task.name] = fit(
                task,
                minutes=training.share(share / left).minutes,
                steps=steps,
                seed=seed,
                on_step=progress,
                journal=journal,
            )
            left -= share
            note_outcome(run, task, outcomes[task.name])
            if outcomes[task.name].diverged:
                field.notes.append(f"the {task.name} stopped early, as the loss was not finite")

        field = replace(field, held_out=field.held_out[: before.pairs])
        trained = _with_better_descriptor(trained, start, before, field)
        after = score(trained, field.held_out, stages, Budget(), progress)
        left_out = {PatchTask.name, *([LKTask.name] if renewed else [])}
        improved = _is_better(
            after, before, [outcomes[name] for name in outcomes.keys() - left_out]
        )
        add_terms(trained, terms)
        trained.card["measured"] = {"held_out": {"before": asdict(before), "after": asdict(after)}}
        if distributed.is_first():
            save_model(trained if improved else given, output)
    return Finetuned(improved, before, after, outcomes, field.record["held_out"], field.notes)


def _affordable_batch(task: Task, budget: Budget) -> int:
    """How many LK problems a batch may hold, if validation is to leave time to train; or 0.

    `task` draws one. It costs a backbone pretrained on objects ten times what it costs a slim one.
    """
    began = time.monotonic()
    with torch.no_grad():
        task.loss(np.random.default_rng(0))
    problems = 60 * budget.minutes / (time.monotonic() - began)
    affordable = distributed.from_first(problems / VALIDATION_COST)
    return 0 if affordable < 2.5 else int(np.clip(affordable / 8, 1, LK_BATCH))


def _with_better_descriptor(trained: Model, start: Model, before: Score, field: FieldData) -> Model:
    """What the LK features gained is not thrown away with a descriptor that got worse."""
    if before.right_matches is None:
        return trained
    if mean_right_matches(trained, field.held_out) >= before.right_matches:
        return trained
    field.notes.append("the trained descriptor matched worse, so the starting one was put back")
    mended = trained.for_pairs().eval()
    mended.describer = start.describer
    return mended


def _is_better(after: Score, before: Score, outcomes: list[Outcome]) -> bool:
    """Worse in nothing, and better in its score or in a part that the score does not show."""
    gained = before.is_worse_than(after) or any(each.after > each.before for each in outcomes)
    return gained and not after.is_worse_than(before)
