"""Hypothesis strategies for models, discounts and policies.

Every number in a model is a small fraction, so the exact oracle answers quickly and a shrunk
example can be checked by hand. Everything shrinks towards fewer states, no slip and zero rewards.
Every model has an episode limit, so a `while not done` loop over `to_env()` always ends.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import cycle, islice, pairwise
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model import worlds
from refq.model.mdp import MDP
from refq.model.rationals import Number, to_fraction
from refq.model.tables import PlainTable

__all__ = ["Planted", "discounts", "grids", "lines", "mdps", "planted_worlds", "policies"]


@cache
def _fractions(low: Fraction, high: Fraction, denominators: tuple[int, ...]) -> list[Fraction]:
    """All such fractions, simplest first: sampling from a list is Hypothesis's quickest draw."""
    found = {Fraction(n, d) for d in denominators for n in range(int(low * d), int(high * d) + 1)}
    within = (x for x in found if low <= x <= high)
    return sorted(within, key=lambda x: (x.denominator, abs(x), x < 0))


# Rewards of 0 and 1 come up often, because they make ties and free cycles.
_REWARDS = st.sampled_from([0, 1, -1] * 12 + _fractions(Fraction(-10), Fraction(10), (2, 3)))
_EPISODE_LIMIT = 100
_RARELY = st.sampled_from([False, False, False, True])
_SLIPS = st.sampled_from(_fractions(Fraction(1, 20), Fraction(2, 3), (3, 20)))


def discounts(
    *, min_value: Number = 0, max_value: Number = 0.99, exact: bool = False
) -> SearchStrategy[Any]:
    """Discounts: thirds, twentieths and both limits. Pass `max_value=1` to include 1.

    They are floats that refq's exact modes read as those fractions, or `Fraction`s if `exact`.
    """
    low, high = to_fraction(min_value), to_fraction(max_value)
    if not 0 <= low <= high <= 1:
        raise InputError(f"discounts need 0 <= min_value <= max_value <= 1, not {low} and {high}")
    # Far-sighted discounts are the hard ones, so the upper limit is drawn often.
    choices = list(dict.fromkeys([*_fractions(low, high, (3, 20)), low])) + [high] * 5
    return st.sampled_from(choices if exact else [float(gamma) for gamma in choices])


def lines(
    *, max_length: int = 8, slippery: bool | None = None, rewards: SearchStrategy[Any] = _REWARDS
) -> SearchStrategy[MDP]:
    """Lines with a goal at the right end, and sometimes a second one at the left.

    Args:
        max_length: The most states, goals included.
        slippery: Whether a move may go the other way. By default both kinds are drawn.
        rewards: Draws what a step pays, and what each goal pays.
    """
    _at_least(2, max_length=max_length)
    slips = _slips(slippery)

    @st.composite
    def line(draw: DrawFn) -> MDP:
        length = draw(st.integers(2, max_length))
        return worlds.line(
            length,
            slip=draw(slips),
            step_reward=draw(rewards),
            goal_reward=draw(rewards),
            left_reward=draw(rewards) if length > 2 and draw(st.booleans()) else None,
            max_episode_steps=_EPISODE_LIMIT,
        )

    return line()


def grids(
    *,
    max_rows: int = 4,
    max_columns: int = 4,
    slippery: bool | None = None,
    rewards: SearchStrategy[Any] = _REWARDS,
) -> SearchStrategy[MDP]:
    """Grids with one start, and any number of walls, goals and holes.

    Walls may cut cells off, and there may be no goal, so some episodes end only at the limit.

    Args:
        max_rows: The greatest height.
        max_columns: The greatest width.
        slippery: Whether a move may go to one side. By default both kinds are drawn.
        rewards: Draws what a step, a goal and a hole pay.
    """
    _at_least(1, max_rows=max_rows, max_columns=max_columns)
    slips = _slips(slippery)
    # Lists shrink by losing any entry, which a drawn height and width would not.
    maps = _lists(_lists(st.sampled_from("......##GH"), max_columns), max_rows)
    places = st.integers(0, max_rows * max_columns - 1)

    @st.composite
    def grid(draw: DrawFn) -> MDP:
        rows, start, finish, aimless = draw(maps), draw(places), draw(places), draw(_RARELY)
        slip, step, goal, hole = draw(slips), draw(rewards), draw(rewards), draw(rewards)
        width = max(map(len, rows))
        letters = [letter for row in rows for letter in "".join(row).ljust(width, ".")]
        floor = [cell for cell, letter in enumerate(letters) if letter == "."] or [0]
        if not aimless:  # With nowhere to go, every action ties.
            letters[floor[-1 - finish % len(floor)]] = "G"
        letters[floor[start % len(floor)]] = "S"
        text = ["".join(letters[first : first + width]) for first in range(0, len(letters), width)]
        pays = {"step_reward": step, "goal_reward": goal, "hole_reward": hole}
        return worlds.grid(text, slip=slip, max_episode_steps=_EPISODE_LIMIT, **pays)

    return grid()


