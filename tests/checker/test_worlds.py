"""A program is judged in its own world, whatever that world and its table look like.

Each program is right as it stands. Its `AHEAD` is the state that the target looks at.
"""

import textwrap
from pathlib import Path

import pytest

import refq

MAZE = """
import random
import numpy as np

alpha, gamma, epsilon = 0.5, 0.9, 0.3
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
NAMES = list(MOVES)


def move(cell, name):
    row, column = cell[0] + MOVES[name][0], cell[1] + MOVES[name][1]
    there = (row, column) if 0 <= row < 3 and 0 <= column < 4 else cell
    return there, 10 if there == (2, 3) else -1, there == (2, 3)


class Maze:
    def reset(self):
        self.cell = (0, 0)
        return self.cell

    def step(self, name):
        self.cell, reward, done = move(self.cell, name)
        return self.cell, reward, done
"""


def episodes(setup, choose, update):
    return f"""{setup}
world = Maze()
for _ in range(40):
    here, done = world.reset(), False
    while not done:
        name = random.choice(NAMES) if random.random() < epsilon else {choose}
        there, reward, done = world.step(name)
{textwrap.indent(textwrap.dedent(update), " " * 8)}
        here = there
"""


PROGRAMS = {
    "dict of dicts": episodes(
        "from collections import defaultdict\nQ = defaultdict(lambda: dict.fromkeys(NAMES, 0))",
        "max(Q[here], key=Q[here].get)",
        "Q[here][name] += alpha * (reward + gamma * max(Q[AHEAD].values()) - Q[here][name])",
    ),
    "moves as keys": episodes(
        "Q = {(y, x): dict.fromkeys(MOVES.values(), 0.0) for y in range(3) for x in range(4)}",
        "max(NAMES, key=lambda name: Q[here][MOVES[name]])",
        """
        ahead = np.where(done, 0.0, max(Q[AHEAD].values()))
        Q[here][MOVES[name]] += alpha * (reward + gamma * ahead - Q[here][MOVES[name]])""",
    ),
    "an array of dicts": episodes(
        "Q = np.array([[dict.fromkeys(NAMES, 0) for x in range(4)] for y in range(3)])",
        "max(Q[here], key=Q[here].get)",
        "Q[here][name] += alpha * (reward + gamma * max(Q[AHEAD].values()) - Q[here][name])",
    ),
    "a world that resets itself after a fall": episodes(
        """
class Maze(Maze):
    def step(self, name):
        if (self.cell, name) == ((1, 1), "down"):
            return self.reset(), -5, False
        self.cell, reward, done = move(self.cell, name)
        return self.cell, reward, done
Q = {(y, x): dict.fromkeys(NAMES, 0.0) for y in range(3) for x in range(4)}""",
        "max(Q[here], key=Q[here].get)",
        "Q[here][name] += alpha * (reward + gamma * max(Q[AHEAD].values()) - Q[here][name])",
    ),
    "dict of pairs, with a getter": episodes(
        "Q = {}\ndef value(s, a):\n    return Q[s, a] if (s, a) in Q else 0",
        "max(NAMES, key=lambda a: value(here, a))",
        """
        best = max([value(AHEAD, a) for a in NAMES])
        Q[here, name] = (1 - alpha) * value(here, name) + alpha * (reward + gamma * best)
        """,
    ),
    "nested lists, with a loop for the maximum": episodes(
        "Q = [[[0.0] * 4 for _ in range(4)] for _ in range(3)]",
        "NAMES[Q[here[0]][here[1]].index(max(Q[here[0]][here[1]]))]",
        """
        best, row = -1e9, Q[here[0]][here[1]]
        for value in Q[AHEAD[0]][AHEAD[1]]:
            if value > best:
                best = value
        at = NAMES.index(name)
        row[at] = (1 - alpha) * row[at] + alpha * reward + alpha * gamma * best
        """,
    ),
    "array with the actions first": episodes(
        "Q = np.zeros((4, 3, 4), np.float32)",
        "NAMES[np.argmax(Q[:, here[0], here[1]])]",
        """
        cell = (NAMES.index(name), *here)
        Q[cell] += alpha * (reward + gamma * np.amax(Q[:, AHEAD[0], AHEAD[1]]) - Q[cell])
        """,
    ),
    "data frame that grows": episodes(
        """
import pandas as pd
Q = pd.DataFrame(columns=NAMES, dtype=float)
def known(cell):
    global Q
    if str(cell) not in Q.index:
        Q = pd.concat([Q, pd.DataFrame(0.0, [str(cell)], NAMES)])
    return str(cell)
known((0, 0))
""",
        "Q.loc[str(here), :].idxmax()",
        """
        known(there)
        target = reward if done else reward + gamma * Q.loc[str(AHEAD), :].max()
        Q.loc[str(here), name] += alpha * (target - Q.loc[str(here), name])
        """,
    ).replace("range(40)", "range(8)"),
    "objects that hold their own rows": episodes(
        """
class Square:
    def __init__(self):
        self.worth = dict.fromkeys(NAMES, 0.0)
squares = {(r, c): Square() for r in range(3) for c in range(4)}
""",
        "max(squares[here].worth.items(), key=lambda item: item[1])[0]",
        """
        best, worth = max(squares[AHEAD].worth.values()), squares[here].worth
        worth[name] += alpha * (reward + gamma * best - worth[name])
        """,
    ),
    "planning": episodes(
        "Q, model = np.zeros((3, 4, 4)), {}",
        "NAMES[Q[here].argmax()]",
        """
        model[here, NAMES.index(name)] = reward, AHEAD
        for (s, a), (r, t) in [((here, NAMES.index(name)), (reward, AHEAD))] + random.choices(
            list(model.items()), k=2
        ):
            Q[s][a] += alpha * (r + gamma * Q[t].max() - Q[s][a])
        """,
    ),
    "bare functions, in another language": """
tabla = {(f, c): [0.0] * 4 for f in range(3) for c in range(4)}
tasa, descuento, azar = 0.4, 0.95, 0.25
for _ in range(40):
    here, fin = (0, 0), False
    while not fin:
        i = random.randrange(4) if random.random() < azar else int(np.argmax(tabla[here]))
        there, premio, fin = move(here, NAMES[i])
        tabla[here][i] += tasa * (premio + descuento * max(tabla[AHEAD]) - tabla[here][i])
        here = there
""",
    "a world written inline": """
Q = np.zeros((6, 2))
for _ in range(60):
    here = 0
    while here < 5:
        a = random.randrange(2) if random.random() < epsilon else Q[here].argmax()
        there = max(here + (1 if a else -1), 0)
        Q[here, a] += alpha * ((there == 5) - 0.1 + gamma * Q[AHEAD].max() - Q[here, a])
        here = there
""",
    "a matrix of rewards, sampled at random": """
R = np.matrix([[-1, 0, 0, -1], [0, -1, 0, 100], [0, 0, -1, -1], [-1, 0, -1, 100]])
Q = np.matrix(np.zeros((4, 4)))
for _ in range(300):
    here = np.random.randint(4)
    there = int(np.random.choice(np.where(R[here,] >= 0)[1]))
    best = np.where(Q[AHEAD,] == np.max(Q[AHEAD,]))[1][0]
    Q[here, there] = R[here, there] + gamma * Q[AHEAD, best]
""",
    "binned observations": """
import gymnasium
env, Q = gymnasium.make("CartPole-v1"), np.zeros((6, 6, 2))
def binned(observation):
    return tuple(np.digitize(observation[2:] * (10, 1), [-2, -1, 0, 1, 2]))
for _ in range(25):
    here, done = binned(env.reset()[0]), False
    while not done:
        a = env.action_space.sample() if random.random() < epsilon else int(Q[here].argmax())
        observation, reward, terminated, truncated, _ = env.step(a)
        there, done = binned(observation), terminated or truncated
        Q[here][a] += alpha * (reward + gamma * Q[AHEAD].max() * (not terminated) - Q[here][a])
        here = there
""",
    "action masks": """
import gymnasium
env, Q = gymnasium.make("Taxi-v4", max_episode_steps=60), np.zeros((500, 6))
for _ in range(15):
    (here, info), done = env.reset(seed=1), False
    while not done:
        legal = np.flatnonzero(info["action_mask"])
        a = random.choice(legal) if random.random() < epsilon else legal[Q[here, legal].argmax()]
        there, reward, terminated, truncated, info = env.step(int(a))
        best = np.where(info["action_mask"], Q[AHEAD], -np.inf).max()
        Q[here, a] += alpha * (reward + gamma * best * (not terminated) - Q[here, a])
        here, done = there, terminated or truncated
""",
}


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, **options):
        Path("train.py").write_text(MAZE + source, encoding="utf-8")
        return refq.check("train.py", **options)

    return run


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_passes_when_right_and_fails_when_it_looks_at_the_wrong_state(check, name):
    right = check(PROGRAMS[name].replace("AHEAD", "there"))
    algorithm = "dyna-q" if name == "planning" else "q-learning"
    assert (right.verdict, right.algorithm) == ("pass", algorithm), str(right)
    assert not any("could not read" in fact for fact in right.facts)
    wrong = check(PROGRAMS[name].replace("AHEAD", "here"))
    assert wrong.faults == ["bootstraps-from-current-state"], str(wrong)


