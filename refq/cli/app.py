"""The `refq` command. Each subcommand is the `command` function of the module of its name."""

import sys
from importlib import import_module

import typer

from refq.errors import RefqError

COMMANDS = ("check", "solve", "learn", "compare", "vectors", "example")
BAD_INPUT = 2

app = typer.Typer(
    help="The correctness reference for tabular reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in COMMANDS:
    app.command(name)(import_module(f"refq.cli.{name}").command)


def main() -> None:
    """Run the command line. Expected errors end in one line and exit status 2."""
    try:
        app()
    except (RefqError, OSError) as error:
        print(f"refq: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
