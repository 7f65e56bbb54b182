"""Recognise a callable's arguments by their usual names, in any order."""

from __future__ import annotations

import collections
import inspect
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from inspect import Parameter
from numbers import Real
from typing import Any

from refq.checker.arguments.packing import PACKED, fields_of
from refq.checker.names import argument_role_of, moment_of, role_of, solver_role_of, squash

#: The rank of names such as `next_state`.
_NEXT = 3
#: The roles by which an update learns that a step terminated.
FLAGS = ("terminated", "done", "continuing", "step_discount")
#: Arguments that keep a default of the subject's own.
_LEFT_ALONE = {
    *("min_epsilon", "min_alpha", "decay", "episode_steps", "rng", "seed", "info", "clock"),
    *("continuing", "trajectory", "env_name", "make_env", "config", "states", "actions", "value"),
    *("grid_side", "switched_off", "policy", "state_values", "traces", "model", "sums"),
}
#: In code of these names, `n_steps` is the n of its returns or its planning.
_TAKES_N = re.compile("nstep|multistep|dyna(?!mic)")


@dataclass(frozen=True)
class Signature:
    """What refq understood of a callable's arguments."""

    name: str
    parameters: list[Parameter]
    #: The role of each argument that was recognised.
    roles: dict[str, str]
    #: The argument that holds a whole transition, and its fields. Those stand in `parameters`.
    packed: tuple[str, list[str]] | None = None

    @classmethod
    def of(cls, function: Any, *, skip_self: bool = False, has_moments: bool = True) -> Signature:
        """`has_moments` is false for a constructor, whose `a` is not an action."""
        parameters = _parameters(function, skip_self)
        packed = None
        for whole in [p for p in parameters if has_moments and PACKED.fullmatch(p.name)][:1]:
            if fields := fields_of(function, whole):
                packed = (whole.name, fields)
                parameters.remove(whole)
                parameters += [Parameter(name, Parameter.KEYWORD_ONLY) for name in fields]
        names = [parameter.name for parameter in parameters]
        roles = {name: role for name in names if (role := argument_role_of(name))}
        roles |= _moments(names) if has_moments else {}
        roles |= _by_company(_name(function), names, roles)
        roles = {name: roles[name] for name in names if name in roles}
        return cls(_name(function), parameters, roles, packed)

    @classmethod
    def of_solver(cls, function: Any, *, skip_self: bool = False) -> Signature:
        """The arguments as a solver means them: it takes a whole model, and not one step."""
        parameters = _parameters(function, skip_self)
        return cls(_name(function), parameters, _solver_roles(parameters))

    def takes(self, *roles: str) -> bool:
        return any(role in roles for role in self.roles.values())

    def missing(self, offered: Set[str]) -> list[str]:
        """The required arguments that none of these roles can fill."""
        required = [p.name for p in self.parameters if p.default is p.empty]
        return [name for name in required if self.roles.get(name) not in offered]

    def passed(self, offered: Set[str]) -> dict[str, str]:
        """The roles to pass, by argument."""
        # In a method that does not act, a switch such as `greedy` may choose the algorithm.
        also = ["switched_off"] if self.takes("state") and not self.takes("reward") else []
        return {
            p.name: role
            for p in self.parameters
            if (role := self.roles.get(p.name, "")) in offered
            and (p.default is p.empty or role in also or _replaces_default(role, p.default))
        }

    def caller(
        self, function: Any, passed: Mapping[str, str]
    ) -> Callable[[Mapping[str, Any]], Any]:
        """A function that calls this one with values by role."""
        positional = [p for p in self.parameters if p.kind is p.POSITIONAL_ONLY]
        whole, fields = self.packed or ("", [])
        transition = collections.namedtuple("transition", fields, rename=True)  # type: ignore[misc]

        def call(values: Mapping[str, Any]) -> Any:
            arguments = {name: values[role] for name, role in passed.items()}
            if whole:
                arguments[whole] = transition(*map(arguments.pop, fields))
            leading = [arguments.pop(p.name, p.default) for p in positional]
            return function(*leading, **arguments)

        return call

    def describe(self, passed: Mapping[str, str], values: Mapping[str, Any]) -> str:
        """The call as refq makes it."""
        parts = []
        for name, role in passed.items():
            if isinstance(values.get(role), Real) and role not in ("trajectory", "clock"):
                parts.append(f"{name}={values[role]}")
            else:
                parts.append(name if name == role else f"{name}=<{role.replace('_', ' ')}>")
        return f"{self.name}({', '.join(parts)})"