def rule(update, setup="Q = np.zeros((3, 4, 4))", choose="NAMES[Q[here].argmax()]"):
    return episodes(setup, choose, "a = NAMES.index(name)\n" + textwrap.dedent(update))


PLAIN = "Q[here][a] += alpha * (reward + gamma * Q[there].max() - Q[here][a])"
DOUBLE = rule(
    """
    k = random.randrange(2)
    ahead = Q[1 - k][there][Q[k][there].argmax()]
    Q[k][here][a] += alpha * (reward + gamma * ahead - Q[k][here][a])
    """,
    "Q = np.zeros((2, 3, 4, 4))",
    "NAMES[(Q[0][here] + Q[1][here]).argmax()]",
)
EXPECTED = rule("""
    policy = np.full(4, epsilon / 4)
    policy[Q[there].argmax()] += 1 - epsilon
    Q[here][a] += alpha * (reward + gamma * np.dot(policy, Q[there]) - Q[here][a])
""")
LEGAL = """
Q = np.zeros((6, 3))
for _ in range(120):
    here = 1
    while here < 5:
        legal = [1, 2] if here == 1 else [0, 1, 2]
        explores = random.random() < epsilon
        a = random.choice(legal) if explores else max(legal, key=lambda b: Q[here, b])
        there = here + a - 1
        best = max(Q[there, b] for b in ([1, 2] if there == 1 else [0, 1, 2]))
        Q[here, a] += alpha * (-1 + gamma * best - Q[here, a])
        here = there
"""


