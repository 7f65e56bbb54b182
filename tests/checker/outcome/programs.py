"""Programs with a right update, each with the cause of its poor outcome, or with none.

They are model-written and model-labelled. A program is a world, a learner and its settings.
"""

GRID = """
class World:
    n_actions = 4
    rows = {rows!r}
    def reset(self):
        {reset}
        return {observation}
    def step(self, action):
        if random.random() < {slip}:
            action = random.randrange(4)
        dr, dc = [(-1, 0), (0, 1), (1, 0), (0, -1)][action]
        r, c = self.r + dr, self.c + dc
        is_inside = 0 <= r < len(self.rows) and 0 <= c < len(self.rows[0])
        bumped = not is_inside or self.rows[r][c] == "#"
        if not bumped:
            self.r, self.c = r, c
        cell = self.rows[self.r][self.c]
        self.clock += 1
        {effect}
        return {observation}, {reward}, {done}
    r = c = clock = 0
    key = taken = False
env = World()
"""
ROOMS = ("S..#...", ".#.#.#.", ".#...#G")
OPEN = ("S....", ".....", ".....", "....G")
HOLES = ("S...", ".H.H", "...H", "H..G")
COIN = ("S.C..", ".....", "....G")
DOOR = ("K..S..G",)
LONG = ("S" + "." * 18 + "G",)


def grid(rows=ROOMS, **changes):
    parts = {
        "reset": "self.r, self.c, self.clock, self.key = 0, self.rows[0].index('S'), 0, False",
        "observation": "(self.r, self.c)",
        "slip": 0,
        "effect": "pass",
        "reward": "{'G': 10, 'H': -10}.get(cell, -1)",
        "done": "cell in 'GH'",
    }
    return GRID.format(rows=rows, **parts | changes)


def gym(name, arguments=""):
    return f"import gymnasium\nenv = gymnasium.make({name!r}{arguments})\n"


CHAIN = """
class Chain:
    n_actions = 2
    def reset(self):
        self.at = 0
        return 0
    def step(self, action):
        self.at = self.at + 1 if action else 0
        return self.at, float(self.at == {length}), self.at == {goal}, {{}}
env = Chain()
"""
STOCK = """
class Shop:
    n_actions = 4
    def reset(self):
        self.stock = 0
        return 0
    def step(self, order):
        held = min(self.stock + order, 5)
        sold = min(held, random.randrange(4))
        self.stock = held - sold
        return self.stock, 3 * sold - order - 0.2 * self.stock, False
env = Shop()
"""
BALANCE = """
class Balance:
    n_actions = 2
    def reset(self):
        self.tilt = 0
        return 0
    def step(self, push):
        self.tilt += (1 if push else -1) + random.choice([-1, 0, 0, 1])
        return self.tilt, 1.0 if abs(self.tilt) < 4 else 0.0, abs(self.tilt) >= 4
env = Balance()
"""
DOORS = """
class Doors:
    n_actions = 5
    def reset(self):
        self.room = 0
        return 0
    def step(self, door):
        pay = random.gauss(0.5 * (door == self.room % 4 + 1), 1)
        self.room += 1
        return self.room, pay, self.room == 6
env = Doors()
"""

LEARNER = """
import random
from collections import defaultdict
import numpy as np
{world}
n = getattr(env, "n_actions", None) or env.action_space.n
Q = {table}
alpha, gamma, epsilon = {alpha}, {gamma}, {epsilon}

def choose(s):
    if random.random() < epsilon:
        return random.randrange(n)
    {greedy}

for episode in range({episodes}):
    {begin}
    s = {state}
    a = choose(s)
    for t in range({limit}):
        {step}
        {shape}
        s2 = {state}
        {update}
        s = s2
        if done or cut:
            break
    {decay}
"""
FIRST = "return int(np.argmax(Q[s]))"
RANDOM = "best = max(Q[s])\n    return random.choice([a for a in range(n) if Q[s][a] == best])"
UPDATES = {
    "q": "Q[s][a] += alpha * (r + (0 if done else gamma * max(Q[s2])) - Q[s][a])\n"
    "        a = choose(s2)",
    "sarsa": "a2 = choose(s2)\n"
    "        Q[s][a] += alpha * (r + (0 if done else gamma * Q[s2][a2]) - Q[s][a])\n"
    "        a = a2",
}