def mdps(
    *,
    max_states: int = 5,
    max_actions: int = 3,
    max_outcomes: int = 3,
    all_available: bool = False,
    rewards: SearchStrategy[Any] = _REWARDS,
) -> SearchStrategy[MDP]:
    """Arbitrary sparse models, labelled by index.

    They have terminal states, unavailable actions, repeated next states, terminations that land
    on live states, actions that tie and cycles that pay nothing. State 0 always has an action.

    Args:
        max_states: The most states.
        max_actions: The most actions.
        max_outcomes: The most outcomes of one pair. With 1, models are deterministic.
        all_available: Give every state every action, as code built on arrays expects.
        rewards: Draws what each outcome pays. By default, sure moves that pay 0 are added.
    """
    _at_least(1, max_states=max_states, max_actions=max_actions, max_outcomes=max_outcomes)
    outcome = st.tuples(st.integers(1, 4), st.integers(0, max_states - 1), rewards, _RARELY)
    # A copy of the action before ties with it at every discount.
    kinds = ["own"] * 4 + ["copy"] + ["unavailable"] * (not all_available)
    roles = st.sampled_from(kinds + ["free move"] * 2 * (rewards is _REWARDS))
    drafts = _lists(
        _lists(st.tuples(roles, st.lists(outcome, min_size=1, max_size=max_outcomes)), max_actions),
        max_states,
    )

    @st.composite
    def mdp(draw: DrawFn) -> MDP:
        rows = draw(drafts)
        actions = range(max(map(len, rows)))
        table: PlainTable = {state: {} for state in range(len(rows))}
        for state, row in enumerate(rows):
            filled = islice(cycle(row), len(actions)) if all_available else row
            for action, (role, outcomes) in enumerate(filled):
                if role == "copy" and table[state]:
                    table[state][action] = table[state][max(table[state])]
                elif role == "free move":
                    table[state][action] = [(1, outcomes[0][1] % len(rows), 0, False)]
                elif role != "unavailable" or state == action == 0:
                    total = sum(weight for weight, *_ in outcomes)
                    table[state][action] = [
                        (Fraction(weight, total), to % len(rows), reward, ends)
                        for weight, to, reward, ends in outcomes
                    ]
        live = [state for state in table if table[state]]
        start = dict(zip(live, draw(_distributions(len(live))), strict=True))
        return MDP.from_table(
            table, start, actions=tuple(actions), max_episode_steps=_EPISODE_LIMIT
        )

    return mdp()


@dataclass(frozen=True, eq=False)
class Planted:
    """A model whose answer is known without solving it.

    Attributes:
        mdp: The model.
        gamma: The discount that it was made for.
        epsilon: The exploration rate that it was made for. At 0, `q` is Q*.
        q: The fixed point in `Fraction`s, shaped (states, actions); `None` where unavailable.
        gap: Each action either ties with the best of its state, or is at least this far below.
    """

    mdp: MDP
    gamma: Number
    epsilon: Number
    q: NDArray[np.object_]
    gap: int = 1


