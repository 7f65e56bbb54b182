"""Parts that predict, or learn from returns, traces or a model, get the right verdict."""

import os

import pytest

import refq
from tests.checker import multi_step_parts as parts


@pytest.fixture
def check(tmp_path):
    def check(name, edits=None, **options):
        source = parts.IMPORTS + getattr(parts, name)
        for old, new in (edits or {}).items():
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "agent.py").write_text(source)
        return refq.check(tmp_path / "agent.py", **options)

    return check


RIGHT = [
    ("TD_UPDATE", {}, "td", ""),
    ("TD_LAMBDA", {}, "td-lambda", "Lambda is 0.65"),
    ("MC_PREDICTION", {}, "monte-carlo", "first-visit"),
    ("MC_VALUES_UPDATE", {}, "monte-carlo", "every-visit"),
    ("N_STEP_SARSA", {}, "n-step-sarsa", "n is 3"),
    ("PURE_TRACES_UPDATE", {}, "sarsa-lambda", "accumulating"),
    ("WATKINS_AGENT", {}, "q-lambda", "Watkins"),
    ("DYNA_UPDATE", {}, "dyna-q", "replay"),
]
FAULTY = [
    ("N_STEP_TD", {"gamma**n": "gamma"}, "return-discount-wrong"),
    ("MC_CONTROL", {"pairs[:t]": "pairs[t + 1 :]"}, "last-visit-returns"),
    ("N_STEP_SARSA", {"tau == T - 1": "t == T - 1"}, "episode-tail-dropped"),
    ("N_STEP_AGENT", {"== self.n ": "> self.n "}, "update-mismatch"),
    ("SARSA_LAMBDA", {"E.fill(0)": "pass"}, "trace-not-reset"),
    ("TRACES_UPDATE", {"gamma * lam": "gamma"}, "trace-decay-wrong"),
    ("DYNA_Q", {"Q[ps2]": "Q[s2]"}, "planning-from-unseen-transition"),
]
if os.environ.get("HYPOTHESIS_PROFILE") == "deep":
    RIGHT += [
        ("TD_PREDICTION", {}, "td", ""),
        ("N_STEP_TD", {}, "n-step-td", "n is 3"),
        ("MC_UPDATE", {}, "monte-carlo", "every-visit"),
        ("MC_AGENT", {}, "monte-carlo", "every-visit"),
        ("N_STEP_AGENT", {}, "n-step-sarsa", "n is 3"),
        ("TRACES_UPDATE", {}, "sarsa-lambda", "replacing"),
        ("DYNA_AGENT", {}, "dyna-q", "replay"),
        ("DYNA_Q", {}, "dyna-q", "replay"),
        ("MC_CONTROL", {}, "monte-carlo", "first-visit"),
    ]
    FAULTY += [
        ("TD_UPDATE", {"reward if done else ": ""}, "bootstraps-past-terminal"),
        ("TD_LAMBDA", {"gamma * lam": "lam"}, "trace-decay-wrong"),
        ("MC_PREDICTION", {"factor**i": "factor ** (first + i)"}, "return-discount-wrong"),
        ("MC_UPDATE", {"reward + gamma * G": "gamma * (reward + G)"}, "return-discount-wrong"),
        ("MC_AGENT", {"        self.memory = []\n": ""}, "episodes-leak"),
        ("N_STEP_SARSA", {" or not terminated": ""}, "truncation-treated-as-terminal"),
        ("DYNA_Q", {"(pr + ": "(r + "}, "planning-from-unseen-transition"),
        (
            "DYNA_Q",
            {"s2, terminated\n": "s2, terminated or truncated\n"},
            "truncation-treated-as-terminal",
        ),
        ("DYNA_AGENT", {"= r, s2, done": "= r, s2, False"}, "bootstraps-past-terminal"),
    ]


@pytest.mark.parametrize(("name", "edits", "algorithm", "fact"), RIGHT)
def test_a_right_part_passes_and_its_variant_is_named(check, name, edits, algorithm, fact):
    report = check(name, edits)
    assert (report.verdict, report.algorithm) == ("pass", algorithm), str(report)
    assert fact in " ".join(report.facts)


@pytest.mark.parametrize(("name", "edits", "fault"), FAULTY)
def test_a_fault_is_named(check, name, edits, fault):
    report = check(name, edits)
    assert report.faults == [fault], str(report)


def test_a_policy_of_a_form_that_refq_does_not_know_is_no_fault(check):
    report = check("EXPECTED_SARSA_UPDATE")
    assert report.verdict == "inconclusive" and "a policy that refq made up" in report.reason


def test_a_planner_that_never_plans_does_not_pass_unless_that_is_meant(check):
    edits = {"range(planning_steps)": "range(0)"}
    assert "It takes planning steps" in check("DYNA_Q", edits).reason
    assert check("DYNA_Q", edits, algorithm="q-learning").verdict == "pass"
