"""Recognise a callable's arguments by their usual names, in any order."""

import collections
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from refq.checker.names import moment_of, role_of
from refq.checker.subjects.packing import PACKED, fields_of

_EMPTY = inspect.Parameter.empty
_LETTERS = {
    "y": "gamma",
    "g": "gamma",
    "e": "epsilon",
    "S": "n_states",
    "A": "n_actions",
    "N": "counts",
}
#: Arguments that keep a default of the subject's own.
_LEFT_ALONE = {
    *("min_epsilon", "min_alpha", "decay", "episode_steps", "rng", "seed", "info", "clock"),
    *("continuing", "trajectory", "env_name", "make_env", "config", "states", "actions", "value"),
}


@dataclass(frozen=True)
class Signature:
    """What refq understood of a callable's arguments."""

    name: str
    parameters: list[inspect.Parameter]
    #: The role of each argument that refq will pass.
    roles: dict[str, str]
    #: The argument that holds a whole transition, and its fields. They have roles too.
    packed: tuple[str, list[str]] | None = None

    @classmethod
    def of(cls, function: Any, *, skip_self: bool = False, has_moments: bool = True) -> "Signature":
        try:
            listed = list(inspect.signature(function).parameters.values())[skip_self:]
        except (TypeError, ValueError):
            listed = []
        parameters = [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        packed = None
        for parameter in [p for p in parameters if has_moments and PACKED.fullmatch(p.name)][:1]:
            if fields := fields_of(function, parameter):
                packed = (parameter.name, fields)
                parameters.remove(parameter)
                parameters += [inspect.Parameter(name, parameter.KEYWORD_ONLY) for name in fields]
        moments = _moments(parameters) if has_moments else {}
        roles = {
            p.name: moments.get(p.name) or role_of(p.name) or _LETTERS.get(p.name)
            for p in parameters
        }
        name = getattr(function, "__qualname__", None) or type(function).__name__
        return cls(
            name.rpartition("<locals>.")[2],
            parameters,
            {name: role for name, role in roles.items() if role},
            packed,
        )

    def takes(self, *roles: str) -> bool:
        return any(role in roles for role in self.roles.values())

    def missing(self, offered: set[str]) -> list[str]:
        """The required arguments that none of these roles can fill."""
        return [
            p.name
            for p in self.parameters
            if p.default is _EMPTY and self.roles.get(p.name) not in offered
        ]

    def passed(
        self, offered: set[str], also: set[str] | frozenset[str] = frozenset()
    ) -> dict[str, str]:
        """The roles to pass, by argument. `also` overrides the defaults that are usually kept."""
        return {
            p.name: role
            for p in self.parameters
            if (role := self.roles.get(p.name)) in offered
            and (p.default is _EMPTY or role in also or _replaces_default(role, p.default))
        }

    def caller(
        self, function: Any, passed: Mapping[str, str]
    ) -> Callable[[Mapping[str, Any]], Any]:
        """A function that calls this one with values by role."""
        positional = [p for p in self.parameters if p.kind is p.POSITIONAL_ONLY]
        named = {
            name: role for name, role in passed.items() if name not in [p.name for p in positional]
        }

        pack = (
            collections.namedtuple("Transition", self.packed[1], rename=True)
            if self.packed
            else None
        )  # type: ignore[misc]

        def call(values: Mapping[str, Any]) -> Any:
            leading = [
                values[passed[p.name]] if p.name in passed else p.default for p in positional
            ]
            arguments = {name: values[role] for name, role in named.items()}
            if self.packed and pack:
                arguments[self.packed[0]] = pack(*map(arguments.pop, self.packed[1]))
            return function(*leading, **arguments)

        return call

    def describe(self, passed: Mapping[str, str], values: Mapping[str, Any]) -> str:
        """The call as refq makes it."""
        parts = []
        for name, role in passed.items():
            value = values.get(role)
            shown = value if isinstance(value, Real) else f"<{role.replace('_', ' ')}>"
            parts.append(
                name if name == role and not isinstance(value, Real) else f"{name}={shown}"
            )
        return f"{self.name}({', '.join(parts)})"


def _replaces_default(role: str, default: Any) -> bool:
    if role in ("alpha", "gamma", "epsilon"):
        # None or a function asks for a schedule. A large `eps` counts episodes, and a tiny one
        # guards a division.
        is_guard = role == "epsilon" and isinstance(default, float) and 0 < default < 1e-4
        is_number = isinstance(default, Real) and not isinstance(default, bool)
        return is_number and 0 <= default <= 1 and not is_guard
    if role in ("steps", "episodes"):
        # A small `n_steps` is the n of n-step returns.
        return isinstance(default, Real) and (role == "episodes" or float(default) >= 100)
    return role not in _LEFT_ALONE and not ("table" in role and isinstance(default, Real))


def _moments(parameters: list[inspect.Parameter]) -> dict[str, str]:
    """Of two states, or two actions, the one whose name sounds later is the next."""
    found: dict[str, list[tuple[int, str]]] = {"state": [], "action": []}
    for parameter in parameters:
        if parameter.name not in ("nS", "nA") and (moment := moment_of(parameter.name)):
            found[moment[0]].append((moment[1], parameter.name))
    roles = {}
    for kind, ranked in found.items():
        names = [name for _, name in sorted(ranked, key=lambda pair: pair[0])]
        roles |= dict(zip(names, (kind, f"next_{kind}"), strict=False))
    # An agent that remembers its last move is told only the reward and where it arrived.
    has_reward = any(role_of(p.name) == "reward" for p in parameters)
    if has_reward and len(found["state"]) == 1 and not found["action"]:
        roles[found["state"][0][1]] = "next_state"
    return roles
