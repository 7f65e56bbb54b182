"""A script that solves a model of its own is judged from its backups."""

from pathlib import Path

import pytest

import refq
from tests.checker.solvers import scripts


@pytest.fixture
def check(tmp_path):
    def check(source, *changes, **options):
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "plan.py").write_text(source)
        return refq.check(tmp_path / "plan.py", **options)

    return check


@pytest.mark.parametrize("name", scripts.RIGHT)
def test_right_scripts_pass_on_a_model_that_was_not_checked(check, name):
    report = check(*scripts.RIGHT[name])
    assert (report.verdict, report.findings) == ("pass", []), str(report)
    assert "The model is the program's own, and was not checked" in " ".join(report.facts)


@pytest.mark.parametrize("name", scripts.WRONG)
def test_each_fault_is_named_with_its_line(check, name):
    fault, *script = scripts.WRONG[name]
    report = check(*script)
    assert (report.verdict, report.faults) == ("fail", [fault]), str(report)
    assert "plan.py:" in report.findings[0].location


@pytest.mark.parametrize("name", scripts.UNDECIDED)
def test_what_may_be_meant_is_inconclusive(check, name):
    reason, *script = scripts.UNDECIDED[name]
    report = check(*script)
    assert (report.verdict, reason in str(report.reason)) == ("inconclusive", True), str(report)


def test_a_policy_is_seen_in_a_comprehension_with_states_of_one_action(check):
    source = (Path(__file__).parents[3] / "docs/examples/gambler.py").read_text()
    assert [each.status for each in check(source).checks] == ["pass"] * 3
    assert check(source, "{s: max(", "{s: min(").faults == ["solver-policy-not-optimal"]


EVALUATE = """
def evaluate(P, policy, gamma=0.9):
    V = [0.0] * len(P)
    while True:
        old, V = V, [
            sum(policy[s][a] * p * (r + gamma * V[after] * (not ends))
                for a in P[s] for p, after, r, ends in P[s][a])
            for s in range(len(P))
        ]
        if max(abs(x - y) for x, y in zip(old, V)) < 1e-8:
            return V
"""
OWN_TABLE = """
P = {0: {0: [(0.5, 0, -1, False), (0.5, 1, -1, True)]}, 1: {0: [(1.0, 1, 0, True)]}}
evaluate(P, [[1.0], [1.0]])
"""


@pytest.mark.parametrize("name", ["evaluate", "compute_values"])
def test_a_function_that_evaluates_a_given_policy_is_held_to_that_policys_values(check, name):
    assert check(EVALUATE, "evaluate", name).verdict == "pass"
    assert check(EVALUATE, "evaluate", name, "gamma * V", "V").verdict != "pass"


@pytest.mark.parametrize(("end", "verdict"), [("(1.0, 1, 0,", "pass"), ("(1.0, 0, -1,", "fail")])
def test_a_script_may_ignore_an_ending_that_its_own_table_cannot_show(check, end, verdict):
    report = check(EVALUATE + OWN_TABLE, " * (not ends)", "", "(1.0, 1, 0,", end)
    assert (report.verdict, report.findings[0].id) == (verdict, "solver-ignores-terminated")
