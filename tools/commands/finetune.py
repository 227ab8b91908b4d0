"""`pointlk finetune`: a model that aligns one's own site better, and the figures that show it."""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from .options import Checkpoint, Device, Protocol, Resume, Scenes, Seed, Steps, Terms, Units

if TYPE_CHECKING:
    from ..training.finetune import Finetuned
    from ..training.gains import Gain

LABELS = {
    "patches": "right matches",
    "lk": "LK converges",
    "reflectance-patches": "reflectance: right matches",
    "reflectance-lk": "reflectance: LK converges",
}


def finetune(
    data: Annotated[
        list[Path], Argument(metavar="FOLDER", help="Scans or sites, with poses or without.")
    ],
    output: Checkpoint,
    start: Annotated[
        str | None, Option("--model", help="The model to start from. Default: as for align.")
    ] = None,
    minutes: Annotated[float, Option(min=0.01, help="For the whole run.")] = 10.0,
    steps: Steps = None,
    scene: Scenes = None,
    poses: Annotated[bool, Option(help="Use the poses that the folder gives.")] = True,
    lk_share: Annotated[
        float, Option(min=0, max=1, help="Of the training time; the descriptor gets the rest.")
    ] = 0.3,
    protocol: Protocol = "overlap",
    cache: Annotated[
        Path | None, Option(help="For reduced scans. Default: .pointlk-cache beside the output.")
    ] = None,
    terms: Terms = None,
    units: Units = None,
    seed: Seed = 0,
    resume: Resume = False,
    device: Device = None,
) -> None:
    """Adapt a model to your scans. Some are held out, to show whether it got better.

    \b
    Examples:
      pointlk finetune scans -o site.safetensors --minutes 5
      pointlk finetune WHU-TLS --scene Tunnel --model igcn-modelnet -o tunnel.safetensors
    """
    began = time.monotonic()
    from ...backbones import DEFAULT_MODEL
    from ..terminal.progress import progress_display
    from ..training import distributed
    from ..training import finetune as finetuning
    from ..training.data.field_data import SCAN_TERMS, Reading

    with progress_display() as report:
        result = finetuning.finetune(
            data,
            output,
            start or DEFAULT_MODEL,
            minutes=max(0.01, minutes - (time.monotonic() - began) / 60),  # imports take seconds
            steps=steps,
            lk_share=lk_share,
            protocol=protocol,
            reading=Reading(scene or (), poses, units, cache),
            terms=terms or SCAN_TERMS,
            seed=seed,
            resume=resume,
            device=device,
            progress=report,
        )
    if distributed.is_first():
        print("\n".join(_lines(result, start or DEFAULT_MODEL, output)))


def _lines(result: "Finetuned", start: str, output: Path) -> list[str]:
    from ..terminal.columns import in_columns, printable

    scores = result.before, result.after
    rows = [["", "before", "after", "gain", "on other ground", "kept"]]
    for part, gains in result.gains.items():
        if own := gains.held_out:
            changes = _interval(own), _interval(gains.other_ground)
            fate = f"{gains.blend:.0%}" if gains.kept else "none"
            rows.append([LABELS[part], f"{own.before:.1%}", f"{own.after:.1%}", *changes, fate])
    rows.append(["pairs aligned", *(f"{each.right}/{each.pairs}" for each in scores)])
    rows.append(["wrong and accepted", *(str(each.wrong) for each in scores)])
    verdict = f"Better on what was held out. Wrote {output}"
    if not result.improved:
        verdict = f"No better: {_shortfall(result)}. So {output} holds {start} unchanged."
    lines = [f"Held out: {'; '.join(result.held_out)}", *in_columns(rows, labels=1)]
    return [printable(line) for line in (*lines, *(f"Note: {n}" for n in result.notes), verdict)]


def _interval(gain: "Gain | None") -> str:
    """In percentage points."""
    if gain is None:
        return "-"
    margin = f"{100 * gain.margin:.1f}" if math.isfinite(gain.margin) else "?"
    return f"{100 * (gain.after - gain.before):+.1f} +/- {margin}"


def _shortfall(result: "Finetuned") -> str:
    if result.aligns_worse:
        return "it aligned the held-out pairs worse"
    if any(part.forgot for part in result.gains.values()):
        return "it got worse on other ground"
    return "no gain was beyond the noise"
