"""Scripts that solve a model of their own, and the changes that make variants of them."""

EVALUATION = """
import numpy as np
GAMMA, THETA = 1.0, 1e-4
TERMINALS = [(0, 0), (3, 3)]
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]

def move(i, j, a):
    return min(max(i + a[0], 0), 3), min(max(j + a[1], 0), 3)

V = np.zeros((4, 4))
while True:
    new = V.copy()
    delta = 0
    for i in range(4):
        for j in range(4):
            if (i, j) in TERMINALS:
                continue
            total = 0
            for a in MOVES:
                ni, nj = move(i, j, a)
                total += 0.25 * (-1 + GAMMA * V[ni, nj])
            delta = max(delta, abs(total - V[i, j]))
            new[i, j] = total
    V = new
    if delta < THETA:
        break
print(np.round(V, 1))
"""

ARROWS = """
arrows = {}
for i in range(4):
    for j in range(4):
        if (i, j) not in TERMINALS:
            arrows[i, j] = "^v<>"[np.argmax([V[move(i, j, a)] for a in MOVES])]
"""

GAMBLER = """
def backups(V, s, p, gamma):
    return [
        p * ((s + a == 20) + gamma * V[s + a]) + (1 - p) * gamma * V[s - a]
        for a in range(1, min(s, 20 - s) + 1)
    ]

def play(p=0.4, gamma=1.0, theta=1e-9):
    V = [0] * 21
    delta = 1
    while delta > theta:
        delta = 0
        for s in range(1, 20):
            old = V[s]
            V[s] = max(backups(V, s, p, gamma))
            delta = max(delta, abs(old - V[s]))
    policy = [0] * 21
    for s in range(1, 20):
        q = [round(value, 6) for value in backups(V, s, p, gamma)]
        policy[s] = q.index(max(q)) + 1
    return V, policy

play()
"""

CORRIDOR = """
class Corridor:
    def __init__(self):
        self.gamma = 0.9
        self.V = {s: 0.0 for s in range(7)}
        self.policy = {}

    def outcomes(self, s, a):
        ahead = min(s + 1, 6) if a == "right" else max(s - 1, 0)
        return [(0.8, ahead, 5 if ahead == 6 else -1), (0.2, s, -1)]

    def q(self, s, a):
        total = 0
        for p, after, reward in self.outcomes(s, a):
            total += p * (reward + self.gamma * self.V[after])
        return total

    def plan(self):
        for sweep in range(1000):
            delta = 0
            for s in range(6):
                best = float("-inf")
                for a in ("right", "left"):
                    q = self.q(s, a)
                    if q > best:
                        best = q
                delta = max(delta, abs(best - self.V[s]))
                self.V[s] = best
            if delta < 1e-6:
                return sweep

    def extract(self):
        self.policy = {s: max(("right", "left"), key=lambda a: self.q(s, a)) for s in range(6)}

world = Corridor()
world.plan()
world.extract()
"""

RENTAL = """
import math
import numpy as np
CARS, GAMMA = 4, 0.9
MOVES = range(-2, 3)

def poisson(n, rate):
    return math.exp(-rate) * rate**n / math.factorial(n)

def worth(i, j, a, V):
    total = -2.0 * abs(a)
    for x in range(4):
        for y in range(6):
            rented = min(i - a, x), min(j + a, y)
            after = min(i - a - rented[0] + 2, CARS), min(j + a - rented[1], CARS)
            total += poisson(x, 0.5) * poisson(y, 2) * (10 * sum(rented) + GAMMA * V[after])
    return total

def evaluate(V, policy):
    while True:
        old = V.copy()
        for i in range(CARS + 1):
            for j in range(CARS + 1):
                V[i, j] = worth(i, j, policy[i, j], V)
        if np.abs(V - old).max() < 1e-3:
            return V

def improve(V, policy):
    stable = True
    for i in range(CARS + 1):
        for j in range(CARS + 1):
            q = np.full(5, -np.inf)
            for k, a in enumerate(MOVES):
                if -j <= a <= i:
                    q[k] = worth(i, j, a, V)
            best = MOVES[np.argmax(q)]
            stable = stable and best == policy[i, j]
            policy[i, j] = best
    return stable

V, policy = np.zeros((CARS + 1, CARS + 1)), np.zeros((CARS + 1, CARS + 1), int)
while True:
    V = evaluate(V, policy)
    stable = improve(V, policy)
    if stable:
        break
"""

