"""The inputs of the learning vectors, and the mistakes that each is there to catch.

Published vectors never change: add a case under a new name instead of editing one.
"""

from typing import NamedTuple

from refq.learners.replaying import Transition

Table = tuple[tuple[float, ...], ...]

ALPHA, GAMMA, EPSILON = 0.3, 0.9, 0.2

#: No row is zero, row 2 is all negative, and no two rows have the same values.
TABLE: Table = ((0.7, -1.3, 2.9), (-0.6, 4.1, 1.7), (-2.2, -5.3, -3.8), (6.4, 3.5, -0.9))
#: Double Q's second table. In every row it favours another action than the first does.
SECOND_TABLE: Table = ((1.9, 0.4, -2.6), (3.3, -1.1, 0.8), (-4.7, -1.6, -2.9), (1.2, 2.4, 5.6))
ZEROS: Table = ((0, 0, 0),) * 4
#: The state values that `td` starts from.
VALUES = (0.7, 4.1, -2.2, 6.4)


class Case(NamedTuple):
    """Steps to learn from. A fault in `catches` is listed for the algorithms that can have it."""

    name: str
    description: str
    steps: tuple[Transition, ...]
    catches: tuple[str, ...]
    tables: tuple[Table, Table] = (TABLE, SECOND_TABLE)


_ARITHMETIC = (
    "bootstraps-from-argmax",
    "bootstraps-from-same-action",
    "bootstraps-from-current-state",
    "misplaced-bracket",
    "old-value-not-subtracted",
    "wrong-sign",
    "missing-discount",
    "missing-bootstrap",
    "step-size-ignored",
    "step-size-used-as-discount",
    "updates-wrong-cell",
    "integer-table",
    "aliased-rows",
    "wrong-algorithm",
    "expectation-weights-wrong",
    "double-q-tables-mixed",
)

UPDATES = (
    Case(
        "ordinary",
        "The action taken, the next action and the best next action all differ.",
        (Transition(0, 0, 1.5, 1, next_action=2),),
        _ARITHMETIC,
    ),
    Case(
        "negative-row",
        "The reward and every value of the next state are negative.",
        (Transition(1, 2, -2.5, 2, next_action=1, table=1),),
        ("max-starts-at-zero", "wrong-algorithm", "double-q-tables-mixed"),
    ),
    Case(
        "self-loop",
        "The step stays in its state, so the target must use the row as it was before.",
        (Transition(3, 0, -4, 3, next_action=1),),
        ("missing-bootstrap", "misplaced-bracket"),
    ),
    Case(
        "terminated",
        "The episode ends on an observation whose row is not zero.",
        (Transition(1, 0, 10, 3, next_action=1, terminated=True),),
        ("bootstraps-past-terminal",),
    ),
    Case(
        "truncated",
        "A time limit cuts the episode, and the next state keeps its value.",
        (Transition(2, 1, -1, 3, next_action=0, truncated=True),),
        ("truncation-treated-as-terminal",),
    ),
    Case(
        "terminated-at-time-limit",
        "The episode ends on the last step allowed. Both flags are set, and terminated decides.",
        (Transition(0, 2, -3, 1, next_action=2, terminated=True, truncated=True, table=1),),
        ("bootstraps-past-terminal",),
    ),
    Case(
        "first-visit",
        "Nothing has been learned yet.",
        (Transition(0, 1, 2, 1, next_action=0),),
        ("first-visit-stores-reward", "integer-table", "aliased-rows"),
        (ZEROS, ZEROS),
    ),
    Case(
        "untried-actions",
        "The next state's only tried action is negative, so an untried one is best.",
        (Transition(0, 1, -1, 1, next_action=0),),
        ("max-ignores-untried-actions",),
        (
            ((0, -0.5, 0), (-2.4, 0, 0), (0, 0, 0), (0, 0, 0)),
            ((0, -0.8, 0), (-1.5, 0, 0), (0, 0, 0), (0, 0, 0)),
        ),
    ),
)

EPISODES = (
    Case(
        "one-step",
        "An episode that ends on its first step.",
        (Transition(2, 0, 5, 0, next_action=2, terminated=True),),
        ("last-transition-dropped", "bootstraps-past-terminal"),
    ),
    Case(
        "walk",
        "One episode with a different reward at each step, which comes back to a pair.",
        (
            Transition(0, 1, -1, 1, next_action=2),
            Transition(1, 2, 2.5, 2, next_action=0, table=1),
            Transition(2, 0, -3, 0, next_action=1),
            Transition(0, 1, 0.5, 3, next_action=2),
            Transition(3, 2, 7, 1, next_action=0, terminated=True, table=1),
        ),
        (
            "state-not-advanced",
            "reward-off-by-one-step",
            "last-transition-dropped",
            "updates-wrong-cell",
            "bootstraps-past-terminal",
        ),
    ),
    Case(
        "cut",
        "An episode that a time limit cuts, then one that starts elsewhere.",
        (
            Transition(0, 0, -1, 1, next_action=0),
            Transition(1, 0, -2, 3, next_action=1, truncated=True, table=1),
            Transition(2, 2, 1.5, 0, next_action=1),
            Transition(0, 1, 4, 2, next_action=0, terminated=True),
        ),
        ("truncation-treated-as-terminal", "last-transition-dropped", "episodes-leak"),
    ),
    Case(
        "from-zero",
        "Three episodes on an empty table. The first ends on a state that the others pass through.",
        (
            Transition(0, 2, -1, 1, next_action=0),
            Transition(1, 0, -6, 2, next_action=1, terminated=True),
            Transition(2, 1, 3, 0, next_action=2),
            Transition(0, 2, -1, 1, next_action=1),
            Transition(1, 1, 8, 3, next_action=0, terminated=True, table=1),
            Transition(3, 1, -2, 0, next_action=2),
            Transition(0, 2, -1, 1, next_action=1, truncated=True, table=1),
        ),
        (
            "first-visit-stores-reward",
            "state-not-advanced",
            "reward-off-by-one-step",
            "aliased-rows",
        ),
        (ZEROS, ZEROS),
    ),
)
