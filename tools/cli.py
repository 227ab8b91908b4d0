"""The `pointlk` command. Commands import their heavy dependencies late, so that help is instant."""

import sys

import typer

from ..data.errors import InputError
from .commands.align import align
from .commands.apply import apply
from .commands.benchmark import benchmark
from .commands.check_device import check_device
from .commands.demo import demo
from .commands.evaluate import evaluate
from .commands.finetune import finetune
from .commands.info import info
from .commands.models import models
from .commands.pretrain import pretrain
from .commands.simulate import simulate
from .commands.survey import survey
from .commands.train import train
from .commands.view import view

BAD_INPUT = 2

app = typer.Typer(
    help="Align laser scans of tunnels and excavations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(align)
app.command()(survey)
app.command()(view)
app.command()(info)
app.command()(apply)
app.command()(pretrain)
app.command()(train)
app.command()(finetune)
app.command()(evaluate)
app.command()(models)
app.command()(simulate)
app.command()(check_device)
app.command()(benchmark)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        print(f"pointlk: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)


if __name__ == "__main__":
    main()