CRASHES = """
Q = np.zeros((3, 4, 4))
for _ in range(300):
    here, reward = (0, 0), -1
    while reward == -1:
        a = random.randrange(4) if random.random() < epsilon else int(Q[here].argmax())
        there = move(here, NAMES[a])[0]
        reward = -5 if there == here != (0, 0) else 10 if there == (2, 3) else -1
        Q[here][a] += alpha * (reward + gamma * (reward != -5) * Q[there].max() - Q[here][a])
        here = there
"""
MASKED = rule("ahead = 0 if done else Q[there].max()\n" + PLAIN.replace("Q[there].max()", "ahead"))
SPARSE = f"""
class Maze(Maze):
    def step(self, name):
        self.cell, reward, done = move(self.cell, name)
        return self.cell, int(done), done
epsilon = 0.9
{MASKED}"""
WEIGHTED = rule(PLAIN).replace("random.random() < epsilon", "np.random.binomial(1, epsilon)")


@pytest.mark.parametrize(
    ("source", "algorithm", "right", "wrong", "fault"),
    [
        (
            DOUBLE,
            "double-q",
            "Q[1 - k][there][Q[k]",
            "Q[1 - k][there][Q[1 - k]",
            "double-q-tables-mixed",
        ),
        (
            EXPECTED,
            "expected-sarsa",
            "+= 1 - epsilon",
            "= 1 - epsilon",
            "expectation-weights-wrong",
        ),
        (
            LEGAL,
            "q-learning",
            "([1, 2] if there == 1 else [0, 1, 2])",
            "range(3)",
            "max-includes-unavailable-actions",
        ),
        (
            rule(PLAIN),
            "q-learning",
            "np.zeros((3, 4, 4))",
            "np.ones((3, 4, 4))",
            "bootstraps-past-terminal",
        ),
        (
            rule(PLAIN),
            "q-learning",
            "Q[here][a] +=",
            "if not done: Q[here][a] +=",
            "last-transition-dropped",
        ),
        (
            rule(PLAIN),
            "q-learning",
            "random.random() <",
            "random.gauss(0, 1) <",
            "exploration-rate-wrong",
        ),
        (CRASHES, "q-learning", "(reward != -5) * ", "", "bootstraps-past-terminal"),
        (WEIGHTED, "q-learning", "choice(NAMES)", "choice(NAMES[:3])", "action-never-explored"),
        (MASKED, "q-learning", "0 if done", "reward if done", "bootstraps-past-terminal"),
        (
            MASKED,
            "q-learning",
            "gamma * ahead",
            "gamma * done * Q[there].max()",
            "missing-bootstrap",
        ),
        (
            SPARSE,
            "q-learning",
            "reward + gamma * ahead",
            "(0 if done else reward + gamma * ahead)",
            "update-mismatch",
        ),
        (SPARSE, "q-learning", "(3, 4, 4))", "(3, 4, 4), int)", "integer-table"),
        (MASKED, "q-learning", "NAMES[Q[here].argmax()]", "max(NAMES)", "greedy-choice-wrong"),
        (
            MASKED,
            "q-learning",
            "    while",
            "    epsilon *= 1.1\n    while",
            "exploration-rate-wrong",
        ),
        (rule(PLAIN), "q-learning", "here = there", "here = here", "state-not-advanced"),
    ],
)
def test_one_slip_turns_a_pass_into_its_fault(check, source, algorithm, right, wrong, fault):
    report = check(source)
    assert (report.verdict, report.algorithm) == ("pass", algorithm), str(report)
    assert right in source
    assert (
        fault
        in check(
            source.replace(right, wrong).replace(
                "while not done:", "while not done and random.random() < 0.99:"
            )
        ).faults
    )


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (rule(PLAIN + "\nQ[here][a] = round(Q[here][a], 2)"), "also changed"),
        (
            rule(
                PLAIN.replace("Q[there]", "old[there]") + "\nif done: old = Q.copy()",
                "Q = np.zeros((3, 4, 4))\nold = Q.copy()",
            ),
            "target table",
        ),
        (rule(PLAIN.replace("alpha * (", "alpha * min(1, ")), "changes the rule"),
    ],
)
def test_a_deliberate_change_is_inconclusive_unless_the_plain_rule_is_asked_for(
    check, source, said
):
    report = check(source)
    assert report.verdict == "inconclusive"
    assert said in report.reason
    assert check(source, algorithm="q-learning").faults == ["update-mismatch"]