def _parameters(function: Any, skip_self: bool) -> list[Parameter]:
    try:
        listed = list(inspect.signature(function).parameters.values())[skip_self:]
    except (TypeError, ValueError):
        listed = []
    return [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _name(function: Any) -> str:
    name: str = getattr(function, "__qualname__", type(function).__name__)
    return name.rpartition("<locals>.")[2]


def _solver_roles(parameters: list[Parameter]) -> dict[str, str]:
    """Some letters take their meaning from the arguments beside them."""
    names = [parameter.name for parameter in parameters]
    roles = {name: solver_role_of(name) for name in names}
    for p in parameters:
        if roles[p.name] in ("transitions", "rewards") and isinstance(p.default, Real):
            roles[p.name] = "horizon" if p.name == "T" else None  # one number, such as `p=0.4`
    transitions = [name for name, role in roles.items() if role == "transitions"]
    if len(transitions) > 1:
        roles |= {name: "horizon" for name in transitions if name.lower() == "t"}
    if list(roles.values()).count("gamma") > 1:
        roles |= {"beta": None, "g": None}
    if not transitions and roles.get("R"):
        roles["Q"] = "transitions"  # as economists write it
    if transitions:
        roles |= {"S": "states_or_count", "A": "actions_or_count"}
    return {name: role for name in names if (role := roles[name])}


def switch_on_training(agent: Any) -> None:
    """An agent may be built in its mode for evaluation, in which it does not explore."""
    for name, value in getattr(agent, "__dict__", {}).items():
        if value is False and argument_role_of(name) == "switched_on":
            setattr(agent, name, True)


def _replaces_default(role: str, default: Any) -> bool:
    if role == "switched_on":
        return default is False
    is_number = isinstance(default, Real) and not isinstance(default, bool)
    if role in ("alpha", "gamma", "epsilon"):
        # None or a function asks for a schedule. A large `eps` counts episodes, and a tiny one
        # guards a division.
        return is_number and 0 <= default <= 1 and not (role == "epsilon" and 0 < default < 1e-4)
    if role == "lambda":
        # A small one may be the rate at which epsilon decays.
        return is_number and (default == 0 or 0.1 <= default <= 1)
    if role in ("n", "planning_steps"):
        # An `n` may count anything, so it is replaced only where it would switch the method off.
        return is_number and (role != "n" or default <= 1)
    if role in ("steps", "episodes"):
        # A small `n_steps` is the n of n-step returns.
        return is_number and (role == "episodes" or default >= 100)
    return role not in _LEFT_ALONE and not ("table" in role and is_number)


def _by_company(function: str, names: list[str], roles: dict[str, str]) -> dict[str, str]:
    """Names that take their meaning from the function, or from the arguments beside them."""
    taken, found = set(roles.values()), {}
    for name in names:
        if name.lower() in ("e", "z") and "lambda" in taken:
            found[name] = "traces"
        elif name == "values" and "next_state" in taken and "action" not in taken:
            found[name] = "state_values"
        elif squash(name) in ("nsteps", "numsteps") and taken.isdisjoint(["n", "planning_steps"]):
            found.update({name: "n"} if _TAKES_N.search(squash(function)) else {})
    return found


def _moments(names: list[str]) -> dict[str, str]:
    """Of two states, or two actions, the one whose name sounds later is the next."""
    found: dict[str, dict[str, int]] = {"state": {}, "action": {}}
    for name in names:
        if name not in ("nS", "nA") and (moment := moment_of(name)):
            found[moment[0]][name] = moment[1]
    # An agent that remembers its last move is told only the reward and where it arrived.
    states, actions = found.values()
    is_told_arrival = "reward" in map(role_of, names) and len(states) == 1
    if is_told_arrival and (not actions or _NEXT in states.values()):
        ranked = {
            name: "next_action" if rank == _NEXT else "action" for name, rank in actions.items()
        }
        return dict.fromkeys(states, "next_state") | ranked
    return {
        name: role
        for kind, ranks in found.items()
        for name, role in zip(sorted(ranks, key=ranks.__getitem__), (kind, f"next_{kind}"))
    }
