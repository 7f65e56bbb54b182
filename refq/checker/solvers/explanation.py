"""A failed trial as a finding that a person can follow by hand."""

from typing import Any

import numpy as np

from refq.checker.report import Counterexample, Finding
from refq.checker.solvers.diagnosis import Trial
from refq.checker.solvers.layouts import Layout
from refq.checker.solvers.misses import Miss, allowance
from refq.checker.solvers.models import Model
from refq.checker.solvers.signature import Argument, Signature, supplied

_GAMMA_ONE = "This is at gamma 1, its default. If it is meant for discounts below 1, change that."


def explain(trial: Trial, signature: Signature, layout: Layout, tolerance: float) -> Finding:
    model, miss = trial.model, trial.miss
    transitions = [
        {"state": state, "action": action} | outcome._asdict()
        for state, action, outcome in model.outcomes()
    ]
    code = getattr(signature.function, "__code__", None)
    location = code and f"{code.co_filename}:{code.co_firstlineno}"
    allowed = allowance(model, tolerance)
    if miss:
        detail = trial.evidence
        arithmetic = _arithmetic(miss, model, allowed)
        example = Counterexample(transitions, miss.expected, miss.observed, arithmetic)
    else:
        detail = (
            f"It was stopped after {trial.call.limit:.2g} s of CPU time. Look for ties, a policy "
            "that never ends, or a tolerance finer than its floats."
        )
        state = int(model.live.argmax())
        arithmetic = f"gamma = {model.gamma:g}\n{_backup(model, state)}\nThe solver gave no answer."
        example = Counterexample(transitions, float(model.v[state]), float("nan"), arithmetic)
        own = [f for f in trial.call.frames if code and f.filename == code.co_filename]
        location = f"{own[-1].filename}:{own[-1].lineno}" if own else location
    if model.gamma == 1 and signature.stated("gamma") == 1 and "gamma" in signature.roles:
        detail = f"{detail} {_GAMMA_ONE}".strip()
    return Finding.of(
        trial.fault,
        detail,
        counterexample=example,
        location=location,
        reproduction=_reproduction(trial, signature, layout, allowed),
    )


def _arithmetic(miss: Miss, model: Model, allowed: float) -> str:
    state = miss.index[0]
    optimal = ", ".join(f"V*({s}) = {model.v[s]:.6g}" for s in np.flatnonzero(model.live))
    lines = [f"gamma = {model.gamma:g}, so {optimal}", _backup(model, *miss.index)]
    if miss.part.kind == "policy":
        choices = [
            f"{' or '.join(map(str, np.flatnonzero(miss.array[s])))} in state {s}"
            for s in np.flatnonzero(model.live)
        ]
        lines.append(f"The solver's policy takes action {', '.join(choices)}.")
        lines.append(f"From state {state} that is worth {miss.observed:.6g}.")
    else:
        entry = f"{miss.part.kind.upper()}({', '.join(map(str, miss.index))})"
        lines.append(f"The solver has {entry} = {miss.observed:.6g}.")
    return "\n".join([*lines, f"A stopping tolerance explains an error of {allowed:.3g} at most."])


def _backup(model: Model, state: int, action: int | None = None) -> str:
    """The Bellman equation of an action, by default a best one, with its numbers filled in."""
    name = f"V*({state}) = " if action is None else ""
    if action is None:
        # Of tied actions, one that ends the episode shows where the value comes from.
        ends = [any(outcome.terminated for outcome in pair) for pair in model.rows[state]]
        action = max(range(len(ends)), key=lambda a: (round(model.q[state, a], 6), ends[a]))
    terms = [
        f"{p:g} * ({r:g})" if ended else f"{p:g} * ({r:g} + {model.gamma:g} * {model.v[s]:.6g})"
        for p, s, r, ended in model.rows[state][action]
    ]
    return f"{name}Q*({state}, {action}) = {' + '.join(terms)} = {model.q[state, action]:.6g}"


def _reproduction(trial: Trial, signature: Signature, layout: Layout, allowed: float) -> str:
    """A test of the one wrong value where that is easy to index, and else of the whole check."""
    miss, name = trial.miss, signature.name
    heading = f"def test_{trial.fault.replace('-', '_')}():"
    value: Any = trial.call.parts[miss.part.path] if miss else None
    is_indexed = isinstance(value, list | tuple | dict) or np.ndim(value) == 1
    if not (miss and miss.part.kind == "v" and is_indexed) or layout.size[0]:
        subject = f"{name}.{signature.method}" if signature.method else name
        gamma = ", gamma=1" if trial.model.gamma == 1 else ""
        return f"import refq\n\n{heading}\n    refq.assert_correct({subject}{gamma})"
    values = layout.values(trial.model)
    imports, lines = _setup(values, layout, trial.model)
    start = f"{name}({_listed(signature.start_arguments, values)})"
    if signature.method:
        method = f"solver.{signature.method}({_listed(signature.method_arguments, values)})"
        lines += [f"solver = {start}", f"result = {method}"]
    else:
        lines.append(f"result = {start}")
    lines.append(f"expected = {miss.expected:.6g}")
    lines.append(f"assert abs({miss.part.path}[{miss.index[0]}] - expected) <= {allowed:.3g}")
    return "\n".join([*imports, heading, *(f"    {line}" for line in lines)])


def _setup(values: dict[str, Any], layout: Layout, model: Model) -> tuple[list[str], list[str]]:
    """The imports, and the lines that build the model."""
    lines = [f"P = {_literal(values['transitions'])}"]
    if layout.rewards:
        return ["import numpy as np", ""], [*lines, f"R = {_literal(values['rewards'])}"]
    if layout.transitions != "env":
        return [], lines
    return ["import refq", ""], [
        *lines,
        "env = refq.MDP.from_table(P).to_env()",
        f"env.env, env.nS, env.nA = env, {model.shape[0]}, {model.shape[1]}",
        "env.n_states, env.n_actions = env.num_states, env.num_actions = env.nS, env.nA",
    ]


def _literal(value: Any) -> str:
    return f"np.array({value.tolist()})" if isinstance(value, np.ndarray) else repr(value)


def _listed(arguments: list[Argument], values: dict[str, Any]) -> str:
    names = {"transitions": "P", "rewards": "R", "env": "env"}
    names["model"] = "env" if "env" in values else "P"
    texts = {role: names.get(role) or repr(value) for role, value in values.items()}
    return ", ".join(f"{name}={text}" for name, text in supplied(arguments, texts).items())