def program(world, rule="q", **changes):
    is_gym = "gymnasium" in world
    parts = {
        "table": "defaultdict(lambda: [0.0] * n)",
        "alpha": 0.5,
        "gamma": 0.95,
        "epsilon": 0.2,
        "episodes": 300,
        "limit": 1000 if is_gym else 100,
        "greedy": RANDOM,
        "state": "seen",
        "begin": "seen, _ = env.reset()" if is_gym else "seen, cut = env.reset(), False",
        "step": f"seen, r, done{', cut, _' if is_gym else ', _' * ('{}' in world)} = env.step(a)",
        "shape": "pass",
        "decay": "pass",
    }
    return LEARNER.format(world=world, update=UPDATES[rule], **parts | changes)


FUNCTION = """
import random
def move(state, action):
    x = min(max(state + (1 if action == "right" else -1), 0), 9)
    return x, {reward}, x == 9
ACTIONS = ["left", "right"]
Q = {{(s, a): 0.0 for s in range(10) for a in ACTIONS}}
epsilon = 0.3
for episode in range({episodes}):
    state = 0
    for t in range(60):
        if random.random() < epsilon:
            action = random.choice(ACTIONS)
        else:
            action = max(ACTIONS, key=lambda a: Q[state, a])
        after, reward, done = move(state, action)
        best = 0 if done else max(Q[after, a] for a in ACTIONS)
        Q[state, action] += 0.5 * (reward + {gamma} * best - Q[state, action])
        state = after
        if done:
            break
"""


def function(reward="-1", gamma=0.9, episodes=200):
    return FUNCTION.format(reward=reward, gamma=gamma, episodes=episodes)


LAKE, CLIFF = gym("FrozenLake-v1"), gym("CliffWalking-v1")
FIRM_LAKE = gym("FrozenLake-v1", ", is_slippery=False")
SPARSE = "float(cell == 'G')"
ARRAY = {"table": "np.zeros((21, 4))", "state": "seen[0] * 7 + seen[1]"}
NEVER, LOOP, MARKOV = "episodes-never-end", "looping-beats-finishing", "state-not-markov"
DISCOUNT, DIED, FEW = "discount-too-short", "exploration-died", "too-few-episodes"
LARGE, SMALL = "step-size-too-large", "step-size-too-small"

