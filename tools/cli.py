"""The `pointlk` command. Commands import their heavy dependencies late, so that help is instant."""

import sys
from collections.abc import Iterable
from importlib import import_module

import typer

from .collector import collect_seldom

BAD_INPUT = 2
# Each is the function of that name, in the module of that name under `commands`.
COMMANDS = (
    "demo",
    "align",
    "survey",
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
        _app(named or COMMANDS)()
    except (InputError, OSError) as error:
        print(f"pointlk: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)


def _app(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    # With a callback, a lone command is still a subcommand.
    app.callback(help="Align laser scans of tunnels and excavations.")(lambda: None)
    for name in commands:
        app.command()(getattr(import_module(f".commands.{name}", __package__), name))
    return app


if __name__ == "__main__":
    main()