MATRICES = """
import numpy as np
gamma = 0.9
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1.0, 0, 0]] * 3])
R = np.array([[0, 0, 4.0], [0, 1, 2]])
V = np.zeros(3)
while True:
    Q = R + gamma * P @ V
    V, old = Q.max(axis=0), V
    if np.max(np.abs(V - old)) < 1e-8:
        break
policy = Q.argmax(axis=0)
"""

ACTION_VALUES = """
gamma, theta = 0.9, 1e-6
Q = [[0.0, 0.0] for _ in range(5)]
while True:
    changed = False
    for s in range(4):
        for a in range(2):
            after = s + 1 if a else max(s - 1, 0)
            target = (after == 4) + gamma * (0.7 * max(Q[after]) + 0.3 * max(Q[s]))
            if abs(target - Q[s][a]) > theta:
                changed = True
            Q[s][a] = target
    if not changed:
        break
"""

MAZE = """
import numpy as np
gamma = 0.9

def move(s, a):
    row, column = divmod(s, 3)
    row, column = row + (-1, 0, 1, 0)[a], column + (0, 1, 0, -1)[a]
    after = 3 * row + column if 0 <= row < 3 and 0 <= column < 3 else s
    return after, -6 if after in (4, 5) else -1

def lookahead(s, V):
    return [reward + gamma * V[after] for after, reward in (move(s, a) for a in range(4))]

def evaluate(policy):
    V = np.zeros(9)
    while True:
        delta = 0
        for s in range(8):
            value = lookahead(s, V)[policy[s]]
            delta, V[s] = max(delta, abs(value - V[s])), value
        if delta < 1e-6:
            return V

policy, old = [0] * 8, None
while policy != old:
    V = evaluate(policy)
    old, policy = policy, [np.argmax(lookahead(s, V)) for s in range(8)]
"""

RING = """
import numpy as np
gamma = 0.8
V = np.zeros(7)
while True:
    ahead = sum(p * (-2 + gamma * np.roll(V, step)) for p, step in [(0.5, 1), (0.5, -1)])
    ahead[3] = 0
    V, change = ahead, np.abs(ahead - V).max()
    if change < 1e-7:
        break
"""

CAKE = """
import numpy as np
gamma = 0.9
V = np.zeros(9)

def meals(left):
    slices = np.arange(1, left + 1)
    return np.sqrt(slices) + gamma * V[left - slices]

delta = 1
while delta > 1e-8:
    old = V.copy()
    for left in range(1, 9):
        V[left] = np.max(meals(left))
    delta = np.abs(V - old).max()
policy = {left: 1 + np.argmax(meals(left)) for left in range(1, 9)}
"""

SQUARES = """
import numpy as np
SQUARES = [[0, 1], [1, 0], [1, 1]]

def evaluate(gamma):
    V = np.zeros((2, 2))
    while True:
        old = V.copy()
        for square in SQUARES:
            up, left = np.multiply(square, [0, 1]), np.multiply(square, [1, 0])
            V[tuple(square)] = -1 + gamma * (old[tuple(up)] + old[tuple(left)]) / 2
        if np.abs(V - old).max() < 1e-6:
            return V

evaluate(0.9)
evaluate(0.5)
"""

