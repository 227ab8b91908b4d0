"""Options, exit statuses and messages that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

BAD_INPUT, NOT_ALIGNED = 2, 3  # exit statuses

ModelName = Annotated[str, Option("--model", help="A shipped model's name, or a checkpoint.")]
Stages = Annotated[str, Option("--stages", help="Any of search,lk,refine; or none.")]
InitWithin = Annotated[
    float | None,
    Option("--init-within", metavar="METRES", help="The most by which a given matrix may be off."),
]
Levelled = Annotated[bool, Option("--levelled", help="Both scans are level: turn about z alone.")]
NoIntensity = Annotated[
    bool, Option("--no-intensity", help="Use shape alone, not intensity or colour.")
]
Units = Annotated[
    str | None, Option("--units", help="Where a file does not say: m (default), mm, cm, ft, us-ft.")
]
Columns = Annotated[
    str | None,
    Option(
        "--columns",
        metavar="X,Y,Z",
        help="Where a text file has x, y and z: headings, or numbers from 1, such as 3,2,4.",
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a cloud that exists already.")]
Device = Annotated[
    str | None, Option("--device", help="cpu or cuda. Default: cuda if there is one.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Scenes = Annotated[list[str] | None, Option("--scene", help="Only this scene. May be repeated.")]
Protocol = Annotated[
    str, Option("--protocol", help="overlap; or copy: whole-cloud LK on a scan's rotated copy.")
]
Checkpoint = Annotated[Path, Option("-o", "--output", help="The checkpoint to write.")]
Steps = Annotated[
    int | None, Option("--steps", min=1, help="For each part, instead of --minutes: repeatable.")
]
Up = Annotated[str, Option("--up", help="ModelNet's up axis: x, y, z, or auto to measure it.")]
Terms = Annotated[str | None, Option(help="The data's terms of use, for the model's card.")]
Seed = Annotated[int, Option("--seed", min=0)]
Resume = Annotated[bool, Option("--resume", help="Take up a run that was stopped.")]


def note(text: str) -> None:
    """One line on standard error."""
    from ..terminal.columns import printable

    sys.stdout.flush()  # so that a log of both streams keeps their order
    print(f"pointlk: {printable(text)}", file=sys.stderr)


def parse_stages(text: str) -> list[str]:
    return [stage for stage in text.replace(",", " ").lower().split() if stage != "none"]
