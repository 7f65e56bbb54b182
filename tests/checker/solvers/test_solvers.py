"""Right solvers pass, and wrong ones get the name of their fault."""

import textwrap
import venv
import warnings
from pathlib import Path

import numpy as np
import pytest

import refq
from refq.checker.options import Options
from refq.checker.run import Subject
from refq.checker.solvers import (
    check_solver,
    examples,
    excuse_termination,
    is_named_as_solver,
    is_solver,
)
from refq.checker.targets import Target
from tests.checker.solvers import right, wrong

FILES = Path(__file__).parent / "files"


def name(subject):
    return subject.__name__


def check(subject, method=None, **options):
    return check_solver(Subject.from_object(subject), Options(**options), method=method)


def check_file(path, name, python=None):
    return check_solver(Subject.from_target(Target.parse(str(path)), python), Options(), name)


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "planning.py").write_text(textwrap.dedent(text))
        return tmp_path / "planning.py"

    return write


@pytest.mark.parametrize("solver", right.RIGHT, ids=name)
def test_right_solvers_pass(solver):
    report = check(solver)
    assert (report.verdict, report.findings) == ("pass", []), str(report)


@pytest.mark.parametrize("solver", wrong.WRONG, ids=name)
def test_each_fault_is_named_and_shrunk(solver):
    is_endless = wrong.WRONG[solver] == ["solver-does-not-stop"]
    report = check(solver)
    assert (report.verdict, report.faults) == ("fail", wrong.WRONG[solver]), str(report)
    for finding in report.findings:
        assert finding.location.startswith(wrong.__file__)
        assert is_endless or len(finding.counterexample.transitions) <= 6


@pytest.mark.parametrize("solver", [wrong.ignores_done, wrong.silent_cap, wrong.no_abs], ids=name)
def test_the_counterexample_is_true_of_its_own_model(solver):
    example = check(solver).findings[0].counterexample
    table = {}
    for state, action, *outcome in map(dict.values, example.transitions):
        table.setdefault(state, {}).setdefault(action, []).append(tuple(outcome))
    gamma = float(example.arithmetic.split()[2].rstrip(","))
    values = right.in_place(table, gamma, theta=1e-10)
    assert min(abs(value - example.expected) for value in values) < 1e-6
    assert abs(example.observed - example.expected) > 0.2


@pytest.mark.parametrize("gamma", [None, 1])
def test_the_exact_values_are_the_oracles(gamma):
    models = [m for m in examples.all_models(gamma, True, True) if m.is_solvable]
    assert len(models) > 25
    for model in models:
        table = {
            s: {a: [*map(tuple, o)] for a, o in enumerate(row)} for s, row in enumerate(model.rows)
        }
        mdp, exact = refq.load(table), model.gamma == 1
        q = np.array(refq.solve(mdp, model.gamma, exact=exact).q, dtype=float)
        np.testing.assert_allclose([*model.q.values()], q[model.live], atol=1e-4)
        policy = np.array([*model.policy.values()])
        v = np.array(refq.evaluate(mdp, policy, model.gamma, exact=exact).v, dtype=float)
        for state, value in model.evaluate(model.policy).items():
            assert abs(value) > 1e6 if np.isinf(v[state]) else abs(value - v[state]) < 1e-4


@pytest.mark.parametrize(
    ("file", "name", "verdict", "faults"),
    [
        ("cost_solver", "min_cost_value_iteration", "pass", []),
        ("gambler_solver", "value_iteration", "inconclusive", []),
        ("solver_q_undiscounted", "value_iteration", "fail", ["solver-values-wrong"]),
        ("solver_skips_terminal_change", "value_iteration", "fail", ["solver-values-wrong"]),
    ],
)
def test_solvers_in_files(file, name, verdict, faults):
    before = sorted(FILES.iterdir())
    report = check_file(FILES / f"{file}.py", name)
    assert (report.verdict, report.faults) == (verdict, faults), str(report)
    assert sorted(FILES.iterdir()) == before


LISTS = """
    def value_iteration(P, R, gamma):
        V = [0.0] * len(R)
        while True:
            old, V = V, [max(backups(P, R, gamma, V, s)) for s in range(len(R))]
            if max(abs(x - y) for x, y in zip(old, V)) < THETA:
                print(V, file=open("V.txt", "w"))
                return V
"""
BACKUPS = """
    def backups(P, R, gamma, V, s):
        return [r + gamma * sum(p * v for p, v in zip(ps, V)) for r, ps in zip(R[s], P[s])]
    THETA = 1e-6
"""


