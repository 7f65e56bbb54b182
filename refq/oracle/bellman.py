r"""The Bellman optimality equation, to which every question is reduced.

    v(s) = max_a q(s, a),    q(s, a) = sum over outcomes of p (r + gamma v(s')),

where v(s') counts as 0 after termination. A fixed policy is a model with one action per state.
Epsilon-soft control is a model in which each action is now and then replaced by a random one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefusalError
from refq.model.mdp import MDP

Array = NDArray[Any]
#: A boolean array. numpy's own types cannot tell that `any(axis=1)` returns one.
Mask = Any

#: Up to this size an equation is solved without importing or compiling anything.
SMALL_STATES = 1000
SMALL_OUTCOMES = 40_000
#: The most outcomes once each action has been mixed with the others for epsilon.
MAX_SOFT_OUTCOMES = 200_000_000


@dataclass(frozen=True, eq=False)
class BellmanEquation:
    """Outcomes laid out as in `MDP`, and a discount. The numbers are floats or flint's `fmpq`."""

    n_actions: int
    offsets: Array
    probability: Array
    next_state: Array
    reward: Array
    terminated: Mask
    gamma: Fraction

    @classmethod
    def of(cls, mdp: MDP, gamma: Fraction, exact: bool = False) -> BellmanEquation:
        numbers: Any = mdp.exact if exact else mdp
        p, r = numbers.probability, numbers.reward
        if exact:
            p, r = rationals(p), rationals(r)
        return cls(mdp.n_actions, mdp.offsets, p, mdp.next_state, r, mdp.terminated, gamma)

    @property
    def n_states(self) -> int:
        return (len(self.offsets) - 1) // self.n_actions

    @property
    def n_outcomes(self) -> int:
        return len(self.next_state)

    @property
    def is_exact(self) -> bool:
        return self.probability.dtype == object

    @property
    def is_small(self) -> bool:
        size = max(self.n_outcomes, len(self.offsets) // 4)
        return self.n_states <= SMALL_STATES and size <= SMALL_OUTCOMES

    @cached_property
    def available(self) -> Mask:
        return (self.offsets[1:] > self.offsets[:-1]).reshape(-1, self.n_actions)

    @cached_property
    def live(self) -> Mask:
        """The states that have an action."""
        return np.diff(self.offsets[:: self.n_actions]) > 0

    @cached_property
    def pair(self) -> Array:
        """The pair that each outcome belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def onward(self) -> Array:
        """Each outcome's probability, or 0 where it ends the episode."""
        return np.where(self.terminated, 0, self.probability)

    @cached_property
    def expected_reward(self) -> Array:
        return self.per_pair(np.add, self.probability * self.reward)

    @cached_property
    def discount(self) -> Any:
        return self.number(self.gamma)

    def number(self, fraction: Fraction) -> Any:
        """A fraction in the equation's own kind of number."""
        return rationals([fraction])[0] if self.is_exact else float(fraction)

    def zeros(self) -> Array:
        """A value of 0 for each state."""
        return np.full(self.n_states, self.number(Fraction(0)))

    def rounding(self, v: Array) -> Any:
        """The largest difference between values like these that rounding alone tends to make."""
        return 0 if self.is_exact else 4 * np.spacing(np.abs(v).max())

    def per_pair(self, operation: np.ufunc, by_outcome: Array) -> Array:
        """Reduce each pair's outcomes. Unavailable pairs get 0 or False."""
        result = np.zeros(self.available.shape, by_outcome.dtype)
        result[self.available] = operation.reduceat(by_outcome, self._firsts)
        return result

    @cached_property
    def _firsts(self) -> Array:
        return self.offsets[:-1][self.available.ravel()]

    def may(self, by_outcome: Mask) -> Mask:
        """The pairs that have one of these outcomes."""
        return self.per_pair(np.logical_or, by_outcome)

    def may_enter(self, states: Mask) -> Mask:
        """The pairs after which the episode may go on in one of these states."""
        return self.may(states[self.next_state] & ~self.terminated)

    def expect(self, v: Array) -> Array:
        """Each pair's mean of v at the next state."""
        if not self.is_exact:
            return self.per_pair(np.add, self.onward * v[self.next_state])
        # Long fractions are slow, and Ctrl-C cannot interrupt a loop inside numpy.
        terms = [p * x for p, x in zip(self.onward, v[self.next_state], strict=True)]
        sums = (sum(terms[first:last]) for first, last in pairwise(self.offsets.tolist()))
        return np.fromiter(sums, object).reshape(self.available.shape)

    def backup(self, v: Array) -> Array:
        """The action values that follow from state values."""
        return self.expected_reward + self.expect(self.discount * v)

    def best(self, q: Array) -> Array:
        """Each state's largest action value, or 0 where it has no action."""
        if self.is_exact:
            rows = zip(q, self.available, strict=True)
            return np.fromiter((max(row[offered], default=0) for row, offered in rows), object)
        return np.where(self.live, q.max(axis=1, where=self.available, initial=-np.inf), 0)

    def greedy(self, q: Array) -> Array:
        """Each state's first action of the largest value."""
        return (self.available & (q == self.best(q)[:, None])).argmax(axis=1)

    def outcomes_of(self, pairs: Array) -> tuple[Array, Array]:
        """The outcomes of these pairs, one pair after another, and how many each has."""
        counts = self.offsets[pairs + 1] - self.offsets[pairs]
        return _ranges(self.offsets[pairs], counts), counts

    def restricted(self, allowed: Mask) -> BellmanEquation:
        """The equation in which only these pairs are available."""
        counts = np.diff(self.offsets)
        kept = np.flatnonzero(np.repeat(allowed.ravel(), counts))
        return self._select(kept, counts * allowed.ravel(), self.probability[kept])

    def following(self, weights: Array) -> BellmanEquation:
        """The equation of a fixed policy, given as the chance of each action in each state."""
        weights = weights.ravel()
        counts = np.diff(self.offsets) * (weights != 0)
        kept = np.flatnonzero((weights != 0)[self.pair])
        probability = self.probability[kept] * np.repeat(weights, counts)
        chain = self._select(kept, counts, probability)
        return replace(chain, n_actions=1, offsets=chain.offsets[:: self.n_actions].copy())

    def softened(self, epsilon: Fraction) -> BellmanEquation:
        """The equation in which, with chance epsilon, any available action is taken at random."""
        counts = np.diff(self.offsets).reshape(self.available.shape)
        in_state = counts.sum(axis=1, keepdims=True) * self.available
        if (size := self.n_outcomes + int(in_state.sum())) > MAX_SOFT_OUTCOMES:
            raise RefusalError(
                f"mixing the actions for epsilon makes {size:,} outcomes and the limit is "
                f"{MAX_SOFT_OUTCOMES:,}; evaluate one epsilon-greedy policy instead"
            )
        # Each pair has two runs of outcomes: its own, then all of its state's.
        own = self.offsets[:-1].reshape(counts.shape)
        firsts = np.stack(np.broadcast_arrays(own, own[:, :1]), axis=2).ravel()
        lengths = np.stack([counts * (epsilon < 1), in_state], axis=2)
        shares = np.full(lengths.shape, self.number(1 - epsilon))
        shares[:, :, 1] = self.share(epsilon)
        kept = _ranges(firsts, lengths.ravel())
        probability = self.probability[kept] * np.repeat(shares.ravel(), lengths.ravel())
        return self._select(kept, lengths.sum(axis=2).ravel(), probability)

    def share(self, epsilon: Fraction) -> Array:
        """The chance that exploring picks any one available action, as a column."""
        choices = np.maximum(self.available.sum(axis=1, keepdims=True), 1)
        return np.array([self.number(epsilon)]) / choices.astype(self.probability.dtype)

    def _select(self, kept: Array, counts: Array, probability: Array) -> BellmanEquation:
        # `take` is a call, after which Python handles Ctrl-C. It does not after a subscript.
        return replace(
            self,
            offsets=np.concatenate([[0], np.cumsum(counts)]),
            probability=probability,
            next_state=self.next_state.take(kept),
            reward=self.reward.take(kept),
            terminated=self.terminated.take(kept),
        )


def rationals(fractions: Any) -> Array:
    """Fractions as an array of flint's, which are many times faster."""
    from flint import fmpq

    return np.fromiter((fmpq(x.numerator, x.denominator) for x in fractions), object)


def _ranges(firsts: Array, counts: Array) -> Array:
    """The concatenation of `range(first, first + count)`."""
    indices = np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    indices += np.arange(len(indices))
    return indices
