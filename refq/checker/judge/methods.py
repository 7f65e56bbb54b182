"""The algorithms that the judge names: a next value, and a way of giving credit for it."""

from __future__ import annotations

from refq.checker.history import History
from refq.checker.judge.evidence import NEXT_VALUE
from refq.learners.algorithms import LEARNERS

#: For each way of giving credit beyond one step, the algorithm that each next value makes of it.
_METHODS = {
    "traces": {"td": "td-lambda", "sarsa": "sarsa-lambda", "q-learning": "q-lambda"},
    "n-step": {"td": "n-step-td", "sarsa": "n-step-sarsa"},
    "planning": {"q-learning": "dyna-q"},
}
_RULES = {name: rule for names in _METHODS.values() for rule, name in names.items()}
MONTE_CARLO = "monte-carlo"
#: All that a user may ask for: refq's own learners, and their forms for state values.
ALGORITHMS = tuple(dict.fromkeys([*LEARNERS, *_RULES]))


def one_step_rule(algorithm: str | None) -> str | None:
    """The one-step algorithm whose next value this one uses."""
    return None if algorithm == MONTE_CARLO else _RULES.get(algorithm or "", algorithm)


def name_of(rule: str, history: History, asked: str | None) -> str:
    if history.returns:
        return _METHODS["n-step"][rule] if history.n else MONTE_CARLO
    spreads = [update.spread for update in history.updates if update.spread]
    # At lambda = 0 traces are the one-step algorithm, and planning adds only more of its updates.
    if history.has_traces and (asked != rule or any(len(s.shares) > 1 for s in spreads)):
        return _METHODS["traces"].get(rule, f"{rule}-lambda")
    real = set(history.transitions)
    plans = sum(u.transition not in real for u in history.updates) > len(history.updates) / 10
    return _METHODS["planning"].get(rule, rule) if plans and asked != rule else rule


def textbook_rule(algorithm: str | None, history: History) -> str | None:
    rule = one_step_rule(algorithm)
    has_actions = rule != "td" and all(each.pair[1] is not None for each in history.returns)
    cell = "Q[s, a]" if has_actions else "V[s]"
    if algorithm == MONTE_CARLO:
        return f"{cell} = the mean of G, with G = r_1 + gamma * r_2 + ... to the episode's end"
    if rule not in NEXT_VALUE:
        return None
    ahead = NEXT_VALUE[rule].format(table=cell[0], state="s'").replace("next action", "a'")
    if algorithm in _METHODS["traces"].values():
        return f"{cell[0]} += alpha * error * traces, with the error r + gamma * {ahead} - {cell}"
    rewards = (
        "r_1 + gamma * r_2 + ... + gamma^n"
        if algorithm in _METHODS["n-step"].values()
        else "r + gamma"
    )
    return f"{cell} = {cell} + alpha * ({rewards} * {ahead} - {cell})"
