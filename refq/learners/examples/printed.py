"""Runs on the five-state line, some with a C program's random numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from refq.learners.examples.parts import Example, Table, side_by_side, with_interval
from refq.learners.learning import learn
from refq.learners.sources import MicrosoftRand
from refq.model import load, worlds
from refq.model.mdp import MDP
from refq.oracle import expected_return, solve

LINE = (
    "The line has states 0 to 4 and starts at 0. Arriving at 4 pays +10 and ends the episode, "
    "every other step pays -1, and an episode is cut after 20 steps."
)
C_PROGRAM: dict[str, Any] = {"source": MicrosoftRand, "seed": 42}
Q_LEARNING: dict[str, Any] = {"algorithm": "q-learning", "gamma": 0.9, "ties": "first"}
# The program has one logit a state and a step size of 0.01. Two logits move apart twice as fast.
REINFORCE: dict[str, Any] = {
    "algorithm": "reinforce",
    "gamma": 0.99,
    "alpha": 0.005,
    "discount_gradient": False,
    "in_place": True,
}
_RIVALS = {"Q-learning": Q_LEARNING, "REINFORCE": REINFORCE}
_LENGTHS, _WINDOW = (100, 200, 500, 1000), 100
_RIVALRY = (
    f"{LINE} Q-learning has alpha 0.1, gamma 0.9 and epsilon 0.1. REINFORCE has gamma 0.99, "
    "no baseline and no gamma^t, and updates its logits in place."
)


def empty_table() -> Example:
    """The table before learning, beside its target."""
    line = worlds.line()
    tables = {"empty": learn(line, gamma=0.9, steps=0).q, "Q*": solve(line, 0.9).q}
    return Example(
        LINE,
        [side_by_side("At gamma 0.9", line, tables, 3)],
        "No action is taken from the goal, so it has no row. Giving it a value shifts the target "
        "by one state.",
    )


@dataclass
class _Always:
    """A source under which a learner that always explores always takes one action."""

    action: int

    def random(self) -> float:
        return 0.0

    def integers(self, n: int) -> int:
        return self.action


def _going_right(caption: str, mdp: MDP, right: int) -> Table:
    run = learn(mdp, gamma=0.9, epsilon=1, steps=3, source=lambda _: _Always(right), history=True)
    rows = [
        [f"S{s.state}", f"S{s.next_state}", s.reward, s.old, s.target, s.target - s.old, s.q]
        for s in run.history
    ]
    return Table(caption, ["from", "to", "reward", "old", "target", "TD error", "new"], rows, 3)


def three_updates() -> Example:
    """Three updates by hand, also through Gymnasium's FrozenLake."""
    import gymnasium

    lake = load(gymnasium.make("FrozenLake-v1", desc=["SFG"], is_slippery=False))
    return Example(
        "Three states, S0, S1 and the goal S2, which pays +1. The table starts at zero, alpha is "
        "0.1 and gamma 0.9. The agent moves right from S0, from S1, and from S0 again.",
        [
            _going_right("Q(state, right)", worlds.three_states(), 1),
            _going_right('FrozenLake with desc=["SFG"], where right is action 2', lake, 2),
        ],
        "The target is the reward plus gamma times the best next value, and the value moves alpha "
        "of the way there. The goal's reward travels back one state in each episode.",
    )


def printed_run() -> Example:
    """One run of Q-learning on the line, after 100 and 500 episodes."""
    line = worlds.line()
    target = solve(line, 0.9).q

    def after(episodes: int) -> Table:
        q = learn(line, epsilon=0.2, episodes=episodes, **Q_LEARNING, **C_PROGRAM).q
        return side_by_side(f"After {episodes} episodes", line, {"learned": q, "Q*": target})

    return Example(
        f"{LINE} Alpha is 0.1, gamma 0.9 and epsilon 0.2, and ties go left. The random numbers "
        "are those of rand() in the Microsoft C runtime, from seed 42.",
        [after(100), after(500)],
        "The left values lag because only exploration tries them, but they head for Q* too.",
    )


def _late_returns(**options: Any) -> dict[str, Any]:
    """For each rival, the mean return of the last 100 episodes at each length of run."""
    plan: dict[str, Any] = {"episodes": _LENGTHS[-1], "checkpoints": _LENGTHS[-1] // _WINDOW}
    returns = {}
    for name, rival in _RIVALS.items():
        # A run is the beginning of any longer one, so one run stands for all four.
        curves = learn(worlds.line(), **plan, **rival, **options).curves
        assert curves
        returns[name] = curves.returns[..., np.isin(curves.at, _LENGTHS)]
    return returns


def comparison() -> Example:
    """Q-learning beside REINFORCE on the line, for one seed."""
    rows = [[name, *late.tolist()] for name, late in _late_returns(**C_PROGRAM).items()]
    header = ["episodes", *map(str, _LENGTHS)]
    return Example(
        f"{_RIVALRY} The random numbers are the C runtime's, from seed 42.",
        [Table("Mean return of the last 100 episodes", header, rows, 1)],
        "One seed is an anecdote. The example many-seeds makes the same comparison with 1,000.",
    )


def many_seeds() -> Example:
    """The same comparison over 1,000 seeds, with intervals."""
    rows = [
        [name, length, *with_interval(late), *np.quantile(late, [0.025, 0.975]).tolist(), alone]
        for (name, returns), printed in zip(
            _late_returns(seeds=range(1000)).items(),
            _late_returns(**C_PROGRAM).values(),
            strict=True,
        )
        for length, late, alone in zip(_LENGTHS, returns.T, printed.tolist(), strict=True)
    ]
    header = ["learner", "episodes", "mean", "+-", "2.5% of seeds", "97.5%", "seed 42"]
    line = worlds.line()
    policy = solve(line, 0.9).policy
    best, exploring = (expected_return(line, policy, epsilon=rate) for rate in (0, 0.1))
    return Example(
        _RIVALRY,
        [
            Table(
                "Mean return of the last 100 episodes; +- is the mean's 95% interval",
                header,
                rows,
                3,
            )
        ],
        f"Q-learning never stops exploring, which holds it to {exploring:.3f} even with the "
        "optimal policy. REINFORCE starts slowly, but its randomness fades, so it can approach "
        f"{best:.0f}.",
    )
