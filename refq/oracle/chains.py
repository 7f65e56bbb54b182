"""The exact values of a Markov chain with rewards, by eliminating one state after another."""

from __future__ import annotations

import heapq
import math
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from refq.oracle.bellman import Array
from refq.oracle.budget import Budget, length

#: For each state, the discounted chance of each next state.
Rows = list[dict[int, Any]]
#: States in the order of elimination, each with the remaining states that lead to it.
Plan = list[tuple[int, set[int]]]

_ZERO, _ONE = fmpq(0), fmpq(1)
#: States cubed times a row's bits squared, up to which flint answers within a second.
_DENSE_WORK = 1e12


def values(rows: Rows, reward: Array, undiscounted: bool, budget: Budget) -> list[Array]:
    """The values as the terms that `verifier.exact_backup` takes."""
    n = len(rows)
    if not all(isinstance(p, fmpq) for row in rows for p in row.values()):  # They are formulas.
        return [_Eliminated(rows, _plan(rows, 0, budget, math.inf) or [], budget).total(reward)[0]]
    bits = max(math.lcm(*(int(p.q) for p in row.values())).bit_length() for row in rows)
    # At gamma 1 a second solve starts from the first one's long numbers, and takes twice as long.
    dense = n**3 * (bits + 25) ** 2 * (1 + undiscounted) <= _DENSE_WORK
    plan = _plan(rows, bits, budget, give_up=40 * n if dense else math.inf)
    if plan is None:
        try:
            return _dense_values(rows, reward, undiscounted)
        except ZeroDivisionError:  # Some states recur for ever, which elimination allows for.
            plan = _plan(rows, bits, budget, math.inf)
    chain = _Eliminated(rows, plan or [], budget)
    if not undiscounted:
        return [chain.total(reward)[0]]
    gain = chain.average(reward)
    bias = chain.deviation(reward - gain)
    return [gain, bias, chain.deviation(-bias)]


def _dense_values(rows: Rows, reward: Array, undiscounted: bool) -> list[Array]:
    n = len(rows)
    matrix = fmpq_mat(n, n)
    for s, row in enumerate(rows):
        matrix[s, s] = 1
        for t, p in row.items():
            matrix[s, t] -= p
    v = matrix.solve(fmpq_mat(n, 1, list(reward)))
    terms = [0 * v, v, -matrix.solve(v)] if undiscounted else [v]
    return [np.fromiter(term.entries(), object) for term in terms]


def _plan(rows: Rows, bits: int, budget: Budget, give_up: float) -> Plan | None:
    """Always eliminate the state that costs least (Markowitz's rule). None if it costs too much."""
    after = [set(row) - {s} for s, row in enumerate(rows)]
    before: list[set[int]] = [set() for _ in rows]
    for s, targets in enumerate(after):
        for t in targets:
            before[t].add(s)
    heap = sorted((len(before[s]) * len(after[s]), s) for s in range(len(rows)))
    plan: dict[int, set[int]] = {}
    operations = 0
    while heap:
        cost, s = heapq.heappop(heap)
        if s in plan or cost != len(before[s]) * len(after[s]):
            continue
        if (operations := operations + cost) > give_up:
            return None
        if cost > 100:  # With this much fill-in, each state eliminated lengthens the numbers.
            budget.foresee(operations, len(plan) * bits / 4)
        plan[s] = before[s]
        for t in before[s]:
            after[t] |= after[s]
            after[t] -= {s, t}
        for t in after[s]:
            before[t] |= before[s]
            before[t] -= {s, t}
        for t in before[s] | after[s]:
            heapq.heappush(heap, (len(before[t]) * len(after[t]), t))
    return list(plan.items())


class _Eliminated:
    """A chain after Gaussian elimination.

    The last state of each recurrent class is left returning to itself for certain. It is the
    class's anchor, and what gathers there is the total over one tour from the anchor back to it.
    """

    def __init__(self, rows: Rows, plan: Plan, budget: Budget) -> None:
        self._rows, self._budget = rows, budget
        self._steps = []
        for s, sources in plan:
            leaving = 1 - rows[s].pop(s, _ZERO)
            visits = 1 / leaving if leaving else None
            row = rows[s] = {t: p * visits for t, p in rows[s].items()}
            inflow = [(source, rows[source].pop(s)) for source in sources]
            budget.spend(len(row) * (1 + len(inflow)), *row.values())
            for source, chance in inflow:
                for t, p in row.items():
                    rows[source][t] = rows[source].get(t, _ZERO) + chance * p
            self._steps.append((s, visits, inflow))
        self._recurs = any(visits is None for _, visits, _ in self._steps)
        self._tour_length = self.total([_ONE] * len(rows))[1] if self._recurs else {}

    def total(
        self, reward: Any, at_anchor: dict[int, Any] | None = None
    ) -> tuple[Array, dict[int, Any]]:
        """The expected sum of rewards up to the end or an anchor, and the sum over each tour."""
        x, tours = list(reward), {}
        for s, visits, inflow in self._steps:
            if visits is None:
                tours[s], x[s] = x[s], at_anchor[s] if at_anchor else _ZERO
            else:
                x[s] *= visits
            self._budget.spend(1 + len(inflow), x[s])
            for source, chance in inflow:
                x[source] += chance * x[s]
        for s, _, _ in reversed(self._steps):
            x[s] = sum((p * x[t] for t, p in self._rows[s].items()), x[s])
            self._budget.spend(len(self._rows[s]), x[s])
            # Numbers this long tend to spread, and verifying them takes several operations each.
            self._budget.foresee(8 * len(x), length(x[s]))
        return np.fromiter(x, object), tours

    def average(self, reward: Array) -> Array:
        """The long-run mean reward per step."""
        zeros = np.full(len(reward), _ZERO)
        if not self._recurs:
            return zeros
        _, tours = self.total(reward)
        return self.total(zeros, {s: tours[s] / self._tour_length[s] for s in tours})[0]

    def deviation(self, reward: Array) -> Array:
        """The total of a reward whose average is 0, as the limit of the discounted totals."""
        x, _ = self.total(reward)
        return x - self.average(x)
