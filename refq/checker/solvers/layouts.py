"""The forms in which solvers expect a model."""

from __future__ import annotations

import itertools
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from refq.checker.solvers.models import Model
from refq.checker.solvers.recognition import Solver

#: Axes: `s` is the state, `a` the action and `n` the next state. The commonest come first.
_ARRAYS = ("asn", "san", "sna", "nsa", "ans", "nas")
#: The fields of an outcome, where `P[s][a]` is a list. `p` is the probability and `r` the reward.
_FIELDS = {"p": "probability", "n": "next state", "r": "reward", "t": "terminated"}
_GYMNASIUM = "pnrt"
_NAMED = {
    "env": "an environment with a Gymnasium table in P",
    "mapping": "P[s][a] = {next state: probability}",
    "stacked": "P[s * n_actions + a, s']",
}
_POLICIES = {
    "probabilities": "policy[s, a] = probability",
    "actions": "policy[s] = action",
    "mapping": "policy[s] = {action: probability}",
    "function": "policy(s) = action",
}
FROZEN_LAKE_SIZES = ((16, 4), (64, 4))
#: Sizes that code is often tied to: four moves, FrozenLake's two maps and CliffWalking.
_SIZES = ((0, 0), (0, 4), *FROZEN_LAKE_SIZES, (48, 4))
REQUESTED_TOLERANCE = 1e-8
_TERMINAL_REWARD = 12.5
_EPISODE_STEPS = 100


@dataclass(frozen=True)
class Layout:
    """One way to hand over a model."""

    transitions: str
    rewards: str | None = None
    #: Set if rewards belong to states and the solver is told which are terminal. Those then have
    #: a reward too, and this is what they are worth: that reward, or 0.
    terminal_value: float | None = None
    policy: str | None = None
    evaluates: bool = False
    #: Whether `S` and `A` are counts, and not lists.
    counts: bool = True
    #: -1 where the rewards are passed as costs, and where the values come back as costs.
    reward_sign: int = 1
    value_sign: int = 1
    #: The numbers of states and actions that the solver is tied to, or 0.
    size: tuple[int, int] = (0, 0)

    @property
    def is_gymnasium(self) -> bool:
        return self.transitions in ("env", _GYMNASIUM)

    @property
    def minimises(self) -> bool:
        return min(self.reward_sign, self.value_sign) < 0

    def __str__(self) -> str:
        text = _NAMED.get(self.transitions) or _indexed("P", self.transitions)
        if set(self.transitions) <= set(_FIELDS):
            text = f"P[s][a] = [({', '.join(map(_FIELDS.__getitem__, self.transitions))}), ...]"
        rest = [self.rewards and _indexed("R", self.rewards), _POLICIES.get(str(self.policy))]
        return " and ".join([text, *filter(None, rest)])

    def can_express(self, model: Model) -> bool:
        marks_endings = self.is_gymnasium or self.terminal_value is not None
        return (marks_endings or not model.needs_flags) and self.fitted(model).is_solvable

    def fitted(self, model: Model) -> Model:
        """The nearest model that this layout can express."""
        n_states, n_actions = map(max, model.shape, self.size)
        # A solver that tells the layout from the shape cannot when the two sizes are equal.
        model = model.padded(n_states + bool(n_states == n_actions and self.rewards), n_actions)
        if self.rewards in ("s", "n"):
            paid = [self._reward_of(state, model) for state in range(len(model.rows))]
            by_state = self.rewards == "s"
            model = model.changed(lambda s, o: o._replace(reward=paid[s if by_state else o[1]]))
        is_random = self.policy in ("probabilities", "mapping")
        return Model(model.rows, model.gamma, self.terminal_value or 0, self.evaluates, is_random)

    def _reward_of(self, state: int, model: Model) -> float:
        if self.terminal_value is not None and state not in model.live:
            return _TERMINAL_REWARD
        outcomes = [outcome for pair in model.rows[state] for outcome in pair]
        own = [o.reward for o in outcomes if not (o.terminated and self.terminal_value)]
        return max(own, default=0.0)

    def arguments(self, model: Model) -> dict[str, Any]:
        """What to pass for each role."""
        n_states, n_actions = model.shape
        states, actions = list(range(n_states)), list(range(n_actions))
        if self.reward_sign < 0:
            model = model.changed(lambda _, outcome: outcome._replace(reward=0 - outcome.reward))
        transitions = self._transitions(model)
        values = {
            "transitions": transitions,
            "model": transitions,
            "gamma": float(model.gamma),
            "tolerance": REQUESTED_TOLERANCE,
            "sweeps": max(200, round(20 * model.horizon)),
            "n_states": n_states,
            "n_actions": n_actions,
            "terminals": [state for state in states if state not in model.live],
            "states": states,
            "actions": actions,
            "states_or_count": n_states if self.counts else states,
            "actions_or_count": n_actions if self.counts else actions,
            "values": _array([0.0] * n_states),
        }
        if self.transitions == "env":
            values["env"] = values["model"] = Environment(transitions)
        if self.rewards:
            values["rewards"] = _dense(model, self.rewards, of_rewards=True)
        if self.policy:
            values["policy"] = self._policy(model)
        return values

    def _transitions(self, model: Model) -> Any:
        if self.transitions in _ARRAYS:
            return _dense(model, self.transitions)
        if self.transitions == "stacked":
            return _array([row for rows in _dense(model, "san") for row in rows])
        return _ByState(
            {s: dict(enumerate(map(self._listed, r))) for s, r in enumerate(model.rows)}
        )

    def _listed(self, outcomes: list[Any]) -> Any:
        if self.rewards:
            merged = {s: sum(o[0] for o in outcomes if o[1] == s) for _, s, _, _ in outcomes}
            if self.transitions == "mapping":
                return merged
            outcomes = [(p, next_state) for next_state, p in merged.items()]
        fields = _GYMNASIUM if self.is_gymnasium else self.transitions
        return [tuple(o[_GYMNASIUM.index(field)] for field in fields) for o in outcomes]

    def _policy(self, model: Model) -> Any:
        rows = list(model.policy.values())
        actions = [row.index(max(row)) for row in rows]
        return {
            "probabilities": _array(rows),
            "actions": _array(actions),
            "mapping": {state: dict(enumerate(row)) for state, row in enumerate(rows)},
            "function": actions.__getitem__,
        }[str(self.policy)]