DISCOUNTED = ("GAMMA, THETA = 1.0", "GAMMA, THETA = 0.9")
IN_PLACE = ("new = V.copy()", "new = V")
SWEEPS = ("    if delta < THETA:\n        break\n", "")
IMPROVE_FIRST = (
    "while True:\n    V = evaluate(V, policy)\n    stable = improve(V, policy)\n",
    "V = evaluate(V, policy)\nwhile True:\n    stable = improve(V, policy)\n",
    "    if stable:\n        break\n",
    "    if stable:\n        break\n    V = evaluate(V, policy)\n",
)
AS_A_FUNCTION = (
    RENTAL[RENTAL.rindex("while True") :],
    "def solve():\n    while not improve(evaluate(V, policy), policy):\n        print('again')\n",
    "CARS, GAMMA = 4",
    "CARS, GAMMA = 2",
)
COSTS = ("5 if ahead == 6 else -1), (0.2, s, -1)", "1), (0.2, s, 1)", '"-inf"', '"inf"')
COSTS += ("q > best", "q < best", "{s: max(", "{s: min(")
LINEAR = (
    MAZE[MAZE.index("    V = np.zeros(9)") : MAZE.index("\npolicy, old")],
    """    P, R = np.zeros((9, 9)), np.zeros(9)
    for s in range(8):
        after, R[s] = move(s, policy[s])
        P[s, after] = 1
    return np.linalg.solve(np.eye(9) - gamma * P, R)
""",
)
BY_NEXT_VALUE = ("np.argmax(lookahead(s, V))", "np.argmax([V[move(s, a)[0]] for a in range(4)])")
CACHED = (
    "def poisson(n, rate):\n    return",
    "cache = {}\ndef poisson(n, rate):\n    if (n, rate) not in cache:\n"
    "        cache[n, rate] = chance(n, rate)\n    return cache[n, rate]\n"
    "def chance(n, rate):\n    return",
)
MEAN = ("max(backups(V, s, p, gamma))", "sum(backups(V, s, p, gamma)) / min(s, 20 - s)")
POSITIONS = ("max(q)) + 1", "max(q))")
BUILDS_ITS_MODEL = """
chances, left = [0.0] * 4, [3, 2, 1, 0]
while left:
    chances[left.pop()] += 0.25
"""
SAMPLES = """
totals = np.zeros(4)
for _ in range(20):
    totals[np.random.randint(4)] += np.random.rand()
"""

#: A script, and pairs of a text in it and its replacement.
RIGHT = {
    "in place": (EVALUATION, *IN_PLACE, *DISCOUNTED),
    "a deep copy, and arrows": (
        *("import copy" + EVALUATION + ARROWS, "V = new", "V = copy.deepcopy(new)"),
    ),
    "float32": (EVALUATION, "(4, 4))", "(4, 4), np.float32)"),
    "summed in the table": (
        EVALUATION,
        *("V.copy()", "np.zeros((4, 4))", "total +=", "new[i, j] +="),
        *("abs(total", "abs(new[i, j]", "            new[i, j] = total\n", ""),
    ),
    "many sweeps": (EVALUATION, "while True", "for k in range(400)", *SWEEPS),
    "allclose": (EVALUATION, "V = new", "V, old = new, V", "delta < THETA", "np.allclose(V, old)"),
    "a random start": (
        EVALUATION,
        *("V = np.zeros((4, 4))", "V = np.random.rand(4, 4)\nV[0, 0] = V[3, 3] = 0"),
    ),
    "a loop builds the model": (BUILDS_ITS_MODEL + EVALUATION, "0.25 * (", "chances[0] * ("),
    "values that only rise": (GAMBLER, "abs(old - V[s])", "V[s] - old"),
    "several coins": (GAMBLER, "\nplay()", "\nfor p in (0.25, 0.55):\n    play(p)"),
    "a flag for the end": (CORRIDOR, "self.V[after])", "self.V[after] * (after != 6))"),
    "costs": (CORRIDOR, *COSTS, "reward", "cost", "def plan(self):", "def plan(self, cost=1):"),
    "rental, with a cache": (RENTAL, *CACHED),
    "an action from a list of all": (MAZE,),
    "a linear solve": (MAZE, *LINEAR),
    "rewards of states": (MAZE, *BY_NEXT_VALUE, "if after in (4, 5)", "if s in (4, 5)"),
    "improves first": (RENTAL, *IMPROVE_FIRST),
    "several runs": (RENTAL + "for run in range(2):\n    V *= 0\n    solve()\n", *AS_A_FUNCTION),
    "matrices": (MATRICES,),
    "action values": (ACTION_VALUES,),
    "a sum of arrays, and an end that is reset": (RING,),
    "arrays of expected rewards": (RING, "p * (-2 + ", "np.full(7, -1.0) + p * ("),
    "actions in an arange": (CAKE,),
    "states that are lists": (SQUARES,),
}

