"""Vectors for the learners: their own files, replayed on fractions."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from refq.checker.catalogue import CATALOGUE
from refq.checker.vectors.cases import ALPHA, EPSILON, GAMMA, VALUES, Case
from refq.checker.vectors.numbers import as_floats, as_text, exact, tolerance
from refq.learners.replaying import Transition, replay

#: In a run, a step may sum several rewards or move several values, so it counts as this many.
_UPDATES_PER_STEP = 4
_FIELDS = ("state", "action", "reward", "next_state", "next_action", "terminated", "truncated")


def learning_vector(
    kind: str, algorithm: str, case: Case, suffix: str = "", **options: Any
) -> dict[str, Any]:
    """A case's steps, and the table before and after. `kind` is `update`, `episodes` or `runs`."""
    names = {"td": ["v"], "double-q": ["q", "q2"]}.get(algorithm, ["q"])
    before = exact([VALUES] if algorithm == "td" else case.tables[: len(names)])
    settings: dict[str, Any] = {"alpha": ALPHA, "gamma": GAMMA} | options
    settings |= {"epsilon": EPSILON} if algorithm == "expected-sarsa" else {}
    steps, count = case.steps, len(case.steps)
    times = [count] if kind == "runs" else range(1, count + 1)
    tables = [before, *(_learn(algorithm, before, steps[:time], settings) for time in times)]
    largest = max(np.abs(np.array(tables)).max(), *(abs(exact(step.reward)) for step in steps))
    transitions = [_transition(step, algorithm) for step in steps]
    ends = [n for n, step in enumerate(steps, 1) if step.terminated or step.truncated]
    episodes = [transitions[start:end] for start, end in pairwise([0, *ends])]
    # A mean's first step is a whole one.
    hidden = {"step-size-ignored"} if settings["alpha"] is None else set()
    return {
        "id": f"{algorithm}/{kind}/{case.name}{suffix}",
        "algorithm": algorithm,
        "description": case.description,
        "catches": [
            id for id in case.catches if algorithm in CATALOGUE[id].algorithms and id not in hidden
        ],
        **settings,
        **dict(zip(names, as_floats(before), strict=True)),
        **({"transition": transitions[0]} if kind == "update" else {"episodes": episodes}),
        "expected": dict(zip(names, as_floats(tables[-1]), strict=True)),
        "exact": dict(zip(names, as_text(tables[-1]), strict=True)),
        "tolerance": tolerance(largest, count * (_UPDATES_PER_STEP if kind == "runs" else 1)),
    }


def _transition(step: Transition, algorithm: str) -> dict[str, Any]:
    planned = [{"state": state, "action": action} for state, action in step.planned]
    choices: dict[str, Any] = {"double-q": {"table": step.table}, "dyna-q": {"planned": planned}}
    return {field: getattr(step, field) for field in _FIELDS} | choices.get(algorithm, {})


def _learn(
    algorithm: str, tables: Any, steps: Sequence[Transition], settings: dict[str, Any]
) -> Any:
    counts = Counter[tuple[int, int]]()

    def mean(*pair: Any) -> Fraction:
        counts[pair] += 1
        return Fraction(1, counts[pair])

    options = {
        "lambda_" if name == "lambda" else name: exact(value) if type(value) is float else value
        for name, value in settings.items()
    }
    options["alpha"] = options["alpha"] or mean
    steps = [step._replace(reward=exact(step.reward)) for step in steps]
    table = (tables if len(tables) == 2 else tables[0]).tolist()
    return np.array(replay(algorithm, table, steps, **options), object).reshape(tables.shape)
