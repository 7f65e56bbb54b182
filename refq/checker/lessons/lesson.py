"""A finding's wrong and right lines, the programs around them, and what those learn."""

import re
import textwrap
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

#: The world of every lesson's learner.
CORRIDOR = (
    "The corridor has states 0 to 4, and starts at 0. Arriving at 4 pays 2 and ends the episode, "
    "and every other step pays -1. Gamma is 0.9."
)
#: What the two sets of lines are called. The lines that get a note need not be wrong.
TITLES = {"fault": ("Wrong", "Right"), "note": ("With the note", "Without")}
_LIVE_STATES, _ACTIONS = range(4), ("back", "forward")


@dataclass(frozen=True)
class Lesson:
    """One entry of lessons.toml, which says what the fields hold."""

    effect: str
    derivation: str
    wrong: str = ""
    right: str = ""
    program: str = "q-learning"
    setting: Mapping[str, str] = field(default_factory=dict)
    case: str = "Q-learning"
    algorithm: str | None = None

    def right_program(self) -> str:
        programs = _read("programs.toml")
        if self.program in programs["solvers"]:
            source = programs["solvers"][self.program]
        else:
            source = programs["corridor"] + programs["learners"][self.program]
        for old, new in self.setting.items():
            source = _replaced(source, old, new)
        return source

    def wrong_program(self) -> str:
        return _replaced(self.right_program(), self.right, self.wrong)

    def learned(self, titles: tuple[str, str]) -> list[list[str]]:
        """The tables that the two programs end with, under a header. Empty for no learner."""
        if not self.wrong or self.program not in _read("programs.toml")["learners"]:
            return []
        tables = _trained(self.wrong_program()), _trained(self.right_program())
        rows = [
            [f"{title}, {name}", *(_shown(table[state], action) for state in _LIVE_STATES)]
            for action, name in enumerate(_ACTIONS)
            for title, table in zip(titles, tables, strict=True)
        ]
        return [["State", *map(str, _LIVE_STATES)], *rows]


def lesson_on(id: str) -> Lesson | None:
    fields = _read("lessons.toml").get(id)
    return fields and Lesson(**fields)


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files("refq.checker.lessons").joinpath(name).read_text("utf-8"))


def _replaced(source: str, old: str, new: str) -> str:
    """Put `new` in the place of the whole lines `old`, at their indentation."""
    lines = r"\n\1".join(map(re.escape, old.split("\n")))
    [match] = re.finditer(rf"^( *){lines}$", source, re.MULTILINE)
    return source[: match.start()] + textwrap.indent(new, match[1]) + source[match.end() :]


@cache
def _trained(source: str) -> Any:
    names: dict[str, Any] = {}
    exec(source, names)
    return names["Q"]


def _shown(row: Any, action: int) -> str:
    value = row.get(action, 0) if isinstance(row, dict) else row[action]
    return f"{value:z.2f}" if abs(value) < 1e4 else f"{value:.0e}"
