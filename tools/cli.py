"""The `pointlk` command. Commands import their heavy dependencies late, so that help is instant."""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from .collector import collect_seldom
from .commands.options import BAD_INPUT, note
from .process import clean_stop, forgiving_streams

# Each is the function of that name, in the module of that name under `commands`.
COMMANDS = (
    "demo",
    "align",
    "survey",
    "compare",
    "view",
    "info",
    "apply",
    "pretrain",
    "train",
    "finetune",
    "evaluate",
    "models",
    "simulate",
    "check_device",
    "benchmark",
)


def main() -> None:
    collect_seldom()  # before NumPy is imported
    from ..data import InputError

    named = [name for name in COMMANDS if sys.argv[1:2] == [name.replace("_", "-")]]
    try:
        with clean_stop(), forgiving_streams():
            _app(named or COMMANDS)()
    except (InputError, OSError) as error:
        with forgiving_streams():
            note(str(error))
        sys.exit(BAD_INPUT)


def _app(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's layout shows each flag as taking a <bool>
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_pointlk)  # with a callback, a lone command is still a subcommand
    for name in commands:
        command = getattr(import_module(f".commands.{name}", __package__), name)
        app.command(short_help=(command.__doc__ or "").partition(".")[0] + ".")(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pointlk {version('pointlk')}")
        raise typer.Exit


def _pointlk(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Align laser scans of tunnels and excavations."""


if __name__ == "__main__":
    main()
