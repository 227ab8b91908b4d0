"""`pointlk benchmark`: how long every feature takes on this machine, beside other tools."""

import json
import sys
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from .options import AsJson, Device, Seed

if TYPE_CHECKING:
    from ..benchmark.bench import Row

LINE = "{:<6} {:<10} {:<28} {:>9} {:>7} {:>6} {:>4} {:>9} {:>7} {:>4}  {}"
HEADINGS = (
    "size",
    "feature",
    "",
    "command s",
    "CPU s",
    "MiB",
    "runs",
    "Python s",
    "CPU s",
    "runs",
    "",
)


def benchmark(
    features: Annotated[
        str,
        Option(
            help="Any of start, first-run, align, peers, intensity, refusal, lk, read, write, "
            "apply, view, report, compare, m3c2, train, finetune, evaluate, survey, control. "
            "Default: all."
        ),
    ] = "",
    sizes: Annotated[
        str, Option(help="Any of small, large, full: 0.15, 1.3 and 21 million points a scan.")
    ] = "small,large",
    kind: Annotated[str, Option(help="Of site, as for simulate.")] = "drift",
    repeats: Annotated[int, Option(min=1, help="The most timed runs of a call or a command.")] = 5,
    seed: Seed = 0,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Time every feature on simulated scans, as a command and from Python, beside other tools.

    \b
    Examples:
      pointlk benchmark --json > speed.json
      pointlk benchmark --features align,peers --sizes large --kind sprayed --seed 7
    """
    from ...backbones import choose_device
    from ..benchmark import run
    from ..benchmark.machine import describe_machine

    named = (text.replace(",", " ").split() for text in (features, sizes))
    planned, device = run.plan(next(named), next(named), kind), str(choose_device(device))
    machine, rows = describe_machine(device), []
    show = partial(print, file=sys.stderr if as_json else sys.stdout, flush=True)
    show(_describe(machine), LINE.format(*HEADINGS).rstrip(), sep="\n\n")
    for size, feature, row in run.benchmark(planned, kind, seed, device, repeats):
        show(LINE.format(size, feature, row.name, *_figures(row), row.note).rstrip())
        rows.append({"size": size, "feature": feature, **asdict(row)})
    if as_json:
        print(json.dumps({"machine": machine, "kind": kind, "seed": seed, "rows": rows}))


def _describe(machine: dict[str, Any]) -> str:
    hardware = "{processor}, {cores} cores, {memory_gib} GiB, {system}; networks on {device}\n"
    return hardware.format(**machine) + ", ".join(map(" ".join, machine["versions"].items()))


def _figures(row: "Row") -> list[str]:
    columns = [
        (row.command and row.command.seconds, 2),
        (row.command and row.command.cpu_seconds, 2),
        (row.command and row.command.peak_mib, 0),
        (row.command and row.command.runs, 0),
        (row.python and row.python.seconds, 4),
        (row.python and row.python.cpu_seconds, 3),
        (row.python and row.python.runs, 0),
    ]
    return ["" if value is None else f"{value:.{decimals}f}" for value, decimals in columns]
