"""Small worlds that reach the engine's corners, and learners made wrong on purpose."""

import inspect
from pathlib import Path

import refq
from refq.learners import LEARNERS


def ragged():
    """Rows of different widths, repeated next states, a long outcome list and two starts."""
    spread = [(1 / 8, "abc"[k % 3], k - 4, k == 7) for k in range(8)]
    table = {
        "a": {"x": [(0.5, "a", -1, False), (0.5, "b", 2, False)], "z": [(1, "c", -3, False)]},
        "b": {"y": spread},
        "c": {
            "x": [(0.25, "end", 5, True), (0.75, "a", -2, False)],
            "y": [(1, "b", 1, True)],
            "z": [(1, "c", -1, False)],
        },
        "end": {},
    }
    return refq.MDP.from_table(table, {"a": 0.75, "c": 0.25}, max_episode_steps=6)


def fork(rewards):
    """One state, whose actions each pay a reward and end the episode."""
    actions = {a: [(1, 1, reward, True)] for a, reward in enumerate(rewards)}
    return refq.MDP.from_table({0: actions, 1: {}})


def trap():
    """An episode can end, but not once it has gone astray."""
    return refq.MDP.from_table(
        {0: {0: [(1, 1, 0, False)], 1: [(1, 0, 0, True)]}, 1: {0: [(1, 1, -1, False)]}}
    )


def mutant(algorithm, right, wrong):
    """A learner's own file with one slip in it, as a step function."""
    step = LEARNERS[algorithm].step
    source = Path(inspect.getfile(step)).read_text(encoding="utf-8")
    assert source.count(right) == 1
    exec(source.replace(right, wrong), names := {"__name__": "mutant"})
    return names[step.__name__]