def test_a_random_action_may_replace_a_best_one_that_is_illegal(check):
    legal = """
Q = np.ones((3, 4, 4)); Q[2, 3] = 0
def choose(here, last):
    name = NAMES[Q[here].argmax()]
    return name if name != last else random.choice([n for n in NAMES if n != last])
name = None"""
    assert check(rule(PLAIN, legal, "choose(here, name)")).faults == []


def test_a_study_may_try_a_low_chance_of_acting_greedily(check):
    source = rule(PLAIN).replace("random.random() <", "random.random() >")
    study = "for epsilon in {}:\n" + textwrap.indent(source, "    ").replace("(40)", "(99)")
    assert check(study.format([0.9, 0.3])).verdict == "pass"
    assert check(study.format([0.3])).faults == ["epsilon-inverted"]


def test_an_average_that_ignores_the_policy_is_no_pass(check):
    assert check(rule(PLAIN.replace(".max()", ".mean()"))).verdict == "inconclusive"


def test_the_old_values_weight_may_be_called_alpha_if_it_is_the_larger(check):
    source = rule(
        "Q[here][a] = alpha * Q[here][a] + (1 - alpha) * (reward + gamma * Q[there].max())"
    )
    assert check(f"alpha = 0.9\n{source}").verdict == "pass"
    assert check(f"alpha = 0.1\n{source}").faults == ["update-mismatch"]


def test_statistics_that_are_kept_like_values_are_no_learners(check):
    statistics = """
curve, returns, mean = [0.0] * 50, np.zeros(50), {"reward": 0.0}
for _ in range(5):
    for t in range(1, 50):
        reward = move((0, t % 3), "right")[1]
        curve[t] = 0.9 * curve[t - 1] + 0.1 * reward
        returns[-t - 1] = reward + gamma * returns[-t]
        mean["reward"] += 0.1 * (reward - mean["reward"])
"""
    report = check(rule(PLAIN) + statistics)
    assert report.verdict == "pass"
    assert not any("several learners" in fact for fact in report.facts)