MISTAKES = {
    "goal-letter-wrong": (NEVER, program(grid(done="cell == 'g'"))),
    "goal-walled-in": (NEVER, program(grid(("S..#.", "...#G")))),
    "done-left-false": (NEVER, program(grid(OPEN, done="False"))),
    "done-left-false-slippery": (NEVER, program(grid(OPEN, slip=0.2, reward="-1", done="False"))),
    "episodes-cut-short": (NEVER, program(grid(LONG), limit=12)),
    "gym-limit-too-short": (NEVER, program(gym("CliffWalking-v1", ", max_episode_steps=8"))),
    "step-pays": (LOOP, program(grid(OPEN, reward="5 if cell == 'G' else 1"))),
    "rewards-negated": (LOOP, program(grid(reward="-10 if cell == 'G' else 1"), **ARRAY)),
    "coin-pays-again": (LOOP, program(grid(COIN, reward="{'G': 10, 'C': 5}.get(cell, -1)"))),
    "bumps-are-free": (LOOP, program(grid(reward="0 if bumped else 2 if cell == 'G' else -1"))),
    "goal-costs": (LOOP, program(grid(OPEN, reward="-float(cell == 'G')"))),
    "cliff-negated": (LOOP, program(CLIFF, shape="r = -r", limit=100, episodes=100)),
    "function-step-pays": (LOOP, function(reward="1")),
    "lake-alive-bonus": (LOOP, program(FIRM_LAKE, shape="r = r + 0.1", epsilon=0.7)),
    "reward-never-paid": ("no-reward", program(grid(OPEN, reward="float(cell == 'g')"))),
    "gamma-zero": (DISCOUNT, program(grid(), gamma=0.0)),
    "gamma-zero-lake": (DISCOUNT, program(FIRM_LAKE, gamma=0.0)),
    "gamma-low-corridor": (DISCOUNT, program(grid(LONG), gamma=0.1)),
    "gamma-low-cliff": (DISCOUNT, program(CLIFF, gamma=0.01, limit=200, episodes=200)),
    "function-gamma-zero": (DISCOUNT, function(gamma=0.0)),
    "epsilon-zero": (DIED, program(grid(OPEN, reward=SPARSE), epsilon=0.0, greedy=FIRST)),
    "epsilon-halved": (
        DIED,
        program(FIRM_LAKE, epsilon=1.0, decay="epsilon *= 0.5", greedy=FIRST, episodes=1000),
    ),
    "epsilon-decays-each-step": (
        DIED,
        program(grid(reward=SPARSE), epsilon=1.0, shape="epsilon *= 0.9", greedy=FIRST),
    ),
    "epsilon-dies-on-chain": (
        DIED,
        program(
            CHAIN.format(length=7, goal=7),
            epsilon=1.0,
            decay="epsilon /= 10",
            greedy=FIRST,
            limit=20,
        ),
    ),
    "lake-step-one": (LARGE, program(LAKE, alpha=1.0, epsilon=0.5, episodes=3000)),
    "slippery-step-large": (
        LARGE,
        program(grid(HOLES, slip=0.5, reward=SPARSE), alpha=0.95, epsilon=0.5, episodes=2000),
    ),
    "noisy-pay-step-large": (LARGE, program(DOORS, alpha=0.9, epsilon=0.5, episodes=1000)),
    "shop-step-large": (LARGE, program(STOCK, alpha=1.0, epsilon=0.5, episodes=300)),
    "step-tiny": (SMALL, program(grid(), alpha=0.001)),
    "step-decays-away": (SMALL, program(CLIFF, decay="alpha *= 0.5", limit=200, episodes=200)),
    "five-episodes": (FEW, program(grid(), alpha=0.2, episodes=5)),
    "cliff-ten-episodes": (FEW, program(CLIFF, alpha=0.2, episodes=10)),
    "lake-few-episodes": (FEW, program(LAKE, alpha=0.1, epsilon=0.5, episodes=60)),
    "taxi-few-episodes": (FEW, program(gym("Taxi-v4"), episodes=100)),
    "sarsa-few-episodes": (FEW, program(grid(LONG), "sarsa", alpha=0.1, episodes=8)),
    "reset-keeps-place": (MARKOV, program(grid(reset="self.clock = 0"))),
    "reset-only-says-start": (
        MARKOV,
        program(grid(OPEN, reset="return (0, 0)")),
    ),
    "reset-keeps-clock": (
        MARKOV,
        program(grid(reset="self.r = self.c = 0", done="cell == 'G' or self.clock >= 60")),
    ),
    "prize-not-restored": (
        MARKOV,
        program(
            grid(
                OPEN,
                effect="won = cell == 'G' and not self.taken; self.taken |= won",
                reward="float(won)",
            )
        ),
    ),
    "key-not-in-state": (
        MARKOV,
        program(
            grid(
                DOOR,
                effect="self.key |= cell == 'K'",
                reward="10 if cell == 'G' and self.key else -1",
                done="cell == 'G' and self.key",
            )
        ),
    ),
    "only-the-row-observed": (MARKOV, program(grid(observation="self.r"))),
    "index-uses-height": (MARKOV, program(grid(), **ARRAY | {"state": "seen[0] * 3 + seen[1]"})),
}