@pytest.mark.parametrize(
    "rest", ["while True: pass", "for _ in range(10**12): pass", "input()", "exit(2)", "1 / 0"]
)
def test_what_else_a_script_does_is_passed_over(script, rest):
    path = script(f"{LISTS}\n    {rest}\n{BACKUPS}")
    report = check_file(path, "value_iteration")
    assert report.verdict == "pass", str(report)
    assert "On import" in " ".join(report.facts)
    assert [*path.parent.iterdir()] == [path]


def test_a_solver_runs_in_an_interpreter_with_nothing_installed(script, tmp_path_factory):
    venv.create(bare := tmp_path_factory.mktemp("bare"), symlinks=True)
    assert check_file(script(LISTS + BACKUPS), "value_iteration", bare).verdict == "pass"
    slip = check_file(script(LISTS.replace("abs", "") + BACKUPS), "value_iteration", bare)
    assert slip.faults == ["solver-stops-early"]
    needs_numpy = check_file(FILES / "cost_solver.py", "min_cost_value_iteration", bare)
    assert (needs_numpy.verdict, "needs the module numpy" in needs_numpy.reason) == (
        "inconclusive",
        True,
    )


def test_a_name_picks_a_method_and_a_missing_one_is_an_error():
    assert check_file(right.__file__, "Planner.sweep_until_still").verdict == "pass"
    report = check_file(right.__file__, "absent")
    assert (report.verdict, report.reason[:18]) == ("error", "there is no absent")


def test_ignoring_an_ending_can_be_excused_and_nothing_else():
    assert excuse_termination(check(wrong.ignores_done)).verdict == "pass"
    assert excuse_termination(check(wrong.cap_and_done)).verdict == "fail"


def test_gamma_one_is_tried_only_when_claimed_or_asked_for():
    def status(report):
        return next(c.status for c in report.checks if c.id == "solver-undiscounted")

    assert status(check(right.callable_policy)) == "not-exercised"
    assert status(check(right.undiscounted)) == "pass"
    assert check(right.callable_policy, gamma=1).faults == ["solver-policy-not-optimal"]
    assert check(wrong.stays_at_gamma_one, gamma=0.9).verdict == "pass"


def test_a_fixed_discount_is_found_and_can_be_contradicted():
    assert "taken as 0.85." in " ".join(check(right.policy_with_gamma_inside).facts)
    assert check(right.gamma_inside, gamma=0.5).faults == ["solver-values-wrong"]


def test_every_algorithm_of_a_class_is_checked():
    class Planner(right.Planner):
        def policy_iteration(self, gamma):
            return right.in_place(self.P, gamma)

        def value_iteration(self, gamma):
            return wrong.silent_cap(self.P, gamma)

    assert check(Planner).faults == ["solver-stops-early"]
    assert check(Planner, "sweep_until_still").verdict == "pass"


def test_helpers_are_told_from_solvers_by_name():
    solvers = ["value_iteration", "ValueIteration", "solve_mdp", "q_iteration", "run_vi", "Planner"]
    helpers = ["policy_evaluation", "random_policy", "value_iteration_step", "to_arrays", "v_pi"]
    assert list(filter(is_named_as_solver, solvers + helpers)) == solvers


def test_a_cap_with_a_warning_is_no_fault():
    def solver(P, gamma):
        if gamma > 0.9:
            warnings.warn("did not converge", stacklevel=1)
        return wrong.silent_cap(P, gamma)

    assert check(solver).verdict == "pass"


def test_code_tied_to_frozen_lake_needs_no_mask():
    def tied(env):
        P = {s: {a: env.P[s][a] for a in range(4)} for s in range(16)}
        return wrong.ignores_done(P, 0.5)

    report = check(tied)
    assert report.verdict == "pass"
    assert [finding.id for finding in report.findings] == ["relies-on-zero-terminal-rows"]


def tied_and_wrong(P, gamma):
    return wrong.max_from_zero({s: P[s] for s in range(16)}, min(gamma, 0.5))


def sampled(P, gamma):
    return np.array(right.in_place(P, gamma)) + np.random.normal(0, 3, len(P))


def transposed(P, R, gamma):
    return right.by_action(P.transpose(0, 2, 1), R, gamma)


def too_loose(P, gamma, theta=5):
    return right.in_place(P, gamma, theta)


def takes_the_least(P, R, gamma):
    return right.minimises_costs(P, R, gamma)


def pays_by_next_state_and_action(P, R, gamma):
    return right.by_action(P, np.einsum("asn,na->sa", P, R), gamma)[0]


def with_a_toll(P, gamma, toll=0.5):
    return right.in_place(wrong.rewritten(P, lambda p, n, r, d: (p, n, r - toll, d)), gamma)


def evaluate_uniform_policy(env, gamma):
    return right.policy_evaluation(np.full((env.nS, env.nA), 1 / env.nA), env, gamma)


