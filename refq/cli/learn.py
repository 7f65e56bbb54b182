"""`refq learn`: a reference learner's table beside the oracle's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from refq.cli import own_algorithm, plots, tables
from refq.cli.model_options import (
    GoalReward,
    HoleReward,
    Model,
    Slip,
    Start,
    StepReward,
    load_model,
    option,
    read_number,
)
from refq.cli.progress import progress_bar
from refq.errors import InputError, RefqError
from refq.learners.algorithms import LEARNERS, find

DEFAULT_STEPS = 50_000
CHECKPOINTS = 100
#: Steps that --trace shows. `learn(history=True)` records more.
MAX_TRACE = 100_000
_NUMBERS = "gamma alpha alpha_power epsilon epsilon_power epsilon_decay epsilon_min initial"
_COUNTS = "steps episodes max_episode_steps n lambda_ planning_steps"
_SWITCHES = "exploring_starts ties policy discount_gradient in_place replacing first_visit"
_TRACES, _VISITS = "--replacing/--accumulating", "--first-visit/--every-visit"
_DEFAULTS = {name: value for each in LEARNERS.values() for name, value in each.defaults.items()}


def _learner(text: str, metavar: str | None = "NUMBER", *names: str) -> Any:
    return option(text, metavar, *names, rich_help_panel="The learner")


def command(
    model: Model,
    algorithm: Annotated[
        str, option(f"One of {', '.join(LEARNERS)}, or your own as FILE.py:NAME.", "NAME")
    ] = "q-learning",
    gamma: Annotated[str, option("The discount, from 0 to 1.", "G")] = "0.9",
    steps: Annotated[
        str | None, option(f"Steps for each seed ({DEFAULT_STEPS}, without --episodes).", "N")
    ] = None,
    episodes: Annotated[str | None, option("Episodes for each seed.", "N")] = None,
    max_episode_steps: Annotated[
        str | None, option("Truncate episodes here, or 'inf' (the model's own limit).", "N")
    ] = None,
    seed: Annotated[int, option("The first seed.", "N", min=0)] = 0,
    seeds: Annotated[int, option("How many seeds to run.", "N", min=1)] = 1,
    trace: Annotated[
        int,
        option("Show the arithmetic of the first seed's first N steps.", "N", min=0, max=MAX_TRACE),
    ] = 0,
    as_json: Annotated[bool, option("Print the whole result as JSON.", None, "--json")] = False,
    plot: Annotated[
        Path | None, option("Draw error and return curves: .png, .svg or .pdf.", "FILE")
    ] = None,
    alpha: Annotated[str, _learner("The step size.")] = "0.1",
    alpha_power: Annotated[str, _learner("A pair's n-th step size is alpha / n^W.", "W")] = "0",
    epsilon: Annotated[str, _learner("The chance of a random action.")] = "0.1",
    epsilon_power: Annotated[str, _learner("At a state's n-th visit, epsilon / n^W.", "W")] = "0",
    epsilon_decay: Annotated[str, _learner("Multiply epsilon by this after an episode.")] = "1",
    epsilon_min: Annotated[str, _learner("Epsilon decays no further than this.")] = "0",
    initial: Annotated[str, _learner("The value that the table starts with.")] = "0",
    exploring_starts: Annotated[
        bool, _learner("Start each episode with any state and action.", None, "--exploring-starts")
    ] = False,
    ties: Annotated[str, _learner("Among equal actions: random or first.", "RULE")] = "random",
    policy: Annotated[
        str | None, _learner("Act by the policy in this file, or 'uniform'.", "FILE")
    ] = None,
    n: Annotated[
        str | None, _learner(f"n-step SARSA: rewards in a target ({_DEFAULTS['n']}).", "N", "--n")
    ] = None,
    lambda_: Annotated[
        str | None, _learner(f"Traces: their decay ({_DEFAULTS['lambda_']}).", "L", "--lambda")
    ] = None,
    replacing: Annotated[
        bool | None,
        _learner("Traces: a visit sets one to 1, or adds 1 (the default).", None, _TRACES),
    ] = None,
    first_visit: Annotated[
        bool | None,
        _learner("Monte Carlo: which visits in an episode count (the first).", None, _VISITS),
    ] = None,
    planning_steps: Annotated[
        str | None,
        _learner(f"Dyna-Q: planned updates at each step ({_DEFAULTS['planning_steps']}).", "K"),
    ] = None,
    discount_gradient: Annotated[
        bool | None, _learner("REINFORCE: weight step t by gamma^t (the default).", None)
    ] = None,
    in_place: Annotated[
        bool | None,
        _learner("REINFORCE: use the logits as each update leaves them.", None, "--in-place"),
    ] = None,
    own_options: Annotated[
        list[str] | None, _learner("An option of your own algorithm.", "NAME=VALUE", "--option")
    ] = None,
    slip: Slip = None,
    step_reward: StepReward = None,
    goal_reward: GoalReward = None,
    hole_reward: HoleReward = None,
    start: Start = None,
) -> None:
    """Train a reference learner, and show its table beside the oracle's.

    For example: refq learn line --algorithm sarsa --seeds 100 --plot curves.png
    """
    given = dict(locals())
    from refq.cli.run_view import RunView

    plots.check_plot_path(plot)
    rewards = {"step_reward": step_reward, "goal_reward": goal_reward, "hole_reward": hole_reward}
    mdp = load_model(model, start, slip=slip, **rewards)
    options = {name: given[name] for name in _SWITCHES.split() if given[name] is not None}
    options["algorithm"] = own_algorithm.load(algorithm)
    own = dict(map(_read_own, own_options or ()))
    with own_algorithm.blamed(algorithm):
        find(options["algorithm"]).read_options(own)
    options |= own
    for name in f"{_NUMBERS} {_COUNTS}".split():
        if given[name] is not None:
            options[name] = _read(given[name], name)
    if steps is None and episodes is None:
        options["steps"] = DEFAULT_STEPS
    bar = progress_bar("Preparing (a first long run compiles)", "Learning")
    with own_algorithm.blamed(algorithm), _in_command_line_terms(), bar as progress:
        checkpoints = CHECKPOINTS if plot or as_json else 0
        view = RunView(model, mdp, options, range(seed, seed + seeds), checkpoints, trace, progress)
    if plot:
        view.plot(plot)
    if as_json:
        tables.print_json(view.document())
    else:
        tables.print_text(*view.paragraphs())


def _read(text: str, name: str) -> float:
    if text == "inf" and name == "max_episode_steps":
        return float(text)
    from refq.model.rationals import to_float

    value = read_number(text, name.rstrip("_"))
    return int(value) if value.denominator == 1 and abs(value) < 2**63 else to_float(value)


def _read_own(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"write --option as NAME=VALUE, not {text!r}")
    truth = {"true": True, "false": False}.get(value.strip().lower())
    return name.strip().replace("-", "_"), _read(value, "option") if truth is None else truth


@contextmanager
def _in_command_line_terms() -> Iterator[None]:
    """Spell the options in an error's message as they are typed."""
    try:
        yield
    except RefqError as error:
        options = f"{_NUMBERS} {_COUNTS} {_SWITCHES}".split()
        names = rf"\b(?:{'|'.join(name for name in options if '_' in name)}|n)\b"
        message = re.sub(
            names, lambda name: "--" + name[0].strip("_").replace("_", "-"), str(error)
        )
        raise type(error)(message.replace("give steps", "give --steps")) from None