CLASSES = """
import enum, random
import numpy as np
class Move(enum.Enum):
    UP, DOWN, LEFT, RIGHT = (0, 1), (0, -1), (-1, 0), (1, 0)
class Field:
    def __init__(self, size):
        self.size, self.goal = size, {goal}
    def reset(self):
        self.at = [0, 0]
        return np.array(self.at)
    def step(self, move):
        self.at = [min(max(x + d, 0), self.size - 1) for x, d in zip(self.at, move.value)]
        done = self.at == self.goal
        return {reward}, np.array(self.at), done
class Agent:
    def __init__(self, size):
        self.q = np.random.uniform(0, {spread}, (size, size, 4))
        self.lr, self.discount, self.eps = {alpha}, {gamma}, {epsilon}
    def act(self, s):
        if np.random.rand() < self.eps:
            return np.random.randint(4)
        return self.q[s[0], s[1]].argmax()
    def learn(self, s, a, r, s2, done):
        target = r if done else r + self.discount * self.q[s2[0], s2[1]].max()
        self.q[s[0], s[1], a] = (1 - self.lr) * self.q[s[0], s[1], a] + self.lr * target
field, agent = Field(5), Agent(5)
for episode in range({episodes}):
    s, done, steps = field.reset(), False, 0
    while not done and steps < {limit}:
        a = agent.act(s)
        r, s2, done = field.step(list(Move)[a])
        agent.learn(s, a, r, s2, done)
        s, steps = s2, steps + 1
    {decay}
"""


def classes(**changes):
    parts = {"goal": "[4, 3]", "reward": "20 if done else -1", "spread": 0.01, "alpha": 0.3}
    parts |= {"gamma": 0.9, "epsilon": 0.2, "episodes": 400, "limit": 80, "decay": "pass"}
    return CLASSES.format(**parts | changes)


MISTAKES |= {
    "field-goal-is-a-tuple": (NEVER, classes(goal="(4, 3)")),
    "field-goal-outside": (NEVER, classes(goal="[5, 5]")),
    "field-five-steps": (NEVER, classes(limit=5)),
    "chain-goal-skipped": (NEVER, program(grid(LONG, done="self.c == 20", reward="-0.1"))),
    "slippery-done-left-false": (NEVER, program(grid(OPEN, slip=0.1, done="False"))),
    "field-step-pays": (LOOP, classes(reward="5 if done else 1")),
    "field-distance-pays": (LOOP, classes(reward="10 if done else sum(self.at)")),
    "slippery-step-pays": (LOOP, program(grid(slip=0.1, reward="3 if cell == 'G' else 1"))),
    "lake-rewards-negated": (LOOP, program(gym("CliffWalking-v1"), shape="r = abs(r)", limit=50)),
    "field-gamma-zero": (DISCOUNT, classes(gamma=0)),
    "slippery-lake-gamma-zero": (DISCOUNT, program(LAKE, gamma=0.0, alpha=0.1, episodes=2000)),
    "slippery-gamma-tiny": (DISCOUNT, program(grid(slip=0.1), gamma=0.05, alpha=0.1)),
    "taxi-gamma-tiny": (DISCOUNT, program(gym("Taxi-v4"), gamma=0.01, episodes=300)),
    "sparse-undiscounted": (
        "discount-missing",
        program(grid(OPEN, reward=SPARSE), gamma=1.0, alpha=1.0, epsilon=0.8),
    ),
    "field-epsilon-dies": (
        DIED,
        classes(reward="float(done)", spread=0, epsilon=1.0, decay="agent.eps *= 0.01", limit=20),
    ),
    "lake-epsilon-tiny": (DIED, program(FIRM_LAKE, epsilon=0.001, greedy=FIRST, episodes=800)),
    "epsilon-less-a-half": (
        DIED,
        program(
            grid(HOLES, reward=SPARSE),
            epsilon=1.0,
            greedy=FIRST,
            decay="epsilon = max(epsilon - 0.5, 0.01)",
            episodes=600,
        ),
    ),
    "sarsa-lake-step-large": (LARGE, program(LAKE, "sarsa", alpha=0.9, episodes=4000)),
    "blackjack-step-large": (LARGE, program(gym("Blackjack-v1"), alpha=0.9, episodes=20_000)),
    "field-step-tiny": (SMALL, classes(alpha=0.0001)),
    "field-ten-episodes": (FEW, classes(episodes=10)),
    "slippery-few-episodes": (FEW, program(grid(slip=0.1), alpha=0.1, episodes=10)),
    "slippery-reset-keeps-place": (MARKOV, program(grid(OPEN, slip=0.2, reset="pass"))),
    "key-kept-by-table-only": (
        MARKOV,
        program(
            grid(
                DOOR,
                observation="(self.c, self.key)",
                effect="self.key |= cell == 'K'",
                reward="10 if cell == 'G' and self.key else -1",
                done="cell == 'G' and self.key",
            ),
            state="seen[0]",
        ),
    ),
}

