"""Programs that keep their worlds, tables and episodes in unusual ways."""

import pytest

import refq
from tests.checker.syllabus import WORLD, checked
from tests.checker.test_corner_cases import (
    BEST,
    INLINE,
    NEXT,
    ON_POLICY,
    ONE_STEP,
    REPLAY,
    START,
    STEP,
    TABLE,
    UPDATE,
    short,
)
from tests.checker.test_returns import EPISODES, N_STEP, SUMS
from tests.checker.test_returns import INLINE as INLINE_EPISODES

RESULT, KEEP = "return t, t - 3, t in (0, 5)", "episode.append((s, a, r))"
EARLIER = "[x[:2] for x in episode[:k]]"
SAMPLED_PAIRS = (
    WORLD
    + """
Q = np.zeros((6, 2))
for _ in range(400):
    s, a = random.randrange(1, 5), random.randrange(2)
    t = s + 2 * a - 1
    if t in (0, 5):
        Q[s, a] += alpha * (t - 3 - Q[s, a])
    else:
        Q[s, a] += alpha * (t - 3 + gamma * Q[t].max() - Q[s, a])
"""
)
TWO_POLICIES = (
    WORLD
    + """
left, right = np.zeros((2, 3)), np.zeros((2, 3))
for a, V in enumerate([left, right]):
    for _ in range(40):
        s, done = START, False
        while not done:
            t, r, done = step(s, a)
            target = r + gamma * V[t // 3, t % 3] * (not done)
            V[s // 3, s % 3] += alpha * (target - V[s // 3, s % 3])
            s = t
            best = max(left[0, 1], right[0, 2])
"""
)

