"""Vectors for the value learners: the reference rules, run on fractions."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from refq.checker.catalogue import CATALOGUE
from refq.checker.vectors.cases import ALPHA, EPSILON, GAMMA, Case, Step
from refq.checker.vectors.numbers import as_floats, as_text, exact, tolerance
from refq.learners import rules


def update_vector(case: Case, algorithm: str) -> dict[str, Any]:
    """One transition, and the table before and after it."""
    (step,) = case.steps
    return _vector("update", case, algorithm, {"transition": _transition(step, algorithm)})


def episodes_vector(case: Case, algorithm: str) -> dict[str, Any]:
    """Whole episodes, and the table before the first and after the last."""
    ends = [n for n, step in enumerate(case.steps, 1) if step.terminated or step.truncated]
    transitions = [_transition(step, algorithm) for step in case.steps]
    episodes = [transitions[start:end] for start, end in pairwise([0, *ends])]
    return _vector("episodes", case, algorithm, {"episodes": episodes})


def _vector(kind: str, case: Case, algorithm: str, experience: dict[str, Any]) -> dict[str, Any]:
    names = ("q", "q2") if algorithm == "double-q" else ("q",)
    history = list(_learn(exact(case.tables[: len(names)]), case.steps, algorithm))
    largest = max(np.abs(history).max(), *(abs(exact(step.reward)) for step in case.steps))
    return {
        "id": f"{algorithm}/{kind}/{case.name}",
        "algorithm": algorithm,
        "description": case.description,
        "catches": [id for id in case.catches if algorithm in CATALOGUE[id].algorithms],
        "alpha": ALPHA,
        "gamma": GAMMA,
        **({"epsilon": EPSILON} if algorithm == "expected-sarsa" else {}),
        **dict(zip(names, as_floats(history[0]), strict=True)),
        **experience,
        "expected": dict(zip(names, as_floats(history[-1]), strict=True)),
        "exact": dict(zip(names, as_text(history[-1]), strict=True)),
        "tolerance": tolerance(largest, len(case.steps)),
    }


def _transition(step: Step, algorithm: str) -> dict[str, Any]:
    transition = step._asdict()
    if algorithm != "double-q":
        del transition["table"]
    return transition


def _learn(tables: Any, steps: tuple[Step, ...], algorithm: str) -> Iterator[Any]:
    """The tables at the start, and after each step."""
    yield tables
    for step in steps:
        tables = tables.copy()
        cell = step.table % len(tables), step.state, step.action
        next_value = _next_value(tables[:, step.next_state], step, algorithm)
        target = rules.td_target(exact(step.reward), next_value, step.terminated, exact(GAMMA))
        tables[cell] = rules.td_update(tables[cell], target, exact(ALPHA))
        yield tables


def _next_value(rows: Any, step: Step, algorithm: str) -> Fraction:
    if algorithm == "q-learning":
        return rules.q_learning_value(rows[0])
    if algorithm == "sarsa":
        return rules.sarsa_value(rows[0], step.next_action)
    if algorithm == "expected-sarsa":
        return rules.expected_sarsa_value(rows[0], exact(EPSILON))
    return rules.sarsa_value(rows[1 - step.table], rows[step.table].argmax())
