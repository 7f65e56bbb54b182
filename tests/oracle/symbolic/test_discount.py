import json
import math
import subprocess
import sys
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
import sympy
from flint import fmpq, fmpq_poly
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import MDP, strategies, symbolic, worlds
from refq.oracle.symbolic import discount, limits, roots, sweep

gamma = symbolic.gamma
HALF = sympy.Rational(1, 2)
models = strategies.lines() | strategies.grids(max_rows=3) | strategies.mdps()


def with_advantages(*polynomials):
    """A model in which, in state i, `walk` beats `stop` by the i-th polynomial in gamma."""
    table = {i: {"stop": [(1, "end", 0, True)]} for i in range(len(polynomials))}
    for i, polynomial in enumerate(polynomials):
        rewards = sympy.Poly(polynomial, gamma).all_coeffs()[::-1]
        path = [i, *(f"{i}.{k}" for k in range(1, len(rewards))), "end"]
        for (here, there), reward in zip(pairwise(path), rewards, strict=True):
            table.setdefault(here, {})["walk"] = [(1, there, str(reward), False)]
    return MDP.from_table(table | {"end": {}})


def assert_agrees_with_exact(mdp, partition, x):
    exact = refq.solve(mdp, x, exact=True)
    assert partition.values_at(x) == list(exact.v)
    marked = [p for p in partition.breakpoints + partition.ties if p.value == float(x)]
    part = next((p for p in marked if p.exact == x), partition.piece_at(x))
    if x > 0:  # At 0 itself, only the first reward counts.
        assert np.array_equal(part.optimal, exact.optimal)


def assert_complete(mdp):
    """Just inside both ends of each piece, and on each rational breakpoint, exact mode agrees."""
    partition = symbolic.over_discount(mdp)
    for piece in partition.pieces:
        lower, upper = Fraction(piece.lower), Fraction(piece.upper)
        for share in (Fraction(1, 10**6), Fraction(1, 2), 1 - Fraction(1, 10**6)):
            assert_agrees_with_exact(mdp, partition, lower + share * (upper - lower))
    for point in partition.breakpoints + partition.ties:
        if point.exact.is_Rational:
            assert_agrees_with_exact(mdp, partition, Fraction(str(point.exact)))
    for before, after in pairwise(partition.pieces):
        assert before.v_text != after.v_text


def test_the_line_in_closed_form():
    (piece,) = symbolic.over_discount(worlds.line()).pieces
    assert piece.q[0][1] == 10 * gamma**3 - gamma**2 - gamma - 1
    assert piece.q_text[0][1] == "10*gamma**3 - gamma**2 - gamma - 1"
    assert piece.optimal_actions == [["right"]] * 4 + [[]]
    assert piece.q[4] == [None, None]


@pytest.mark.parametrize("length", [2, 3, 5, 12])
def test_a_line_of_any_length(length):
    def right(steps):
        return 10 * gamma ** (steps - 1) - (1 - gamma ** (steps - 1)) / (1 - gamma)

    (piece,) = symbolic.over_discount(worlds.line(length)).pieces
    for state, (q_left, q_right) in enumerate(piece.q[:-1]):
        steps = length - 1 - state
        assert sympy.cancel(q_right - right(steps)) == 0
        assert sympy.cancel(q_left - right(steps + (2 if state else 1))) == 0


def test_the_two_goal_line_turns_round_at_one_discount():
    partition = symbolic.over_discount(worlds.two_goal_line())
    point = partition.breakpoints[-1]
    assert point.exact == (1 + sympy.sqrt(241)) / 20
    assert point.polynomial == 10 * gamma**2 - gamma - 6
    assert partition.piece_at(0.8).optimal_actions[1] == ["left"]
    assert point.optimal_actions[1] == ["left", "right"]
    assert partition.blackwell.optimal_actions[1] == ["right"]
    assert [partition.piecewise(1).subs(gamma, x) for x in (HALF, 0.9)] == [5, pytest.approx(6.2)]
    assert partition.piecewise(1, "left") == 5


def test_putermans_example_changes_at_ten_elevenths():
    partition = symbolic.over_discount(worlds.puterman())
    assert [point.exact for point in partition.breakpoints] == [sympy.Rational(10, 11)]
    assert [piece.policy[0] for piece in partition.pieces] == [1, 0]


def test_the_forest():
    values = symbolic.over_discount(worlds.forest()).values_at(0.9)
    assert values == [Fraction(v) for v in ("26.244", "29.484", "33.484")]


def test_frozen_lake_changes_at_two_discounts():
    points = symbolic.over_discount(refq.load("gym:FrozenLake-v1")).breakpoints
    assert [round(point.value, 6) for point in points] == [0.808783, 0.978316]
    assert points[0].polynomial == 4 * gamma**3 - 36 * gamma + 27
    assert [float(point.exact.evalf(30)) for point in points] == [point.value for point in points]


def test_the_large_frozen_lake_agrees_with_floats_in_every_piece():
    mdp = refq.load("gym:FrozenLake8x8-v1")
    partition = symbolic.over_discount(mdp)
    assert len(partition.pieces) == 26
    for piece in partition.pieces:
        x = (piece.lower + piece.upper) / 2
        solution = refq.solve(mdp, x, tolerance=1e-9)
        assert np.abs(partition.curves([x])[0] - solution.v).max() <= solution.error_bound + 1e-16


@given(models)
def test_every_piece_agrees_with_exact_mode(mdp):
    assert_complete(mdp)


