"""`refq compare`: how good is a finished table or policy?"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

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


def command(
    model: Model,
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="A Q-table, V-table or policy: .npy, .csv or .json."),
    ],
    gamma: Annotated[str, option("The discount that the table was learned with.", "G")],
    epsilon: Annotated[
        str, option("Hold it to SARSA's fixed point at this exploration rate.", "E")
    ] = "0",
    tolerance: Annotated[
        float | None, option("Fail if a value is further off than this.", "T")
    ] = None,
    missing: Annotated[
        str | None, option("The value of entries that the table leaves out.", "NUMBER")
    ] = None,
    kind: Annotated[
        Literal["q", "v", "policy"] | None, option("What TABLE is, if it could be either.", None)
    ] = None,
    policy: Annotated[
        str | None, option("Hold a V-table to the policy in this file, or 'uniform'.", "FILE")
    ] = None,
    exact: Annotated[bool, option("Compute the value lost in fractions.", None, "--exact")] = False,
    as_json: Annotated[bool, option("Print the whole result as JSON.", None, "--json")] = False,
    plot: Annotated[Path | None, option("Draw the errors: .png, .svg or .pdf.", "FILE")] = None,
    slip: Slip = None,
    step_reward: StepReward = None,
    goal_reward: GoalReward = None,
    hole_reward: HoleReward = None,
    start: Start = None,
) -> None:
    """Compare a finished Q-table, V-table or policy with the oracle's.

    For example: refq compare gym:FrozenLake-v1 q.npy --gamma 0.99
    """
    from refq.checker.compare import compare_table
    from refq.checker.report import EXIT_STATUS
    from refq.cli import comparison_view as view

    plots.check_plot_path(plot)
    rewards = {"step_reward": step_reward, "goal_reward": goal_reward, "hole_reward": hole_reward}
    mdp = load_model(model, start, slip=slip, **rewards)
    result = compare_table(
        mdp,
        table,
        read_number(gamma, "gamma"),
        epsilon=read_number(epsilon, "epsilon"),
        tolerance=tolerance,
        missing=None if missing is None else read_number(missing, "missing"),
        exact=exact,
        kind=kind,
        policy=policy,
    )
    if plot:
        plots.save(result.plot(), plot)
    if as_json:
        tables.print_json(view.document(mdp, result))
    else:
        tables.print_text(*view.paragraphs(mdp, result))
    raise typer.Exit(EXIT_STATUS[result.report.verdict])