def test_a_table_that_is_made_anew_for_each_episode_is_not_passed(check):
    source = rule(PLAIN).replace(
        "    while not done", "    Q = np.zeros((3, 4, 4))\n    while not done"
    )
    report = check(source)
    assert report.verdict == "inconclusive"
    assert "table-reset" in [finding.id for finding in report.findings]


def test_a_librarys_learner_is_read(check, tmp_path, monkeypatch):
    library = tmp_path / "environment" / "site-packages"
    library.mkdir(parents=True)
    monkeypatch.syspath_prepend(library)
    program = rule(
        "learning.update(Q, here, a, reward, there)", "import learning\nQ = np.zeros((3, 4, 4))"
    )
    source = "def update(Q, here, a, reward, there, alpha=0.3, gamma=0.9):\n    " + PLAIN
    (library / "learning.py").write_text(source)
    assert check(program).verdict == "pass"
    (library / "learning.py").write_text(source.replace(".max()", ".argmax()"))
    [finding] = [f for f in check(program).findings if f.severity == "fault"]
    assert finding.id == "bootstraps-from-argmax"
    assert finding.location.endswith("learning.py:2")


@pytest.mark.parametrize(
    ("use", "verdict"),
    [
        ("list(ThreadPoolExecutor(2).map(train, [np.zeros((3, 4, 4)) for _ in 'ab']))", "pass"),
        (
            # Without the barrier, one thread may take both tasks.
            "Q, both = np.zeros((3, 4, 4)), Barrier(2)\n"
            "list(ThreadPoolExecutor(2).map(lambda _: (both.wait(), train(Q)), 'ab'))",
            "inconclusive",
        ),
        ("list(ProcessPoolExecutor(2).map(train, [np.zeros((3, 4, 4))] * 2))", "inconclusive"),
    ],
)
def test_threads_and_pools_are_never_failed_by_accident(check, use, verdict):
    train = "def train(Q):\n" + textwrap.indent(rule(PLAIN, ""), "    ")
    imports = "from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor\n"
    imports += "from threading import Barrier\n"
    assert check(f"{imports}{train}\n{use}").verdict == verdict


def test_reading_changes_nothing_that_the_program_computes(check):
    source = (
        rule(PLAIN)
        + """
import copy, json, pickle
there, reward, done = move((0, 0), "down")
assert type(reward) is int and reward is -1 and type(there[0]) == int
assert json.dumps([reward, there]) == "[-1, [1, 0]]" and repr(reward) == "-1"
assert pickle.loads(pickle.dumps(reward)).__class__ is int and copy.deepcopy(reward) == -1
class Base:
    def __init__(self):
        self.__secret = 0.5
        self.__secret += 1
    def tell(self):
        return self.__secret
class Child(Base):
    def tell(self):
        return super().tell() + len(locals())
assert Child().tell() > 1.5
order = []
def noted(value):
    order.append(value)
    return value
cells = {1: 0}
cells[noted(1)] += noted(2)
cells[noted(4)] = noted(3)
assert order == [1, 2, 3, 4]
def depth(n):
    return n and 1 + depth(n - 1)
assert depth(900) == 900
"""
    )
    assert check(source).verdict == "pass"


def test_double_q_is_not_failed_where_few_steps_look_ahead(check):
    report = check("""
def step(state, action):
    if state == "A":
        return ("B" if action == 0 else None), 0
    return None, random.gauss(-0.1, 1)
for run in range(8):
    one, two = ({"A": [0.0] * 2, "B": [0.0] * 6} for _ in "ab")
    for episode in range(250):
        here = "A"
        while here:
            both = [x + y for x, y in zip(one[here], two[here])]
            a = random.randrange(len(both)) if random.random() < 0.1 else both.index(max(both))
            there, reward = step(here, a)
            own, other = (one, two) if random.random() < 0.5 else (two, one)
            ahead = other[there][own[there].index(max(own[there]))] if there else 0
            own[here][a] += 0.1 * (reward + gamma * ahead - own[here][a])
            here = there
""")
    assert report.faults == [], str(report)
