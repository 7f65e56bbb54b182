"""What an algorithm's file is written against.

An algorithm is a function `(agent, env, state)` that takes one step: it is the body of the inner
loop in the book's box. refq runs the two loops around it, over episodes and over their steps.
Each further parameter is an option if it has a default, and is otherwise memory of the kind that
its annotation names.

States are indices into the model's states. An action is a position in its state's row, which
holds the available actions only.
"""

from __future__ import annotations

from typing import Any, Protocol

from refq.learners.rules import Value

#: One state's entries in a table, as a sequence that can be written to.
Row = Any


class Table(Protocol):
    """A number for each pair, as `table[state][action]`. As memory, it starts at 0."""

    def __getitem__(self, state: int, /) -> Row: ...


class StateTable(Protocol):
    """A number for each state, as `table[state]`. As memory, it starts at 0."""

    def __getitem__(self, state: int, /) -> Value: ...
    def __setitem__(self, state: int, value: Value, /) -> None: ...


class Agent(Protocol):
    """The learner's table, its settings and its random draws."""

    #: The discount.
    gamma: Value
    #: The table that is acted on and returned: action values, or logits.
    q: Table
    #: The table of an algorithm that learns state values.
    v: StateTable

    def choose(self, state: int) -> int:
        """An action that is epsilon-greedy in `q`, or drawn from `policy` if one was given.

        If `choose_next` or an exploring start has already chosen it, that is the action.
        """

    def choose_next(self, next_state: int) -> int:
        """Choose the next step's action now, for an update that needs it."""

    def greedy(self, table: Table, state: int) -> int:
        """A best action of the state in this table, by the run's rule for ties."""

    def sample(self, probabilities: Row) -> int:
        """An action drawn with these probabilities."""

    def epsilon(self, state: int) -> Value:
        """The chance that the next action in this state explores."""

    def step_size(self, state: int, action: int | None = None, table: Table | None = None) -> Value:
        """Alpha for the next update of a pair, or of a state. Call it once for each update.

        Updates are counted apart for each `table`, which by default is `q`.
        """

    def random(self) -> float:
        """A uniform draw between 0 and 1, from the run's seed."""

    def integers(self, n: int) -> int:
        """One of 0, ..., n - 1, from the run's seed."""


class Environment(Protocol):
    """The world, which refq resets whenever an episode has ended."""

    def step(self, action: int) -> tuple[int, Value, bool, bool]:
        """Act, and see `next_state, reward, terminated, truncated`. Call it exactly once."""


class TwoTables(Protocol):
    """Memory: `tables[0]` and `tables[1]`, which both start as `q` does."""

    def __getitem__(self, which: int, /) -> Table: ...


class Episode(Protocol):
    """Memory: the steps of this episode, counted from 0. `env.step` adds each."""

    def __len__(self) -> int: ...

    def reward(self, t: int) -> Value:
        """What step t paid."""

    def pair(self, t: int) -> tuple[int, int]:
        """The state and action of step t."""

    def discount(self, t: int) -> Value:
        """gamma^t."""

    def credit(self, t: int, gain: Value) -> tuple[int, int]:
        """The pair of step t, which is about to learn from the return `gain`."""


class Traces(Protocol):
    """Memory: eligibility traces, as `traces[state][action]`. They start at 0."""

    def __getitem__(self, state: int, /) -> Row: ...

    def set(self, state: int, action: int, trace: Value) -> None:
        """Give a pair this trace, and list it as eligible."""

    def eligible(self) -> Any:
        """Each `(state, action)` that was set since `clear`. All other traces are 0."""

    def clear(self) -> None:
        """Set every trace to 0."""


class Model(Protocol):
    """Memory: the last outcome seen for each pair."""

    def remember(
        self, state: int, action: int, reward: Value, next_state: int, terminated: bool
    ) -> None:
        """Keep this outcome in place of the pair's last one."""

    def sample(self) -> tuple[int, int, Value, int, bool]:
        """What `remember` was told about a random known state and a random action tried there."""


MEMORY: tuple[type, ...] = (Table, StateTable, TwoTables, Episode, Traces, Model)