def evaluate_briefly(policy, P, gamma):
    return wrong.silent_cap({s: [P[s][policy[s]]] for s in P}, gamma, max_iter=5)[1]


def with_advantages(P, gamma):
    Q, V = right.q_and_v(P, gamma)
    return V, (Q - V).T


def negates(P, gamma):
    return right.cost_to_go(P, gamma)


def never_discounts(P):
    return wrong.stays_at_gamma_one(P)


class OnlyBuilt:
    def __init__(self, env, gamma):
        self.values = np.zeros(env.nS)


def hangs_on_arrays(P, R, gamma):
    while True:
        pass


@pytest.mark.parametrize(
    ("solver", "reason"),
    [
        (tied_and_wrong, "one size only"),
        (sampled, "random seed"),
        (transposed, "next state before the state"),
        (too_loose, "tolerance is so loose"),
        (takes_the_least, "It minimises"),
        (pays_by_next_state_and_action, "wrong on the first model"),
        (with_a_toll, "wrong on the first model"),
        (evaluate_uniform_policy, "wrong on the first model"),
        (evaluate_briefly, "modified policy iteration"),
        (with_advantages, "result[1] may be"),
        (negates, "It minimises"),
        (never_discounts, "average reward"),
        (OnlyBuilt, "wrong on the first model"),
        (hangs_on_arrays, "wrong on the first model"),
        (lambda P, gamma: P["start"], "each form of model"),
        (lambda P, gamma, walls: None, "what to pass for walls"),
        (lambda P, R, gamma, horizon=10: None, "horizon"),
        (lambda P, gamma: "done", "no values or policy"),
        (lambda P: [-50.5] * len(P), "--gamma"),
    ],
)
def test_what_proves_nothing_is_inconclusive(solver, reason):
    report = check(solver)
    assert (report.verdict, report.faults) == ("inconclusive", [])
    assert reason in report.reason


@pytest.mark.parametrize("threshold", [0, 0.9])
def test_a_crash_is_an_error_with_the_solvers_own_traceback(threshold):
    report = check(lambda P, gamma: right.in_place(P, gamma) if gamma < threshold else 1 / 0)
    assert report.verdict == "error"
    assert "ZeroDivisionError" in report.traceback
    assert "refq/checker" not in report.traceback


def test_slowness_is_no_fault():
    def solver(P, gamma):
        for _ in range(10**9):
            right.lookahead(P, [0] * len(P), 0, gamma)

    report = check(solver, timeout=1)
    assert report.verdict == "inconclusive"
    assert "--timeout" in report.reason


def test_a_fault_is_kept_when_the_time_runs_out():
    def solver(P, gamma):
        for _ in range(10**12 if gamma == 0.99 else 0):
            pass
        return wrong.ignores_done(P, gamma)

    report = check(solver, timeout=3)
    assert (report.verdict, report.faults) == ("fail", ["solver-ignores-terminated"])
    assert "--timeout" in report.reason


@pytest.mark.parametrize(
    "other",
    [
        lambda env, gamma: None,
        lambda Q, s, a, r, s2, gamma: None,
        lambda Q, state, action, reward, next_state, t, gamma: None,
        lambda P, R, V, gamma: None,
        lambda mdp, episodes, gamma: None,
        lambda Q, s, p: None,
        lambda t: None,
        lambda Q, S, A, R, S2, A2, gamma: None,
        lambda table, s, a, r, s2, gamma: None,
        lambda Q, s, a, r, s2, t, gamma=0.9: None,
        dict,
        3,
    ],
)
def test_learners_and_helpers_are_not_solvers(other):
    assert not is_solver(other)


def test_what_takes_a_whole_model_is_a_solver():
    solvers = [right.in_place, right.Toolbox, right.Planner.sweep_until_still, right.value_of]
    assert all(map(is_solver, solvers))


def optimal_q(P, gamma):
    return right.q_and_v(P, gamma)[0].T


@pytest.mark.parametrize(
    "slip", [lambda q: q.argmax(axis=0), lambda q: q.max(axis=1).astype(int), np.zeros_like]
)
def test_right_values_do_not_pass_beside_a_broken_policy(slip):
    def solver(P, gamma):
        q = optimal_q(P, gamma)
        return q.max(axis=1), slip(q)

    report = check(solver)
    assert (report.verdict, report.reason[:25]) == ("inconclusive", "result[1] may be a policy")


def test_a_short_sighted_policy_is_not_blamed_on_the_endings():
    def solver(P, gamma):
        return optimal_q(P, gamma).max(axis=1), optimal_q(P, 0).argmax(axis=1)

    assert check(solver).faults == ["solver-policy-not-optimal"]