#: The fault, and then as above.
WRONG = {
    "no abs": ("solver-stops-early", EVALUATION, "abs(total - V[i, j])", "total - V[i, j]"),
    "the last change": ("solver-stops-early", GAMBLER, "max(delta, abs(old - V[s]))", "0.0"),
    "no copy": ("solver-stops-early", RENTAL, "old = V.copy()", "old = V"),
    "delta is never reset": ("solver-does-not-stop", ACTION_VALUES, "    changed = False\n", ""),
    "no probabilities": ("solver-values-wrong", CORRIDOR, "p * (reward", "(reward"),
    "no discount": ("missing-discount", CORRIDOR, "self.gamma * ", ""),
    "half a discount": (
        *("solver-values-wrong", GAMBLER, "(1 - p) * gamma", "(1 - p)", "gamma=1.0", "gamma=0.9"),
    ),
    "a discounted reward": (
        *("solver-values-wrong", EVALUATION, *DISCOUNTED),
        *("(-1 + GAMMA * V[ni, nj])", "GAMMA * (-1 + V[ni, nj])"),
    ),
    "the last outcome": ("solver-values-wrong", CORRIDOR, "total += p", "total = p"),
    "the last action": (
        *("solver-values-wrong", CORRIDOR, "if q > best:\n                        best = q"),
        *("delta, self.V[s] = max(delta, abs(q - self.V[s])), q", "range(1000)", "range(50)"),
        *("                delta = max(delta, abs(best - self.V[s]))\n", ""),
        *("                self.V[s] = best\n", ""),
    ),
    "a maximum from 0": (
        *("solver-values-wrong", CORRIDOR, 'float("-inf")', "0", "5 if ahead == 6 else ", ""),
    ),
    "a terminal state is paid": (
        *("solver-values-wrong", EVALUATION, *DISCOUNTED, "if (i, j) in TERMINALS", "if False"),
        *("= move(i, j, a)", "= (i, j) if (i, j) in TERMINALS else move(i, j, a)"),
    ),
    "integers": ("integer-table", EVALUATION, "(4, 4))", "(4, 4), int)", "THETA:", "1:"),
    "a worst action": ("solver-policy-not-optimal", CORRIDOR, "{s: max(", "{s: min("),
    "a stake of 0": (
        *("solver-policy-not-optimal", GAMBLER, "range(1, min", "range(0, min"),
        *("max(q)) + 1", "max(q))"),
    ),
    "one improvement": ("solver-policy-not-optimal", RENTAL, "stable and best", "best"),
    "improves without rewards": ("solver-policy-not-optimal", MAZE, *BY_NEXT_VALUE),
    "improves from 0": (
        *("solver-policy-not-optimal", MAZE, *LINEAR, "np.argmax(lookahead(s, V))"),
        "np.argmax(np.maximum(lookahead(s, V), -3))",
    ),
    "a position for a stake": ("solver-policy-not-optimal", GAMBLER, *POSITIONS),
    "a mean for a maximum": ("solver-values-wrong", GAMBLER, "play", "value_iteration", *MEAN),
    "paid twice": ("solver-values-wrong", GAMBLER, "21\n    delta", "20 + [1]\n    delta"),
    "a win that is paid whatever the coin": (
        *("solver-values-wrong", GAMBLER),
        "p * ((s + a == 20) + gamma * V[s + a]) + (1 - p) * gamma * V[s - a]",
        "sum(int(t == 20) + c * gamma * V[t] for c, t in [(p, s + a), (1 - p, s - a)])",
    ),
    "one chance for both sides": ("solver-values-wrong", GAMBLER, "(1 - p) *", "p *"),
    "walls are skipped": (
        *("solver-values-wrong", EVALUATION, "                total +="),
        "                if (ni, nj) != (i, j): total +=",
    ),
    "terminal states are swept": ("solver-values-wrong", EVALUATION, "if (i, j) in", "if 0 in"),
    "summed in place": (
        *("solver-values-wrong", EVALUATION, *IN_PLACE, "total = 0", "old, V[i, j] = V[i, j], 0"),
        *("total +=", "V[i, j] +=", "abs(total", "abs(old", "new[i, j] = total", "pass"),
    ),
    "rewards without their chance": (
        *("solver-values-wrong", EVALUATION, "0.25 * (-1 + GAMMA *", "-1 + 0.25 * ("),
    ),
    "a sum of arrays with no discount": ("missing-discount", RING, "gamma * ", ""),
    "a sum of arrays with whole rewards": (
        *("solver-values-wrong", RING, "p * (-2 + ", "-2 + p * ("),
    ),
    "a worst action of an arange": ("solver-policy-not-optimal", CAKE, "argmax", "argmin"),
    "the best is never reset": (
        *("solver-values-wrong", CORRIDOR, '                best = float("-inf")\n', ""),
        *("delta = 0\n", "delta, best = 0, -99\n", "in range(6):\n", "in range(5, -1, -1):\n"),
    ),
}

