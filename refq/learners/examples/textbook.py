"""Two experiments from chapter 6 of Sutton and Barto's Reinforcement Learning (second edition)."""

from collections import Counter
from typing import Any

import numpy as np

from refq.learners.examples.parts import Example, Table, greedy_path, with_interval
from refq.learners.learning import learn
from refq.model import worlds
from refq.model.mdp import MDP
from refq.oracle import solve


def _route(caption: str, mdp: MDP, path: tuple[int, ...]) -> Table:
    assert mdp.layout
    letters = np.array([list(row) for row in mdp.layout.rows])
    letters.flat[mdp.layout.cells[list(path[1:-1])]] = "*"
    return Table(f"{caption}: {len(path) - 1} steps", [""], [[" ".join(row)] for row in letters])


def cliff() -> Example:
    """The cliff: Q-learning takes the edge, and SARSA earns more while learning."""
    world = worlds.cliff()
    start = int(world.start.argmax())
    edge = tuple(greedy_path(world, solve(world, 1).policy, start) or ())
    rows, routes = [], []
    for name in "Q-learning", "SARSA":
        run = learn(world, name, gamma=1, episodes=1000, checkpoints=2, seeds=range(100))
        assert run.curves
        paths = [tuple(path) for pi in run.policy if (path := greedy_path(world, pi, start))]
        rows.append([name, *with_interval(run.curves.returns[:, -1]), paths.count(edge)])
        commonest = Counter(paths).most_common(1)[0][0]
        routes.append(_route(f"{name}'s most common greedy path", world, commonest))
    header = ["learner", "mean return", "+-", "seeds on the edge"]
    return Example(
        "Each step pays -1, and the cliff (C) pays -100 and leads back to the start. Gamma is 1, "
        "alpha 0.1 and epsilon 0.1, with 100 seeds of 1,000 episodes.",
        [*routes, Table("The last 500 episodes; +- is the mean's 95% interval", header, rows, 1)],
        "Q-learning learns the optimal path and falls off it when it explores. SARSA's values "
        "include those falls, so it keeps its distance.",
    )


def maximization_bias() -> Example:
    """Maximization bias: Q-learning goes left too often, and Double Q does not."""
    world, episodes = worlds.maximization_bias(), 300
    left = world.actions.index("left")
    rows: list[list[Any]] = [[f"{first + 1}-{first + 50}"] for first in range(0, episodes, 50)]
    for algorithm in "q-learning", "double-q":
        run = learn(world, algorithm, gamma=1, episodes=episodes, seeds=range(1000), history=True)
        went_left = np.array(
            [steps["action"][steps["state"] == 0] == left for steps in run.history]
        )
        for row, stretch in zip(rows, np.hsplit(went_left, len(rows)), strict=True):
            row += with_interval(100 * stretch.mean(axis=1))
    header = ["episodes", "Q-learning", "+-", "Double Q", "+-"]
    return Example(
        "From A, right ends with 0. Left leads to ten bets, each with mean -0.1 and variance 1. "
        "Gamma is 1, alpha 0.1 and epsilon 0.1, with 1,000 seeds.",
        [Table("Percent of episodes that go left; +- is the 95% interval", header, rows, 1)],
        "Exploration alone would go left in 5% of episodes. The largest of ten noisy estimates is "
        "usually positive, which misleads Q-learning. Double Q picks with one table and evaluates "
        "with the other.",
    )
