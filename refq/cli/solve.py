"""`refq solve`: the right answer for a model."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from refq.cli import plots, tables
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
from refq.errors import InputError
from refq.files import MODEL, check_output

Reward = Literal["step-reward", "goal-reward", "hole-reward"]


def command(
    model: Model,
    gamma: Annotated[str | None, option("The discount, from 0 to 1: 0.9 or 9/10.", "G")] = None,
    exact: Annotated[bool, option("Answer in exact fractions.", None, "--exact")] = False,
    tolerance: Annotated[
        float | None, option("The largest error allowed in floats (1e-6).", "T")
    ] = None,
    epsilon: Annotated[
        str | None, option("Keep exploring at this rate: the values that SARSA learns.", "E")
    ] = None,
    horizon: Annotated[int | None, option("Solve for this many steps to go.", "H")] = None,
    policy: Annotated[
        str | None, option("Evaluate the policy in this file, or 'uniform'.", "FILE")
    ] = None,
    max_steps: Annotated[
        int | None, option("Add the policy's expected undiscounted return in N steps.", "N", min=1)
    ] = None,
    sweeps: Annotated[
        int | None, option("Show the first N sweeps of value iteration.", "N", min=1)
    ] = None,
    average: Annotated[
        bool, option("Solve for the reward per step: gain and bias.", None, "--average")
    ] = False,
    symbolic: Annotated[
        bool, option("Solve for every discount at once, in formulas.", None, "--symbolic")
    ] = False,
    over: Annotated[
        Reward | None, option("With --symbolic and --gamma: vary this reward instead.", None)
    ] = None,
    as_json: Annotated[bool, option("Print the whole result as JSON.", None, "--json")] = False,
    plot: Annotated[Path | None, option("Draw the result: .png, .svg or .pdf.", "FILE")] = None,
    save: Annotated[Path | None, option("Save the model as versioned JSON.", "FILE")] = None,
    slip: Slip = None,
    step_reward: StepReward = None,
    goal_reward: GoalReward = None,
    hole_reward: HoleReward = None,
    start: Start = None,
) -> None:
    """Solve a model, with a proven error bound, in exact fractions or in formulas.

    For example: refq solve line --gamma 0.9 --exact
    """
    asked = {"tolerance": tolerance, "epsilon": epsilon, "horizon": horizon, "policy": policy}
    asked |= {"max-steps": max_steps, "sweeps": sweeps}
    if average:
        _check_average(asked | {"gamma": gamma, "symbolic": symbolic or None, "over": over})
    else:
        _check_options(gamma, symbolic, over, asked, save and not plot)
    tolerance = 1e-6 if tolerance is None else tolerance
    plots.check_plot_path(plot)
    check_output(save, "--save", MODEL, [model, policy])
    options = {"step_reward": step_reward, "goal_reward": goal_reward, "hole_reward": hole_reward}
    options |= {"slip": slip, "start": start}
    mdp = load_model(model, **options)
    if save:
        from refq.model import save as save_model

        save_model(mdp, save)
    view: Any
    if average:
        from refq.cli.average_view import AverageView

        view = AverageView(model, mdp, exact, tolerance)
    elif symbolic or over:
        from refq.cli.partition_view import PartitionView

        view = PartitionView(model, mdp, options, over, gamma)
    elif gamma is not None and sweeps:
        from refq.cli.sweeps_view import SweepsView

        view = SweepsView(model, mdp, read_number(gamma, "gamma"), sweeps, exact)
    elif gamma is not None:
        from refq.cli.solution_view import Settings, SolutionView

        rate = read_number("0" if epsilon is None else epsilon, "epsilon")
        settings = Settings(read_number(gamma, "gamma"), rate, horizon, policy, max_steps, exact)
        view = SolutionView(model, mdp, settings, tolerance)
    else:
        tables.print_text(json.dumps({"saved": str(save)}) if as_json else f"Saved {save}")
        return
    if plot:
        view.plot(plot)
    if as_json:
        tables.print_json(view.document())
    else:
        tables.print_text(*view.paragraphs())


def _check_average(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value is not None and name != "tolerance":
            raise InputError(f"--{name} does not go with --average; leave out one of them")


def _check_options(
    gamma: str | None, symbolic: bool, over: str | None, numeric: dict[str, Any], saving: Any
) -> None:
    """Refuse an option that would otherwise be ignored."""
    given = [name for name, value in numeric.items() if value is not None]
    if (symbolic or over) and given:
        raise InputError(f"--{given[0]} does not go with --symbolic; leave out one of them")
    if "sweeps" in given[1:]:
        raise InputError(
            f"--{given[0]} does not go with --sweeps; leave it out, "
            "or use --horizon N, which gives the values after N sweeps"
        )
    if over and gamma is None:
        raise InputError(f"--over {over} needs a fixed discount; add --gamma G")
    if symbolic and not over and gamma is not None:
        raise InputError(
            "--symbolic solves for every discount; leave out --gamma, or add --over step-reward"
        )
    if gamma is None and not symbolic and (given or not saving):
        raise InputError("give a discount, such as --gamma 0.9, or --symbolic for every discount")
    if {"horizon", "max-steps"} <= set(given):
        raise InputError("--horizon already limits the steps; leave out --max-steps")
