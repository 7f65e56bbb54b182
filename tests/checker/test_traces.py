"""Programs with eligibility traces are judged by each cell's share of each error."""

import pytest

from tests.checker.syllabus import WORLD, checked

SARSA = (
    WORLD
    + """
Q, E, lam = np.zeros((6, 2)), np.zeros((6, 2)), 0.7
for _ in range(150):
    E[:] = 0
    s, a, done = START, choose(START), False
    while not done:
        t, r, done = step(s, a)
        b = choose(t)
        delta = r + gamma * Q[t, b] * (not done) - Q[s, a]
        E[s, a] += 1
        Q += alpha * delta * E
        E *= gamma * lam
        s, a = t, b
"""
)
SWEEP, MARK, DECAY = "Q += alpha * delta * E", "E[s, a] += 1", "E *= gamma * lam"
NEXT = "\n        "
LOOP = {SWEEP: f"for cell in np.ndindex(6, 2):{NEXT}    Q[cell] += alpha * delta * E[cell]"}
NAIVE = {"Q[t, b]": "Q[t].max()"}
WATKINS = {**NAIVE, MARK: f"{MARK}; greedy = Q[t, b] == Q[t].max()", DECAY: f"{DECAY} * greedy"}
FRAMES = {
    "np.zeros((6, 2)), np.zeros((6, 2))": "*(pd.DataFrame(np.zeros((6, 2))) for _ in 'QE')",
    "import random": "import random, pandas as pd",
    "range(150)": "range(25)",
    "Q[": "Q.loc[",
    "E[s": "E.loc[s",
}


@pytest.mark.parametrize(
    ("changes", "algorithm", "fact"),
    [
        ({}, "sarsa-lambda", "Its traces are accumulating."),
        ({MARK: "E[s, a] = 1", **LOOP}, "sarsa-lambda", "Its traces are replacing."),
        ({MARK: "E[s, a] += 1 - alpha * E[s, a]"}, "sarsa-lambda", "Its traces are dutch."),
        (WATKINS, "q-lambda", "Its traces are accumulating, and cut as Watkins's are."),
        (NAIVE, "q-lambda", "Its traces are accumulating, and never cut: it is naive Q(lambda)."),
        (FRAMES, "sarsa-lambda", "Its traces are accumulating."),
        ({"lam": "z"}, "sarsa-lambda", "Lambda is 0.7."),
    ],
)
def test_right_traces_pass_and_their_variant_is_named(tmp_path, changes, algorithm, fact):
    report = checked(tmp_path, SARSA, changes)
    assert (report.verdict, report.algorithm) == ("pass", algorithm), str(report)
    assert {fact, "Lambda is 0.7."} <= set(report.facts)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({MARK: "E[s] += 1"}, "updates-wrong-cell"),
        ({"    E[:] = 0\n": ""}, "trace-not-reset"),
        ({DECAY: "E *= lam", **LOOP}, "trace-decay-wrong"),
        ({DECAY: f"{DECAY}; {DECAY}"}, "trace-decay-wrong"),
        ({NEXT + DECAY: "", MARK: f"{MARK}; {DECAY}"}, "trace-decay-wrong"),
        ({**WATKINS, "] == Q": "] != Q"}, "trace-decay-wrong"),
        ({NEXT + MARK: "", DECAY: f"{MARK}; {DECAY}"}, "update-mismatch"),
        ({DECAY: "E *= lam", " * (not done)": ""}, "trace-decay-wrong"),
        ({SWEEP: "Q[s, a] += alpha * delta * E[s, a]"}, "traces-not-applied"),
        ({DECAY: "E[s, a] *= gamma * lam"}, "trace-decay-wrong"),
        ({"Q[t, b]": "Q[t, a]"}, "bootstraps-from-same-action"),
        ({SWEEP: "Q -= alpha * delta * E", "150": "30"}, "wrong-sign"),
    ],
)
def test_wrong_traces_fail(tmp_path, changes, fault):
    report = checked(tmp_path, SARSA, changes)
    assert report.faults == [fault], str(report)


@pytest.mark.parametrize(
    "changes",
    [
        {DECAY: f"{DECAY} * (0.5, 1)[b]"},
        {"Q[t, b]": "Q[t] @ [0.2, 0.3]", "- Q[s, a]": "- Q[s] @ [0.2, 0.3]"},
    ],
)
def test_other_uses_of_traces_do_not_pass(tmp_path, changes):
    assert checked(tmp_path, SARSA, changes).verdict != "pass"
