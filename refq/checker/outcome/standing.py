"""How good a table's greedy policy is, from the start, beside the best that the model allows."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq import oracle
from refq.checker.outcome.evidence import Rows
from refq.model.mdp import MDP
from refq.model.states import uniform_policy

Array = NDArray[Any]

#: The shortfall up to which a policy is near-optimal. Sound settings leave 0.15 on FrozenLake.
NEAR = 0.2
#: Stands in for a discount of 1, where a policy that loops would have no finite value.
_ALMOST_ONE = 1 - 1e-5
_RESAMPLES = 3
#: The steps that an episode may take, beyond one for each state.
_GOOD_TIME = 100


class Standing(NamedTuple):
    policy: Array
    value: float
    #: The chance of a start from which it can reach an end.
    finishes: float
    #: From 0, for an optimal policy, to 1: the share of the value that it gives up, or twice
    #: that of the endings.
    shortfall: float


class SolvedModel:
    """A model, solved at one discount. With `epsilon`, for policies that keep exploring."""

    def __init__(self, mdp: MDP, gamma: float, epsilon: float = 0) -> None:
        self.mdp, self.gamma = mdp, gamma
        self._discount = min(gamma, _ALMOST_ONE)
        #: For each outcome, its state and its action.
        pairs = np.repeat(np.arange(mdp.available.size), np.diff(mdp.offsets))
        self.state, self.action = np.divmod(pairs, mdp.n_actions)
        size = max(float(np.abs(mdp.reward).max()), 1e-12)
        self.tolerance = max(1e-9, 1e-13 / (1 - self._discount) ** 2) * size
        self._options: dict[str, Any] = {"tolerance": self.tolerance, "epsilon": epsilon}
        self.solution = oracle.solve(mdp, self._discount, **self._options)
        self.best = float(mdp.start @ self.solution.v)
        self._best_finishes = self.finishes(self.only(self.solution.policy))
        #: What there is to learn: the lead of the best policy over a random one. A cliff makes
        #: that lead huge, so it is capped by the size of the optimal values.
        self.lead = self.best - self.value(uniform_policy(mdp))
        self.scale = min(self.lead, 2 * float(np.abs(self.solution.v).max()) or self.lead)

    def only(self, policy: Array) -> Array:
        """A policy as a mask of actions."""
        return np.eye(self.mdp.n_actions, dtype=bool)[policy]

    def value(self, policy: Array) -> float:
        return oracle.expected_return(self.mdp, policy, gamma=self._discount, **self._options)

    def exact_value(self, policy: Array) -> float:
        """At the true discount, where it may be infinite."""
        if self.gamma < 1:
            return self.value(policy)
        return float(oracle.expected_return(self.mdp, policy, tolerance=self.tolerance))

    def reached(self, allowed: Array) -> Array:
        """The states that these actions lead to from the start, before an end."""
        used = allowed[self.state, self.action] & ~self.mdp.terminated
        return _closure(self.mdp.start > 0, self.state[used], self.mdp.next_state[used])

    def finishes(self, allowed: Array) -> float:
        """The chance of a start from which these actions can reach an end."""
        used, mdp = allowed[self.state, self.action], self.mdp
        ends = np.zeros(mdp.n_states, bool)
        ends[self.state[used & mdp.terminated]] = True
        return float(mdp.start @ _closure(ends, mdp.next_state[used], self.state[used]))

    def soon_finishes(self, policy: Array) -> bool:
        """Chance may carry any policy to an end at last. Does this one get there in good time?"""
        mdp, taken = self.mdp, policy[self.state] == self.action
        state, to, ends = self.state[taken], mdp.next_state[taken], mdp.terminated[taken]
        chance: Array = np.zeros(mdp.n_states)
        probability = mdp.probability[taken]
        for _ in range(_GOOD_TIME + mdp.n_states):
            chance = np.bincount(state, probability * np.where(ends, 1, chance[to]), mdp.n_states)
            if mdp.start @ chance > 0.5:
                return True
        return False

    @property
    def is_flat(self) -> bool:
        """Every policy earns the same from the start."""
        return self.lead <= 4 * self.tolerance

    def of(self, q: Array) -> Standing:
        """Ties go to the first action, as `argmax` has it."""
        policy = np.where(self.mdp.available, q, -np.inf).argmax(axis=1)
        value, finishes = self.value(policy), self.finishes(self.only(policy))
        gap = self.best - value
        lost = gap / max(self.scale, gap) if gap > 4 * self.tolerance else 0.0
        is_lost = lost > 0 and self._best_finishes
        unfinished = 1 - finishes / self._best_finishes if is_lost else 0.0
        return Standing(policy, value, finishes, max(lost, min(2 * unfinished, 1)))

    @cached_property
    def is_random(self) -> bool:
        return bool((np.diff(self.mdp.offsets) > 1).any())

    def sampling_error(self, tries: Array) -> float:
        """The shortfall that sampling alone can feign, from models that are drawn anew."""
        mdp, generator = self.mdp, np.random.default_rng(0)
        pair = self.state * mdp.n_actions + self.action
        losses = []
        for _ in range(_RESAMPLES):
            weights = generator.gamma(mdp.probability * tries.ravel()[pair])
            chances = weights / np.bincount(pair, weights)[pair]
            other = dataclasses.replace(mdp, probability=chances, written={})
            policy = oracle.solve(other, self._discount, **self._options).policy
            losses.append(self.best - self.value(policy))
        return float(np.mean(losses)) / max(self.scale, self.tolerance)


def as_array(mdp: MDP, rows: Rows) -> Array:
    return np.array([[rows.get(s, {}).get(a, 0.0) for a in mdp.actions] for s in mdp.states])


def _closure(marked: Array, sources: Array, targets: Array) -> Array:
    marked = marked.copy()
    while (new := marked[sources] & ~marked[targets]).any():
        marked[targets[new]] = True
    return marked
