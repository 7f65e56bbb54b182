"""The exercises that students are set on the line, answered by running them."""

import math
from collections import deque
from typing import Any

import numpy as np

from refq.learners.examples.parts import Example, Table, greedy_path, side_by_side
from refq.learners.examples.printed import LINE
from refq.learners.learning import learn
from refq.model import load, worlds
from refq.model.mdp import MDP
from refq.oracle import solve


def discount() -> Example:
    """What changes on the line at gamma 0.5?"""
    line = worlds.line()

    def at(gamma: float) -> Table:
        learned = learn(line, gamma=gamma, epsilon=0.2, episodes=2000).q
        tables = {"learned": learned, "Q*": solve(line, gamma).q}
        return side_by_side(f"Gamma {gamma}", line, tables)

    return Example(
        f"{LINE} Q-learning runs for 2,000 episodes, with alpha 0.1 and epsilon 0.2.",
        [at(0.9), at(0.5)],
        "The goal counts for less from far away, but right stays better than left everywhere.",
    )


def sarsa() -> Example:
    """Where does SARSA settle, beside Q-learning?"""
    line = worlds.line()
    options: dict[str, Any] = {"gamma": 0.9, "epsilon": 0.2, "alpha": 1, "alpha_power": 0.7}

    def beside_limit(algorithm: str, epsilon: float, caption: str) -> Table:
        learned = learn(line, algorithm, steps=10**6, **options).q
        tables = {"learned": learned, "limit": solve(line, 0.9, epsilon=epsilon).q}
        return side_by_side(caption, line, tables, 5)

    return Example(
        f"{LINE} Both learners take a million steps at gamma 0.9 and epsilon 0.2, and a pair's "
        "n-th step size is n^-0.7.",
        [
            beside_limit("q-learning", 0, "Q-learning, whose limit is Q*"),
            beside_limit("sarsa", 0.2, "SARSA, whose limit is the epsilon-soft fixed point"),
        ],
        "SARSA learns what its own exploring policy is worth, so it settles below Q*. It also "
        "settles more slowly, because its targets depend on a random next action.",
    )


def two_goals() -> Example:
    """With a second goal worth +5 at 0, should state 1 go left?"""
    from refq.oracle.symbolic import over_discount

    line = worlds.two_goal_line()
    rows = []
    for gamma in (0.5, 0.8, 0.85, 0.9):
        run = learn(line, gamma=gamma, alpha=0.5, exploring_starts=True, episodes=500)
        values = [*run.q[1].tolist(), *solve(line, gamma).q[1].tolist()]
        rows.append([gamma, *values, line.actions[run.policy[1]]])
    header = ["gamma", "learned left", "learned right", "Q* left", "Q* right", "greedy"]
    turn = over_discount(line).breakpoints[-1]
    return Example(
        "The line has states 0 to 4. Arriving at 4 pays +10 and at 0 pays +5, and both end the "
        "episode. Every other step pays -1. Q-learning runs for 500 episodes "
        "with alpha 0.5, each begun with a random state and action.",
        [Table("State 1", header, rows)],
        f"Left is better only for gamma below {turn.exact} = {turn.value:.3f}. Above that, the "
        "larger goal is worth the two extra steps.",
    )


def _distances(mdp: MDP) -> dict[int, int]:
    """Steps from each state to the goal, by breadth-first search over the map alone."""
    index = {cell: s for s, cell in enumerate(mdp.states)}
    distances = dict.fromkeys(np.flatnonzero(~mdp.available.any(axis=1)).tolist(), 0)
    queue = deque(distances)
    while queue:
        state = queue.popleft()
        cell: Any = mdp.states[state]
        y, x = cell
        for beside in map(index.get, [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]):
            if beside is not None and beside not in distances:
                distances[beside] = distances[state] + 1
                queue.append(beside)
    return distances


def shortest_path() -> Example:
    """In a maze, do the learned values encode the shortest path?"""
    maze = load("maze")
    assert maze.layout
    run = learn(maze, gamma=1, alpha=0.5, exploring_starts=True, episodes=2000)
    rows = []
    for state, distance in sorted(_distances(maze).items()):
        if distance:
            path = greedy_path(maze, run.policy, state)
            steps = len(path) - 1 if path else "never"
            rows.append([maze.states[state], float(run.q[state].max()), steps, distance])
    return Example(
        "Each step pays -1 and gamma is 1. Q-learning runs for 2,000 episodes with alpha 0.5, each "
        "begun with a random state and action.",
        [
            Table("The maze", ["", *"0123"], [[y, *row] for y, row in enumerate(maze.layout.rows)]),
            Table("By cell", ["cell", "best value", "greedy steps", "breadth-first"], rows),
        ],
        "A state's best value is minus its distance from the goal, so greedy steps are a shortest "
        "path.",
    )


def step_size() -> Example:
    """What do alpha = 1 and alpha = 0.001 do?"""
    schedules = {"1": (1, 0), "0.1": (0.1, 0), "0.001": (0.001, 0), "n^-0.7": (1, 0.7)}
    lengths = (1000, 10_000, 100_000)
    options: dict[str, Any] = {"gamma": 0.9, "epsilon": 0.2, "seeds": range(20), "compiled": True}

    def errors(caption: str, line: MDP) -> Table:
        target = solve(line, 0.9).q

        def error(alpha: float, power: float, steps: int) -> float:
            q = learn(line, alpha=alpha, alpha_power=power, steps=steps, **options).q
            return float(np.median(np.nanmax(abs(q - target), axis=(1, 2))))

        rows = [[name, *(error(*rate, n) for n in lengths)] for name, rate in schedules.items()]
        return Table(caption, ["alpha", *(f"{n:,} steps" for n in lengths)], rows, 3)

    return Example(
        f"{LINE} Gamma is 0.9 and epsilon 0.2. Each figure is the largest error against Q*, as the "
        "median of 20 seeds.",
        [
            errors("Deterministic", worlds.line()),
            errors("Slippery: one move in five goes the other way", worlds.line(slip=0.2)),
        ],
        "Where one sample is the truth, alpha = 1 is best. Where outcomes vary, it keeps only the "
        "last of them and never settles. A tiny alpha is slow in both; a shrinking one suits both.",
    )


def table_sizes() -> Example:
    """Why do tables not scale?"""
    field = worlds.grid(["S" + "." * 9, *["." * 10] * 8, "." * 9 + "G"])
    rows: list[list[Any]] = []
    for name, mdp in ("the line", worlds.line()), ("a 10x10 grid", field):
        q = learn(mdp, gamma=0.9, steps=0).q
        rows.append([name, *q.shape, q.size])
    for name, digits, actions in ("chess", 47, 35), ("Go", 170, 361):
        entries = math.floor(math.log10(10**digits * actions))
        rows.append([name, f"10^{digits}", actions, f"10^{entries}"])
    rows.append(["a language model", "unbounded", "its vocabulary", "unbounded"])
    return Example(
        "A table has an entry for each state and action. The games' counts are the usual rough "
        "estimates.",
        [Table("Table sizes", ["world", "states", "actions", "entries"], rows)],
        "Every entry must be stored and visited many times, and says nothing about its neighbours. "
        "Of the games, only Go's table exceeds the 10^80 atoms often quoted for the universe.",
    )
