"""The optimal values for every value of one symbol in the rewards, at a fixed discount.

Rewards are linear in the symbol, so each policy's values are too, and breakpoints are rational.

At gamma 1 the search runs over the policies that end every episode, and a state that can go round
for ever at no reward gets the extra choice of stopping. If an improvement no longer ends its
episodes, it has found a loop that pays, and the value is infinite. The symbol's values without
such a loop form one interval, since each loop's pay is linear in it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import sympy
from flint import fmpq, fmpq_mat, fmpq_poly

from refq.errors import InputError, RefusalError
from refq.model import MDP
from refq.model.mdp import Table
from refq.model.rationals import Number
from refq.oracle.symbolic.choices import Choice, Choices, choices_of, components
from refq.oracle.symbolic.episodes import EpisodicModel
from refq.oracle.symbolic.expressions import exact, map_table, rational
from refq.oracle.symbolic.limits import check_formula_size, check_model_size
from refq.oracle.symbolic.partition import Partition
from refq.oracle.symbolic.roots import Root
from refq.oracle.symbolic.sweep import Span, sweep


class _PayingLoop(Exception):
    def __init__(self, pay: fmpq_poly) -> None:
        self.pay = pay


def over_reward(table: Table, gamma: Number) -> Partition:
    """V*, Q* and the optimal actions as exact functions of the one sympy symbol in the rewards.

    `table` is `{state: {action: [(probability, next_state, reward, terminated), ...]}}`. The
    pieces cover every real value of the symbol; at gamma 1, every value that keeps V* finite.
    """
    discount = rational(gamma, "gamma")
    if not 0 <= discount <= 1:
        raise InputError(f"gamma must be between 0 and 1, not {gamma}")
    mdp, symbol, choices = _read(table)
    if discount < 1:
        policy = [next(iter(row)) for row in choices]
        evaluate = partial(_evaluate, gamma=discount)
        spans = sweep(choices, fmpq_poly([discount]), evaluate, policy, None, None)
        return Partition(mdp, symbol, list(spans))
    episodes = EpisodicModel(mdp, choices)
    finite = _finite_spans(episodes.choices, episodes.proper_policy())
    for span in finite:
        episodes.refuse_cancelling_loops(span.ties())
    return Partition(mdp, symbol, finite, episodes.attaining)


def _read(table: Table) -> tuple[MDP, sympy.Symbol, list[dict[int, Choice]]]:
    table = map_table(table, rational, exact)
    rewards = {o[2] for row in table.values() for outcomes in row.values() for o in outcomes}
    symbols = set().union(*(reward.free_symbols for reward in rewards))
    if len(symbols) != 1:
        names = ", ".join(sorted(map(str, symbols))) or "none"
        raise InputError(f"the rewards must hold exactly one sympy symbol, and they hold {names}")
    (symbol,) = symbols
    lines = {reward: _line(reward, symbol) for reward in rewards}

    def model(power: int) -> MDP:
        return MDP.from_table(map_table(table, lambda p, _: str(p), lambda r, _: lines[r][power]))

    mdp = model(0)
    check_model_size(mdp)
    choices = [
        {a: replace(c, reward=c.reward + slopes[a].reward.left_shift(1)) for a, c in row.items()}
        for row, slopes in zip(choices_of(mdp), choices_of(model(1)), strict=True)
    ]
    check_formula_size(choices)
    return mdp, symbol, choices


def _line(reward: sympy.Expr, symbol: sympy.Symbol) -> tuple[str, str]:
    slope = reward.diff(symbol).expand()
    constant = (reward - slope * symbol).expand()
    if not (slope.is_Rational and constant.is_Rational):
        raise InputError(
            f"the reward {reward} is not of the form a + b*{symbol} with rational a, b"
        )
    return str(constant), str(slope)


def _evaluate(chosen: Sequence[Choice], gamma: fmpq) -> tuple[list[fmpq_poly], fmpq_poly]:
    values: dict[int, fmpq_poly] = {}
    for component in components([choice.successors for choice in chosen]):
        if gamma == 1 and _is_closed(chosen, component):
            # One round from a state back to itself has the sign of the long-run reward.
            first = component[0]
            raise _PayingLoop(_solve(chosen, gamma, component, {first: fmpq_poly()})[first])
        values |= _solve(chosen, gamma, component, values)
    return [values[s] for s in range(len(chosen))], fmpq_poly([1])


def _is_closed(chosen: Sequence[Choice], states: Sequence[int]) -> bool:
    inside = set(states)
    return all(not chosen[s].may_end and inside.issuperset(chosen[s].successors) for s in states)


def _solve(
    chosen: Sequence[Choice], gamma: fmpq, states: Sequence[int], known: dict[int, fmpq_poly]
) -> dict[int, fmpq_poly]:
    """The values of `states`, when arriving in a `known` state is worth what that says."""
    index = {s: i for i, s in enumerate(states)}
    matrix, sides = fmpq_mat(len(states), len(states)), []
    for s, i in index.items():
        matrix[i, i], side = 1, chosen[s].reward
        for t, probability in chosen[s].successors.items():
            if t in known:
                side = side + gamma * probability * known[t]
            else:
                matrix[i, index[t]] -= gamma * probability
        sides.append([side[0], side[1]])
    return dict(zip(states, map(fmpq_poly, matrix.solve(fmpq_mat(sides)).tolist()), strict=True))


def _finite_spans(choices: Choices, policy: list[int]) -> list[Span]:
    spans: list[Span] = []
    lower, evaluate = None, partial(_evaluate, gamma=fmpq(1))
    while True:
        try:
            spans.extend(sweep(choices, fmpq_poly([1]), evaluate, policy, lower, None))
        except _PayingLoop as loop:
            if not spans and loop.pay[1] < 0:
                lower = Root.rational(-loop.pay[0] / loop.pay[1])
                continue
        if not spans:
            raise RefusalError(
                "at gamma 1 a loop that pays makes some value infinite on every interval of the "
                "symbol; use a gamma below 1"
            )
        return spans
