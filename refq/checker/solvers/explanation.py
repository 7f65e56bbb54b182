"""A failed trial as a finding that a person can follow by hand."""

from __future__ import annotations

import math
from typing import Any

from refq.checker.run.child.session import Session
from refq.checker.solvers.calls import max_iterations
from refq.checker.solvers.convention import Convention
from refq.checker.solvers.diagnosis import Trial
from refq.checker.solvers.models import Model

_GAMMA_ONE = "This is at gamma 1, its default. If it is meant for discounts below 1, change that."


def explain(session: Session, convention: Convention, trial: Trial) -> dict[str, Any]:
    model, solver, detail = trial.model, convention.solver, trial.evidence
    code = getattr(solver.function, "__code__", None)
    place = code and (session.shown(code.co_filename), code.co_firstlineno)
    values = ", ".join(f"V{_mark(model)}({state}) = {v:.6g}" for state, v in model.v.items())
    lines = [f"gamma = {model.gamma:g}, so {values}"]
    if trial.wrong:
        part, table, (index, expected, observed) = trial.wrong
        lines += _backups(model, *index)
        if part.kind == "policy":
            choices = [
                f"{' or '.join(str(a) for a, p in enumerate(row) if p)} in state {state}"
                for state, row in table.items()
            ]
            lines.append(f"The solver's policy takes action {', '.join(choices)}.")
            lines.append(f"From state {index[0]} that is worth {observed:.6g}.")
        else:
            lines.append(
                f"The solver has {part.kind}({', '.join(map(str, index))}) = {observed:.6g}."
            )
        allowed = convention.allowance(model)
        lines.append(f"A stopping tolerance explains an error of {allowed:.3g} at most.")
    else:
        detail = (
            f"It was stopped after {max_iterations(model):,} iterations. Look for ties, a policy "
            "that never ends, or a tolerance finer than its floats."
        )
        expected, observed = model.v[model.live[0]], math.nan
        lines += [*_backups(model, model.live[0]), "The solver gave no answer."]
        place = session.describe(trial.call.error or Exception())["place"]
    if model.gamma == 1 and solver.stated("gamma") == 1 and solver.takes("gamma"):
        detail = f"{detail} {_GAMMA_ONE}".strip()
    example = {
        "transitions": [{"state": s, "action": a, **o._asdict()} for s, a, o in model.outcomes],
        "expected": expected,
        "observed": observed,
        "arithmetic": "\n".join(lines),
    }
    found = {"id": trial.outcome, "detail": detail, "location": place and f"{place[0]}:{place[1]}"}
    return {**found, "example": example, "evaluates": model.is_evaluated}


def _backups(model: Model, state: int, action: int | None = None) -> list[str]:
    """The Bellman equations behind one value, with their numbers filled in."""
    q, mark, name = model.q[state], _mark(model), ""
    if action is None and model.is_evaluated:
        taken = {a: p for a, p in enumerate(model.policy[state]) if p}
        mean = " + ".join(f"{p:g} * Q({state}, {a})" for a, p in taken.items())
        backups = [line for a in taken for line in _backups(model, state, a)]
        return [f"Under the policy, V({state}) = {mean}", *backups]
    if action is None:
        # Of tied actions, one that ends the episode shows where the value comes from.
        ends = [any(outcome.terminated for outcome in pair) for pair in model.rows[state]]
        action = max(range(len(q)), key=lambda a: (round(q[a], 6), ends[a]))
        name = f"V*({state}) = "
    terms = [
        f"{p:g} * ({r:g})"
        if end and not model.terminal_value
        else f"{p:g} * ({r:g} + {model.gamma:g} * {model.v.get(s, model.terminal_value):.6g})"
        for p, s, r, end in model.rows[state][action]
    ]
    return [f"{name}Q{mark}({state}, {action}) = {' + '.join(terms)} = {q[action]:.6g}"]


def _mark(model: Model) -> str:
    return "" if model.is_evaluated else "*"
