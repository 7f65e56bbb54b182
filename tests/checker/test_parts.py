"""The probe is as hard as real worlds, and a file is checked by the parts that it defines."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import refq

TRAIN = """
import random
import numpy as np

def train(env, episodes=500, alpha=0.1, gamma=0.9, epsilon=0.1):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    best_Q = Q.copy()
    for _ in range(episodes):
        (s, info), done = env.reset(), False
        while not done:
            a = env.action_space.sample() if random.random() < epsilon else int(Q[s].argmax())
            s2, r, terminated, truncated, info = env.step(a)
            Q[s, a] += alpha * (r + (0 if terminated else gamma * Q[s2].max()) - Q[s, a])
            s, done = s2, terminated or truncated
    return Q
"""
UPDATE = """
def update(q, s, a, r, s2, done, alpha, gamma):
    q[s][a] += alpha * (r + gamma * max(q[s2]) * (not done) - q[s][a])
"""
THREE_ACTIONS_AGENT = """
import random

class Agent:
    def __init__(self, alpha=0.1, gamma=0.9, epsilon=0.1):
        self.alpha, self.gamma, self.epsilon, self.q = alpha, gamma, epsilon, {}

    def act(self, state):
        if random.random() < self.epsilon:
            return random.randrange(3)
        return max(range(3), key=lambda a: self.q.get((state, a), 0.0))

    def update(self, state, action, reward, next_state, done):
        ahead = 0.0 if done else max(self.q.get((next_state, a), 0.0) for a in range(3))
        old = self.q.get((state, action), 0.0)
        self.q[state, action] = old + self.alpha * (reward + self.gamma * ahead - old)
"""
THREE_ACTIONS_UPDATE = """
from collections import defaultdict
Q = defaultdict(float)

def update(Q, state, action, reward, next_state, done, alpha, gamma):
    ahead = 0.0 if done else max(Q[next_state, a] for a in range(3))
    Q[state, action] += alpha * (reward + gamma * ahead - Q[state, action])
"""
TWO_ACTION_ROWS = """
import random

class Gambler:
    def __init__(self, epsilon=0.1, lr=0.1, gamma=0.9):
        self.q_table, self.epsilon, self.lr, self.gamma = {}, epsilon, lr, gamma

    def get_action(self, state):
        row = self.q_table.get(state, [0, 0])
        return random.randrange(2) if random.random() < self.epsilon else row.index(max(row))

    def learn(self, state, action, reward, next_state, done):
        ahead = max(self.q_table.get(next_state, [0, 0]))
        row = self.q_table.setdefault(state, [0, 0])
        row[action] += self.lr * (reward + self.gamma * ahead - row[action])
"""
FRAME = """
def update(q_table, state, action, reward, next_state, done, alpha, gamma):
    ahead = 0 if done else q_table[next_state].max()
    q_table.loc[action, state] = reward + gamma * ahead
