"""Find the returns that carry a program's table from the start of each episode to its end.

Values do not show what a target was made of, so each known make-up is tried, right or wrong. The
judge then rules on the one that reproduces every episode, as if it had been read.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from refq.checker.history import History, Pair, Reading, Return, Trajectory, Transition
from refq.checker.judge.visits import visits_due
from refq.checker.logs.steps import FLOAT32_ERROR
from refq.checker.programs.matching import Episode, episodes_of, pair_of
from refq.checker.programs.playing import Play
from refq.learners.rules import td_update

_MAX_N = 10
_ALL = 10**9


class MakeUp(NamedTuple):
    """One way to learn from returns. The defaults are the textbook's."""

    #: None for Monte Carlo.
    n: int | None
    #: None for the mean of a pair's returns.
    alpha: float | None
    visits: str = "every"
    backwards: bool = False
    #: The power of gamma on reward k of the m from step t, and on the next value after them.
    reward_power: Callable[[int, int, int], float] = lambda t, k, m: k
    next_power: Callable[[int], float] = lambda m: m
    #: Does a return end in a next value where the episode terminates, and at a time limit?
    looks_past_end: bool = False
    looks_past_limit: bool = True
    #: How many of an episode's last steps get no update, likewise.
    lost_at_end: int = 0
    lost_at_limit: int = 0


def history_of_returns(play: Play) -> History | None:
    """None if no known make-up reproduces the tables."""
    episodes, precision = episodes_of(play), play.precision
    tolerances = []
    for steps, before, after in episodes:
        sizes = np.abs([before, after]).ravel()
        size = sizes.max() + sum(abs(step.reward or 0.0) for step in steps)
        # An update never enlarges an earlier error, so errors at most add up.
        tolerances.append(2 * precision.rounding(sizes).max() + FLOAT32_ERROR * size * len(steps))
    for make_up in _make_ups(play) if play.shape[0] == 1 else ():
        if returns := _fit(make_up, episodes, tolerances, play.settings["gamma"]):
            history = play.history([])
            history.returns, history.n, history.sees_states = returns, make_up.n, True
            return history
    return None


def _make_ups(play: Play) -> Iterator[MakeUp]:
    """The right ones, and then each with one mistake."""
    right = []
    for alpha, looks in itertools.product((play.settings["alpha"], None), (True, False)):
        for visits, backwards in (("first", True), ("every", True), ("every", False)):
            plain = MakeUp(None, alpha, visits, backwards, looks_past_limit=looks)
            right += [plain, *[plain._replace(lost_at_limit=_ALL)] * looks]
        for n in range(2, _MAX_N + 1):
            plain = MakeUp(n, alpha, looks_past_limit=looks)
            right += [plain._replace(lost_at_limit=lost) for lost in (0, n - 1, n)]
    yield from right
    yield from (each._replace(**mistake) for each in right for mistake in _mistakes(each))


def _mistakes(right: MakeUp) -> Iterator[dict[str, Any]]:
    yield {"reward_power": lambda t, k, m: 0, "next_power": lambda m: 0}
    yield {"reward_power": lambda t, k, m: min(k, 1), "next_power": lambda m: 1}
    yield {"reward_power": lambda t, k, m: 0}
    yield {"reward_power": lambda t, k, m: k + 1}
    yield {"reward_power": lambda t, k, m: k - 1}
    yield {"reward_power": lambda t, k, m: t + k}
    yield {"reward_power": lambda t, k, m: m - 1 - k}
    yield {"looks_past_end": True}
    yield {"lost_at_end": 1, "lost_at_limit": 1}
    if right.alpha:
        yield {"alpha": -right.alpha}
    if (n := right.n) is None:
        yield {"visits": "last"}
        return
    yield from ({"next_power": lambda m, by=by: m + by} for by in (-1, 1))
    yield from ({"next_power": lambda m, power=power: power} for power in (0, 1, n, np.inf))
    yield {"lost_at_end": right.lost_at_limit}


def _fit(
    make_up: MakeUp, episodes: Sequence[Episode], tolerances: Sequence[float], gamma: float
) -> list[Return] | None:
    returns: list[Return] = []
    counts = Counter[Pair]()
    for (steps, before, after), tolerance in zip(episodes, tolerances, strict=True):
        # The action that follows an episode's last step is never sent, so it may be any.
        for last_action in range(before.shape[1]):
            table, seen = before.tolist(), counts.copy()
            made = list(_learn(make_up, steps, table, seen, gamma, last_action))
            if np.abs(after - table).max() <= tolerance:
                break
        else:
            return None
        returns, counts = returns + made, seen
    return returns


def _learn(
    make_up: MakeUp,
    steps: Sequence[Transition],
    table: list[list[float]],
    counts: Counter[Pair],
    gamma: float,
    last_action: int,
) -> Iterator[Return]:
    """Update the table and the counts in place."""
    last, episode = steps[-1], Trajectory(steps)
    lost = make_up.lost_at_end if last.terminated else make_up.lost_at_limit
    looks_past = make_up.looks_past_end if last.terminated else make_up.looks_past_limit
    due = (t for t in visits_due(episode, make_up.visits) if t < len(steps) - lost)
    for t in sorted(due, reverse=make_up.backwards):
        span = steps[t : t + (make_up.n or _ALL)]
        end, (state, action) = t + len(span), pair_of(steps[t])
        weights = {s: gamma ** make_up.reward_power(t, k, len(span)) for k, s in enumerate(span)}
        rewards = sum(weight * (step.reward or 0.0) for step, weight in weights.items())
        ahead: Any = pair_of(steps[end]) if end < len(steps) else (last.next_state, last_action)
        weight = gamma ** make_up.next_power(len(span)) * (end < len(steps) or looks_past)
        value = table[ahead[0]][ahead[1]] * bool(weight)
        counts[state, action] += 1
        alpha, old = make_up.alpha or 1 / counts[state, action], table[state][action]
        table[state][action] = new = td_update(old, rewards + weight * value, alpha)
        next_pair = ahead if last.action is not None else (ahead[0], None)
        yield Return(
            *(episode, end, (state, steps[t].action), old, new, alpha, rewards),
            *(next_pair if weight else None, value, weight, partial(_as_plain, weights)),
            place=None,
            reading=Reading("", (), 1 - alpha, how="cell"),
        )


def _as_plain(weights: dict[Transition, float]) -> tuple[dict[Transition, float], bool]:
    return weights, True
