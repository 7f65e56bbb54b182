"""Rarer programs, right and wrong, that each turn on a clause of the reader or the judge."""

import pytest

from tests.checker.syllabus import WORLD, checked
from tests.checker.test_returns import EPISODES, FIRST, MEAN, N_STEP
from tests.checker.test_traces import MARK, SARSA, SWEEP

ONE_STEP = (
    WORLD
    + """
Q = np.zeros((6, 2))
for _ in range(80):
    s, done = START, False
    while not done:
        a = choose(s)
        t, r, done = step(s, a)
        target = r + gamma * Q[t].max() * (not done)
        Q[s, a] += alpha * (target - Q[s, a])
        s = t
"""
)
NEXT = "\n        "
TABLE, START, STEP = "Q = np.zeros((6, 2))", "s, done = START, False", "t, r, done = step(s, a)"
BEST, UPDATE = "Q[t].max()", "Q[s, a] += alpha * (target - Q[s, a])"
ON_POLICY = {
    START: f"{START}; a = choose(s)",
    f"a = choose(s){NEXT}{STEP}": f"{STEP}; b = choose(t)",
    BEST: "Q[t, b]",
    "s = t\n": "s, a = t, b\n",
}
INLINE = {STEP: f"t = s + random.choice([-1, 1, 2 * a - 1]){NEXT}r, done = t - 3, t in (0, 5)"}
REPLAY = f"""{UPDATE}
        model[s, a] = r, t, done
        for (x, u), (p, y, end) in random.choices(list(model.items()), k=2):
            Q[x, u] += alpha * (p + gamma * Q[y].max() * (not end) - Q[x, u])"""
JOINED = {
    TABLE: "Q = {'%d_%d' % (s, a): 0.0 for s in range(6) for a in (0, 1)}",
    "int(Q[s].argmax())": "max((0, 1), key=lambda a: Q[f'{s}_{a}'])",
    BEST: "max(Q[f'{t}_{b}'] for b in (0, 1))",
    "Q[s, a]": "Q[f'{s}_{a}']",
}
TIME_LIMIT = {
    "import random": "import random, gymnasium",
    "Q, n = np.zeros((6, 2)), 3": "Q, n = np.zeros((48, 2)), 3\n"
    "env = gymnasium.make('CliffWalking-v1', max_episode_steps=8)",
    "range(150)": "range(30)",
    "    states, actions,": "    START = env.reset()[0]\n    states, actions,",
    "s, r, done = step(states[t], actions[t])": "s, r, end, cut, _ = env.step(actions[t])",
    "if done:": "if end or cut:",
}


def short(source):
    return source.replace("range(150)", "range(60)")