HEALTHY = {
    "field": classes(),
    "field-decaying": classes(epsilon=1.0, decay="agent.eps *= 0.97"),
    "rooms-scaled": program(grid(), shape="r = r / 10"),
    "rooms-sarsa": program(grid(), "sarsa", alpha=0.2, epsilon=0.1, episodes=500),
    "lake-short-sighted": program(LAKE, alpha=0.05, gamma=0.9, epsilon=0.5, episodes=8000),
    "slippery-cliff": program(gym("CliffWalkingSlippery-v1"), alpha=0.05, episodes=300),
    "rooms": program(grid()),
    "rooms-array": program(grid(), greedy=FIRST, **ARRAY),
    "rooms-text-states": program(grid(), state="str(seen)"),
    "rooms-undiscounted": program(grid(), gamma=1.0),
    "rooms-low-discount": program(grid(reward=SPARSE), gamma=0.5),
    "rooms-greedy": program(grid(), epsilon=0.0, greedy=FIRST),
    "rooms-own-clock": program(grid(OPEN, done="cell == 'G' or self.clock >= 40")),
    "rooms-random-start": program(grid(OPEN, reset="self.r, self.c = random.randrange(3), 0")),
    "slippery": program(grid(HOLES, slip=0.2), alpha=0.1, episodes=1500),
    "coin-once": program(
        grid(
            COIN,
            effect="coin = cell == 'C' and not self.key; self.key |= coin",
            reward="10 if cell == 'G' else 0.5 if coin else -1",
        )
    ),
    "key-in-state": program(
        grid(
            DOOR,
            observation="(self.c, self.key)",
            effect="self.key |= cell == 'K'",
            reward="10 if cell == 'G' and self.key else -1",
            done="cell == 'G' and self.key",
        )
    ),
    "chain": program(CHAIN.format(length=5, goal=5), epsilon=0.5),
    "function": function(),
    "shop": program(STOCK, alpha=0.05, gamma=0.9, epsilon=0.3, episodes=500),
    "balance": program(BALANCE, alpha=0.1, episodes=200),
    "noisy-pay": program(DOORS, alpha=0.02, epsilon=0.5, episodes=3000),
    "lake": program(
        LAKE, alpha=0.1, gamma=0.99, epsilon=1.0, decay="epsilon *= 0.9995", episodes=6000
    ),
    "firm-lake": program(FIRM_LAKE, episodes=500),
    "firm-lake-hole-costs": program(FIRM_LAKE, shape="r = -1 if done and not r else r"),
    "cliff": program(CLIFF, gamma=1.0, epsilon=0.1, episodes=400),
    "cliff-sarsa": program(CLIFF, "sarsa", alpha=0.1, gamma=1.0, epsilon=0.1, episodes=1000),
    "taxi": program(gym("Taxi-v4"), alpha=0.9, episodes=4000),
    "blackjack": program(gym("Blackjack-v1"), alpha=0.05, gamma=1.0, episodes=20_000),
}