def test_that_check_notices_a_missed_breakpoint(monkeypatch):
    monkeypatch.setattr(sweep, "roots_between", lambda *_: [])
    with pytest.raises(AssertionError):
        assert_complete(worlds.two_goal_line())


@given(models, strategies.discounts(exact=True))
def test_symbolic_exact_and_float_agree(mdp, x):
    partition = symbolic.over_discount(mdp)
    assert_agrees_with_exact(mdp, partition, x)
    exact, rounded = refq.solve(mdp, x, exact=True), refq.solve(mdp, x)
    q = partition.piece_at(x).q
    for s, a in np.argwhere(mdp.available):
        assert q[s][a].subs(gamma, x) == exact.q[s, a]
        assert abs(Fraction(rounded.q[s, a]) - exact.q[s, a]) <= rounded.error_bound


factors = st.one_of(
    st.fractions(0, 1, max_denominator=6).map(lambda x: gamma - x),
    st.sampled_from([2, 3]).map(lambda n: n * gamma**2 - 1),
    st.sampled_from([2, 3]).map(lambda n: n * gamma**2 - 1 - sympy.Rational(1, 10**30)),
    st.sampled_from([8 * gamma**2 - 8 * gamma + 1, gamma**3 + gamma - 1, gamma**2 + 1, -1]),
)
products = st.lists(st.tuples(factors, st.integers(1, 3)), min_size=1, max_size=3).map(
    lambda powers: sympy.Poly(math.prod(f**n for f, n in powers), gamma)
)


@given(st.lists(products, min_size=1, max_size=3))
def test_planted_roots_are_found_exactly(polynomials):
    """Roots that repeat, touch, coincide across states or lie 1e-30 apart, against sympy's."""
    partition = symbolic.over_discount(with_advantages(*polynomials))
    real = [root for p in polynomials for root in p.real_roots(multiple=False)]
    inside = [(root.evalf(50), n) for root, n in real if 0 < root.evalf(50) < 1]
    crossings = {root for root, n in inside if n % 2}
    touches = {root for root, _ in inside} - crossings
    for points, expected in ((partition.breakpoints, crossings), (partition.ties, touches)):
        found = [point.exact.evalf(50) for point in points]
        assert found == pytest.approx(sorted(expected), abs=1e-45, rel=0)


def test_a_tangent_root_is_a_tie_and_no_breakpoint():
    partition = symbolic.over_discount(with_advantages(-((2 * gamma**2 - 1) ** 2)))
    assert partition.breakpoints == []
    assert partition.pieces[0].optimal_actions[0] == ["stop"]
    assert [(t.exact, t.optimal_actions[0]) for t in partition.ties] == [
        (sympy.sqrt(HALF), ["stop", "walk"])
    ]


def test_a_piece_narrower_than_a_float_is_found():
    width = sympy.Rational(1, 10**40)
    partition = symbolic.over_discount(with_advantages((HALF - gamma) * (gamma - HALF - width)))
    assert [point.exact for point in partition.breakpoints] == [HALF, HALF + width]
    assert partition.piece_at(HALF + width / 2).optimal_actions[0] == ["walk"]


def test_routes_of_equal_value_are_all_optimal_on_one_piece():
    (piece,) = symbolic.over_discount(worlds.grid("S.\n.G")).pieces
    assert piece.optimal_actions[0] == ["right", "down"]


def test_a_root_of_high_multiplicity_at_zero():
    assert roots.sign_after(-(fmpq_poly([0, 1]) ** 2000), roots.Root.rational(fmpq(0))) == -1


def test_a_wrong_formula_is_refused(monkeypatch):
    right = discount._numerators
    monkeypatch.setattr(discount, "_numerators", lambda *args: [n + 1 for n in right(*args)])
    with pytest.raises(refq.RefusalError, match="Bellman"):
        symbolic.over_discount(worlds.line())


@given(models)
def test_json_holds_the_same_formulas(mdp):
    partition = symbolic.over_discount(mdp)
    data = json.loads(json.dumps(partition.to_json(), allow_nan=False))
    assert [b["value"] for b in data["breakpoints"]] == [b.value for b in partition.breakpoints]
    for written, piece in zip(data["pieces"], partition.pieces, strict=True):
        for text, value in zip(written["v"], piece.v, strict=True):
            parsed = sympy.parse_expr(text, {"gamma": gamma})
            assert (parsed - value).subs(gamma, sympy.Rational(3, 7)) == 0


@pytest.mark.parametrize("x", [-0.1, 1, 2])
def test_a_discount_outside_the_range_is_refused(x):
    with pytest.raises(refq.InputError, match="between 0 and 1"):
        symbolic.over_discount(worlds.line()).values_at(x)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"length": limits.MAX_STATES + 1}, "1,001 states"),
        ({"length": 200, "slip": 0.1}, "199 states with a random outcome"),
        ({"length": 100, "slip": Fraction(1, 10**20 + 1)}, "digits"),
    ],
)
def test_a_model_past_a_limit_is_refused(options, cause):
    with pytest.raises(refq.RefusalError, match=f"{cause}.*--exact"):
        symbolic.over_discount(worlds.line(**options))


def test_sympy_uses_flint():
    assert sympy.external.gmpy.GROUND_TYPES == "flint"


def test_text_needs_no_slow_import():
    code = (
        "import refq, sys; refq.symbolic.over_discount(refq.worlds.two_goal_line()).to_json();"
        "sys.exit('sympy' in sys.modules or 'scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
