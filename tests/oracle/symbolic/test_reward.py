import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import MDP, strategies, symbolic, worlds

r = sympy.Symbol("r")


def with_rewards(table, change):
    return {
        s: {a: [(p, t, change(x), end) for p, t, x, end in outcomes] for a, outcomes in row.items()}
        for s, row in table.items()
    }


def at(table, x):
    return MDP.from_table(with_rewards(table, lambda reward: str(sympy.S(reward).subs(r, x))))


def stay_or_exit(stay, leave):
    return {0: {"stay": [(1, 0, stay, False)], "exit": [(1, 0, leave, True)]}}


@st.composite
def tables(draw):
    """Drawn models, with the symbol added to some rewards."""
    mdp = draw(strategies.lines() | strategies.grids(max_rows=3) | strategies.mdps())
    slopes = st.sampled_from(draw(st.sampled_from([[1], [-1], [0, 1], [0, 0, 1, -2]])))
    table = with_rewards(mdp.to_table(exact=True), lambda reward: reward + draw(slopes) * r)
    return table | {"extra": {mdp.actions[0]: [(1, "extra", r, True)]}}


def inside(piece):
    lower = Fraction(piece.lower if piece.lower > -math.inf else min(piece.upper, 0) - 1000)
    upper = Fraction(piece.upper if piece.upper < math.inf else max(piece.lower, 0) + 1000)
    return [lower + (upper - lower) * Fraction(k, 10**6) for k in (1, 10**6 - 1)]


def test_the_four_by_three_world_over_its_step_reward():
    partition = symbolic.over_reward(worlds.four_by_three_table(step_reward=r), gamma=1)
    points = {round(point.value, 4) for point in partition.breakpoints}
    assert {-1.6497, -0.7311, -0.4526, -0.0850} <= points
    assert not {-1.6284, -0.4278} & points
    assert (partition.pieces[0].lower, partition.pieces[-1].upper) == (-math.inf, 0)
    values = [round(float(v), 3) for v in partition.values_at(-0.04) if v]
    assert values == [0.812, 0.868, 0.918, 0.762, 0.660, 0.705, 0.655, 0.611, 0.388]


def test_a_cost_gives_the_mirror_image():
    reward, cost = (
        symbolic.over_reward(worlds.four_by_three_table(step_reward=x), 1) for x in (r, -r)
    )
    assert [-b.exact for b in cost.breakpoints] == [b.exact for b in reversed(reward.breakpoints)]
    assert (cost.pieces[0].lower, cost.pieces[-1].upper) == (0, math.inf)


@given(tables(), strategies.discounts(exact=True))
def test_every_piece_agrees_with_exact_mode(table, gamma):
    partition = symbolic.over_reward(table, gamma)
    assert (partition.pieces[0].lower, partition.pieces[-1].upper) == (-math.inf, math.inf)
    cases = [(piece, x) for piece in partition.pieces for x in inside(piece)]
    cases += [(point, point.exact) for point in partition.breakpoints]
    for part, x in cases[:: len(cases) // 6 + 1]:
        exact = refq.solve(at(table, x), gamma, exact=True)
        assert partition.values_at(x) == list(exact.v)
        assert np.array_equal(part.optimal, exact.optimal)


@given(tables())
def test_at_gamma_one_it_agrees_with_exact_mode_or_refuses_with_cause(table):
    def is_finite(x):
        return all(map(math.isfinite, refq.solve(at(table, x), 1, exact=True).v))

    try:
        partition = symbolic.over_reward(table, 1)
    except refq.RefusalError as refusal:
        if "a loop that pays" in str(refusal):
            assert sum(map(is_finite, (-100, -1, 1, 100))) <= 1
        return
    for piece in partition.pieces[:: len(partition.pieces) // 3 + 1]:
        for x in inside(piece):
            mdp, values = at(table, x), partition.values_at(x)
            exact = refq.solve(mdp, 1, exact=True)
            assert values == list(exact.v)
            assert np.array_equal(piece.optimal, exact.optimal)
            assert values == list(refq.evaluate(mdp, piece.policy, 1, exact=True).v)
    for beyond in (partition.pieces[0].lower - 1e-6, partition.pieces[-1].upper + 1e-6):
        assert math.isinf(beyond) or not is_finite(Fraction(beyond))


def test_a_free_loop_is_optimal_only_while_it_is_worth_the_most():
    partition = symbolic.over_reward(stay_or_exit(0, r), 1)
    assert [piece.v for piece in partition.pieces] == [[0], [r]]
    assert [piece.optimal_actions for piece in partition.pieces] == [[["stay"]], [["exit"]]]
    assert partition.breakpoints[0].optimal_actions == [["stay", "exit"]]


def test_the_end_of_the_finite_range_is_left_out():
    """The value is -1 below it, and 0 on it."""
    partition = symbolic.over_reward(stay_or_exit(r, -1), 1)
    assert partition.values_at(-1e-9) == [-1]
    with pytest.raises(refq.InputError, match="between -inf and 0"):
        partition.values_at(0)


CANCELLING = {
    0: {"on": [(1, 1, 1, False)], "off": [(1, 0, r, True)]},
    1: {"on": [(1, 0, -1, False)]},
}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (stay_or_exit(1, r), "a loop that pays"),
        ({0: {"stay": [(1, 0, r, False)]}}, "state 0 can never end"),
        (CANCELLING, "rewards cancel"),
    ],
)
def test_gamma_one_is_refused_where_there_is_no_proof(table, cause):
    with pytest.raises(refq.RefusalError, match=cause):
        symbolic.over_reward(table, 1)


@pytest.mark.parametrize(
    ("table", "gamma", "cause"),
    [
        (stay_or_exit(0, 1), 0.5, "they hold none"),
        (stay_or_exit(r, sympy.Symbol("x")), 0.5, "they hold r, x"),
        (stay_or_exit(r**2, 1), 0.5, r"not of the form a \+ b\*r"),
        (stay_or_exit(r, math.nan), 0.5, "reward of state 0, action 'exit'"),
        (stay_or_exit(r, "r + 1"), 0.5, "finite number or a sympy expression"),
        (stay_or_exit(r, 1), 1.5, "between 0 and 1"),
        (stay_or_exit(r, 1), symbolic.gamma, "rational number"),
        ({0: {0: [(0.5, 0, r, True)]}}, 0.5, "sum"),
        ({0: {0: [(1, 0, r)]}}, 0.5, "an outcome of state 0, action 0"),
        (worlds.line(), 0.5, "plain table"),
    ],
)
def test_bad_input_is_named(table, gamma, cause):
    with pytest.raises(refq.InputError, match=cause):
        symbolic.over_reward(table, gamma)
