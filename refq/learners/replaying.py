"""`replay`: run a learner's own file over given transitions, with every choice given too.

Nothing here needs numpy or numba, and the numbers may be floats, fractions or symbols.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from itertools import zip_longest
from typing import Any, NamedTuple

from refq.errors import InputError
from refq.learners import interface
from refq.learners.algorithms import find
from refq.learners.rules import Value


class Transition(NamedTuple):
    """One step, with the choices that the learner made in it."""

    state: Any
    action: int
    reward: Value
    next_state: Any
    terminated: bool = False
    truncated: bool = False
    #: The next action, which by default is the following transition's. For Double Q, the one
    #: selected among those that tie, which by default is the first.
    next_action: int | None = None
    #: Which of two tables is updated.
    table: int = 0
    #: The (state, action) of each planning update, in order.
    planned: Sequence[tuple[Any, int]] = ()


def replay(
    algorithm: str | Callable[..., Any],
    table: Any,
    transitions: Iterable[Sequence[Any]],
    *,
    gamma: Value,
    alpha: Value,
    epsilon: Value = 0,
    **options: Any,
) -> Any:
    """The table that a learner leaves after these transitions. The given one is not changed.

    >>> replay("q-learning", [[0, 0], [2, 4]], [(0, 1, 1, 1)], gamma=0.5, alpha=0.5)
    [[0, 1.5], [2, 4]]

    Args:
        algorithm: A learner's name, or a step function.
        table: A list or a dict of rows, by state. A dict needs only the rows that are used. For a
            learner of state values it holds numbers, and for Double Q it is a pair of tables.
        transitions: Each a `Transition`, or a tuple of its first fields. The first begins an
            episode, and so does each that follows a termination or a truncation.
        gamma: The discount.
        alpha: The step size, or a function `(state, action)` that is called for each update.
        epsilon: The exploration rate, where the update itself uses it.
        **options: The algorithm's own options, as for `refq.learn`.

    Raises:
        InputError: An option is wrong, or the learner makes a choice that was not given.
    """
    declared = find(algorithm)
    symbols = {name: value for name, value in options.items() if _is_symbolic(value)}
    values = declared.read_options(options | dict.fromkeys(symbols, 0)) | symbols
    double = declared.keeps(interface.TwoTables)
    tables = [_copied(each) for each in (table if double else [table])]
    script = _Script(_copied(tables[0]) if double else tables[0], gamma, alpha, epsilon)
    memory: dict[type, Callable[[], Any]] = {
        interface.Table: lambda: _Zeros(script.q),
        interface.StateTable: lambda: defaultdict(int),
        interface.TwoTables: lambda: tables,
        interface.Episode: lambda: _Episode(script),
        interface.Traces: lambda: _Traces(script.q),
        interface.Model: lambda: _Model(script),
    }
    arguments = [memory[k]() if k else values[name] for name, k in declared.parameters.items()]
    listed = [Transition(*each) for each in transitions]
    for now, following in zip_longest(listed, listed[1:]):
        script.begin(now, following)
        declared.step(script, script, now.state, *arguments)
    return tuple(tables) if double else tables[0]


def _is_symbolic(value: Any) -> bool:
    return bool(getattr(value, "free_symbols", None))


def _copied(table: Any) -> Any:
    if isinstance(table, Mapping):
        return {state: copy(row) for state, row in table.items()}
    return [copy(row) for row in table]


class _Script:
    """Both the agent and the environment. Each answers from the current transition."""

    def __init__(self, table: Any, gamma: Value, alpha: Value, epsilon: Value) -> None:
        self.q = self.v = table
        self.gamma, self.alpha, self.rate = gamma, alpha, epsilon
        self.episode: list[Transition] = []

    def begin(self, now: Transition, following: Transition | None) -> None:
        if self.episode and (self.now.terminated or self.now.truncated):
            self.episode.clear()
        self.now: Transition = now
        self.following = None if now.truncated else following
        self.planned = iter(now.planned)

    def step(self, action: int) -> tuple[Any, Value, bool, bool]:
        now = self.now
        if action != now.action:
            raise InputError(f"the learner took action {action}, which is not that of {now}")
        self.episode.append(now)
        return now.next_state, now.reward, now.terminated, now.truncated

    def choose(self, state: Any) -> int:
        return self.now.action

    def sample(self, probabilities: Any) -> int:
        return self.now.action

    def choose_next(self, next_state: Any) -> int:
        if self.now.next_action is not None:
            return self.now.next_action
        if self.following is None or self.following.state != next_state:
            raise InputError(f"the learner needs the next_action of {self.now}")
        return self.following.action

    def greedy(self, table: Any, state: Any) -> int:
        row = table[state]
        best = [action for action in range(len(row)) if row[action] == max(row)]
        return self.now.next_action if self.now.next_action in best else best[0]

    def integers(self, n: int) -> int:
        return self.now.table

    def random(self) -> float:
        raise InputError("a learner that makes uniform draws of its own cannot be replayed")

    def epsilon(self, state: Any) -> Value:
        return self.rate

    def step_size(self, state: Any, action: int | None = None, table: Any = None) -> Value:
        alpha = self.alpha
        is_schedule = callable(alpha) and not _is_symbolic(alpha)
        return alpha(state, action) if is_schedule else alpha


class _Zeros(dict[Any, list[Value]]):
    """A table of zeros in the shape of another, made row by row as it is read."""

    def __init__(self, shape: Any) -> None:
        self.shape = shape

    def __missing__(self, state: Any) -> list[Value]:
        return self.setdefault(state, [0] * len(self.shape[state]))


class _Traces(_Zeros):
    def __init__(self, shape: Any) -> None:
        super().__init__(shape)
        self.pairs: dict[tuple[Any, int], None] = {}

    def set(self, state: Any, action: int, trace: Value) -> None:
        self[state][action], self.pairs[state, action] = trace, None

    def eligible(self) -> list[tuple[Any, int]]:
        return list(self.pairs)

    def clear(self) -> None:
        super().clear()
        self.pairs.clear()


class _Episode:
    def __init__(self, script: _Script) -> None:
        self.steps, self.gamma = script.episode, script.gamma

    def __len__(self) -> int:
        return len(self.steps)

    def reward(self, t: int) -> Value:
        return self.steps[t].reward

    def pair(self, t: int) -> tuple[Any, int]:
        return self.steps[t].state, self.steps[t].action

    def discount(self, t: int) -> Value:
        return self.gamma**t

    def credit(self, t: int, gain: Value) -> tuple[Any, int]:
        return self.pair(t)


class _Model:
    def __init__(self, script: _Script) -> None:
        self.script = script
        self.outcomes: dict[Any, tuple[Any, ...]] = {}

    def remember(self, state: Any, action: int, *outcome: Any) -> None:
        self.outcomes[state, action] = (state, action, *outcome)

    def sample(self) -> tuple[Any, ...]:
        pair = tuple(next(self.script.planned, ()))
        if pair not in self.outcomes:
            raise InputError(
                f"{self.script.now} must name, for each planning step, a pair that has been tried"
            )
        return self.outcomes[pair]
