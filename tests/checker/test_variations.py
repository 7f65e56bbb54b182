"""One script, changed in one way at a time: what is its own business, and what is a fault."""

import textwrap
from pathlib import Path

import pytest

import refq

SCRIPT = """import random
import gymnasium as gym
import numpy as np

env = gym.make("CliffWalking-v1", max_episode_steps=25)
alpha, gamma, epsilon = 0.5, 0.9, 0.2
Q = np.zeros((48, 4))
for episode in range(40):
    state, _ = env.reset()
    done = False
    while not done:
        action = random.randrange(4) if random.random() < epsilon else int(np.argmax(Q[state]))
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        target = reward + (0 if terminated else gamma * np.max(Q[next_state]))
        Q[state, action] += alpha * (target - Q[state, action])
        state = next_state
"""
DONE = "done = terminated or truncated"
CHOICE = "action = random.randrange(4) if random.random() < epsilon else int(np.argmax(Q[state]))"
UPDATE = "Q[state, action] += alpha * (target - Q[state, action])"
END = "        state = next_state\n"
NEXT_LINE = "\n        "
AGAIN = SCRIPT[SCRIPT.index("Q = np.zeros") :]
OLD_GYM = {
    "gymnasium as gym": "gym",
    "CliffWalking-v1": "CliffWalking-v0",
    "state, _ = env.reset()": "state = env.reset()",
    "terminated, truncated, _": "terminated, _",
    DONE: "done = terminated",
}
PLANNING = f"""{UPDATE}
        model[state, action] = reward, next_state
        for (s, a), (r, t) in random.choices(list(model.items()), k=2):
            Q[s, a] += alpha * (r + gamma * np.max(Q[t]) - Q[s, a])"""
DYNA = {"Q = np": "model = {}\nQ = np", UPDATE: PLANNING}
RETURNS = {
    "done = False": "done, steps = False, []",
    UPDATE: "steps.append((state, action, reward))",
    END: END
    + """    total = 0
    for s, a, r in reversed(steps):
        total = r + gamma * total
        Q[s, a] += alpha * (total - Q[s, a])
""",
}


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(changes, **options):
        source = SCRIPT
        for old, new in changes.items():
            assert old in source
            source = source.replace(old, new)
        Path("train.py").write_text(source)
        return refq.check("train.py", **options)

    return run


