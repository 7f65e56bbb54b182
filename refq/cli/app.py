"""The `refq` command. Each subcommand is the `command` function of the module of its name."""

import os
import sys
import traceback
from importlib import import_module
from typing import Annotated

import typer

from refq.errors import RefqError

COMMANDS = ("check", "solve", "learn", "compare", "vectors", "example")
COULD_NOT_RUN = 2
#: What a shell reports for a program whose reader, such as `head`, has gone.
PIPE_CLOSED = 141

app = typer.Typer(
    help="The correctness reference for tabular reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for name in COMMANDS:
    app.command(name)(import_module(f"refq.cli.{name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"refq {version('refq')}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Show the version and exit.", callback=_print_version)


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    """The options that come before a subcommand."""


def main() -> None:
    """Run the command line. Status 1 is a verdict, so no accident may end in it."""
    try:
        _run()
    except BrokenPipeError:
        os._exit(PIPE_CLOSED)  # An ordinary exit would flush, and fail again.
    except (RefqError, OSError) as error:
        message = str(error)
    except MemoryError:
        message = "there is not enough memory for this job; make it smaller, or free some"
    except Exception:
        traceback.print_exc()
        message = "this is a bug in refq itself. Please report it, with the traceback above"
    else:
        return
    print(f"refq: {message}", file=sys.stderr)
    sys.exit(COULD_NOT_RUN)


def _run() -> None:
    try:
        app()
    except SystemExit as ending:
        # typer and rich turn a closed pipe into status 1.
        if isinstance(ending.__context__, BrokenPipeError):
            raise ending.__context__ from None
        sys.stdout.flush()
        raise
