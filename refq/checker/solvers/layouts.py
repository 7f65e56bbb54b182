"""The forms in which solvers expect a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from refq.checker.solvers.models import Model
from refq.checker.solvers.signature import Signature

#: Axes: `s` is the state, `a` the action and `n` the next state. The commonest come first.
_ARRAYS = ("asn", "san", "sna", "nsa", "ans", "nas")
_NAMED = {
    "env": "a Gymnasium environment with its table in P",
    "table": "a Gymnasium table, P[s][a] = [(probability, next state, reward, terminated), ...]",
    "triples": "a table, P[s][a] = [(probability, next state, reward), ...]",
    "pairs": "P[s][a] = [(probability, next state), ...]",
    "swapped pairs": "P[s][a] = [(next state, probability), ...]",
    "mapping": "P[s][a] = {next state: probability}",
    "stacked": "P[s * n_actions + a, s']",
}
FROZEN_LAKE_SIZES = ((16, 4), (64, 4))
#: Sizes that code is often tied to: four moves, FrozenLake's two maps and CliffWalking.
_SIZES = ((0, 0), (0, 4), *FROZEN_LAKE_SIZES, (48, 4))
REQUESTED_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Layout:
    """One way to hand over a model."""

    transitions: str
    rewards: str | None = None
    #: The numbers of states and actions that the solver is tied to, or 0.
    size: tuple[int, int] = (0, 0)
    #: Whether `S` and `A` are counts, and not lists.
    counts: bool = True

    @property
    def has_flags(self) -> bool:
        return self.transitions in ("env", "table")

    @property
    def is_transposed(self) -> bool:
        """Whether it is a usual layout read backwards, which is more often a slip than a choice."""
        return self.transitions in ("ans", "nas")

    def __str__(self) -> str:
        text = _NAMED.get(self.transitions) or _indexed("P", self.transitions)
        return f"{text} and {_indexed('R', self.rewards)}" if self.rewards else text

    def fitted(self, model: Model) -> Model:
        """The nearest model that this layout can express."""
        if self.rewards in ("s", "n"):
            paid = [max(o.reward for pair in row for o in pair) for row in model.rows]
            by_state = self.rewards == "s"
            model = model.changed(
                lambda s, o: o._replace(reward=paid[s if by_state else o.next_state])
            )
        n_states, n_actions = map(max, model.shape, self.size)
        # A solver that tells the layout from the shape cannot when the two sizes are equal.
        if n_states == n_actions and self.rewards:
            n_states += 1
        return model if (n_states, n_actions) == model.shape else model.padded(n_states, n_actions)

    def values(self, model: Model) -> dict[str, Any]:
        """What to pass for each role."""
        n_states, n_actions = model.shape
        states, actions = list(range(n_states)), list(range(n_actions))
        transitions = self._transitions(model)
        values = {
            "env" if self.transitions == "env" else "transitions": transitions,
            "model": transitions,
            "gamma": float(model.gamma),
            "tolerance": REQUESTED_TOLERANCE,
            "sweeps": max(200, round(20 * model.horizon)),
            "n_states": n_states,
            "n_actions": n_actions,
            "terminals": np.flatnonzero(~model.live).tolist(),
            "states": states,
            "actions": actions,
            "states_or_count": n_states if self.counts else states,
            "actions_or_count": n_actions if self.counts else actions,
        }
        if self.transitions == "env":
            values["transitions"] = transitions.P
        return values | ({"rewards": self._rewards(model)} if self.rewards else {})

    def _transitions(self, model: Model) -> Any:
        if self.transitions == "env":
            env: Any = model.mdp.to_env()
            env.P, env.env, (env.nS, env.nA) = model.table(), env, model.shape
            env.n_states, env.n_actions = env.num_states, env.num_actions = model.shape
            return env
        if self.transitions in ("table", "triples"):
            return model.table(4 if self.has_flags else 3)
        probability, _ = dense(model)
        if self.transitions in _ARRAYS:
            return np.einsum(f"san->{self.transitions}", probability).copy()
        if self.transitions == "stacked":
            return probability.reshape(-1, len(probability))
        return {
            state: {action: self._successors(ps) for action, ps in enumerate(row)}
            for state, row in enumerate(probability.tolist())
        }

    def _successors(self, probabilities: list[float]) -> Any:
        successors = {state: p for state, p in enumerate(probabilities) if p}
        if self.transitions == "mapping":
            return successors
        return [pair[:: -1 if self.transitions == "pairs" else 1] for pair in successors.items()]

    def _rewards(self, model: Model) -> Any:
        probability, weighted = dense(model)
        if self.rewards in ("sa", "as"):
            return np.einsum(f"san->{self.rewards}", weighted).copy()
        weight = np.einsum(f"san->{self.rewards}", probability)
        return np.einsum(f"san->{self.rewards}", weighted) / np.where(weight, weight, 1)


def dense(model: Model) -> tuple[Any, Any]:
    """The probabilities, and the rewards times them, by state, action and next state."""
    probability, weighted = np.zeros((2, *model.shape, len(model.rows)))
    for state, action, outcome in model.outcomes():
        probability[state, action, outcome.next_state] += outcome.probability
        weighted[state, action, outcome.next_state] += outcome.probability * outcome.reward
    return probability, weighted


def candidates(signature: Signature) -> Iterator[Layout]:
    """The layouts that a signature may mean. Those of any size come first."""
    roles = signature.roles
    if "env" in roles and not any(
        a.is_required and a.role == "transitions" for a in signature.arguments
    ):
        layouts = [Layout("env")]
    elif "rewards" in roles:
        layouts = [
            Layout(transitions, rewards)
            for transitions in (*_ARRAYS, "stacked", "pairs", "swapped pairs", "mapping")
            for rewards in ("sa", "as", transitions if transitions in _ARRAYS else "san", "s", "n")
        ]
    else:
        forms = ("table", "triples", "env") if roles & {"model", "env"} else ("table", "triples")
        layouts = [Layout(form) for form in forms]
    if roles & {"states_or_count", "actions_or_count"}:
        layouts += [replace(layout, counts=False) for layout in layouts]
    for size in _SIZES:
        yield from (replace(layout, size=size) for layout in layouts)


def _indexed(name: str, axes: str) -> str:
    return f"{name}[{', '.join(axes)}]".replace("n", "s'")
