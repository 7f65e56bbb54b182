"""A finite Markov decision process, stored as flat lists of outcomes."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from refq.errors import InputError
from refq.model import arrays, tables
from refq.model.exact_numbers import Coded, ExactNumbers, exact_numbers
from refq.model.fields import DenseRewards, ModelFields
from refq.model.layout import Layout
from refq.model.rationals import Number
from refq.model.tables import PlainTable, Table
from refq.model.validation import validate

if TYPE_CHECKING:
    from refq.model.env import ModelEnv

__all__ = ["MDP", "ExactNumbers", "Table"]


@dataclass(frozen=True, eq=False, repr=False)
class MDP(ModelFields):
    """A validated, immutable model.

    The pair `(s, a)` has index `s * n_actions + a`, and its outcomes are the entries
    `offsets[pair]:offsets[pair + 1]` of the four outcome arrays. A pair with no outcomes is
    unavailable, and a state with no available action is terminal: it is worth 0, and every
    outcome that enters it has `terminated` set. Every stored probability is positive.
    """

    def __post_init__(self) -> None:
        validate(self)
        _ = self.dense_rewards  # Averaging takes longer than a solve, so it is done once, here.
        self.__setstate__({})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Freeze the arrays, also in a copy that was sent to another process."""
        vars(self).update(state)
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __repr__(self) -> str:
        sizes = f"{self.n_states:,} states, {self.n_actions:,} actions"
        return f"<MDP: {sizes}, {len(self.probability):,} outcomes>"

    @classmethod
    def from_table(
        cls,
        table: Table,
        start: Mapping[Any, Number] | None = None,
        *,
        actions: Sequence[Hashable] | None = None,
        max_episode_steps: int | None = None,
        layout: Layout | None = None,
    ) -> MDP:
        """Build a model from `{state: {action: [(probability, next_state, reward, terminated)]}}`.

        Numbers may be floats, integers, fractions or text such as `"1/3"`. A terminal state maps
        to `{}`. `start` maps states to probabilities; by default it is the first state with an
        action. `actions` fixes the order of the actions.
        """
        fields = tables.flatten(table, start, actions)
        return cls(**fields, max_episode_steps=max_episode_steps, layout=layout)

    @classmethod
    def from_arrays(cls, P: Any, R: Any, *, start: Any = None) -> MDP:
        """Build a model from arrays, in pymdptoolbox's layouts or as one sparse matrix.

        `P` is (A, S, S), a list of A sparse (S, S) matrices, or (S * A, S) with row `s * A + a`.
        `R` is (S, A), (S,) or, per transition, (A, S, S). A reward of `-inf` in (S, A) marks an
        unavailable action. `start` holds a probability per state; by default it is state 0.
        """
        return cls(**arrays.by_action(P, R, start))

    @classmethod
    def from_quantecon(
        cls, R: Any, Q: Any, s_indices: Any = None, a_indices: Any = None, *, start: Any = None
    ) -> MDP:
        """Build a model from the arguments of QuantEcon's `DiscreteDP`, without the discount.

        Either `R` is (S, A) and `Q` is (S, A, S), or each row of `R` (L,) and `Q` (L, S) is the
        pair that `s_indices` and `a_indices` name.
        """
        return cls(**arrays.by_state(R, Q, s_indices, a_indices, start))

    @cached_property
    def dense_rewards(self) -> DenseRewards | None:
        """None unless the probabilities are a full matrix, with a row for each available pair."""
        n, count = self.n_states, len(self.next_state)
        if count % n or count < n * n or self.terminated.any():
            return None
        if not np.isin(np.diff(self.offsets), (0, n)).all():
            return None
        if (self.next_state.reshape(-1, n) != np.arange(n, dtype=np.int32)).any():
            return None
        reward = self.reward.reshape(-1, n)
        mean = np.einsum("ij,ij->i", self.probability.reshape(-1, n), reward)
        return DenseRewards(mean, np.maximum(reward.max(axis=1), -reward.min(axis=1)))

    @cached_property
    def exact(self) -> ExactNumbers:
        """The numbers that the floats stand for."""
        probability, reward, start = map(self.as_written, ("probability", "reward", "start"))
        return exact_numbers(probability, reward, start, self.offsets.tolist())

    def as_written(self, name: str) -> Coded:
        """The field `probability`, `reward` or `start`, in the numbers that were given."""
        return self.written[name][1] if name in self.written else Coded.of(getattr(self, name))

    def to_table(self, exact: bool = False) -> PlainTable:
        """The model as `from_table` takes it, in floats or in fractions."""
        return tables.nest(vars(self) | (vars(self.exact) if exact else {}))

    def to_env(self) -> ModelEnv:
        """The model as a Gymnasium environment, whose states and actions are indices."""
        from refq.model.env import ModelEnv

        return ModelEnv(self)


def check_model(mdp: object) -> None:
    if not isinstance(mdp, MDP):
        raise InputError(f"expected an MDP, not {reprlib.repr(mdp)}; make one with refq.load")
