"""What the page draws of an outcome: both policies on a grid, and the run over time."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from refq.checker.outcome.causes import differing
from refq.checker.outcome.evidence import Evidence
from refq.checker.outcome.standing import Array, SolvedModel, Standing, as_array

_MAX_SIDE = 40
_MAX_LISTED = 12
_ARROWS = "→↘↓↙←↖↑↗"
_NAMED = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def picture_of(evidence: Evidence, solved: SolvedModel, own: Standing) -> dict[str, Any]:
    mdp, solution = solved.mdp, solved.solution
    earlier = evidence.earlier_rows.items()
    values = {at: solved.of(as_array(mdp, rows)).value for at, rows in earlier}
    return {
        "grid": _grid(evidence, solved, own),
        "differing": [
            [mdp.states[s], mdp.actions[own.policy[s]], mdp.actions[solution.policy[s]]]
            for s in differing(solved, own)[:_MAX_LISTED]
        ],
        "epsilon": sorted({at: epsilon for at, epsilon, _ in evidence.schedule}.items()),
        "value": sorted((values | {evidence.updates: own.value}).items()),
        "best": solved.best,
        "updates": evidence.updates,
    }


def _grid(evidence: Evidence, solved: SolvedModel, own: Standing) -> list[list[Any]] | None:
    """Rows of cells, with None for a wall."""
    mdp, solution = solved.mdp, solved.solution
    if (places := _places(solved)) is None:
        return None
    moves = _moves(solved, places)
    named = [
        (at, _NAMED[a]) for at, a in enumerate(map(str.lower, map(str, mdp.actions))) if a in _NAMED
    ]
    if len(named) == len(_NAMED):  # Turn it so that "up" is up.
        turn = np.sign(np.round(sum(np.outer(moves[at], way) for at, way in named)))
        places = (places @ turn).astype(int) if abs(np.linalg.det(turn)) == 1 else places
        moves = _moves(solved, places)
    places = places - places.min(axis=0)
    if places.max() >= _MAX_SIDE or len(np.unique(places, axis=0)) < len(places):
        return None
    arrows = [
        _ARROWS[round(np.arctan2(*move) / (np.pi / 4)) % 8] if move.any() else str(action)[:1]
        for move, action in zip(moves, mdp.actions, strict=True)
    ]
    acting = solved.reached(mdp.available) & mdp.available.any(axis=1)
    on_the_way = solved.reached(solved.only(own.policy))
    ends = dict(zip(mdp.next_state[mdp.terminated], mdp.reward[mdp.terminated], strict=True))
    rows, columns = places.max(axis=0) + 1
    grid: list[list[Any]] = [[None] * columns for _ in range(rows)]
    for s, (row, column) in enumerate(places):
        is_right = solution.optimal[s, own.policy[s]]
        if acting[s] or s in ends:
            grid[row][column] = {
                "state": mdp.states[s],
                "end": None if acting[s] else float(ends[s]),
                "is_start": mdp.start[s] > 0.2,
                "learned": arrows[own.policy[s]],
                "optimal": arrows[own.policy[s] if is_right else solution.policy[s]],
                "differs": bool(acting[s] and not is_right),
                "is_reached": bool(on_the_way[s]),
                "visits": evidence.visits.get(mdp.states[s], 0),
            }
    return grid


def _places(solved: SolvedModel) -> Array | None:
    """Each state's row and column: its label, or its number on a map as wide as its moves show."""
    mdp = solved.mdp
    states: Any = mdp.states
    if all(type(s) is tuple and [type(x) for x in s] == [int, int] for s in states):
        return np.array(states)
    if not all(type(state) is int for state in states):
        return None
    numbers = np.array(states)
    strides = Counter(np.abs(numbers[mdp.next_state] - numbers[solved.state]).tolist())
    del strides[0]
    common = [stride for stride, n in strides.items() if n > strides.total() / 5]
    is_regular = sum(strides[stride] for stride in common) > 0.85 * strides.total()
    if not is_regular or 1 not in common or len(common) > 2:
        return None
    return np.column_stack(np.divmod(numbers, max(common) if common[1:] else numbers.max() + 1))


def _moves(solved: SolvedModel, places: Array) -> Array:
    """Each action's usual direction, as a vector of length 1, or 0 if it does not move."""
    mdp = solved.mdp
    steps = places[mdp.next_state] - places[solved.state]
    weights = mdp.probability * (np.abs(steps).max(axis=1) <= 1)
    moves = np.zeros((mdp.n_actions, 2))
    np.add.at(moves, solved.action, steps * weights[:, None])
    return moves / np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1e-9)
