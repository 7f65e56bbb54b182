"""Figures 6.2, 7.2 and 8.2 of Sutton and Barto's Reinforcement Learning (second edition)."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from refq.learners.examples.parts import Example, Table, greedy_path
from refq.learners.learning import learn
from refq.model import worlds
from refq.model.mdp import MDP
from refq.oracle import evaluate, solve

_RUNS: dict[str, Any] = {"gamma": 1, "seeds": range(100), "compiled": True}


def _rms_error(walk: MDP) -> Callable[[Any], float]:
    """A walk has one action, so a table of action values is one of state values too."""
    truth = solve(walk, 1).v
    return lambda table: float(np.sqrt(np.mean((table.ravel() - truth)[1:-1] ** 2)))


def _learning_curve(walk: MDP, algorithm: str, episodes: int, **options: Any) -> Any:
    """The mean error after each episode."""
    watch: Any = {"episodes": episodes, "checkpoints": episodes, "measure": _rms_error(walk)}
    curves: Any = learn(walk, algorithm, **watch, **_RUNS, **options).curves
    return curves.measured.mean(axis=0)


def batch_td(history: Any, states: int, initial: float) -> Any:
    """Where TD settles if it is given these steps again and again, at gamma 1.

    That is the value in the model which they suggest. A state that none leaves keeps its value.
    """
    seen = Counter(history[["state", "next_state", "reward", "terminated"]].tolist())
    visits = np.bincount(history.state, minlength=states)
    outcomes: list[list[Any]] = [[] for _ in range(states)]
    for (state, *outcome), count in seen.items():
        outcomes[state].append((count / visits[state], *outcome))
    model = MDP.from_table({s: {0: row} if row else {} for s, row in enumerate(outcomes)})
    return np.where(visits > 0, evaluate(model, [0] * states, 1).v, initial)


def random_walk() -> Example:
    """The random walk: TD learns state values sooner than Monte Carlo (figure 6.2)."""
    walk, marks = worlds.random_walk(), [1, 2, 5, 10, 15, 25, 50, 75, 100]
    every_visit: dict[str, Any] = {"first_visit": False, "initial": 0.5}
    online = {
        f"TD {alpha}": _learning_curve(walk, "td", 100, alpha=alpha, initial=0.5)
        for alpha in (0.05, 0.1, 0.15)
    } | {
        f"MC {alpha}": _learning_curve(walk, "monte-carlo", 100, alpha=alpha, **every_visit)
        for alpha in (0.01, 0.02, 0.04)
    }
    rows = [[k, *(float(curve[k - 1]) for curve in online.values())] for k in marks]

    error, means = _rms_error(walk), {"alpha": 1, "alpha_power": 1, **every_visit}
    histories = learn(walk, "td", episodes=100, history=True, **_RUNS).history
    monte_carlo = _learning_curve(walk, "monte-carlo", 100, **means)

    def batch(k: int) -> list[Any]:
        td = [error(batch_td(steps[steps.episode < k], walk.n_states, 0.5)) for steps in histories]
        return [k, float(np.mean(td)), float(monte_carlo[k - 1])]

    label, header = "RMS error", ["episodes", "TD", "MC"]
    return Example(
        "A walk over five states starts in the middle, and pays +1 if it leaves on the right. "
        "Gamma is 1 and values start at 0.5. Each figure is the root mean square error over the "
        "states, as the mean of 100 seeds. Monte Carlo (MC) counts every visit.",
        [
            Table("Online, by step size", ["episodes", *online], rows, 3, label),
            Table("In batches, to convergence", header, list(map(batch, marks)), 3, label),
        ],
        "Batch Monte Carlo gives the mean of the returns seen. Batch TD gives the values of the "
        "model that the steps suggest, which uses the Markov property and so comes closer.",
    )


def n_step() -> Example:
    """n-step TD on a longer walk: a middling n is best (figure 7.2)."""
    walk, lengths = worlds.random_walk(19, left_reward=-1), (1, 2, 4, 8, 16, 32, 64, 512)

    def error(alpha: float, n: int) -> float:
        return float(_learning_curve(walk, "n-step-sarsa", 10, alpha=alpha, n=n).mean())

    alphas = (0.0, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)
    rows = [[alpha, *(error(alpha, n) for n in lengths)] for alpha in alphas]
    header = ["alpha", *(f"n = {n}" for n in lengths)]
    return Example(
        "A walk over 19 states pays -1 on the left and +1 on the right. It has one action, so "
        "n-step SARSA is n-step TD. Gamma is 1 and values start at 0. Each figure is the root mean "
        "square error over the states, as the mean of the first 10 episodes and of 100 seeds.",
        [Table("By step size and n", header, rows, 3, "RMS error")],
        "One step spreads a reward slowly, and many steps make the target noisy. The larger n is, "
        "the smaller the step size must be.",
    )


def dyna() -> Example:
    """The Dyna maze: planning finds the way in fewer episodes (figure 8.2)."""
    maze, plans = worlds.dyna_maze(), (0, 5, 50)
    options: dict[str, Any] = {"episodes": 50, "seeds": range(30), "history": True}
    lengths = []
    for k in plans:
        run = learn(maze, "dyna-q", gamma=0.95, planning_steps=k, compiled=True, **options)
        lengths.append(np.mean([np.bincount(steps.episode) for steps in run.history], axis=0))
    marks = (2, 3, 4, 5, 7, 10, 15, 20, 25, 30, 40, 50)
    rows = [[k, *(float(mean[k - 1]) for mean in lengths)] for k in marks]
    header = ["episode", *(f"{k} planning steps" for k in plans)]
    shortest = greedy_path(maze, solve(maze, 0.95).policy, int(maze.start.argmax())) or []
    return Example(
        "Only the goal pays, +1. Gamma is 0.95, alpha 0.1 and epsilon 0.1, with 30 seeds. The "
        "first episode is a random walk for all three, and is left out.",
        [Table("Mean steps in each episode", header, rows, 1, "steps")],
        f"The shortest path has {len(shortest) - 1} steps, and exploring adds a few. Without "
        "planning, the goal's value travels back one state in each episode.",
    )
