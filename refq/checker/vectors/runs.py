"""The inputs of the vectors for prediction, returns, traces and planning.

Published vectors never change: add a run under a new name instead of editing one.
"""

from typing import Any

from refq.checker.vectors.cases import Case
from refq.learners.replaying import Transition

_REVISIT = Case(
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
_TWO_EPISODES = Case(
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
_CUT = Case(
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
RUNS: dict[str, tuple[tuple[Case, ...], dict[str, dict[str, Any]]]] = {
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