RIGHT = {
    "evaluates two policies on a grid, and compares their starts": (TWO_POLICIES, {}),
    "its table has a column to spare": (
        ONE_STEP,
        {TABLE: "Q = np.zeros((6, 3)); Q[:, 2] = -99", "range(80)": "range(40)"},
    ),
    "mirrored states share a row": (
        ONE_STEP,
        {
            TABLE: """Q = [[None] * 6 for _ in range(6)]
for x in range(6):
    for y in range(x + 1): Q[x][y] = Q[y][x] = [0.0, 0.0]""",
            "t = move(s, a)": "t = move(max(s), a)",
            "return t,": "return random.choice([(t, 0), (0, t)]),",
            START: "s, done = (START, 0), False",
            "Q[s].argmax()": "np.argmax(Q[s[0]][s[1]])",
            BEST: "max(Q[t[0]][t[1]])",
            "Q[s, a]": "Q[s[0]][s[1]][a]",
            "range(80)": "range(50)",
        },
    ),
    "samples pairs at random, with a line of its own for endings": (SAMPLED_PAIRS, {}),
    "state values on a grid, from a step that takes no arguments": (
        ONE_STEP,
        {
            TABLE: "V = np.zeros((2, 3))\ndef walk(): return step(s, 1)",
            f"a = choose(s){NEXT}{STEP}": "t, r, done = walk()",
            BEST: "V[t // 3, t % 3]",
            "Q[s, a]": "V[s // 3, s % 3]",
        },
    ),
    "a step returns no state": (
        ONE_STEP,
        {
            RESULT: "global here; here = t\n    return t - 3, t in (0, 5)",
            STEP: "r, done = step(s, a); t = here",
        },
    ),
    "works out coordinates just after each step": (
        ONE_STEP,
        {STEP: f"{STEP}{NEXT}z, y, x = np.unravel_index(t, (1, 2, 3))", "range(80)": "range(220)"},
    ),
    "looks its reward up in a dict by action": (
        ONE_STEP,
        {
            TABLE: f"{TABLE}\ndef payoffs(s): return {{0: s - 4, 1: s - 2}}",
            STEP: f"t = s + 2 * a - 1{NEXT}r, done = payoffs(s)[a], t in (0, 5)",
        },
    ),
    "an episode is a list of dicts": (
        short(EPISODES),
        {
            **INLINE_EPISODES,
            KEEP: "episode.append(dict(s=s, a=a, r=r))",
            "= episode[k]": "= episode[k]['s'], episode[k]['a'], episode[k]['r']",
            "x[:2]": "(x['s'], x['a'])",
        },
    ),
    "three lists from random starts, without the terminal state": (
        short(EPISODES),
        {
            **INLINE_EPISODES,
            "s, done, episode = START, False, []": "s = random.randint(1, 4)\n"
            "    done, states, actions, rewards = False, [s], [], []",
            KEEP: f"actions.append(a); rewards.append(r){NEXT}if not done: states.append(t)",
            EARLIER: "zip(states[:k], actions[:k])",
            "len(episode)": "len(rewards)",
            "episode[k]": "states[k], actions[k], rewards[k]",
        },
    ),
    "n steps in a world that keeps its own state and has no reset": (
        short(N_STEP),
        {
            "def step(s, a):\n    t = move(s, a)": "def step(a):\n"
            "    global here\n    t = here = move(here, a)",
            "t, T = 0,": "here, t, T = START, 0,",
            "step(states[t], ": "step(",
        },
    ),
    "sums its returns, and works out shares of its visits": (
        short(EPISODES) + "    shares = N[START] / N.sum()\n",
        SUMS,
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_passes_and_is_read_as_written(tmp_path, name):
    report = checked(tmp_path, *RIGHT[name])
    assert report.verdict == "pass", str(report)
    assert "rewards-reshaped" not in [finding.id for finding in report.findings]
    assert not any("could not read" in fact for fact in report.facts)


WRONG = {
    "plans with the last real reward, in a maze where a shortcut opens": (
        {
            STEP: f"t = 5 if (s, a) == (3, 1) and _ > 15 else s + 2 * a - 1{NEXT}"
            "r, done = t - 3, t in (0, 5)",
            TABLE: f"{TABLE}; model = {{}}; epsilon = 0.9",
            UPDATE: REPLAY.replace("(p + gamma", "(r + gamma"),
            "range(80)": "range(40)",
        },
        "planning-from-unseen-transition",
    ),
    "SARSA explores one action only, in a world written inline": (
        {**ON_POLICY, **INLINE, "randrange(2)": "randrange(1)"},
        "action-never-explored",
    ),
    "steps are dicts, and it learns from the reward before": (
        {
            RESULT: "return dict(state=t, reward=t - 3, done=t in (0, 5))",
            STEP: "seen = step(s, a); t, r, done = seen['state'], seen['reward'], seen['done']",
            START: f"{START}; last = 0",
            "target = r": "target = last",
            "s = t\n": "s, last = t, r\n",
        },
        "reward-off-by-one-step",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_code_fails(tmp_path, name):
    changes, fault = WRONG[name]
    report = checked(tmp_path, ONE_STEP, changes)
    assert (report.verdict, report.faults) == ("fail", [fault]), str(report)


def test_halving_rewards_and_skipping_some_updates_earns_only_a_note(tmp_path):
    changes = {"target = r": "target = r / 2", UPDATE: f"if random.random() < 0.8: {UPDATE}"}
    report = checked(tmp_path, ONE_STEP, changes)
    assert report.verdict == "pass", str(report)
    assert "rewards-reshaped" in [finding.id for finding in report.findings]


def test_overwriting_in_a_fixed_world_fails_if_a_step_size_was_stated(tmp_path):
    report = checked(tmp_path, ONE_STEP, {"< 0.7": "< 1", UPDATE: "Q[s, a] = target"}, alpha=0.1)
    assert (report.verdict, report.faults) == ("fail", ["step-size-ignored"]), str(report)


def test_n_steps_that_discount_the_next_value_once_are_shown_the_right_return(tmp_path):
    report = checked(tmp_path, short(N_STEP), {"gamma**n": "gamma"})
    assert report.faults == ["return-discount-wrong"], str(report)
    example = report.findings[0].counterexample
    assert example and f"+ {0.9**3:.3f} * " in example.arithmetic


DYNA_Q = """
import random
import numpy as np

def train(env, episodes, alpha, gamma, epsilon):
    Q, model = np.zeros((env.observation_space.n, env.action_space.n)), {}
    for _ in range(min(episodes, 60)):
        s, done, cut = env.reset()[0], False, False
        while not (done or cut):
            a = env.action_space.sample() if random.random() < epsilon else int(Q[s].argmax())
            t, r, done, cut, _ = env.step(a)
            Q[s, a] += alpha * (r + gamma * Q[t].max() * (not done) - Q[s, a])
            model[s, a] = r, 0 if done else t, done
            (x, u), (p, y, end) = random.choice(list(model.items()))
            Q[x, u] += alpha * (p + gamma * Q[y].max() * (not end) - Q[x, u])
            s = t
    return Q
"""


def test_a_model_may_keep_any_next_state_for_a_step_that_ended(tmp_path):
    (tmp_path / "dyna.py").write_text(DYNA_Q)
    report = refq.check(f"{tmp_path / 'dyna.py'}:train")
    assert (report.verdict, report.algorithm) == ("pass", "dyna-q"), str(report)
