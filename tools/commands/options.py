"""Options that several commands share."""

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


def parse_stages(text: str) -> list[str]:
    return [stage for stage in text.replace(",", " ").lower().split() if stage != "none"]
