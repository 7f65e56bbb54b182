"""Causes that lie in the world and its rewards. No setting of the learner would mend them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from refq.checker.outcome.evidence import Evidence
from refq.checker.outcome.standing import NEAR, Array, SolvedModel, Standing
from refq.checker.report import Finding

_DISCOUNTS = (0.9, 0.95, 0.99, 0.999)
#: A discount at which a reward two steps away all but vanishes.
_MYOPIC = 0.1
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
    if not explored:
        return None
    best = max(survey.episodes, key=lambda rewards: rewards[-1])
    finished = np.mean([ended for _, ended in evidence.rollouts])
    misses_goal = best[-1] > np.median(np.concatenate(survey.episodes)) and finished < 1 - 2 * NEAR
    # In a world of chance, one lucky episode shows nothing.
    margin = 0.0 if misses_goal else NEAR * abs(max(explored)) if len(set(earned)) == 1 else np.inf
    typical = float(np.mean(earned))
    if max(explored) - typical > margin:
        detail = (
            f"{survey.dependence} The greedy policy earns {show(typical)} and finishes "
            f"{finished:.0%} of its episodes. An episode of refq's earned {show(max(explored))}."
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
        detail = f"Nor did any in {survey.steps:,} steps, with its limit of {survey.time_limit}."
        return Finding.of("episodes-never-end", detail, fix=_LONGER + " Or check the goal's test.")
    return Finding.of("episodes-never-end", f"No step ends one, {how} every action in {where}.")


_LONGER = "Allow more steps in an episode."


def in_the_state(evidence: Evidence, solved: SolvedModel, own: Standing) -> Finding | None:
    is_poor = own.shortfall > NEAR
    if evidence.change and (is_poor or solved.is_flat or not own.finishes):
        return Finding.of("state-not-markov", evidence.change, fix=_RESET)
    if evidence.aliasing and is_poor:
        fix = "Give each state a row of its own."
        return Finding.of("state-not-markov", evidence.aliasing, fix=fix)
    return None


def in_the_world(evidence: Evidence, solved: SolvedModel, own: Standing) -> Finding | None:
    mdp = solved.mdp
    reached = solved.reached(mdp.available)[solved.state]
    rewards, has_ends = mdp.reward[reached], mdp.terminated[reached].any()
    if not has_ends and evidence.tests_for_end and _is_meant_to_end(evidence, solved, reached):
        return never_ends(evidence)
    if not rewards.any():
        return Finding.of("no-reward", "Every step that can be taken pays 0.")
    if not has_ends or solved.soon_finishes(own.policy):
        return None
    if not solved.soon_finishes(_way_out(solved, solved.solution.optimal)):
        return _looping(solved)
    limit, needed = evidence.time_limit, _steps_to_a_goal(solved)
    if limit and needed > limit and len(np.flatnonzero(mdp.start)) == 1:
        detail = f"They are cut after {limit:,} steps, and the goal is {needed:,} steps away."
        return Finding.of("episodes-never-end", detail, fix=_LONGER)
    return None


def _is_meant_to_end(evidence: Evidence, solved: SolvedModel, reached: Array) -> bool:
    """A task that goes on for ever has something to gain by, and that is not one lone goal."""
    rewards, entered = solved.mdp.reward[reached], solved.mdp.next_state[reached]
    is_best = rewards == rewards.max()
    if is_best.all() or (is_best.mean() > 0.5 and rewards.max() < 0):
        return True
    is_goal = entered == entered[is_best][0]
    return not evidence.survey.time_limit and np.array_equal(is_goal, rewards > 0)


def _steps_to_a_goal(solved: SolvedModel) -> int:
    """The fewest steps from the start to an end that pays most."""
    mdp, here = solved.mdp, solved.mdp.start > 0
    is_goal = mdp.terminated & (mdp.reward == mdp.reward[mdp.terminated].max())
    for steps in range(1, mdp.n_states + 1):
        if (is_goal & here[solved.state]).any():
            return steps
        here[mdp.next_state[here[solved.state] & ~mdp.terminated]] = True
    return 0


def _looping(solved: SolvedModel) -> Finding | None:
    """Where an end is a failure, and staying alive takes skill, not to finish is the task."""
    mdp, near = solved.mdp, 4 * solved.tolerance
    ends = mdp.terminated & solved.reached(mdp.available)[solved.state]
    has_goal = mdp.reward[ends].max() > np.median(mdp.reward[~mdp.terminated])
    habits = (np.full(mdp.n_states, a) for a in np.flatnonzero(mdp.available.any(axis=0)))
    usable = (np.where(mdp.available[:, h[0]], h, solved.solution.policy) for h in habits)
    if not has_goal and all(solved.value(habit) < solved.best - near for habit in usable):
        return None
    direct = _way_out(solved, mdp.available)
    if not solved.soon_finishes(direct) or solved.soon_finishes(solved.solution.policy):
        return None
    loop, out = map(solved.exact_value, (solved.solution.policy, direct))
    detail = f"Never ending is worth {show(loop)}, and the direct way to an end {show(out)}."
    return Finding.of("looping-beats-finishing", detail)


def _way_out(solved: SolvedModel, allowed: Array) -> Array:
    """A policy of these actions that heads for the end that pays most, by the likeliest moves."""
    mdp, state, action = solved.mdp, solved.state, solved.action
    likeliest = np.zeros(mdp.available.shape)
    np.maximum.at(likeliest, (state, action), mdp.probability)
    usable = allowed[state, action] & (mdp.probability > likeliest[state, action] / 2)
    ends = usable & mdp.terminated
    nearer = ends & (mdp.reward == mdp.reward[ends].max(initial=-np.inf))
    q, done = np.full(mdp.available.shape, -np.inf), np.zeros(mdp.n_states, bool)
    while nearer.any():
        pairs = state[nearer], action[nearer]
        q[pairs] = solved.solution.q[pairs]
        done[state[nearer]] = True
        nearer = usable & done[mdp.next_state] & ~done[state] & ~mdp.terminated
    return np.where(done, q.argmax(axis=1), solved.solution.policy)


def better_discounts(solved: SolvedModel, own: Standing, q: Array) -> list[SolvedModel]:
    """If the goal does not decide the policy at this discount, the usual ones at which it does."""
    mdp, gamma = solved.mdp, solved.gamma
    if not mdp.terminated.any():
        return []
    is_stuck = own.finishes < 1 - NEAR / 2 or not solved.soon_finishes(own.policy)
    is_blind = gamma <= _MYOPIC or (solved.is_flat and gamma < 1)
    if not (is_blind or (is_stuck and not _pays_to_finish(solved))):
        return []
    others = (SolvedModel(mdp, other) for other in _DISCOUNTS if other > gamma or gamma == 1)
    return [o for o in others if o.of(q).shortfall > NEAR and _pays_to_finish(o)]


def _pays_to_finish(solved: SolvedModel) -> bool:
    """Does every policy finish that is optimal to within a thousandth of a step's reward?"""
    mdp, solution = solved.mdp, solved.solution
    rewards = np.abs(mdp.reward[~mdp.terminated])
    margin = 4 * solved.tolerance + 1e-3 * (np.median(rewards) if len(rewards) else 0)
    safe = np.nan_to_num(solution.q, nan=-np.inf) >= solution.v[:, None] - margin
    going_on: Array = np.ones(mdp.n_states, bool)
    while True:
        leaves = mdp.terminated | ~going_on[mdp.next_state]
        safe[solved.state[leaves], solved.action[leaves]] = False
        if (safe.any(axis=1) == going_on).all():
            return not going_on[mdp.start > 0].any() and solved.soon_finishes(solution.policy)
        going_on = np.any(safe, axis=1).ravel()


def differing(solved: SolvedModel, own: Standing) -> Array:
    """The states that the policy reaches and is not optimal in, the costliest first."""
    solution, rows = solved.solution, np.arange(solved.mdp.n_states)
    is_wrong = solved.mdp.available.any(axis=1) & ~solution.optimal[rows, own.policy]
    states = np.flatnonzero(is_wrong & solved.reached(solved.only(own.policy)))
    return states[np.argsort(solution.q[states, own.policy[states]] - solution.v[states])]


def not_optimal(solved: SolvedModel, own: Standing, more: str = "") -> Finding:
    mdp, solution, states = solved.mdp, solved.solution, differing(solved, own)
    slips = [
        f"In {mdp.states[s]!r} it takes {mdp.actions[own.policy[s]]!r} for "
        f"{mdp.actions[solution.policy[s]]!r}, which costs "
        f"{show(solution.v[s] - solution.q[s, own.policy[s]])} each time."
        for s in states[:_STATES_SHOWN]
    ]
    count = f"It differs in {len(states):,} of the states that it reaches."
    return Finding.of("policy-not-optimal", " ".join([count, *slips, more]))
