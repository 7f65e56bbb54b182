"""Vectors for solvers: small models with the oracle's exact answer.

Published vectors never change, so the models are written out here and every state has every action.
"""

from typing import Any, NamedTuple

from refq.checker.vectors.numbers import as_floats, as_text, exact, tolerance
from refq.model import MDP
from refq.oracle import solve

Outcome = tuple[float, int, float, bool]


class Model(NamedTuple):
    """`outcomes[state][action]` lists (probability, next_state, reward, terminated)."""

    name: str
    description: str
    gamma: float
    outcomes: list[list[list[Outcome]]]
    catches: tuple[str, ...]


def _go(next_state: int, reward: float) -> list[Outcome]:
    return [(1, next_state, reward, False)]


def _end(next_state: int, reward: float) -> list[Outcome]:
    return [(1, next_state, reward, True)]


def _wait(older: int, reward: float) -> list[Outcome]:
    return [(0.1, 0, reward, False), (0.9, older, reward, False)]


MODELS = (
    Model(
        "line",
        "Five states in a row. The goal ends the episode, but its own row leads on.",
        0.9,
        [
            [_go(0, -1), _go(1, -1)],
            [_go(0, -1), _go(2, -1)],
            [_go(1, -1), _go(3, -1)],
            [_go(2, -1), _end(4, 10)],
            [_go(3, -1), _end(4, 10)],
        ],
        ("solver-ignores-terminated",),
    ),
    Model(
        "forest",
        "Wait or cut. The policy settles long before the values do.",
        0.96,
        [[_wait(1, 0), _go(0, 0)], [_wait(2, 0), _go(0, 1)], [_wait(2, 4), _go(0, 2)]],
        ("solver-stops-early",),
    ),
    Model(
        "costs",
        "Every reward is negative, so values fall from 0 and a residual needs its absolute value.",
        0.95,
        [[_go(0, -2), _go(1, -3)], [_go(0, -1), _go(1, -1.5)]],
        ("solver-stops-early", "solver-values-wrong"),
    ),
    Model(
        "repeated-next-state",
        "One action reaches the same state twice, with different rewards and flags.",
        0.8,
        [
            [[(0.25, 1, 8, False), (0.5, 1, -2, False), (0.25, 1, 3, True)], _go(0, 0.5)],
            [_go(0, 1), [(0.6, 1, 2, False), (0.4, 0, -1, True)]],
        ],
        ("solver-values-wrong", "solver-ignores-terminated"),
    ),
    Model(
        "ties",
        "Both actions are optimal in both states.",
        0.5,
        [[_go(0, 1), _go(1, 1)], [_go(1, 1), _go(0, 1)]],
        ("solver-does-not-stop",),
    ),
    Model(
        "stay-or-exit",
        "Staying is free and ties with leaving in Q, but only leaving collects the reward.",
        1,
        [[_go(0, 0), _end(0, 1)]],
        ("solver-policy-not-optimal",),
    ),
)


def model_vector(model: Model) -> dict[str, Any]:
    """A model, its optimal values and its optimal actions."""
    table = {state: dict(enumerate(row)) for state, row in enumerate(model.outcomes)}
    mdp, gamma = MDP.from_table(table), exact(model.gamma)
    solution = solve(mdp, gamma, exact=True)
    largest = max(abs(solution.q).max(), *map(abs, mdp.exact.reward))
    # An error fades by gamma at each sweep. The undiscounted models visit no state twice.
    sweeps = 1 / (1 - gamma) if gamma < 1 else mdp.n_states
    fields = ("probability", "next_state", "reward", "terminated")
    return {
        "id": f"model/{model.name}",
        "description": model.description,
        "catches": list(model.catches),
        "gamma": model.gamma,
        "outcomes": [
            [[dict(zip(fields, outcome, strict=True)) for outcome in pair] for pair in row]
            for row in model.outcomes
        ],
        "expected": {"v": as_floats(solution.v), "q": as_floats(solution.q)},
        "exact": {"v": as_text(solution.v), "q": as_text(solution.q)},
        "optimal_actions": [list(actions) for actions in solution.optimal_actions],
        "tolerance": tolerance(largest, sweeps),
    }