def planted_worlds(
    *,
    dynamics: SearchStrategy[MDP] | None = None,
    gammas: SearchStrategy[Any] | None = None,
    epsilon: Number = 0,
) -> SearchStrategy[Planted]:
    """Models in which the fixed point is drawn first, and the rewards are derived from it.

    In a random slippery world the best action may lead by too little for any run to show. Here
    the values are whole numbers from -6 to 4, so a learner that is within 1/2 must act optimally.

    Args:
        dynamics: Draws the models whose rewards are replaced. By default, lines and grids.
        gammas: Draws the discount, which must be below 1. By default it is at most 0.9.
        epsilon: Plant the fixed point of SARSA at this exploration rate.
    """
    models = lines() | grids() if dynamics is None else dynamics
    gammas = discounts(max_value=0.9) if gammas is None else gammas
    if not 0 <= to_fraction(epsilon) <= 1:
        raise InputError(f"epsilon is {epsilon}; give a probability from 0 to 1")

    @st.composite
    def planted(draw: DrawFn) -> Planted:
        mdp, gamma = draw(models), draw(gammas)
        if not 0 <= to_fraction(gamma) < 1:
            raise InputError(f"gammas drew {gamma}; a planted table needs 0 <= gamma < 1")
        q = np.full(mdp.available.shape, None)
        for state, available in enumerate(mdp.available):
            if available.any():
                # Hypothesis often repeats a draw. If states were then worth the same, the best
                # reward would be the best action, and a learner with no foresight would pass.
                best = (2 * state + draw(st.integers(0, 8))) % 9 - 4
                behind = [draw(st.integers(0, 2)) for _ in range(available.sum())]
                q[state, available] = [Fraction(best + min(behind) - b) for b in behind]
        reward = _rewards_for(mdp, q, to_fraction(gamma), to_fraction(epsilon))
        return Planted(replace(mdp, reward=reward), gamma, epsilon, q)

    return planted()


def _rewards_for(mdp: MDP, q: Any, gamma: Fraction, epsilon: Fraction) -> Any:
    """Solve the Bellman equation for each pair's reward, and pay it on all of its outcomes."""
    rows = [row[available] for row, available in zip(q, mdp.available, strict=True)]
    v = [(1 - epsilon) * max(row) + epsilon * row.mean() if len(row) else 0 for row in rows]
    chance, after, ends = mdp.exact.probability, mdp.next_state, mdp.terminated
    rewards = []
    for value, (first, last) in zip(q.ravel(), pairwise(mdp.offsets.tolist()), strict=True):
        if value is not None:
            future = sum(chance[i] * v[after[i]] for i in range(first, last) if not ends[i])
            rewards += [value - gamma * future] * (last - first)
    return rewards


@st.composite
def policies(
    draw: DrawFn, mdp: MDP, *, stochastic: bool = False, exact: bool = False
) -> NDArray[Any]:
    """Policies for a model, as `refq.evaluate` takes them.

    Args:
        mdp: The model.
        stochastic: Draw probabilities shaped (states, actions), with zeros in terminal states.
            Otherwise draw an action's index for each state, with 0 in terminal states.
        exact: Give the probabilities as `Fraction`s.
    """
    offered = [np.flatnonzero(available).tolist() for available in mdp.available]
    if not stochastic:
        return np.array([draw(st.sampled_from(actions or [0])) for actions in offered])
    policy = np.full(mdp.available.shape, Fraction(0))
    for state, actions in enumerate(offered):
        if actions:
            policy[state, actions] = draw(_distributions(len(actions)))
    return policy if exact else policy.astype(float)


@st.composite
def _distributions(draw: DrawFn, size: int) -> list[Fraction]:
    """Probabilities in proportion to small whole weights. They shrink to the first entry."""
    weights = [draw(st.integers(0, 4)) for _ in range(size)] if size > 1 else [1]
    if not any(weights):
        weights[0] = 1
    return [Fraction(weight, sum(weights)) for weight in weights]


def _lists(entries: SearchStrategy[Any], most: int) -> SearchStrategy[list[Any]]:
    """Lists that are usually long, because the smallest models have few ways to go wrong."""
    return st.one_of(*(st.lists(entries, min_size=n, max_size=most) for n in (1, most // 2 + 1)))


def _slips(slippery: bool | None) -> SearchStrategy[Any]:
    if slippery not in (True, False, None):
        raise InputError(f"slippery must be True, False or None for either, not {slippery!r}")
    return {False: st.just(0), True: _SLIPS, None: st.just(0) | _SLIPS}[slippery]


def _at_least(least: int, **options: int) -> None:
    for name, value in options.items():
        if not isinstance(value, int) or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
