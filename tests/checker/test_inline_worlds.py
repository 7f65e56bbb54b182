"""Worlds with no step function, whose episodes show only in the loops around the update."""

import pytest

from tests.checker.syllabus import WORLD, checked

CORRIDOR = (
    WORLD
    + """
Q = np.zeros((7, 2))
for _ in range(300):
    s = START
    while True:
        a = choose(s)
        t = move(s, a % 2)
        r = -2.0 if t == 0 else 5.0 if t == 6 else -0.1
        ahead = 0 if t in (0, 6) else Q[t].max()
        Q[s, a] += alpha * (r + gamma * ahead - Q[s, a])
        if t in (0, 6):
            break
        s = t
"""
)
NEXT = "\n        "
START, MOVE = "    s = START\n", "t = move(s, a % 2)"
UPDATE, EXIT = "Q[s, a] += alpha * (r + gamma * ahead - Q[s, a])", "if t in (0, 6):"
UNMASKED = {"0 if t in (0, 6) else ": ""}
STATE_VALUES = {"(7, 2)": "7", "choose(s)\n": "random.randrange(2)\n", "Q[t].max()": "Q[t]"}
STATE_VALUES |= {UPDATE: "Q[s] += alpha * (r + gamma * ahead - Q[s])"}
TRACES = {
    START: f"{START}    E, lam = np.zeros((7, 2)), 0.5\n",
    UPDATE: f"E[s, a] = 1{NEXT}Q += alpha * (r + gamma * ahead - Q[s, a]) * E"
    f"{NEXT}E *= gamma * lam",
    "range(300)": "range(80)",
}
LEAVES_EARLY = {MOVE: f"{MOVE}{NEXT}if t == 0: break"}

RIGHT = {
    "as it is": {},
    "traces": TRACES,
    "a time limit that is tested after the choice": {
        START: f"{START}    steps = 0\n",
        MOVE: f"steps += 1{NEXT}if steps > 6: break{NEXT}{MOVE}",
    },
    "an end that is tested after the choice": {
        **UNMASKED,
        EXIT: "if False:",
        MOVE: f"if s in (0, 6): break{NEXT}{MOVE}",
    },
    "a fall sends it back to the start": {
        **UNMASKED,
        EXIT: "if t == 6:",
        "s = t\n": "s = t or START\n",
    },
    "a goal that episodes may start in, and that has a value": {
        **UNMASKED,
        START: "    s = random.randrange(7)\n",
        MOVE: f"t = min(max({MOVE[4:]}, 0), 6)",
        EXIT: "if t == 6:",
    },
    "it starts again inside the loop, after some steps": {
        START: f"{START}    steps = 0\n",
        "s = t\n": "steps += 1; s = t if steps % 5 else random.randint(1, 5)\n",
    },
    "state values, with episodes that stop by chance": {
        **STATE_VALUES,
        "while True:": f"while True:{NEXT}if s == 3 and random.random() < 0.5: break",
    },
    "a task with no end, run in pieces": {
        **UNMASKED,
        START: "",
        "for _": "s = START\nfor _",
        "while True": "for k in range(10)",
        MOVE: f"{MOVE} % 7",
        EXIT: "if False:",
    },
    "a cost that grows with time": {
        START: f"{START}    steps = 0\n",
        "r = -2.0 if t == 0 else 5.0 if t == 6 else -0.1": "steps += 1; r = -steps",
    },
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_passes(tmp_path, name):
    report = checked(tmp_path, CORRIDOR, RIGHT[name])
    assert report.verdict == "pass", str(report)


WRONG = {
    "the goal shares a row with another place": (
        {**UNMASKED, "Q[t]": "Q[t % 5]", EXIT: "if t == 6:", "s = t\n": "s = t or START\n"}
        | {"a = choose(s)": "a = choose(s % 5)", "Q[s, a]": "Q[s % 5, a]"},
        "bootstraps-past-terminal",
    ),
    "state values miss one way out": (STATE_VALUES | LEAVES_EARLY, "last-transition-dropped"),
    "traces outlive the episode": (
        TRACES | {START: START, "for _": "E, lam = np.zeros((7, 2)), 0.5\nfor _"},
        "trace-not-reset",
    ),
    "the last pair is updated again, towards the start": (
        {
            START: f"{START}    if _: Q[last] += alpha * (r + gamma * Q[s].max() - Q[last])\n",
            EXIT: f"last = s, a{NEXT}{EXIT}",
        },
        "episodes-leak",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_code_fails(tmp_path, name):
    changes, fault = WRONG[name]
    report = checked(tmp_path, CORRIDOR, changes)
    assert (report.verdict, report.faults) == ("fail", [fault]), str(report)


DOUBTFUL = {
    "it learns from the total so far": (
        {START: f"{START}    r = 0\n", "r = -2.0 if t == 0 else 5.0": "r += -2 if t == 0 else 5"}
        | {"-0.1": "-1"},
        "total so far",
    ),
    "action values miss one way out": (LEAVES_EARLY, "with no update"),
    "the last update lands in the terminal state": (
        {UPDATE: f"s = t if t == 6 else s{NEXT}{UPDATE}", "epsilon = 2, 0.1": "epsilon = 1, 0.1"},
        "another state",
    ),
    "each episode goes on from the last one's end": (
        {
            **UNMASKED,
            START: "",
            "for _": "s = START\nfor _",
            MOVE: "t = move(START if s in (0, 6) else s, a)",
            EXIT: f"s = t{NEXT}{EXIT}",
        },
        "no end",
    ),
    "the model forgets the last reward": (
        {
            "for _": "model = {}\nfor _",
            MOVE: "t = s + 2 * a - 1",
            "range(300)": "range(12)",
            UPDATE: f"""{UPDATE}
        model[s, a] = -0.1, t
        for (x, u), (p, y) in random.choices(list(model.items()), k=1):
            Q[x, u] += alpha * (p + gamma * Q[y].max() - Q[x, u])""",
        },
        "had not paid",
    ),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_may_be_wrong_does_not_pass(tmp_path, name):
    changes, words = DOUBTFUL[name]
    report = checked(tmp_path, CORRIDOR, changes)
    assert report.verdict == "inconclusive" and words in report.reason, str(report)
