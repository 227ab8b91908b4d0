"""`pointlk train`: LK features and the patch descriptor, on rotated pairs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...data import InputError, check_output
from .options import Device


def train(
    data: Annotated[
        list[Path], Argument(help="A ModelNet folder; or folders of posed sites, and single scans.")
    ],
    output: Annotated[Path, Option("-o", "--output", help="The checkpoint to write.")],
    start: Annotated[str | None, Option("--model", help="A model to start from.")] = None,
    parts: Annotated[str, Option(help="What to train: lk, patches or both.")] = "lk,patches",
    minutes: Annotated[float, Option(min=0.01, help="For each part.")] = 10.0,
    steps: Annotated[
        int | None, Option(min=1, help="For each part, instead of --minutes: repeatable.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = None,
) -> None:
    """Train a model on pairs with known poses. The best weights so far are saved as it goes.

    \b
    Examples:
      pointlk train modelnet40_ply_hdf5_2048 -o objects.safetensors
      pointlk train sites -o tunnel.safetensors --minutes 5
    """
    from ...backbones import find_checkpoint
    from ..progress import progress_display
    from ..training import recipes

    check_output(output, [*data, find_checkpoint(start) if start else None])
    settings = recipes.Settings(parts.split(","), minutes, steps, seed)
    with progress_display() as report:
        outcomes = recipes.train(data, output, settings, start, device, report)
    for name, outcome in outcomes.items():
        print(
            f"{name}: {outcome.before:.1%} -> {outcome.after:.1%} held out, {outcome.steps} steps"
        )
    if any(outcome.diverged for outcome in outcomes.values()):
        raise InputError(f"the loss stopped being finite; {output} holds the last good weights")
    print(f"Wrote {output}")