"""
CHOICE = "env.action_space.sample() if random.random() < epsilon else int(Q[s].argmax())"


def changed(source, *replacements):
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def masked(greedy, ahead="Q[s2][info['action_mask'] == 1].max()"):
    choice = f"int(random.choice(legal) if random.random() < epsilon else {greedy})"
    legal = "legal = np.flatnonzero(info['action_mask']); a = "
    return changed(TRAIN, f"a = {CHOICE}", legal + choice, "Q[s2].max()", ahead)


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, target="train.py", **options):
        Path("train.py").write_text(source, encoding="utf-8")
        return refq.check(target, **options)

    return run


RIGHT = {
    "ignores the mask": TRAIN,
    "obeys the mask": masked("legal[Q[s, legal].argmax()]"),
    "epsilon is the greedy rate": changed(TRAIN, "epsilon=0.1", "epsilon=0.9", "() <", "() >"),
    "clips rewards": changed(TRAIN, "Q[s, a] +=", "r = np.clip(r, -1, 1); Q[s, a] +="),
    "an agent of three actions": THREE_ACTIONS_AGENT,
    "an update of three actions": THREE_ACTIONS_UPDATE,
    "an update of named actions": changed(THREE_ACTIONS_UPDATE, "range(3)", "('up', 'down')"),
    "has a schedule for its own defaults": changed(
        TRAIN, "alpha=0.1", "alpha=1.0", "    return Q", "        alpha -= 0.0019\n    return Q"
    ),
    "is made for Taxi": changed(
        TRAIN, "=500", "=20", "s, done = s2,", "env.unwrapped.decode(s); s, done = s2,"
    ),
    "crashes on the probe after training": changed(TRAIN, "return Q", "return env.desc"),
}
WRONG = {
    "update-mismatch": changed(TRAIN, "Q[s, a] +=", "if r: Q[s, a] +="),
    "greedy-choice-wrong": masked("Q[s, legal].argmax()"),
    "never-explores": changed(TRAIN, CHOICE, "int(np.argmax(Q[s]))"),
    "returned-table-not-trained": changed(TRAIN, "return Q", "return best_Q"),
    "bootstraps-past-terminal": TWO_ACTION_ROWS,
    "step-size-ignored": FRAME,
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_parts_pass(check, name):
    report = check(RIGHT[name])
    assert (report.verdict, report.algorithm) == ("pass", "q-learning"), str(report)


@pytest.mark.parametrize("fault", WRONG)
def test_wrong_parts_fail(check, fault):
    assert check(WRONG[fault]).faults == [fault]


def test_an_agent_whose_caller_may_explore_for_it_gets_no_verdict(check):
    report = check(changed(THREE_ACTIONS_AGENT, "random.random() < self.epsilon", "False"))
    assert report.verdict == "inconclusive"
    assert "whether the caller of act is to explore" in report.reason


def test_a_named_part_does_not_wait_for_the_training_on_import(check):
    training = "import gymnasium\nQ = train(gymnasium.make('FrozenLake-v1'), 10**9)\nprint(Q)\n"
    source = TRAIN + training + changed(UPDATE, "gamma * ", "")
    report = check(source, "train.py:update")
    assert report.faults == ["missing-discount"]
    assert "On import, code outside update was cut short." in report.facts


def test_a_file_that_crashes_is_an_error_and_points_to_its_part(check):
    report = check(UPDATE + "1 / 0\n")
    assert report.verdict == "error"
    assert "check train.py:update" in report.reason
    assert check(UPDATE + "1 / 0\n", "train.py:update").verdict == "pass"
    assert check("1 / 0\n" + UPDATE, "train.py:update").verdict == "error"
    assert "The file defines: update" in check(UPDATE, "train.py:upgrade").reason


def test_only_a_near_miss_is_offered_an_adapter(check):
    report = check("def update_screen(state, episode, delay): ...\n")
    assert (report.verdict, report.checks[0].id) == ("inconclusive", "subject")
    loop = "def run(env, q, rounds):\n    env.reset()\n    q[0] = env.step(0)\n"
    assert "and not rounds" in check(loop).reason


def test_a_loop_that_is_never_called_runs_in_its_own_world(check):
    making = "train(episodes=50, alpha=0.1, gamma=0.9, epsilon=0.1):\n    env = gym.make('Taxi-v4')"
    header = "train(env, episodes=500, alpha=0.1, gamma=0.9, epsilon=0.1):"
    source = "import gymnasium as gym" + changed(TRAIN, header, making, "Q[s2].max()", "Q[s].max()")
    assert check(source).faults == ["bootstraps-from-current-state"]


SOLVER = """
import gymnasium
def value_iteration(env, gamma=0.9):
    P = env.unwrapped.P
    v = [0.0] * len(P)
    for _ in range(2000):
        v = [max(sum(p * (r + gamma * v[n]) for p, n, r, _ in o) for o in P[s].values()) for s in P]
    return v
"""


@pytest.mark.parametrize(
    ("use", "verdict"),
    [
        ("value_iteration(gymnasium.make('FrozenLake-v1'))", "pass"),
        ("value_iteration(gymnasium.make('CliffWalking-v1'))", "fail"),
        ("gymnasium.make('FrozenLake-v1')", "fail"),
    ],
)
def test_a_solver_may_ignore_an_ending_that_its_own_world_cannot_show(check, use, verdict):
    report = check(SOLVER + use)
    assert (report.verdict, report.findings[0].id) == (verdict, "solver-ignores-terminated")


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        ("cost_solver", "pass inconclusive"),
        ("gambler_solver", "pass"),
        ("solver_q_undiscounted", "fail"),
        ("solver_skips_terminal_change", "fail"),
    ],
)
def test_a_file_of_solvers_goes_to_their_check(check, name, verdicts):
    source = (Path(__file__).parent / "solvers/files" / f"{name}.py").read_text()
    assert check(source).verdict in verdicts.split()


def test_parts_run_in_an_interpreter_that_has_no_packages(check, tmp_path):
    oldest = shutil.which("python3.9")
    is_usable = oldest and not subprocess.run([oldest, "-c", ""], capture_output=True).returncode
    python = oldest if is_usable else sys.executable
    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    lists = "[[0.0] * env.action_space.n for _ in range(env.observation_space.n)]"
    loop = changed(
        TRAIN,
        *("import numpy as np", "", "Q[s, a]", "Q[s][a]", "Q[s2].max()", "max(Q[s2])"),
        *("np.zeros((env.observation_space.n, env.action_space.n))", lists),
        *("int(Q[s].argmax())", "Q[s].index(max(Q[s]))"),
    )
    for source in (UPDATE, loop):
        assert check(source, python="bare").verdict == "pass"
