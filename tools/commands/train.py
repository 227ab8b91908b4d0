"""`pointlk train`: LK features and the patch descriptor, on rotated pairs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...data import InputError
from .options import Checkpoint, Device, Resume, Seed, Steps, Terms


def train(
    data: Annotated[
        list[Path], Argument(help="A ModelNet folder; or folders of posed sites, and single scans.")
    ],
    output: Checkpoint,
    start: Annotated[str | None, Option("--model", help="A model to start from.")] = None,
    backbone: Annotated[
        str | None, Option(help="Or one to train from nothing: pointnet (default), igcn, mgsagc.")
    ] = None,
    parts: Annotated[
        str, Option(help="Any of lk, patches, reflectance-lk and reflectance-patches.")
    ] = "lk,patches",
    minutes: Annotated[float, Option(min=0.01, help="For each part.")] = 10.0,
    steps: Steps = None,
    terms: Terms = None,
    seed: Seed = 0,
    resume: Resume = False,
    device: Device = None,
) -> None:
    """Train a model on pairs with known poses. The best weights so far are saved as it goes.

    \b
    Examples:
      pointlk train modelnet40_ply_hdf5_2048 --model igcn-classifier -o objects.safetensors
      pointlk train sites --backbone pointnet -o tunnel.safetensors --minutes 5
    """
    from ..terminal.progress import progress_display
    from ..training import distributed, recipes

    names = parts.replace(",", " ").split()
    settings = recipes.Settings(names, minutes, steps, seed, backbone, terms)
    with progress_display() as report:
        outcomes = recipes.train(data, output, settings, start, device, report, resume)
    if not distributed.is_first():
        return
    for name, outcome in outcomes.items():
        print(
            f"{name}: {outcome.before:.1%} -> {outcome.after:.1%} held out, {outcome.steps} steps"
        )
    if any(outcome.diverged for outcome in outcomes.values()):
        raise InputError(f"the loss stopped being finite; {output} holds the last good weights")
    print(f"Wrote {output}")
