"""Vectors for prediction, returns, traces and planning: the learners' own files, on fractions.

Published vectors never change: add a run under a new name instead of editing one.
"""

from collections import Counter
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from refq.checker.catalogue import CATALOGUE
from refq.checker.vectors.cases import ALPHA, GAMMA, TABLE
from refq.checker.vectors.numbers import as_floats, as_text, exact, tolerance
from refq.learners.replaying import Transition, replay

#: The state values that `td` starts from.
VALUES = (0.7, 4.1, -2.2, 6.4)
#: A step may sum several rewards, or move several values, so it counts as this many updates.
_UPDATES_PER_STEP = 4


class Run(NamedTuple):
    """Episodes. A fault in `catches` is listed for the algorithms that can have it."""

    name: str
    description: str
    steps: tuple[Transition, ...]
    catches: tuple[str, ...]


_REVISIT = Run(
    "revisit",
    "One episode that takes a pair twice, and ends on a state whose values are not zero.",
    (
        Transition(0, 2, -1, 1, next_action=1, planned=((0, 2), (0, 2))),
        Transition(1, 1, 2.5, 0, next_action=2, planned=((0, 2), (1, 1))),
        Transition(0, 2, -3, 2, next_action=1, planned=((1, 1), (0, 2))),
        Transition(2, 1, 0.5, 3, next_action=0, planned=((0, 2), (1, 1))),
        Transition(3, 0, 7, 1, True, next_action=2, planned=((2, 1), (3, 0))),
    ),
    (
        *("return-discount-wrong", "last-visit-returns", "episode-tail-dropped"),
        *("trace-decay-wrong", "planning-from-unseen-transition", "bootstraps-past-terminal"),
        *("wrong-sign", "missing-discount", "missing-bootstrap", "step-size-ignored"),
        *("old-value-not-subtracted", "integer-table", "aliased-rows", "wrong-algorithm"),
        *("bootstraps-from-argmax", "max-starts-at-zero", "last-transition-dropped"),
    ),
)
_TWO_EPISODES = Run(
    "two-episodes",
    "Two short episodes that share no pair.",
    (
        Transition(1, 0, -2, 3, next_action=0, planned=((1, 0), (1, 0))),
        Transition(3, 0, 5, 2, True, next_action=0, planned=((3, 0), (1, 0))),
        Transition(2, 2, 1.5, 0, next_action=2, planned=((3, 0), (2, 2))),
        Transition(0, 2, -4, 1, True, next_action=1, planned=((2, 2), (1, 0))),
    ),
    ("trace-not-reset", "episodes-leak", "episode-tail-dropped", "last-transition-dropped"),
)
_CUT = Run(
    "cut",
    "An episode that a time limit cuts, then one that starts elsewhere.",
    (
        Transition(0, 0, -1, 1, next_action=1, planned=((0, 0), (0, 0))),
        Transition(1, 1, -2, 3, False, True, next_action=0, planned=((0, 0), (1, 1))),
        Transition(2, 2, 1.5, 0, next_action=1, planned=((1, 1), (2, 2))),
        Transition(0, 1, 4, 2, True, next_action=0, planned=((0, 1), (2, 2))),
    ),
    ("truncation-treated-as-terminal", "trace-not-reset"),
)
_ALL = (_REVISIT, _TWO_EPISODES, _CUT)
_TRACES: dict[str, dict[str, Any]] = {
    "-accumulating": {"lambda": 0.65, "replacing": False},
    "-replacing": {"lambda": 0.65, "replacing": True},
}

#: Each algorithm's runs, and the options of each variant under the suffix of its ids. Right Monte
#: Carlo code differs at a time limit, so it is given none.
RUNS: dict[str, tuple[tuple[Run, ...], dict[str, dict[str, Any]]]] = {
    "td": (_ALL, {"": {}}),
    "monte-carlo": (
        (_REVISIT, _TWO_EPISODES),
        {
            "-first-visit": {"first_visit": True},
            "-every-visit": {"first_visit": False},
            "-first-visit-mean": {"first_visit": True, "alpha": None},
            "-every-visit-mean": {"first_visit": False, "alpha": None},
        },
    ),
    "n-step-sarsa": (_ALL, {"": {"n": 3}}),
    "sarsa-lambda": (_ALL, _TRACES),
    "q-lambda": (_ALL, _TRACES),
    "dyna-q": (_ALL, {"": {"planning_steps": 2}}),
}


def run_vectors(algorithm: str) -> list[dict[str, Any]]:
    """Each run of this algorithm, in each variant."""
    runs, variants = RUNS[algorithm]
    return [_vector(algorithm, run, *variant) for variant in variants.items() for run in runs]


def _vector(algorithm: str, run: Run, suffix: str, options: dict[str, Any]) -> dict[str, Any]:
    name, table = ("v", VALUES) if algorithm == "td" else ("q", TABLE)
    settings = {"alpha": ALPHA, "gamma": GAMMA} | options
    after = _learn(algorithm, np.asarray(exact(table)).tolist(), run.steps, settings)
    largest = max(
        np.abs(exact(np.array([table, after], object))).max(),
        *(abs(exact(s.reward)) for s in run.steps),
    )
    ends = [n for n, step in enumerate(run.steps, 1) if step.terminated or step.truncated]
    transitions = [_transition(step, algorithm) for step in run.steps]
    # A mean's first step is a whole one.
    hidden = {"step-size-ignored"} if settings["alpha"] is None else set()
    return {
        "id": f"{algorithm}/runs/{run.name}{suffix}",
        "algorithm": algorithm,
        "description": run.description,
        "catches": [
            id for id in run.catches if algorithm in CATALOGUE[id].algorithms and id not in hidden
        ],
        **settings,
        name: as_floats(table),
        "episodes": [transitions[start:end] for start, end in pairwise([0, *ends])],
        "expected": {name: as_floats(after)},
        "exact": {name: as_text(after)},
        "tolerance": tolerance(largest, _UPDATES_PER_STEP * len(run.steps)),
    }


def _transition(step: Transition, algorithm: str) -> dict[str, Any]:
    fields = ("state", "action", "reward", "next_state", "next_action", "terminated", "truncated")
    planned = [{"state": state, "action": action} for state, action in step.planned]
    transition = {field: getattr(step, field) for field in fields}
    return transition | ({"planned": planned} if algorithm == "dyna-q" else {})


def _learn(
    algorithm: str, table: Any, steps: tuple[Transition, ...], settings: dict[str, Any]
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
    return replay(algorithm, table, [s._replace(reward=exact(s.reward)) for s in steps], **options)
