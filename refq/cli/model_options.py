"""The arguments that name a model and adjust it, for every command that takes one."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from refq.errors import InputError

if TYPE_CHECKING:
    from fractions import Fraction

    from refq.model import MDP


def option(text: str, metavar: str | None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, **more)


def _option(text: str, metavar: str = "NUMBER") -> Any:
    return option(text, metavar, rich_help_panel="The model")


Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A .csv, .json, .npz or .txt file, an environment (maze.py:Maze or gym:ID, "
        "with any arguments after it, as in gym:FrozenLake-v1,is_slippery=False), "
        "or a built-in world: line, two-goal-line, "
        "three-states, maze, 4x3, 4x4, 5x5, windy, cliff, maximization-bias, random-walk, "
        "gambler, car-rental, blackjack, dyna-maze, puterman, forest.",
    ),
]
Slip = Annotated[str | None, _option("Maps and lines: the chance that a move goes astray.")]
StepReward = Annotated[str | None, _option("Maps and lines: what a step pays (-1).")]
GoalReward = Annotated[str | None, _option("Maps and lines: what the step into a goal pays.")]
HoleReward = Annotated[str | None, _option("Maps: what the step into a hole pays (-100).")]
Start = Annotated[str | None, _option("Start in this state, or in 'all' alike.", "STATE")]


def read_number(text: str, name: str) -> Fraction:
    """An option's number, such as 0.9 or 9/10."""
    from refq.model.rationals import to_fraction

    try:
        return to_fraction(text)
    except InputError as error:
        raise InputError(f"--{name.replace('_', '-')}: {error}") from None


def load_model(model: str, start: str | None = None, **options: str | None) -> MDP:
    """Load MODEL with those of its options that were given."""
    from refq.model.loading import NoSuchOptionError, load, split_arguments

    given = {name: read_number(text, name) for name, text in options.items() if text is not None}
    is_code = re.search(r"\.(py|ipynb)(:[\w.]+)?$", split_arguments(model)[0])
    if given and (is_code or model.startswith("gym:")):
        name = next(iter(given)).replace("_", " ")
        raise InputError(
            f"{model} has no {name} to change; leave that option out. "
            "An environment's arguments follow its name, as in gym:FrozenLake-v1,is_slippery=False"
        )
    try:
        if is_code:
            from refq.checker.outcome.environment import load_environment

            mdp = load_environment(*split_arguments(model))
        else:
            mdp = load(model, **given)
    except NoSuchOptionError as error:
        raise InputError(
            f"{model} has no {error.name.replace('_', ' ')} to change; "
            "leave that option out, or give a .txt map"
        ) from None
    if start is None:
        return mdp
    from refq.model.states import starting_in

    return starting_in(mdp, start)
