"""Pages and sections that are written from refq's own definitions."""

import html
import re
from importlib import import_module
from typing import Any

import typer

from machinery.show import table
from refq.checker.catalogue import CATALOGUE
from refq.cli.app import app

_VALUE_LEARNERS = {"q-learning", "sarsa", "expected-sarsa", "double-q"}
#: What typer puts after an argument's name.
_TYPE = re.compile(r" +<(str|path|list\[str\])>")
_NEVER_FOLDED = {"bootstraps-past-terminal", "truncation-treated-as-terminal", "wrong-algorithm"}


def mistakes(algorithm: str) -> str:
    """The catalogue's entries for one algorithm. Those common to all value learners are folded."""
    own, common = [], []
    for name, entry in CATALOGUE.items():
        if algorithm in entry.algorithms:
            shared = algorithm in _VALUE_LEARNERS and _VALUE_LEARNERS.issubset(entry.algorithms)
            kind = " (a note, not a fault)" if entry.severity == "note" else ""
            line = f"- [`{name}`](../faults.md#{name}){kind}: {entry.sentence}\n"
            (common if shared and name not in _NEVER_FOLDED else own).append(line)
    folded = f'\n??? warning "{len(common)} more that any value learner can have"\n\n'
    return "".join(own) + (folded + "".join(f"    {line}" for line in common) if common else "")


def command_line() -> str:
    """A section for each command, from the definitions that `--help` prints."""
    group: Any = typer.main.get_command(app)
    text = ""
    for name, command in group.commands.items():
        context = typer.Context(command)
        usage = " ".join(command.collect_usage_pieces(context))
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        rows = [(f"`{_TYPE.sub('', names)}`", _plain(meaning)) for names, meaning in records]
        text += f"## refq {name}\n\n```text\nrefq {name} {usage}\n```\n\n{command.help}\n\n"
        text += table(["Argument", "Meaning"], rows) + "\n"
    return text


def _plain(help_text: str) -> str:
    """One table cell."""
    return html.escape(" ".join(help_text.split()), quote=False).replace("|", r"\|")


def limits(*rows: tuple[str, str, str]) -> str:
    """Rows of (what is limited, the constant's path below `refq`, what to do instead)."""

    def value(path: str) -> str:
        module, name = path.rsplit(".", 1)
        number = getattr(import_module(f"refq.{module}"), name)
        return f"{number:g}" if isinstance(number, float) else f"{number:,}"

    return table(
        ["What", "Limit", "Past it"], [(what, value(path), how) for what, path, how in rows]
    )