SLOW_STEP = {
    "def move(s, a):": """def move(s, a):
    for ray in range(2000):
        reach = s * 0.5 + ray""",
}
BINS = {"(6, 2)": "(3, 2)", "Q[s, a]": "Q[s // 2, a]", "Q[s]": "Q[s // 2]", "Q[t]": "Q[t // 2]"}
BINNED_N_STEP = """
import gymnasium, numpy as np
env, Q, n = gymnasium.make("CartPole-v1"), np.zeros((9, 2)), 3
states, actions, rewards = np.zeros(600, int), np.zeros(600, int), np.zeros(600)

def arrive(t, seen):
    states[t] = s = 3 * np.digitize(seen[2], [-0.03, 0.03]) + np.digitize(seen[3], [-0.3, 0.3])
    actions[t] = np.random.randint(2) if np.random.rand() < 0.8 else Q[s].argmax()

for _ in range(60):
    arrive(0, env.reset()[0])
    T, t = 500, 0
    while (tau := t - n + 1) < T:
        if t < T:
            seen, rewards[t], done, _, _ = env.step(actions[t])
            T = t + 1 if done else T
            arrive(t + 1, seen)
        if tau >= 0:
            G = sum(0.9 ** (k - tau) * rewards[k] for k in range(tau, min(tau + n, T)))
            if tau + n < T:
                G += 0.9**n * Q[states[tau + n], actions[tau + n]]
            Q[states[tau], actions[tau]] += 0.1 * (G - Q[states[tau], actions[tau]])
        t += 1
"""
LAKE = {
    "import random": "import random, gymnasium",
    TABLE: "Q, env = np.zeros((16, 4)), gymnasium.make('FrozenLake-v1')",
    START: "s, done = env.reset()[0], False",
    STEP: "t, r, done, _, _ = env.step(a); r -= 1",
    "randrange(2)": "randrange(4)",
}
NO_GOAL = {"Lake-v1'": "Lake-v1', desc=['SFFF'] + ['FFFF'] * 3, max_episode_steps=9"}
#: Late in the run, episodes begin to end in a state that is learned.
LATE_ENDING = {
    "t, t - 3, t in (0, 5)": "t, t - 3, t in (0, 5) or (episode > 600 and random.random() < 0.05)",
    "for _ in range(80)": "for episode in range(3000)",
    " * (not done)": "",
}
RIGHT = {
    "an average gives no weight to an action that is masked": (
        ONE_STEP,
        {
            TABLE: "Q = np.zeros((6, 3)) + [0, 0, 9]",
            "Q[s].argmax()": "Q[s, :2].argmax()",
            BEST: "np.dot([0.15, 0.15, 0] + 0.7 * np.eye(3)[Q[t, :2].argmax()], Q[t])",
        },
    ),
    "its one flag is a time limit, and a window closes inside a step": (
        ONE_STEP,
        {
            "    t = move(s, a)\n": "    global age\n    age += 1\n    t = move(s, a) % 6\n",
            "t in (0, 5)": "age == 40",
            "def choose": "def reset(): return random.randrange(6)\ndef choose",
            START: "s, done, age = reset(), False, 0",
            "range(80):": "range(150):"
            + "".join(f"\n    if _ == {k}:\n        print()" for k in range(36, 42)),
            "def move(s, a):": "def move(s, a):\n    for ray in range(3): reach = ray",
            " * (not done)": "",
        },
    ),
    "actions come first, and are indexed one at a time": (
        ONE_STEP,
        {
            **ON_POLICY,
            TABLE: "Q = np.zeros((2, 6))",
            "Q[s].": "Q[:, s].",
            "Q[s, a]": "Q[a, s]",
            "Q[t, b]": "Q[b][t]",
        },
    ),
    "marks the actions that a state lacks with NaN": (
        ONE_STEP,
        {
            TABLE: "Q = np.zeros((6, 3)); Q[:, 2] = np.nan",
            "Q[s].argmax()": "np.nanargmax(Q[s])",
            BEST: "np.nanmax(Q[t])",
        },
    ),
    "reads each value through a list of its row": (
        ONE_STEP,
        {
            TABLE: "Q = defaultdict(float)\nvalue = lambda s, a: [Q[s, b] for b in (0, 1)][a]",
            "int(Q[s].argmax())": "int(value(s, 1) > value(s, 0))",
            BEST: "max([value(t, b) for b in (0, 1)])",
        },
    ),
    "each error with traces makes a new table": (
        SARSA,
        {SWEEP: SWEEP.replace("Q += ", "Q = Q + "), "range(150)": "range(600)"},
    ),
    "n steps on bins, with rewards in an array": (BINNED_N_STEP, {}),
    "its actions are an IntEnum": (
        ONE_STEP,
        {
            TABLE: "import enum\nMove, Q = enum.IntEnum('Move', 'L R', start=0), np.zeros((6, 2))",
            "a = choose(s)": "a = Move(choose(s))",
        },
    ),
    "a frozen record says done at a time limit of any length, too": (
        ONE_STEP,
        {
            "def step(s, a):": "import dataclasses\nStep = dataclasses.make_dataclass("
            "'Step', 't r done cut'.split(), frozen=True, slots=True)\ndef step(s, a):",
            "return t, t - 3, t in (0, 5)": "cut = 0 < t < 5 and random.random() < 0.1\n"
            "    return Step(t, t - 3, t in (0, 5) or cut, cut)",
            STEP: "x = step(s, a); t, r, done = x.t, x.r, x.done",
            "(not done)": "(x.cut or not done)",
        },
    ),
    "tries its policy from each state in turn": (
        ONE_STEP
        + """
for _ in range(30):
    for s in (1, 3, 2, 4):
        t, r, done = step(s, int(np.argmax(Q[s])))
""",
        {},
    ),
    "its step is slow": (ONE_STEP, SLOW_STEP),
    "explores among the actions that are not best": (
        ONE_STEP,
        {"random.randrange(2)": "random.choice([1 - int(Q[s].argmax())])"},
    ),
    "tosses against a softmax": (
        ONE_STEP,
        {
            "return random.randrange(2) if random.random() < epsilon else int(Q[s].argmax())": (
                "p = np.exp(Q[s, 1]) / (np.exp(Q[s, 0]) + np.exp(Q[s, 1]))\n"
                "    return 0 if random.random() > p else int(random.random() < p)"
            )
        },
    ),
    "exported by Colab": (
        ONE_STEP,
        {"import random": "# Automatically generated by Colab.\n!pip install gym\nimport random"},
    ),
    "a window that idles once training is done": (
        ONE_STEP,
        {"for _ in range(80):": "turns = 0\nwhile True:\n  turns += 1\n  if turns < 80:"},
    ),
    "a study of many runs, each ending in an evaluation": (
        ONE_STEP,
        {
            "for _ in range(80):": f"for run in range(30):\n  {TABLE}\n  for _ in range(40):",
            "        s = t\n": """        s = t
  for _ in range(3):
    s, done = START, False
    while not done: s, r, done = step(s, 1)
""",
        },
    ),
    "an evaluation that never ends, in a study": (
        ONE_STEP,
        {
            "for _ in range(80):": "def run():\n  for _ in range(80):",
            "        s = t\n": "        s = t\n  while True: pass\nfor trial in range(2): run()",
        },
    ),
    "SARSA on costs": (ONE_STEP, {**ON_POLICY, "= r +": "= -r +", "argmax": "argmin", "80": "200"}),
    "SARSA in a world written inline": (ONE_STEP, ON_POLICY | INLINE),
    "planning in a world written inline": (
        ONE_STEP,
        {**INLINE, TABLE: f"{TABLE}; model = {{}}", UPDATE: REPLAY},
    ),
    "terminal states hold the prize": (
        ONE_STEP,
        {TABLE: f"{TABLE}; Q[0], Q[5] = -1, 1", " * (not done)": ""},
    ),
    "exploits below 1 - epsilon": (
        ONE_STEP,
        {
            "random.randrange(2) if random.random() < epsilon else int(Q[s].argmax())": (
                "int(Q[s].argmax()) if random.random() < 1 - epsilon else random.randrange(2)"
            )
        },
    ),
    "draws an array of one number": (ONE_STEP, {"random.random() < e": "np.random.rand(1) < e"}),
    "sorts the negated row": (ONE_STEP, {"Q[s].argmax()": "np.argsort(-Q[s])[0]"}),
    "sorts the next row": (ONE_STEP, {BEST: "sorted(Q[t])[-1]"}),
    "takes the maximum of a tuple": (ONE_STEP, {BEST: "max(tuple(Q[t]))"}),
    "rules out an action by a mask": (
        ONE_STEP,
        {
            TABLE: "Q, mask = np.zeros((6, 3)), np.array([0, 0, -np.inf])",
            "Q[s].argmax()": "(Q[s] + mask).argmax()",
            BEST: "(Q[t] + mask).max()",
        },
    ),
    "breaks ties in its key": (
        ONE_STEP,
        {"int(Q[s].argmax())": "max((0, 1), key=lambda a: (Q[s, a], random.random()))"},
    ),
    "a weighted average of the next row": (
        ONE_STEP,
        {BEST: "np.average(Q[t], weights=epsilon / 2 + (1 - epsilon) * np.eye(2)[Q[t].argmax()])"},
    ),
    "steps are named tuples": (
        ONE_STEP,
        {
            "def move": "from collections import namedtuple\n"
            "Step = namedtuple('Step', 'state reward done')\ndef move",
            "return t, t - 3, t in (0, 5)": "return Step(t, t - 3, t in (0, 5))",
            STEP: "seen = step(s, a); t, r, done = seen.state, seen.reward, seen.done",
        },
    ),
    "steps are dicts": (
        ONE_STEP,
        {
            "return t, t - 3, t in (0, 5)": "return dict(state=t, reward=t - 3, done=t in (0, 5))",
            STEP: "seen = step(s, a); t, r, done = seen['state'], seen['reward'], seen['done']",
        },
    ),
    "a state and an action in one text": (ONE_STEP, JOINED),
    "sizes a space by a number that a call returned": (
        ONE_STEP,
        {TABLE: f"{TABLE}; import gymnasium; gymnasium.spaces.Discrete(step(3, 1)[0] + 1)"},
    ),
    "a softmax in the target, worked out by hand": (
        ONE_STEP,
        {
            "import random": "import random, math",
            STEP: f"{STEP}; e = [math.exp(Q[t, b]) for b in (0, 1)]",
            BEST: "sum(e[b] / sum(e) * Q[t, b] for b in (0, 1))",
        },
    ),
    "with no flag, it walks on from a state that counts as terminal": (
        ONE_STEP,
        {
            "return t, t - 3, t in (0, 5)": "return t % 6, t - 3",
            STEP: "t, r = step(s, a); done = random.random() < 0.05",
            "(not done)": "(t != 4)",
        },
    ),
    "a demonstration in a second world is cut short": (
        ONE_STEP,
        {
            "import random": "import random, gymnasium",
            TABLE: "Q = np.zeros((48, 2))\n"
            "env, demo = map(gymnasium.make, ['CliffWalking-v1'] * 2)",
            START: "demo.reset(); demo.step(0); demo.step(0); s, done = env.reset()[0], False",
            STEP: "t, r, *_ = env.step(a); done = random.random() < 0.1",
            " * (not done)": "",
        },
    ),
    "explores among the worse actions, and is greedy on a copy of the row": (
        ONE_STEP,
        {
            "return random.randrange(2) if random.random() < epsilon else int(Q[s].argmax())": (
                """row = {}
    for a in (0, 1): row[a] = Q[s, a]
    if random.random() > epsilon: return max(row, key=row.get)
    return random.choice([a for a in row if Q[s, a] < Q[s].max()] or [0, 1])"""
            )
        },
    ),
    "takes an array of one entry for a number": (
        ONE_STEP,
        {"random.randrange(2) if": "int(np.random.choice(2, size=1)) if"},
    ),
    "the update calls a function that does much work": (
        ONE_STEP,
        {
            TABLE: f"{TABLE}\ndef slowly(x):\n    for k in range(200): k += 1\n    return x",
            **INLINE,
            "(target -": "(slowly(target) -",
            "range(80)": "range(30)",
        },
    ),
    "state values in two tables, by region": (
        ONE_STEP,
        {
            TABLE: "V, W = np.zeros((6, 2)), np.zeros((6, 2))",
            "a = choose(s)": "a, here = random.randrange(2), W if s > 2 else V",
            BEST: "(W if t > 2 else V)[t, 0]",
            UPDATE: "here[s, 0] += alpha * (target - here[s, 0])",
        },
    ),
    "state values on a grid, with a look at each neighbour": (
        ONE_STEP,
        {
            TABLE: "V = np.zeros((6, 6)); around = [(0, 1), (1, 0), (0, 5), (5, 0)]",
            START: "s, done = (0, 0), False",
            "a = choose(s)": f"near = [((s[0] + x) % 6, (s[1] + y) % 6) for x, y in around]{NEXT}"
            "t = random.choice(near) if random.random() < 0.3 else max(near, key=lambda c: V[c])",
            STEP: "r, done = -1, t == (3, 3)",
            BEST: "V[t]",
            "Q[s, a]": "V[s]",
        },
    ),
    "a discount of 1 in its settings, beside a default that is not used": (
        ONE_STEP,
        {TABLE: f"{TABLE}\nclass Settings: gamma = 1.0", "+ gamma": "+ Settings.gamma"},
    ),
    "explores between the least and the greatest key of a row": (
        ONE_STEP,
        {
            TABLE: "Q = {s: {0: 0.0, 1: 0.0} for s in range(6)}",
            "randrange(2)": "randint(min(Q[s]), max(Q[s]))",
            "int(Q[s].argmax())": "max(Q[s], key=Q[s].get)",
            BEST: "max(Q[t].values())",
            "Q[s, a]": "Q[s][a]",
        },
    ),
    "its world also says who won": (
        ONE_STEP,
        {"t in (0, 5)\n": "t in (0, 5), t == 5\n", STEP: "t, r, done, won = step(s, a)"},
    ),
    "acts at random until a state looks good": (
        ONE_STEP,
        {
            "< epsilon else": "< epsilon or sum(Q[s]) <= 0 else",
            "(6, 2)": "(12, 2)",
            "t, t - 3, t in (0, 5)": "max(t, 0), 9 if t == 11 else -1, t == 11",
            "return s + (1 if (a == 1) == (random.random() < 0.7) else -1)": "return s + 2 * a - 1",
        },
    ),
    "logs a maximum while a fixed policy plays": (
        ONE_STEP,
        {
            "        s = t\n": """        s = t
for _ in range(10):
    s, done = START, False
    while not done: print(max(Q[s])); s, r, done = step(s, 0)
""",
            "(random.random() < 0.7)": "True",
        },
    ),
    "its one factor is called alpha": (
        ONE_STEP,
        {
            "gamma, epsilon = 2, 0.1, 0.9": "epsilon = 2, 0.9",
            "alpha * (t": "0.1 * (t",
            "gamma": "alpha",
        },
    ),
    "the discount grows between episodes": (ONE_STEP, {START: f"{START}; gamma = 0.8 + _ / 500"}),
    "a step clears the traces of its state": (short(SARSA), {MARK: "E[s] = 0; E[s, a] = 1"}),
    "returns with a discount that has no name": (
        short(EPISODES),
        {"gamma, epsilon = 2, 0.1, 0.9": "epsilon = 2, 0.1", "gamma": "0.9"},
    ),
    "n steps bootstrap at a time limit": (
        N_STEP,
        {
            **TIME_LIMIT,
            "            Q[states[tau], actions[tau]] +=": "            elif cut:\n"
            "                G += gamma ** (T - tau) * Q[s, choose(s)]\n"
            "            Q[states[tau], actions[tau]] +=",
        },
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_passes(tmp_path, name):
    report = checked(tmp_path, *RIGHT[name])
    assert report.verdict == "pass", str(report)


EVALUATED = (
    ONE_STEP
    + """
for _ in range(30):
    s, done = START, False
    while not done:
        s, r, done = step(s, int(np.argmax(Q[s])))
"""
)
WRONG = {
    "a second learner, after a study of many runs": (
        ONE_STEP.replace("for _ in", f"for run in range(12):\n  {TABLE}\n  for _ in")
        + ONE_STEP.removeprefix(WORLD).replace("Q[t].max()", "Q[t, a]"),
        {},
        "bootstraps-from-same-action",
    ),
    "starts from the state of a reset that another follows": (
        ONE_STEP,
        {
            **LAKE,
            "Lake-v1'": "Lake-v1', desc=['SSSS', 'FHFH', 'FFFH', 'HFFG']",
            "    while not done": "    env.reset()\n    while not done",
        },
        "episodes-leak",
    ),
    "lowers done only once": (
        ONE_STEP,
        {
            **LAKE,
            **NO_GOAL,
            "steps=9": "steps=30",
            "done, _, _": "_, done, _",
            " * (not done)": "",
            "s, done = env.reset()[0], False": "s = env.reset()[0]",
            "for _ in": "done = False\nfor _ in",
        },
        "episodes-leak",
    ),
    "n steps on bins end a step too soon": (
        BINNED_N_STEP,
        {"0.9**n * Q": "0.9 ** (n - 1) * Q"},
        "return-discount-wrong",
    ),
    "decays the chance of acting greedily, under another name": (
        ONE_STEP,
        {"< epsilon": "> trust", START: f"{START}; trust = 0.9 * 0.99**_"},
        "exploration-rate-wrong",
    ),
    "a hand that stands ends with a look at its own state": (
        ONE_STEP,
        {
            TABLE: "Q = np.zeros((30, 2))",
            START: "s, done = random.randrange(12), False",
            "range(80)": "range(300)",
            STEP: "t = s + a * random.randint(1, 9); r, done = (s / 8 // 1 - 0.5) * (1 - a), not a"
            f"{NEXT}if t > 20: r, done = -9, True",
            " * (not done)": "",
        },
        "bootstraps-past-terminal",
    ),
    "only late episodes end in a state that is learned": (
        ONE_STEP,
        LATE_ENDING,
        "bootstraps-past-terminal",
    ),
    "forgets a step that it takes after each reset": (
        ONE_STEP,
        {**LAKE, "    while not done": "    env.step(0)\n    while not done"},
        "state-not-advanced",
    ),
    "learns a step late, and never from the last": (
        ONE_STEP,
        {
            START: f"{START}; last = None",
            "target = r + gamma * Q[t].max() * (not done)": "if last:\n            x, u, p = last",
            UPDATE: "    Q[x, u] += alpha * (p + gamma * Q[s].max() - Q[x, u])"
            f"{NEXT}last = s, a, r",
        },
        "last-transition-dropped",
    ),
    "opens with the action that it chose in a terminal state": (
        ONE_STEP,
        {**ON_POLICY, START: START, TABLE: f"{TABLE}; a = 0", " * (not done)": ""},
        "episodes-leak",
    ),
    "evaluates with the row of the start": (
        EVALUATED,
        {"argmax(Q[s])": "argmax(Q[START])"},
        "greedy-choice-wrong",
    ),
    "adds one draw to all of a row": (
        ONE_STEP,
        {
            "random.randrange(2) if random.random() < epsilon else ": "",
            "Q[s].argmax()": "(Q[s] + 0.5 * np.random.randn()).argmax()",
        },
        "never-explores",
    ),
    "a slow step, and a fault that shows only as a long episode ends": (
        ONE_STEP,
        {
            **SLOW_STEP,
            TABLE: "Q = np.ones((30, 2))",
            "t, t - 3, t in (0, 5)": "t, -1, t == 29",
            "(1 if (a == 1) == (random.random() < 0.7) else -1)": "(random.random() < 0.2)",
            "range(80)": "range(6)",
            " * (not done)": "",
        },
        "bootstraps-past-terminal",
    ),
    "seldom explores, and draws among too few actions": (
        ONE_STEP,
        {
            "(6, 2)": "(6, 3)",
            "(a == 1)": "(a == 2)",
            "0.9, 0.3": "0.9, 0.1",
            "random.randrange(2)": "np.random.randint(0, 2)",
        },
        "action-never-explored",
    ),
    "epsilon is below 0 almost at once": (
        ONE_STEP,
        {START: f"{START}; epsilon = 0.1 * (1 - _) / 80"},
        "never-explores",
    ),
    "searches a row from 0, and draws where it finds nothing": (
        ONE_STEP,
        {
            "def choose(s):": """def search(s):
    top, best = 0, None
    for a in (0, 1):
        if Q[s, a] >= top: top, best = Q[s, a], a
    return random.randrange(2) if best is None else best

def choose(s):""",
            "int(Q[s].argmax())": "search(s)",
            "(6, 2)": "(12, 2)",
            "t, t - 3, t in (0, 5)": "max(t, 0), 9 if t == 11 else -1, t == 11",
            "return s + (1 if (a == 1) == (random.random() < 0.7) else -1)": "return s + 2 * a - 1",
        },
        "greedy-choice-wrong",
    ),
    "planning with the last real reward, in a world written inline": (
        ONE_STEP,
        {
            STEP: f"t = max(s + 2 * a - 1, 0){NEXT}r, done = float(t == 5), t == 5",
            TABLE: f"{TABLE}; model = {{}}; epsilon = 0.9",
            UPDATE: REPLAY.replace("(p + gamma", "(r + gamma"),
        },
        "planning-from-unseen-transition",
    ),
    "state values with the old one outside the bracket": (
        ONE_STEP,
        {
            TABLE: f"{TABLE}; V = np.zeros(6)",
            BEST: "V[t]",
            "a = choose(s)": "a = 0",
            UPDATE: "V[s] += alpha * target - V[s]",
        },
        "update-mismatch",
    ),
    "the same, in a world written inline with no discount": (
        ONE_STEP,
        {
            **INLINE,
            TABLE: f"{TABLE}; V = [0.5] * 6",
            "a = choose(s)": "a = 0",
            UPDATE: "V[s] = V[s] + alpha * (r + V[t]) - V[s]",
        },
        "update-mismatch",
    ),
    "takes action 0 for a sign that nothing is learned": (
        ONE_STEP,
        {
            "a = choose(s)": "a = int(Q[s].argmax()) or random.choice([0, 1, 1, 1])",
            "t - 3": "9 * (t == 0) + 5 * (t == 5)",
            TABLE: "Q = np.full((6, 2), 9.0)",
            "range(80)": "range(300)",
        },
        "greedy-choice-wrong",
    ),
    "moves away from the return": (
        short(EPISODES),
        {MEAN: "Q[s, a] -= alpha * (G - Q[s, a])"},
        "wrong-sign",
    ),
    "weights that pass for a discount": (
        ONE_STEP,
        {
            STEP: f"{STEP}; p = np.full(2, epsilon / 2); p[Q[t].argmax()] = 1 - epsilon",
            f"gamma * {BEST}": "p @ Q[t]",
        },
        "expectation-weights-wrong",
    ),
    "a second table is moved by the first one's error": (
        ONE_STEP,
        {
            TABLE: f"{TABLE}; B = Q.copy()",
            BEST: "B[t, Q[t].argmax()]",
            UPDATE: f"{UPDATE}; B[s, a] += alpha * (r + gamma * Q[t, B[t].argmax()] - Q[s, a])",
        },
        "double-q-tables-mixed",
    ),
    "learns from the total so far": (
        ONE_STEP,
        {START: f"{START}; total = 0", "target = r": "total += r; target = total"},
        "update-mismatch",
    ),
    "learns from a total that an array keeps": (
        ONE_STEP,
        {
            "import random": "import random, gymnasium",
            TABLE: "Q = np.zeros((48, 2)); env = gymnasium.make('CliffWalking-v1')",
            START: "s, done, total = env.reset()[0], False, np.zeros(2)",
            STEP: "t, r, *_ = env.step(a); done = random.random() < 0.1",
            " * (not done)": "",
            "target = r": "total[0] += r; target = total[0]",
        },
        "update-mismatch",
    ),
    "subtracts the old value inside the maximum": (
        ONE_STEP,
        {UPDATE: "Q[s, a] += alpha * (r + gamma * np.max(Q[t] - Q[s, a]))"},
        "misplaced-bracket",
    ),
    "a misplaced bracket, with a step size that equals the discount": (
        ONE_STEP,
        {
            "2, 0.1, 0.9": "2, 0.9, 0.9",
            UPDATE: "Q[s, a] += alpha * r + gamma * (Q[t].max() - Q[s, a])",
        },
        "misplaced-bracket",
    ),
    "keeps the next state's old value, while all values are 0": (
        ONE_STEP,
        {
            UPDATE: "Q[s, a] = Q[t, a] + alpha * (target - Q[t, a])",
            "t, t - 3, t": "t, 0.0, t",
        },
        "update-mismatch",
    ),
    "shrinks the discount at each step": (
        ONE_STEP,
        {
            START: f"{START}; factor = 1",
            "target = r + gamma": "factor *= gamma; target = r + factor",
        },
        "update-mismatch",
    ),
    "overwrites at the last step": (
        ONE_STEP,
        {UPDATE: f"if done: Q[s, a] = r{NEXT}else: {UPDATE}"},
        "step-size-ignored",
    ),
    "ignores the value of one state": (
        ONE_STEP,
        {"gamma * Q[t].max() * (not done)": "(0 if done or t == 4 else gamma * Q[t].max())"},
        "update-mismatch",
    ),
    "SARSA chooses by the state that it left": (
        ONE_STEP,
        {**ON_POLICY, "choose(t)": "choose(s)"},
        "greedy-choice-wrong",
    ),
    "SARSA updates the next action": (
        ONE_STEP,
        {**ON_POLICY, "Q[s, a]": "Q[s, b]"},
        "updates-wrong-cell",
    ),
    "inverts an epsilon that decays": (
        ONE_STEP,
        {START: f"{START}; epsilon = 0.9 * 0.97**_", "random() < epsilon": "random() > epsilon"},
        "epsilon-inverted",
    ),
    "averages with no weights for the best": (
        ONE_STEP,
        {BEST: "Q[t] @ (0.15 + 0.7 * np.eye(2)[Q[t].argmin()])"},
        "update-mismatch",
    ),
    "traces with no step size": (
        short(SARSA),
        {SWEEP: "Q += delta * E", MARK: "E[s, a] = 1"},
        "step-size-ignored",
    ),
    "traces with a step size above 1": (
        short(SARSA),
        {"2, 0.1, 0.9": "2, 1.2, 0.9", MARK: "E[s, a] = 1"},
        "step-size-out-of-range",
    ),
    "moves a pair once for each visit": (
        short(SARSA),
        {
            "E[:] = 0": "E[:] = 0; seen = []",
            SWEEP: f"seen.append((s, a)){NEXT}for c in seen: Q[c] += alpha * delta * E[c]",
        },
        "update-mismatch",
    ),
    "discounts its return twice": (
        short(EPISODES),
        {"gamma * G": "gamma * gamma * G"},
        "return-discount-wrong",
    ),
    "stops short of the first step": (
        short(EPISODES),
        {"reversed(range(len(episode)))": "range(len(episode) - 1, 0, -1)", FIRST: "True"},
        "update-mismatch",
    ),
    "n steps end at a time limit": (N_STEP, TIME_LIMIT, "truncation-treated-as-terminal"),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_code_fails(tmp_path, name):
    source, changes, fault = WRONG[name]
    report = checked(tmp_path, source, changes)
    assert (report.verdict, report.faults) == ("fail", [fault]), str(report)


#: Each may be meant, and is no plain rule. With it, the words of the reason.
DOUBTFUL = {
    "its one flag is also a time limit that grows": (
        ONE_STEP,
        {
            "    t = move(s, a)\n": "    global left\n    left -= 1\n    t = move(s, a)\n",
            "t in (0, 5)": "t in (0, 5) or not left",
            "def choose": "def reset(): return START\ndef choose",
            START: "s, done, left = reset(), False, 3 + _ // 20",
            " * (not done)": "",
        },
        "may be no time limit",
    ),
    "rounds each new value to a whole number": (
        ONE_STEP,
        {
            TABLE: "Q = np.zeros((6, 2), int)",
            "t - 3": "100 * (t == 5)",
            UPDATE: "Q[s, a] = int(np.round(Q[s, a] + alpha * (target - Q[s, a])))",
        },
        "changes the rule",
    ),
    "masks on a time limit, and has learned nothing yet": (
        ONE_STEP,
        {**LAKE, **NO_GOAL, STEP: "t, r, end, cut, _ = env.step(a); done = end or cut"},
        "right only as that was 0",
    ),
    "skips each last step, and only time limits end its episodes": (
        ONE_STEP,
        {
            **LAKE,
            **NO_GOAL,
            "done, _, _": "_, done, _",
            UPDATE: f"if not done: {UPDATE}",
        },
        "none terminated",
    ),
    "takes the best action's place in a shuffled row": (
        ONE_STEP,
        {"Q[s].argmax()": "np.random.permutation(Q[s]).argmax()"},
        "Where it was not to explore",
    ),
    "the first of two runs shows a last step with no update, and the second is short": (
        ONE_STEP,
        {
            **INLINE,
            "for _ in range(80):": f"for n in (80, 4):\n  {TABLE}\n  for _ in range(n):",
            "        target =": "        if done: break\n        target =",
        },
        "with no update",
    ),
    "no mask, and a bin that holds the goal and has an untried action": (
        ONE_STEP,
        {
            **BINS,
            "a = choose(s)": "a = 1 if s == 4 else choose(s)",
            "t, t - 3, t in (0, 5)": "max(t, 0), -1, t == 5",
            " * (not done)": "",
        },
        "whose values are being learned",
    ),
    "steps of varying duration": (
        ONE_STEP,
        {"r + gamma": "r + gamma ** random.randint(1, 3)"},
        "discount changes",
    ),
    "two players": (ONE_STEP, {"r + gamma": "r - gamma"}, "two players"),
    "a rare event counts as an end": (
        ONE_STEP,
        {"(not done)": "(not done and random.random() < 0.9)"},
        "as if they ended",
    ),
    "SARSA chooses from a row that it never updates": (
        ONE_STEP,
        {
            **ON_POLICY,
            TABLE: "Q = np.zeros((12, 4))",
            "randrange(2)": "randrange(4)",
            "int(Q[s].argmax())": "random.choice(np.flatnonzero(Q[s + 6] == Q[s + 6].max()))",
            "range(80)": "range(300)",
        },
        "a best action on only",
    ),
    "a world that keeps its own state, and targets that look elsewhere": (
        ONE_STEP,
        {
            STEP: "t, r, done = act(a); t = -t",
            TABLE: f"{TABLE}\ndef act(a):\n    t = move(s, a)\n    return -t, t - 3, t in (0, 5)",
            BEST: "Q[random.randrange(6)].max()",
        },
        "another state",
    ),
    "a step size that grows with the error": (
        ONE_STEP,
        {
            UPDATE: "k = min(0.5, 0.1 + abs(target - Q[s, a]) / 9); "
            "Q[s, a] = (1 - k) * Q[s, a] + k * target"
        },
        "changes the rule",
    ),
    "explores by numbers that were drawn beforehand": (
        ONE_STEP,
        {
            TABLE: f"{TABLE}; coins = iter([random.random() < 0.3 for _ in range(9999)])",
            "a = choose(s)": "a = int(Q[s].argmax()) ^ next(coins)",
        },
        "out of sight",
    ),
    "repeats each action in Gymnasium": (
        ONE_STEP,
        {
            "import random": "import random, gymnasium",
            TABLE: "Q = np.zeros((48, 2)); env = gymnasium.make('CliffWalking-v1')",
            START: "s, done = env.reset()[0], False",
            STEP: "r = env.step(a)[1]; t, p, *_ = env.step(a); r += p; done = random.random() < .1",
            " * (not done)": "",
        },
        "several steps",
    ),
    "repeats each action in its own world": (
        ONE_STEP,
        {
            STEP: f"t, r, done = step(s, a){NEXT}for _ in range(2):{NEXT}    if not done:"
            " t, more, done = step(t, a); r += more",
            "(6, 2)": "(20, 2)",
            "t in (0, 5)": "t in (0, 19)",
            "START, alpha, gamma, epsilon = 2": "START, alpha, gamma, epsilon = 9",
        },
        "several steps",
    ),
    "SARSA takes one reward for an end": (
        ONE_STEP,
        {**ON_POLICY, "(not done)": "(not done and r != 1)"},
        "as if they ended",
    ),
    "Gymnasium is given another action than the one credited": (
        ONE_STEP,
        {
            "import random": "import random, gymnasium",
            TABLE: "Q = np.zeros((16, 4)); env = gymnasium.make('FrozenLake-v1')",
            "randrange(2)": "randrange(4)",
            START: "s, done = env.reset()[0], False",
            STEP: "t, r, done, *_ = env.step(random.randrange(4))",
        },
        "another pair",
    ),
    "an action is available at times": (
        ONE_STEP,
        {BEST: "max(Q[t, b] for b in random.choice([(0,), (0, 1), (0, 1)]))"},
        "leaves out some actions",
    ),
    "a soft maximum": (ONE_STEP, {BEST: "np.log(np.exp(Q[t]).sum())"}, "look ahead"),
    "returns weighted by importance": (
        short(EPISODES),
        {MEAN: "Q[s, a] += alpha * 1.5 ** (k % 3) * (G - Q[s, a])"},
        "go up and down",
    ),
    "returns weighted beyond 1": (
        short(EPISODES),
        {MEAN: "Q[s, a] += 0.4 * 2 ** (k % 3) * (G - Q[s, a])"},
        "leave the range",
    ),
    "returns of some visits": (short(EPISODES), {FIRST: "random.random() < 0.7"}, "neither every"),
    "n steps end in an action drawn afresh": (
        short(N_STEP),
        {"actions[tau + n]]": "choose(states[tau + n])]"},
        "another action",
    ),
    "n steps end in a terminal state's prize": (
        short(N_STEP),
        {
            "2)), 3": "2)), 3\nQ[5] = 1",
            "            else:\n    ": "",
            "if tau + n < T:": "if True:",
            "gamma**n": "gamma ** (end - tau)",
            "[tau + n]": "[end]",
        },
        "terminal state's value",
    ),
    "too few returns": (EPISODES, {"range(150)": "range(2)"}, "the whole return of only"),
    "too few errors with traces": (SARSA, {"range(150)": "range(1)"}, "Only"),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_may_be_meant_is_neither_passed_nor_failed(tmp_path, name):
    source, changes, words = DOUBTFUL[name]
    report = checked(tmp_path, source, changes)
    assert (report.verdict, report.faults) == ("inconclusive", []), str(report)
    assert words in report.reason