class _ByState(dict[Any, Any]):
    def __missing__(self, key: Any) -> Any:
        """`P[s, a]` is `P[s][a]`."""
        if not isinstance(key, tuple) or len(key) != 2:
            raise KeyError(key)
        return self[key[0]][key[1]]


class Environment:
    """A table, with the attributes that solvers read on Gym's and Gymnasium's environments."""

    def __init__(self, table: dict[int, Any]) -> None:
        self.P, self.env, self.unwrapped = table, self, self
        self.nS = self.n_states = self.num_states = len(table)
        self.nA = self.n_actions = self.num_actions = len(table[0])
        self.observation_space, self.action_space = _discrete(self.nS), _discrete(self.nA)
        self.render = self.close = lambda *_, **__: None
        self.reset()

    def reset(self, **_: Any) -> tuple[int, dict[str, Any]]:
        self._state = self._steps = 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        outcomes = self.P[self._state][action]
        [(_, self._state, reward, terminated)] = random.choices(outcomes, [o[0] for o in outcomes])
        self._steps += 1
        return self._state, reward, terminated or self._steps >= _EPISODE_STEPS, False, {}


def candidates(solver: Solver) -> Iterator[Layout]:
    """The layouts that a solver may mean, the likeliest first."""
    if solver.takes("env") and not solver.requires("transitions"):
        layouts = [Layout("env")]
    elif solver.takes("rewards"):
        worth: Any = {"s": [_TERMINAL_REWARD, 0], "n": [0]} if solver.takes("terminals") else {}
        layouts = [
            Layout(transitions, rewards, terminal_value)
            for transitions in (*_ARRAYS, "stacked", "pn", "np", "mapping")
            for rewards in ("sa", "as", transitions if transitions in _ARRAYS else "san", "s", "n")
            for terminal_value in worth.get(rewards, [None])
        ]
    else:
        forms = [_GYMNASIUM, "pnr", "npr", "nrp"] + ["env"] * solver.takes("model", "env")
        layouts = [Layout(form) for form in forms]
    counts = [True] + [False] * solver.takes("states_or_count", "actions_or_count")
    policies: Any = _POLICIES if solver.evaluates or solver.requires("policy") else [None]
    for size, count, policy, layout in itertools.product(_SIZES, counts, policies, layouts):
        yield replace(layout, size=size, counts=count, policy=policy, evaluates=solver.evaluates)


def _dense(model: Model, axes: str, of_rewards: bool = False) -> Any:
    """The probabilities, or the mean rewards, along these axes."""
    probability: dict[Any, float] = defaultdict(float)
    weighted: dict[Any, float] = defaultdict(float)
    for state, action, (p, next_state, reward, _) in model.outcomes:
        index = tuple({"s": state, "a": action, "n": next_state}[axis] for axis in axes)
        probability[index] += p
        weighted[index] += p * reward
    sizes = [model.shape[axis == "a"] for axis in axes]
    cells = {i: weighted[i] / p for i, p in probability.items()} if of_rewards else probability
    nested: list[Any] = [cells.get(i, 0.0) for i in itertools.product(*map(range, sizes))]
    for size in reversed(sizes[1:]):
        nested = [nested[start : start + size] for start in range(0, len(nested), size)]
    return _array(nested)


def _array(nested: list[Any]) -> Any:
    try:
        import numpy
    except ImportError:
        return nested
    return numpy.array(nested)


def _discrete(n: int) -> Any:
    gym = sys.modules.get("gym") or sys.modules.get("gymnasium")
    stand_in = SimpleNamespace(n=n, sample=lambda: random.randrange(n))
    return gym.spaces.Discrete(n) if gym else stand_in


def _indexed(name: str, axes: str) -> str:
    return f"{name}[{', '.join(axes)}]".replace("n", "s'")
