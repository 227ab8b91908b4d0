"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

NOT_ALIGNED = 3  # the exit status

ModelName = Annotated[str, Option("--model", help="A shipped model's name, or a checkpoint.")]
Stages = Annotated[str, Option("--stages", help="Any of search,lk,refine; or none.")]
Levelled = Annotated[bool, Option("--levelled", help="Both scans are level: turn about z alone.")]
Units = Annotated[
    str | None, Option("--units", help="Where a file does not say: m (default), mm, cm, ft, us-ft.")
]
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
Up = Annotated[str, Option("--up", help="The axis that points up in ModelNet's shapes.")]
Seed = Annotated[int, Option("--seed", min=0)]
Resume = Annotated[bool, Option("--resume", help="Take up a run that was stopped.")]


def parse_stages(text: str) -> list[str]:
    return [stage for stage in text.replace(",", " ").lower().split() if stage != "none"]
