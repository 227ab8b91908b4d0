"""`pointlk pretrain`: a backbone with a head, on labelled shapes."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...data import InputError
from .options import Checkpoint, Device, Resume, Seed, Up


def pretrain(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="ModelNet10 or 40, or ShapeNetPart.")],
    output: Checkpoint,
    backbone: Annotated[str, Option(help="pointnet, igcn or mgsagc.")] = "pointnet",
    settings: Annotated[
        list[str] | None, Option("--set", help="NAME=VALUE for the backbone. May be repeated.")
    ] = None,
    start: Annotated[
        str | None, Option("--model", help="Start from those of this model's layers that fit.")
    ] = None,
    minutes: Annotated[float, Option(min=0.01)] = 10.0,
    steps: Annotated[int | None, Option(min=1, help="Instead of --minutes: repeatable.")] = None,
    up: Up = "auto",
    seed: Seed = 0,
    resume: Resume = False,
    device: Device = None,
) -> None:
    """Train a backbone to classify shapes, or to label their parts. The best is saved as it goes.

    \b
    Examples:
      pointlk pretrain ModelNet40 --backbone mgsagc --model pointnet-classifier -o m.safetensors
      pointlk pretrain ModelNet40 --backbone igcn --set fusion=pre --set depths=3,2 -o a.safetensors
      pointlk pretrain shapenetcore_partanno --backbone igcn -o parts.safetensors
    """
    from ..terminal.progress import progress_display
    from ..training import distributed, pretraining

    chosen = dict(map(_parse_setting, settings or []))
    recipe = pretraining.Recipe(backbone, chosen, minutes, steps, seed, up, start)
    with progress_display() as report:
        metric, outcome = pretraining.pretrain(folder, output, recipe, device, report, resume)
    if outcome.diverged:
        raise InputError(f"the loss stopped being finite; {output} holds the last good weights")
    if distributed.is_first():
        change = f"{outcome.before:.1%} -> {outcome.after:.1%}"
        print(f"{metric}: {change} held out, {outcome.steps} steps\nWrote {output}")


def _parse_setting(text: str) -> tuple[str, Any]:
    """A number, a list of numbers with commas, or a word."""
    name, _, value = text.partition("=")
    if not (name and value):
        raise InputError(f"--set takes NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(f"[{value.strip('[],')}]" if "," in value else value)
    except json.JSONDecodeError:
        return name, value
