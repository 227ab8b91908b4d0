"""`pointlk check-device`: does a GPU give the CPU's results, and how fast?"""

import copy
from typing import Annotated

from typer import Exit, Option

DISAGREES = 1  # the exit status


def check_device(
    device: Annotated[
        str, Option(help="Such as cuda:1. With cpu, it stands in for a GPU.")
    ] = "cuda",
    backbone: Annotated[list[str] | None, Option(help="Only this one. May be repeated.")] = None,
    repeats: Annotated[int, Option(min=1, help="The best time of so many runs counts.")] = 3,
) -> None:
    """Align and take training steps on the CPU and on a GPU, and compare results and times.

    Example: pointlk check-device --device cuda:0
    """
    import torch

    from ...backbones import BACKBONES, choose_device
    from ..benchmark.device_check import Sample, model_of, run_checks
    from ..terminal.columns import in_columns
    from ..terminal.progress import progress_display

    chosen = choose_device(device)
    models = {name: model_of(name) for name in backbone or BACKBONES}
    rows, agreed = (
        [["backbone", "check", "verdict", "difference", "limit", "CPU s", "device s"]],
        [],
    )
    with progress_display() as report:
        report("simulating two scans")
        sample = Sample.simulated()
        for name, model in models.items():
            report(f"checking {name}")
            for check in run_checks(model, copy.deepcopy(model).to(chosen), sample, repeats):
                agreed.append(check.agrees)
                labels = [name, check.name, "agrees" if check.agrees else "DIFFERS"]
                sizes = [f"{check.difference:.2g}", f"{check.limit:g} {check.unit}"]
                rows.append(
                    [*labels, *sizes, f"{check.cpu_seconds:.3f}", f"{check.device_seconds:.3f}"]
                )
    on_gpu = chosen.type == "cuda"
    name = torch.cuda.get_device_name(chosen) if on_gpu else "the CPU, standing in for a GPU"
    print(f"PyTorch {torch.__version__} on {name}", *in_columns(rows, labels=3), sep="\n")
    print(f"{sum(agreed)} of {len(agreed)} checks agree.")
    if not all(agreed):
        raise Exit(DISAGREES)
