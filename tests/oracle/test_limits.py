"""Bad arguments, stated limits, start-up cost and Ctrl-C."""

import math
import os
import signal
import subprocess
import sys
import time
from fractions import Fraction

import numpy as np
import pytest

import refq
from refq import MDP, InputError, RefusalError, worlds
from refq.oracle import bellman, budget, compiled
from tests.oracle.helpers import assert_bounded, certain, maze


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 1.01}, "gamma is 1.01; give a number from 0 to 1"),
        ({"gamma": -0.1}, "gamma is -0.1"),
        ({"gamma": math.nan}, "gamma: nan is not a finite number"),
        ({"gamma": "most"}, "gamma: 'most'"),
        ({"gamma": None}, "gamma: None"),
        ({"epsilon": 2}, "epsilon is 2"),
        ({"horizon": 0}, "horizon is 0"),
        ({"horizon": 2.5}, "horizon is 2.5"),
        ({"tolerance": 0}, "tolerance is 0"),
        ({"tolerance": math.nan}, "tolerance: nan"),
        ({"mdp": "line"}, "make one with refq.load"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        refq.solve(**{"mdp": worlds.line(), "gamma": 0.9} | options)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0], r"shape \(1,\).*expected \(2,\) or \(2, 2\)"),
        (None, r"shape \(\)"),
        ([[1], [1, 0]], "differ in length"),
        ([2, 0], "state 0: 2 is not the index of an action"),
        ([-1, 0], "state 0: -1 is not"),
        ([0.5, 0], "state 0: 0.5 is not"),
        (["left", "left"], "state 0: 'left' is not"),
        ([0, 1], "state 1, action 1: the action is not available"),
        ([[0.5, 0.4], [1, 0]], "state 0: the probabilities sum to 0.9,"),
        ([[1.5, -0.5], [1, 0]], "state 0, action 1: -0.5 is not a probability"),
        ([[math.nan, 1], [1, 0]], "state 0, action 0: nan is not"),
        ([["half", "1/2"], [1, 0]], "state 0, action 0: 'half'"),
    ],
)
def test_bad_policies(policy, message, exact):
    with pytest.raises(InputError, match=message):
        refq.evaluate(worlds.puterman(), policy, 0.9, exact=exact)


def test_a_policy_may_be_written_in_any_kind_of_number():
    def value(row, last=(0, 0)):
        return refq.evaluate(worlds.line(), [row] * 4 + [list(last)], 0.9, exact=True).v[0]

    expected = value([Fraction(1, 3), Fraction(2, 3)])
    assert value([1 / 3, 1 - 1 / 3], [math.nan] * 2) == value(["1/3", "2/3"]) == expected
    single = np.full((5, 2), [1 / 3, 2 / 3], np.float32)
    assert refq.evaluate(worlds.line(), single, 0.9).v[0] == pytest.approx(expected)


def test_unavailable_actions_have_no_value():
    assert np.isnan(refq.solve(worlds.puterman(), 0.9).q[1, 1])
    assert refq.solve(worlds.puterman(), 0.9, exact=True).q[1].tolist() == [-10, None]


def test_exact_values_are_all_fractions():
    for options in ({}, {"horizon": 1}, {"horizon": 3}, {"epsilon": 0.1}):
        solution = refq.solve(worlds.line(), 1, exact=True, **options)
        assert {type(x) for x in [*solution.v, *solution.q[:4].flat]} == {Fraction}
        assert solution.error_bound == 0


def test_a_tolerance_that_floats_cannot_meet_is_refused():
    with pytest.raises(RefusalError, match=r"above the tolerance of 1e-20.*--exact"):
        refq.solve(worlds.line(), 0.9, tolerance=1e-20)


def test_a_small_model_meets_any_tolerance_that_floats_can_hold():
    found = refq.solve(worlds.forest(), 0.999, tolerance=1e-12)
    assert_bounded(found, refq.solve(worlds.forest(), 0.999, exact=True))


@pytest.mark.parametrize("options", [{}, {"horizon": 900}, {"epsilon": 0.1}])
def test_values_beyond_floats_are_refused(options):
    with pytest.raises(RefusalError, match="too large"):
        refq.solve(certain({"a": {"on": ("a", 1e307)}}), 0.999, **options)


def test_exact_mode_takes_values_beyond_floats():
    mdp = certain({"a": {0: ("b", 10**308)}, "b": {1: ("b", 10**308), 2: ("a", -(10**308))}})
    assert refq.solve(mdp, 0.9, exact=True).v.tolist() == [10**309, 10**309, 0]


def test_limits_name_the_size_and_the_alternative(monkeypatch):
    with pytest.raises(RefusalError, match=r"states and its limit is 20,000; use floats"):
        refq.solve(worlds.grid(maze(160)), 0.9, exact=True)
    with pytest.raises(RefusalError, match="horizon is 1,000,000,000 steps"):
        refq.solve(worlds.line(), 0.9, horizon=10**9)
    with pytest.raises(RefusalError, match="digits in a number"):
        refq.solve(worlds.forest(), 0.99, horizon=10**6, exact=True)
    targets = np.random.default_rng(0).integers(2000, size=(2000, 7)).tolist()
    tangled = MDP.from_table(
        {s: {0: [("1/7", t, t, False) for t in row]} for s, row in enumerate(targets)}
    )
    with pytest.raises(RefusalError, match="operations or more"):
        refq.evaluate(tangled, [0] * 2000, 0.9, exact=True)
    monkeypatch.setattr(bellman, "MAX_SOFT_OUTCOMES", 10)
    with pytest.raises(RefusalError, match="makes 24 outcomes"):
        refq.solve(worlds.line(), 0.9, epsilon=0.1)


def test_the_budget_adds_up():
    allowance = budget.Budget(100)
    allowance.spend(60)
    with pytest.raises(RefusalError, match="120 operations"):
        allowance.spend(60)


@pytest.mark.parametrize(("gamma", "ending"), [(0.9, 0), (1, 1), (1, 0)])
def test_a_tangled_model_is_solved_exactly(gamma, ending):
    counts = np.random.default_rng(0).multinomial(100, [1 / 30] * 30, 30).tolist()
    table = {
        s: {0: [(Fraction(count, 100), t, s - t, t < ending) for t, count in enumerate(row)]}
        for s, row in enumerate(counts)
    }
    mdp = MDP.from_table(table)
    assert_bounded(refq.solve(mdp, gamma), refq.solve(mdp, gamma, exact=True))


@pytest.mark.parametrize(
    ("job", "unused"),
    [
        ("refq.solve(refq.load('line'), 0.9)", {"numba", "scipy", "flint", "sympy"}),
        (
            "[refq.solve(refq.load('gym:Taxi-v4'), g, exact=e) for g in (0.99, 1) for e in (0, 1)]",
            {"numba", "sympy"},
        ),
    ],
)
def test_small_models_import_nothing_heavy(job, unused):
    code = f"import refq, sys; {job}; print(*sys.modules)"
    assert not unused & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_loops_compile_where_no_cache_can_be_written():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # With no source file, numba finds no cache folder.
    assert compiled.compile_loop(scope["double"])(2) == 4


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_does_not_wait_for_a_compiled_loop():
    code = """
import signal
from refq.oracle import compiled
signal.signal(signal.SIGINT, signal.default_int_handler)
def spin(x):
    while x > 0:
        x = x * 3 % 7
    return x
compiled.run(spin, 0, 0)
print(flush=True)
compiled.run(spin, 10**9, 1)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
