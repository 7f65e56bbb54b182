"""The questions that the oracle answers."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from refq.errors import RefusalError
from refq.model.mdp import MDP
from refq.model.rationals import Number, to_fraction


@dataclass(frozen=True)
class Values:
    v: Any
    q: Any
    error_bound: float


@dataclass(frozen=True)
class Solution(Values):
    policy: Any
    optimal: Any
    optimal_actions: list[list[Hashable]]


class _Dense:
    def __init__(self, mdp: MDP, gamma: Number, exact: bool) -> None:
        self.mdp, self.exact = mdp, exact
        self.number: Any = to_fraction if exact else lambda x: float(to_fraction(x))
        self.gamma = self.number(gamma)
        source: Any = mdp.exact if exact else mdp
        p, r = np.array(source.probability), np.array(source.reward)
        self.start = np.array(source.start)
        n, m = mdp.available.shape
        pair = np.repeat(np.arange(n * m), np.diff(mdp.offsets))
        self.P, self.R = np.full((n, m, n), self.number(0)), np.full((n, m), self.number(0))
        np.add.at(self.P, (pair // m, pair % m, mdp.next_state), p * ~mdp.terminated)
        np.add.at(self.R, (pair // m, pair % m), p * r)

    def q(self, v: Any) -> Any:
        return self.R + self.gamma * (self.P @ v)

    def weights(self, policy: Any, epsilon: Number = 0) -> Any:
        policy, available, e = np.asarray(policy), self.mdp.available, self.number(epsilon)
        if policy.ndim == 1:
            policy = np.eye(self.mdp.n_actions, dtype=int)[policy]
        policy = np.array([[self.number(x) for x in row] for row in policy.tolist()])
        counts = np.maximum(available.sum(1), 1).astype(policy.dtype)[:, None]
        return ((1 - e) * policy + e / counts) * available

    def value(self, w: Any, steps: int | None = None) -> Any:
        chain, r = (w[:, :, None] * self.P).sum(1), (w * self.R).sum(1)
        if steps is not None:
            v = 0 * r
            for _ in range(steps):
                v = r + self.gamma * (chain @ v)
            return v
        matrix = np.eye(len(r), dtype=int) - self.gamma * chain
        if not self.exact:
            return np.linalg.solve(matrix, r)
        from flint import fmpq, fmpq_mat

        a, b = (
            fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in row] for row in m])
            for m in (matrix, r[:, None])
        )
        return np.array([Fraction(int(x.p), int(x.q)) for x in a.solve(b).entries()])

    def shown(self, q: Any) -> Any:
        return np.where(self.mdp.available, q, None if self.exact else np.nan)


def solve(
    mdp: MDP,
    gamma: Number,
    *,
    tolerance: float = 1e-6,
    exact: bool = False,
    epsilon: Number = 0,
    horizon: int | None = None,
) -> Solution:
    model = _Dense(mdp, gamma, exact)
    w = model.weights(mdp.available.argmax(1), 1)
    v = model.value(w, None if horizon is None else 0)
    for _ in range(horizon or 10_000):
        q = model.q(v)
        masked = np.where(mdp.available, q, -np.inf)
        w = model.weights(masked.argmax(1), epsilon)
        new = (w * q).sum(1)
        residual = abs(new - v).max()
        if horizon is None and residual <= (0 if exact else 1e-14 * abs(v).max()):
            break
        v = model.value(w) if horizon is None else new
    else:
        if horizon is None:
            raise RefusalError("policy iteration did not settle")
    bound = 0 if exact else 1e-12 * (1 + abs(v).max()) / max(1 - model.gamma, 1e-3)
    optimal = mdp.available & (masked >= masked.max(1, keepdims=True) - 2 * bound)
    labels = [[mdp.actions[a] for a in np.flatnonzero(row)] for row in optimal]
    return Solution(v, model.shown(q), bound, masked.argmax(1), optimal, labels)


def evaluate(
    mdp: MDP,
    policy: Any,
    gamma: Number,
    *,
    tolerance: float = 1e-6,
    exact: bool = False,
    epsilon: Number = 0,
    horizon: int | None = None,
) -> Values:
    model = _Dense(mdp, gamma, exact)
    w = model.weights(policy, epsilon)
    q = model.q(model.value(w, None if horizon is None else horizon - 1))
    bound = 0 if exact else 1e-12 * (1 + abs(q).max()) / max(1 - model.gamma, 1e-3)
    return Values((w * q).sum(1), model.shown(q), bound)


def expected_return(
    mdp: MDP,
    policy: Any,
    *,
    gamma: Number = 1,
    max_steps: int | None = None,
    exact: bool = False,
    epsilon: Number = 0,
) -> Any:
    v = evaluate(mdp, policy, gamma, exact=exact, horizon=max_steps, epsilon=epsilon).v
    return np.array(mdp.exact.start if exact else mdp.start) @ v


def policy_gradient(mdp: MDP, logits: Any, gamma: Number, *, max_steps: int | None = None) -> Any:
    model = _Dense(mdp, gamma, False)
    w = np.exp(logits - np.max(logits, 1, keepdims=True)) * mdp.available
    w /= np.maximum(w.sum(1, keepdims=True), 1e-300)
    chain = model.gamma * (w[:, :, None] * model.P).sum(1)

    def term(visits: Any, v: Any) -> Any:
        q = model.q(v)
        return visits[:, None] * w * (q - (w * q).sum(1, keepdims=True))

    if max_steps is None:
        return term(np.linalg.solve(np.eye(len(w)) - chain.T, mdp.start), model.value(w))
    visits, total = mdp.start, 0 * w
    for t in range(max_steps):
        total += term(visits, model.value(w, max_steps - t - 1))
        visits = visits @ chain
    return total