RIGHT = {
    "scales the reward": ({"= reward +": "= reward / 10 +"}, "rewards-reshaped"),
    "clips the reward": ({"= reward +": "= np.clip(reward, -2, 2) +"}, "rewards-reshaped"),
    "charges for the action": ({"= reward +": "= reward - 0.1 * action +"}, "rewards-reshaped"),
    "minimises costs": (
        {"= reward +": "= -reward +", "argmax": "argmin", "np.max": "np.min"},
        "minimises-costs",
    ),
    "ends an episode at a fall": ({DONE: f"terminated |= reward == -100; {DONE}"}, None),
    "keeps time in the state": (
        {
            "zeros((48, 4))": "zeros((26 * 48, 4))",
            DONE: f"{DONE}; next_state += state // 48 * 48 + 48",
            "if terminated else": "if done else",
        },
        None,
    ),
    "calls the greedy rate epsilon": (
        {"0.9, 0.2": "0.9, 0.8", "random() < epsilon": "random() > epsilon"},
        "epsilon-is-greedy-rate",
    ),
    "updates in two stages": (
        {UPDATE: f"Q[state, action] *= 1 - alpha{NEXT_LINE}Q[state, action] += alpha * target"},
        None,
    ),
    "follows a fixed policy": ({CHOICE: "action = random.choice([0, 0, 0, 1, 2, 3])"}, None),
    "is written for the old gym": (OLD_GYM, "time-limit-hidden-in-done"),
    "has its own penalty for standing still": (
        {DONE: f"{DONE}; reward = -3 * (next_state == state)"},
        "rewards-reshaped",
    ),
    "keeps a balance on an object": (
        {
            "Q = np": "class Purse: cash = 9.0\npurse = Purse()\nQ = np",
            DONE: f"{DONE}; purse.cash += 2 * min(purse.cash, 0.5)",
        },
        None,
    ),
    "keeps the mean size of its errors": (
        {
            "Q = np": "size = np.zeros(48)\nQ = np",
            UPDATE: f"{UPDATE}; size[state] += (abs(target - Q[state, action]) - size[state]) / 9",
        },
        None,
    ),
    "bootstraps at the old gym's time limit": (
        {**OLD_GYM, "0 if terminated else": "0 if next_state == 47 else"},
        None,
    ),
    "adds a bonus in a key function": (
        {
            "Q = np": "N = np.ones((48, 4))\nQ = np",
            CHOICE: "action = max(range(4), key=lambda a: Q[state, a] + 9 / N[state, a] ** 0.5)",
            DONE: f"{DONE}; N[state, action] += 1",
        },
        None,
    ),
    "plans": (DYNA, None),
    "tries a step size of 0 among others": (
        {AGAIN: "for alpha in (0, 0.5):\n" + textwrap.indent(AGAIN, "    ")},
        None,
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_passes(check, name):
    changes, note = RIGHT[name]
    algorithm = "dyna-q" if changes is DYNA else "q-learning"
    report = check(changes)
    assert (report.verdict, report.algorithm) == ("pass", algorithm), str(report)
    assert note is None or note in [finding.id for finding in report.findings]


WRONG = {
    "lets its step size go negative": (
        {END: END + "    alpha -= 0.014\n"},
        "step-size-out-of-range",
    ),
    "throws the random action away": (
        {CHOICE: f"if random.random() < epsilon: continue{NEXT_LINE}action = Q[state].argmax()"},
        "never-explores",
    ),
    "keeps its last action where it should explore": (
        {
            "Q = np": "action = 0\nQ = np",
            CHOICE: "action = action if random.random() < epsilon else int(np.argmax(Q[state]))",
        },
        "never-explores",
    ),
    "swaps alpha and gamma in a call": (
        {
            "Q = np": "def learn(s, a, r, t, end, alpha, gamma):\n"
            "    Q[s, a] += alpha * (r + gamma * Q[t].max() * (not end) - Q[s, a])\nQ = np",
            UPDATE: "learn(state, action, reward, next_state, terminated, gamma, alpha)",
        },
        "step-size-used-as-discount",
    ),
    "plans with no discount": ({**DYNA, "r + gamma * np.max": "r + np.max"}, "missing-discount"),
    "plans into the real step's cell": (
        {**DYNA, "Q[s, a] +=": "Q[state, action] +="},
        "updates-wrong-cell",
    ),
    "averages the next values by this state's policy": (
        {
            DONE: f"{DONE}; p = epsilon / 4 + (1 - epsilon) * np.eye(4)[Q[state].argmax()]",
            "np.max(Q[next_state])": "np.dot(p, Q[next_state])",
        },
        "expectation-weights-wrong",
    ),
    "inverts epsilon": ({"random() < epsilon": "random() > epsilon"}, "epsilon-inverted"),
    "chooses once an episode": (
        {f"while not done:{NEXT_LINE}{CHOICE}": f"{CHOICE}\n    while not done:"},
        "greedy-choice-wrong",
    ),
    "takes a position in a mask for an action": (
        {"np.argmax(Q[state])": "np.argmax(Q[state, [1, 2, 3]])"},
        "greedy-choice-wrong",
    ),
    "evaluates with the worst action": (
        {END: END + "for _ in range(25):\n    state = env.step(int(Q[state].argmin()))[0]\n"},
        "greedy-choice-wrong",
    ),
    "goes wrong in a second learner": (
        {END: END + AGAIN.replace("np.max", "np.argmax")},
        "bootstraps-from-argmax",
    ),
    "goes wrong late": (
        {"range(40)": "range(400)", "np.max(": "(np.max if episode < 300 else np.argmax)("},
        "bootstraps-from-argmax",
    ),
    "looks at a neighbour of the next state": (
        {"Q[next_state]": "Q[next_state - 1]"},
        "bootstraps-from-wrong-state",
    ),
    "skips the steps that fall": (
        {UPDATE: f"if reward == -1: {UPDATE}", "0.9, 0.2": "0.9, 0.9"},
        "update-mismatch",
    ),
    "adds the error to the whole row": (
        {"Q[state, action] +=": "Q[state] +="},
        "updates-wrong-cell",
    ),
    "plans from argmax": (DYNA | {"np.max(Q[t])": "np.argmax(Q[t])"}, "bootstraps-from-argmax"),
    "plans from the wrong state": (
        DYNA | {"= reward, next_state": "= reward, next_state // 2"},
        "planning-from-unseen-transition",
    ),
    "does not accumulate its return": (
        RETURNS | {"r + gamma * total": "r"},
        "return-discount-wrong",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_code_fails(check, name):
    changes, fault = WRONG[name]
    report = check(changes)
    assert fault in report.faults, str(report)


def test_monte_carlo_is_not_told_to_bootstrap(check):
    report = check(RETURNS)
    assert (report.verdict, report.algorithm) == ("pass", "monte-carlo")


def test_its_data_may_lie_in_a_subfolder(check, tmp_path):
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings" / "gamma.txt").write_text("0.75")
    report = check({"0.5, 0.9": "0.5, float(open('settings/gamma.txt').read())"})
    assert report.verdict == "pass"
    assert any("the discount 0.75" in fact for fact in report.facts)
