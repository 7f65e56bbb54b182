"""A fixed policy's values, with any of the discount, epsilon, probabilities and rewards symbolic.

    V(s) = sum_a pi(a | s) Q(s, a)        Q(s, a) = sum p (r + gamma V(s'))

These equations are linear in V and Q. They are solved by elimination over polynomials.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy

from refq.errors import InputError, RefusalError
from refq.model import MDP
from refq.model.mdp import Table
from refq.model.tables import ordered
from refq.model.validation import SUM_TOLERANCE, name_pair
from refq.oracle.symbolic import limits, rendering
from refq.oracle.symbolic.elimination import CONSTANT, Equation, Singular, solve_equations
from refq.oracle.symbolic.expressions import exact, map_table

gamma = sympy.Symbol("gamma")
"""The symbol of the discount."""


@dataclass(frozen=True, repr=False)
class Formulas:
    """A policy's values as sympy expressions."""

    v: Mapping[Hashable, sympy.Expr]
    """`v[state]`, by label."""
    q: Mapping[Hashable, Mapping[Hashable, sympy.Expr]]
    """`q[state][action]`, by label, for the available actions."""

    def latex(self) -> str:
        """A table of the first states' values."""
        rows = ([rendering.label_latex(s), rendering.formula_latex(v)] for s, v in self.v.items())
        return rendering.array_latex(["s", r"V^\pi(s)"], rows, len(self.v))

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return f"<Formulas for {len(self.v)} states>"


def evaluate(model: MDP | Table, policy: Any, gamma: Any = gamma, *, epsilon: Any = 0) -> Formulas:
    """The values of `policy`. Any number here, or in a table, may be a sympy expression.

    `policy` maps each state to an action or to `{action: probability}`, by label; or it is an
    array as `refq.evaluate` takes it. With probability `epsilon`, an available action is drawn
    uniformly in its place.
    """
    if isinstance(model, MDP):
        limits.check_model_size(model)
        table, actions = map_table(model.to_table(exact=True), exact, exact), model.actions
    else:
        table = map_table(model, exact, exact)
        actions = ordered(action for row in table.values() for action in row)
    discount, explore = _in_unit_interval(gamma, "gamma"), _in_unit_interval(epsilon, "epsilon")
    policy = policy if isinstance(policy, Mapping) else _by_label(policy, table, actions)
    # Each Q is eliminated first, which leaves the usual system in V alone.
    q: dict[Hashable, Equation] = {}
    v: dict[Hashable, Equation] = {}
    for state, row in table.items():
        weights = _weights(policy, state, list(row), explore)
        v["v", state] = {("q", state, action): w for action, w in weights.items()}
        for action in row:
            q["q", state, action] = _backup(table, state, action, discount)
    try:
        values = solve_equations(q | v)
    except Singular:
        raise RefusalError(
            "at gamma 1 this policy has an episode that never ends; keep gamma symbolic and take "
            "sympy.limit(value, gamma, 1, '-')"
        ) from None
    return Formulas(
        values.view({state: ("v", state) for state in table}),
        {s: values.view({a: ("q", s, a) for a in row}) for s, row in table.items()},
    )


def _backup(table: Table, state: Hashable, action: Hashable, discount: sympy.Expr) -> Equation:
    place = name_pair(state, action)
    outcomes = list(table[state][action])
    terms: dict[Hashable, sympy.Expr] = defaultdict(int)
    chances = _distribution([outcome[0] for outcome in outcomes], place)
    for p, (_, next_state, reward, terminated) in zip(chances, outcomes, strict=True):
        if next_state not in table:
            raise InputError(f"{place} leads to {next_state!r}, which is not a state of the table")
        terms[CONSTANT] += p * reward
        if not terminated:
            terms["v", next_state] += p * discount
    return terms


def _weights(
    policy: Mapping[Any, Any], state: Hashable, actions: Sequence[Hashable], epsilon: sympy.Expr
) -> dict[Hashable, sympy.Expr]:
    if not actions:
        return {}
    if state not in policy:
        raise InputError(f"the policy gives no action for state {state!r}")
    place = f"the policy in state {state!r}"
    given = policy[state] if isinstance(policy[state], Mapping) else {policy[state]: 1}
    chances = _distribution([exact(p, f"a probability of {place}") for p in given.values()], place)
    chosen = {action: p for action, p in zip(given, chances, strict=True) if p != 0}
    if unknown := [action for action in chosen if action not in actions]:
        raise InputError(f"{place} takes {unknown[0]!r}, but that state offers only {actions}")
    return {a: (1 - epsilon) * chosen.get(a, 0) + epsilon / len(actions) for a in actions}


def _by_label(policy: Any, table: Table, actions: Sequence[Hashable]) -> dict[Hashable, Any]:
    def row(entry: Any) -> Any:
        if hasattr(entry, "__len__"):
            return dict(zip(actions, entry, strict=True))
        return actions[range(len(actions)).index(entry)]

    try:
        return {s: row(entry) for s, entry in zip(table, policy, strict=True) if table[s]}
    except (TypeError, ValueError):
        raise InputError(
            "the policy must be {state: action}, or hold for each state an action's index or a "
            "row of probabilities"
        ) from None


def _distribution(chances: Sequence[sympy.Expr], place: str) -> Sequence[sympy.Expr]:
    """Numbers that miss 1 by rounding alone are rescaled, as a model's are."""
    total = sympy.cancel(sympy.Add(*chances))
    if total != 1 and not (total.is_Rational and abs(total - 1) <= SUM_TOLERANCE):
        raise InputError(f"the probabilities of {place} sum to {total}, not 1")
    if negative := [p for p in chances if p.is_negative]:
        raise InputError(f"{place} has the negative probability {negative[0]}")
    return [p / total for p in chances]


def _in_unit_interval(entry: Any, name: str) -> sympy.Expr:
    number = exact(entry, name)
    if number.is_negative or (1 - number).is_negative:
        raise InputError(f"{name} must be between 0 and 1, not {entry}")
    return number
