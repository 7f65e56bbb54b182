"""The `refq` command. Each subcommand is the `command` function of the module of its name."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

COMMANDS = ("check", "explain", "solve", "learn", "compare", "vectors", "example")


class _BareFlags:
    """Flags take no value, though typer's help would show `<bool>` after each."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareFlags, TyperCommand):
    pass


class _Group(_BareFlags, TyperGroup):
    pass


app = typer.Typer(
    cls=_Group,
    help="The correctness reference for tabular reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for name in COMMANDS:
    app.command(name, cls=_Command)(import_module(f"refq.cli.{name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"refq {version('refq')}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Show the version and exit.", callback=_print_version)


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    """The options that come before a subcommand."""