#: A part of the reason, and then as above.
UNDECIDED = {
    "few sweeps": ("number of sweeps", EVALUATION, "while True", "for k in range(10)", *SWEEPS),
    "a cap": ("number of sweeps", CORRIDOR, "range(1000)", "range(3)"),
    "a loose threshold": ("so loose", EVALUATION, "1e-4", "0.5"),
    "a horizon": (
        *("finite horizons", ACTION_VALUES, "while True", "t = 4\nwhile True"),
        *("for s in range(4)", "t = max(t - 1, 0)\n    for s in [t]"),
    ),
    "a random terminal": (
        "never backed up",
        EVALUATION,
        "np.zeros((4, 4))",
        "np.random.rand(4, 4)",
    ),
    "minimises": ("minimises", CORRIDOR, *COSTS),
    "may give up": (
        *("starts at 0", CORRIDOR, 'float("-inf")', "0", "5 if", "2 if", "world.extract()", ""),
    ),
    "positions": ("position", GAMBLER, *POSITIONS, "\nplay()", "\nprint(f'{play()[1][5] + 1}')"),
    "positions in an arange": ("position", CAKE, "1 + np.argmax", "np.argmax"),
    "past the action in an arange": ("cannot tell", CAKE, "1 + np.argmax", "2 + np.argmax"),
    "another array is reset": (
        *("goes into no backup", CAKE, "V.copy()\n"),
        "V.copy()\n    spare = gamma * V\n    spare[:] = 0\n",
    ),
    "policies at random": (
        *("no policy", MAZE, "np.argmax(lookahead(s, V))", "np.random.randint(4) if s < 7 else 1"),
        *("while policy != old", "for _ in range(5)", "evaluate", "policy_evaluation"),
    ),
    "samples": (
        *("updates no table", EVALUATION, "while True", "for k in range(10)", *SWEEPS),
        *("-1 + G", "np.random.rand() + G"),
    ),
    "a study of the discount": (
        *("would move", RENTAL, "while True:\n    V =", "while GAMMA < 0.95:\n    V ="),
        *("    if stable:\n        break", "    GAMMA += 0.04"),
    ),
    "rounded probabilities": ("add up to", EVALUATION, *DISCOUNTED, "0.25", "0.252"),
    "a distribution": (
        "no reward",
        MATRICES,
        "R + gamma * P @ V",
        "V @ P[:1]",
        "zeros",
        "ones",
        "Q.max(axis=0)",
        "Q[0]",
    ),
    "a learner beside it": ("random numbers", EVALUATION + SAMPLES),
    "an average, and the best action": ("say so in a name", GAMBLER, *MEAN),
}
