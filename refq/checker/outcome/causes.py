"""Causes that lie in the world and its rewards. No setting of the learner would mend them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from refq.checker.outcome.evidence import Evidence
from refq.checker.outcome.standing import NEAR, Array, Standing, Yardstick
from refq.checker.report import Finding

_DISCOUNTS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999)
_STATES_SHOWN = 3


def show(value: float) -> str:
    return f"{value + 0.0:.3g}" if abs(value) < 1000 else f"{value:,.0f}"


def without_a_model(evidence: Evidence) -> Finding | None:
    """In a world that is not Markov, only episodes can be compared."""
    survey = evidence.survey
    assert survey.dependence
    if survey.carries_over:
        return Finding.of("state-not-markov", survey.dependence, fix=_RESET)
    if evidence.change:
        return Finding.of("state-not-markov", evidence.change, fix=_RESET)
    earned = [_return(rewards, evidence.gamma) for rewards, _ in evidence.rollouts]
    explored = [_return(rewards, evidence.gamma) for rewards in survey.episodes]
    # In a world of chance, one lucky episode shows nothing.
    is_telling = len(set(earned)) == 1 or not any(ended for _, ended in evidence.rollouts)
    if explored and is_telling and max(explored) - max(earned) > NEAR * abs(max(explored)):
        detail = (
            f"{survey.dependence} The greedy policy earns {show(max(earned))}, "
            f"and an episode of refq's earned {show(max(explored))}."
        )
        return Finding.of("state-not-markov", detail)
    return None


_RESET = "Have reset() restore everything that step() changes."


def _return(rewards: Sequence[float], gamma: float) -> float:
    return float(np.dot(rewards, gamma ** np.arange(len(rewards))))


def never_ends(evidence: Evidence) -> Finding:
    survey = evidence.survey
    where = f"the {len(survey.outcomes):,} states that can be reached"
    how = f"in {survey.steps:,} steps that tried" if survey.steps else "by the world's table of"
    if survey.untried:
        detail = (
            f"None of {survey.steps:,} steps did, within its time limit of {survey.time_limit}."
        )
        return Finding.of("episodes-never-end", detail, fix=_LONGER + " Or check the goal's test.")
    return Finding.of("episodes-never-end", f"None does, {how} every action in {where}.")


_LONGER = "Allow more steps in an episode."


def in_the_world(evidence: Evidence, yardstick: Yardstick, own: Standing) -> Finding | None:
    mdp, is_poor = yardstick.mdp, own.shortfall > NEAR
    reached = yardstick.reached(mdp.available)[yardstick.state]
    rewards = mdp.reward[reached]
    is_flat = yardstick.lead <= 4 * yardstick.tolerance
    if evidence.change and (is_poor or is_flat or not own.finishes):
        return Finding.of("state-not-markov", evidence.change, fix=_RESET)
    if evidence.aliasing and is_poor:
        fix = "Give each state a row of its own."
        return Finding.of("state-not-markov", evidence.aliasing, fix=fix)
    if not yardstick.finishes(mdp.available):
        # A task that is meant to go on is run with a time limit, or has no one goal.
        goals = np.unique(mdp.next_state[reached][rewards == rewards.max()])
        has_goal = len(goals) == 1 and not evidence.survey.time_limit and not yardstick.is_random
        if evidence.tests_for_end and (is_flat or has_goal or rewards.max() < 0 == is_poor):
            return never_ends(evidence)
    if not rewards.any():
        return Finding.of("no-reward", "Every step that can be taken pays 0.")
    if own.finishes and not is_poor or not yardstick.finishes(mdp.available):
        return None
    if not yardstick.finishes(yardstick.solution.optimal):
        return _looping(yardstick)
    limit, needed = evidence.time_limit, _steps_to_a_goal(yardstick)
    if limit and needed > limit and len(np.flatnonzero(mdp.start)) == 1:
        detail = f"They are cut after {limit:,} steps, and the goal is {needed:,} steps away."
        return Finding.of("episodes-never-end", detail, fix=_LONGER)
    return None


def _steps_to_a_goal(yardstick: Yardstick) -> int:
    """The fewest steps from the start to an end that pays most."""
    mdp, here = yardstick.mdp, yardstick.mdp.start > 0
    is_goal = mdp.terminated & (mdp.reward == mdp.reward[mdp.terminated].max())
    for steps in range(1, mdp.n_states + 1):
        if (is_goal & here[yardstick.state]).any():
            return steps
        here[mdp.next_state[here[yardstick.state] & ~mdp.terminated]] = True
    return 0


def _looping(yardstick: Yardstick) -> Finding | None:
    """Where an end is a failure, and staying alive takes skill, not to finish is the task."""
    mdp, near = yardstick.mdp, 4 * yardstick.tolerance
    ends = mdp.terminated & yardstick.reached(mdp.available)[yardstick.state]
    has_goal = mdp.reward[ends].max() > np.median(mdp.reward[~mdp.terminated])
    habits = (np.full(mdp.n_states, a) for a in np.flatnonzero(mdp.available.any(axis=0)))
    usable = (np.where(mdp.available[:, h[0]], h, yardstick.solution.policy) for h in habits)
    if not has_goal and all(yardstick.value(habit) < yardstick.best - near for habit in usable):
        return None
    loop, out = yardstick.exact_value(yardstick.solution.policy), _way_out(yardstick)
    detail = f"Never ending is worth {show(loop)}, and the direct way to an end {show(out)}."
    return Finding.of("looping-beats-finishing", detail)


def _way_out(yardstick: Yardstick) -> float:
    """The value of the best policy among those that can come a step nearer an end at each step."""
    mdp, state = yardstick.mdp, yardstick.state
    nearer = mdp.terminated & (mdp.reward == mdp.reward[mdp.terminated].max())
    q, done = np.full(mdp.available.shape, -np.inf), np.zeros(mdp.n_states, bool)
    while nearer.any():
        pairs = state[nearer], yardstick.action[nearer]
        q[pairs] = yardstick.solution.q[pairs]
        done[state[nearer]] = True
        nearer = done[mdp.next_state] & ~done[state] & ~mdp.terminated
    return yardstick.exact_value(np.where(done, q.argmax(axis=1), yardstick.solution.policy))


def longer_discounts(yardstick: Yardstick) -> Iterator[Yardstick]:
    """The higher discounts at which finishing is clearly best, if at this one it is not."""
    if not _pays_to_finish(yardstick):
        higher = (Yardstick(yardstick.mdp, g) for g in _DISCOUNTS if g > yardstick.gamma)
        yield from filter(_pays_to_finish, higher)


def _pays_to_finish(yardstick: Yardstick) -> bool:
    """Is every policy that keeps to actions within a thousandth of a reward of the best finite?"""
    mdp, solution = yardstick.mdp, yardstick.solution
    rewards = np.abs(mdp.reward[~mdp.terminated])
    margin = 4 * yardstick.tolerance + 1e-3 * (np.median(rewards) if len(rewards) else 0)
    safe = np.nan_to_num(solution.q, nan=-np.inf) >= solution.v[:, None] - margin
    going_on = np.ones(mdp.n_states, bool)
    while True:
        leaves = mdp.terminated | ~going_on[mdp.next_state]
        safe[yardstick.state[leaves], yardstick.action[leaves]] = False
        if (safe.any(axis=1) == going_on).all():
            return not going_on[mdp.start > 0].any()
        going_on = safe.any(axis=1)


def differing(yardstick: Yardstick, own: Standing) -> Array:
    """The states that the policy reaches and is not optimal in, the costliest first."""
    solution, rows = yardstick.solution, np.arange(yardstick.mdp.n_states)
    is_wrong = yardstick.mdp.available.any(axis=1) & ~solution.optimal[rows, own.policy]
    states = np.flatnonzero(is_wrong & yardstick.reached(yardstick.only(own.policy)))
    return states[np.argsort(solution.q[states, own.policy[states]] - solution.v[states])]


def not_optimal(yardstick: Yardstick, own: Standing, more: str = "") -> Finding:
    mdp, solution, states = yardstick.mdp, yardstick.solution, differing(yardstick, own)
    slips = [
        f"In {mdp.states[s]!r} it takes {mdp.actions[own.policy[s]]!r} for "
        f"{mdp.actions[solution.policy[s]]!r}, which costs "
        f"{show(solution.v[s] - solution.q[s, own.policy[s]])} each time."
        for s in states[:_STATES_SHOWN]
    ]
    count = f"It differs in {len(states):,} of the states that it reaches."
    return Finding.of("policy-not-optimal", " ".join([count, *slips, more]))
