"""The models that a solver is tried on: hostile ones first, then generated ones.

Rewards are at most about 10, so that a tolerance of 1e-12 is still above rounding. Tied actions are
identical, so that rounding cannot make a right policy iteration alternate between them. At gamma 1
either every policy ends or all rewards share a sign: there, value iteration from zero is right.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import Any

from refq.checker.solvers.models import Model, Outcome, terminal_row

GENERATED_MODELS = 24
#: The least difference between the best action and the next in a generated model.
_ACTION_GAP = 0.2
_SPLITS = ((1.0,), (0.5, 0.5), (0.75, 0.25), (0.125, 0.625, 0.25))
_END = -1


def _model(gamma: float, *rows: Sequence[Any], goal: int | None = None) -> Model:
    """An action is `(next, reward)` or a list of `(probability, next, reward)`."""

    def outcomes(action: Any) -> list[Outcome]:
        triples = action if isinstance(action, list) else [(1, *action)]
        return [
            Outcome(float(p), len(rows) if s == _END else s, float(r), s in (_END, goal))
            for p, s, r in triples
        ]

    table = [[outcomes(action) for action in row] for row in rows]
    if any(o.next_state == len(rows) for row in table for pair in row for o in pair):
        table.append(terminal_row(len(rows), len(rows[0])))
    return Model(table, gamma)


def introduction(extra_states: int = 0) -> Model:
    """An easy model, on which refq learns how to call a solver and how to read its answer.

    It has no cycle, so any stopping rule is exact. Its sizes differ, so a wrong layout shows.
    Its values are too large to be taken for actions or probabilities, and a first guess at a policy
    from the rewards alone is wrong.
    """
    first = [[(0.25, 1, 7), (0.75, _END, 5)], [(0.75, 1, 9), (0.25, 2, 8.5)], (3, 5.5)]
    second = [(_END, 10.25), (3, 6), [(0.5, 2, 10.5), (0.5, 3, 9)]]
    third = [(_END, 8.25), (_END, 6), (_END, 5)]
    fourth = [(_END, 5), (_END, 7.75), (_END, 6)]
    return _model(0.5, first, second, third, fourth, *[fourth] * extra_states)


def now_or_later(share: float) -> Model:
    """Action 1 is best in state 0 just if gamma is above `share`, wherever rewards are paid."""
    now, later = [(_END, 10 * share)] * 2, [(_END, 10)] * 2
    return _model(0.5, [(1, 0), (2, 0)], now, [(3, 0)] * 2, later)


def all_models(gamma: float | None, any_size: bool, undiscounted: bool) -> Iterator[Model]:
    """The models of a whole check, at this discount or at several."""
    for model in (introduction(), *_hostile()):
        yield model if gamma is None else model.at(gamma)
    yield from _generated(gamma)
    if any_size:
        # A policy that is redrawn among the best actions does not repeat here.
        yield _model(0.5 if gamma is None else gamma, *[[(_END, 1)] * 4] * 11)
    if undiscounted:
        # Staying for nothing ties with leaving, and never collects.
        yield _model(1, [(0, 0), (_END, 5)], [(_END, 5), (1, 0)])
        # A policy that stays has no finite value. The loop is the first action, or the last.
        yield _model(1, *[[(s, -1), (_END, -3)][:: (-1) ** s] for s in range(6)])


def _hostile() -> Iterator[Model]:
    """Each model is there for one kind of mistake."""
    # The discount decides the choice.
    yield _model(0.5, [(1, 0), (_END, 7)], [(_END, 10), (_END, 3)])
    # Only the goal pays, so a first sweep may change nothing but a terminal state.
    yield _model(0.9, [(0, 0), (1, 0)], [(_END, 10), (0, 0)])
    # The goal has moves of its own, as in CliffWalking and Taxi.
    yield _model(0.9, [(1, 1), (_END, 4)], [(_END, 10)] * 2, goal=1)
    # Every value falls, which a change without `abs` takes for convergence. Every action ties.
    yield _model(0.9, [(1, -1)] * 2, [(2, -2)] * 2, [(2, -3)] * 2)
    yield _model(0.9, [[(0.9375, 0, -5), (0.0625, _END, -5)]] * 2)
    # One next state comes twice, with two rewards.
    yield _model(0.5, [[(0.5, 1, 9), (0.25, 1, -8), (0.25, _END, 2)], (_END, 1)], [(_END, 6)] * 2)
    # Values rise slowly and together, which fools a span test and outlasts a low cap.
    mixed = [(0.5, 0, 1), (0.25, 1, 1), (0.25, 2, 1)]
    yield _model(0.99, [mixed, (0, 0)], [mixed, (2, 2)], [mixed, [(0.5, 0, 4), (0.5, 2, 4)]])
    # The better action shows only after 140 sweeps.
    yield _model(0.99, [(1, 0), (2, 0)], [[(0.875, 1, 9), (0.125, _END, 9)]] * 2, [(2, 1)] * 2)


def _generated(gamma: float | None) -> Iterator[Model]:
    """The same random models on every run."""
    draw = random.Random(0)
    for index in range(GENERATED_MODELS):
        discount = (0.5, 0.9, 0.8, 0.95)[index % 4] if gamma is None else gamma
        while not _has_clear_choices(model := _random_model(draw, discount)):
            pass
        yield model


def _random_model(draw: random.Random, gamma: float) -> Model:
    n_states, n_actions = draw.randint(3, 6), draw.randint(2, 4)
    low, high = draw.choice([(-10, 10), (-10, -1), (0, 10)])
    goal = draw.choice([None, None, n_states - 1]) if gamma < 1 else None
    places = [*range(n_states), *[_END] * draw.randint(0, 2)]

    def action() -> list[tuple[float, int, int]]:
        split = draw.choice(_SPLITS)
        targets = [*draw.choices(places, k=len(split) - 1), draw.choice(places)]
        if gamma == 1:
            targets[-1] = _END
        return [(p, s, draw.randint(low, high)) for p, s in zip(split, targets)]

    rows = [[action() for _ in range(n_actions)] for _ in range(n_states)]
    return _model(gamma, *rows, goal=goal)


def _has_clear_choices(model: Model) -> bool:
    return all(row[-1] - row[-2] > _ACTION_GAP for row in map(sorted, model.q.values()))
