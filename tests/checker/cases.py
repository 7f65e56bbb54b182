"""The learner's quirks, the shapes in which each can occur, and what refq must say."""

import os

from tests.checker.learner import ACTORS, LOOPS, SHAPES, as_function, as_script

#: (quirks, shapes, faults). Without faults, they are the quirks that are ids of faults.
FAULTY = [
    ("bootstraps-from-argmax", SHAPES),
    ("bootstraps-from-same-action", SHAPES),
    ("bootstraps-from-current-state", SHAPES),
    ("max-starts-at-zero", SHAPES),
    ("max-ignores-untried-actions", ACTORS),
    ("misplaced-bracket", SHAPES),
    ("old-value-not-subtracted", SHAPES),
    ("wrong-sign", SHAPES),
    ("missing-discount", SHAPES),
    ("missing-bootstrap", SHAPES),
    ("step-size-ignored", SHAPES),
    ("step-size-used-as-discount", SHAPES),
    ("first-visit-stores-reward", ACTORS),
    ("updates-wrong-cell", SHAPES),
    ("integer-table", ACTORS),
    ("aliased-rows", ACTORS),
    ("no-mask initial=5", ACTORS, "bootstraps-past-terminal"),
    ("no-mask", SHAPES[2:], "bootstraps-past-terminal"),
    ("truncation-treated-as-terminal", SHAPES),
    ("last-transition-dropped", SHAPES),
    ("episodes-leak", LOOPS),
    ("state-not-advanced", LOOPS),
    ("sarsa carries-the-action", LOOPS, "episodes-leak"),
    ("reward-off-by-one-step", SHAPES),
    ("expected-sarsa expectation-weights-wrong", ACTORS),
    ("double-q double-q-tables-mixed", ACTORS),
    ("epsilon-inverted", ACTORS),
    ("normal-draw", ACTORS, "exploration-rate-wrong"),
    ("half-rate", ACTORS, "exploration-rate-wrong"),
    ("action-never-explored", ACTORS),
    ("argmin", ACTORS, "greedy-choice-wrong"),
    ("zero-is-false", ACTORS, "greedy-choice-wrong"),
    ("argmax-from-zero", ACTORS, "greedy-choice-wrong"),
    # Faults beside variations, and several at once.
    ("truncation-treated-as-terminal sarsa schedule=episode", SHAPES),
    ("truncation-treated-as-terminal double-q schedule=visits", ACTORS),
    ("truncation-treated-as-terminal expected-sarsa decaying-epsilon", ACTORS),
    ("truncation-treated-as-terminal sarsa late layout=rows", LOOPS),
    ("expected-sarsa expectation-weights-wrong decays-in-place", ACTORS),
    ("expected-sarsa expectation-weights-wrong decaying-epsilon", ACTORS),
    ("misplaced-bracket schedule=step", SHAPES),
    ("missing-discount schedule=visits", SHAPES),
    ("max-starts-at-zero at-end", LOOPS),
    ("truncation-treated-as-terminal schedule=wave", SHAPES),
    ("last-transition-dropped schedule=cycle", SHAPES),
    ("bootstraps-from-argmax misplaced-bracket truncation-treated-as-terminal", SHAPES),
    ("missing-discount last-transition-dropped action-never-explored", ACTORS),
    # Not in the catalogue.
    ("discounts-the-reward", SHAPES, "update-mismatch"),
    ("discounts-twice", SHAPES, "update-mismatch"),
    ("subtracts-next-value schedule=episode", SHAPES, "update-mismatch"),
    ("stores-the-change", SHAPES, "update-mismatch"),
    ("swaps-the-weights", SHAPES, "update-mismatch"),
    ("forgets-slowly", SHAPES, "update-mismatch"),
    ("mean-of-extremes", SHAPES, "update-mismatch"),
    ("skips-the-last-action", SHAPES, "update-mismatch"),
    ("skips-losses", SHAPES, "update-mismatch"),
    ("forgets-slowly schedule=wave", SHAPES, "update-mismatch"),
    ("masks-the-reward", SHAPES, "update-mismatch"),
]

#: (quirks, shapes, notes).
RIGHT = [
    ("", SHAPES),
    ("sarsa", SHAPES),
    ("expected-sarsa", SHAPES),
    ("double-q", ACTORS),
    ("blend layout=float32", SHAPES),
    ("layout=lists initial=random", ACTORS),
    ("layout=rows initial=10 sarsa", ACTORS),
    ("layout=rows initial=random", ACTORS),
    ("layout=pairs initial=10", ACTORS),
    ("layout=pairs initial=-50 double-q", ACTORS),
    ("layout=action-major", ACTORS),
    ("schedule=step sarsa", SHAPES),
    ("schedule=episode decaying-epsilon", SHAPES),
    ("schedule=visits layout=float32", SHAPES),
    ("schedule=cycle", SHAPES),
    ("schedule=wave sarsa", SHAPES),
    ("schedule=visits double-q", ACTORS),
    ("expected-sarsa decaying-epsilon schedule=episode", SHAPES),
    ("expected-sarsa explores-others", ACTORS),
    ("expected-sarsa decays-in-place", ACTORS),
    ("explores-others sarsa", ACTORS),
    ("softmax", ACTORS),
    ("noisy-argmax", ACTORS),
    ("sarsa late", LOOPS),
    ("at-end", LOOPS),
    ("backwards sarsa schedule=episode", LOOPS),
    ("old-api", (as_function,)),
    ("evaluates", LOOPS),
    (
        "first-tie",
        ACTORS,
        "ties-favour-first-action",
    ),
    ("no-mask", LOOPS, "relies-on-zero-terminal-rows"),
    ("sarsa sarsa-resamples-action schedule=episode", ACTORS, "sarsa-resamples-action"),
    ("acts-before-updating", LOOPS, "acts-before-updating"),
    ("rewards-reshaped", (as_script,), "rewards-reshaped"),
]


def in_turns(cases, ways):
    """The ways take turns from case to case. The deep profile runs each case in all of them."""
    if os.environ.get("HYPOTHESIS_PROFILE") == "deep":
        return [(case, way) for case in cases for way in ways]
    return [(case, ways[at % len(ways)]) for at, case in enumerate(cases)]


def expanded(cases):
    """One (shape, quirks, stated findings) for each shape of each case."""
    return [
        (shape, frozenset(quirks.split()), set(findings))
        for quirks, shapes, *findings in cases
        for shape in shapes
    ]


def algorithm_of(quirks):
    return next(
        (name for name in ("sarsa", "expected-sarsa", "double-q") if name in quirks), "q-learning"
    )
