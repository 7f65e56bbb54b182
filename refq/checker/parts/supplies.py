"""The values that refq passes for a subject's arguments, and the tables that it offers."""

from __future__ import annotations

import collections
import inspect
import random
from collections.abc import Callable, Mapping, Set
from numbers import Real
from typing import Any

from refq.checker.arguments import Signature
from refq.checker.names import role_of
from refq.checker.parts.policies import policy_in
from refq.checker.probe.env import NotOffered, Probe, all_states, gym_env
from refq.checker.probe.settings import SETTINGS
from refq.checker.probe.spaces import library
from refq.checker.probe.world import World

#: The steps of a full run, and the probe's episodes that hold about as many.
STEPS, EPISODES = 1000, 140
TABLES = ("table", "second_table", "tables")
ACTION_ROLES = ("n_actions", "actions", "action_space", "actions_of")
SUPPLIED = {
    *SETTINGS,
    *TABLES,
    *ACTION_ROLES,
    *("env", "env_name", "make_env", "n_states", "observation_space", "states"),
    *("min_epsilon", "min_alpha", "decay", "episodes", "episode_steps", "steps", "rng", "seed"),
    *("counts", "config", "switched_on", "switched_off", "grid_side", "terminals"),
    *("planning_steps", "policy", "state_values", "traces", "model", "sums"),
}
#: What an argument such as `action_space` or `actions` may be meant as.
SPACE_FORMS = ("space", "count", "list")
#: The values that need no world.
PLAIN_VALUES = {
    **SETTINGS,
    "min_epsilon": SETTINGS["epsilon"],
    "min_alpha": SETTINGS["alpha"] / 4,
    "decay": 0.999,
    "planning_steps": 3,
    "episodes": EPISODES,
    "episode_steps": 100,
    "steps": STEPS,
    "seed": 0,
    "env_name": "FrozenLake-v1",
    "switched_on": True,
    "switched_off": False,
}

#: Zero tables for a world, in the order to try them. A wrong kind makes the subject crash.
TABLE_KINDS: dict[str, Callable[[World], Any]] = {
    "array": lambda w: library("numpy").zeros((*w.shape, len(w.actions))),
    "lists": lambda w: [[0.0] * len(w.actions) for _ in range(w.n_states)],
    "dict": lambda w: {},
    "dict of pairs": lambda w: collections.defaultdict(float),
    "dict of lists": lambda w: {state: [0.0] * len(w.actions) for state in w.states},
    "dict of arrays": lambda w: collections.defaultdict(
        lambda: library("numpy").zeros(len(w.actions))
    ),
    # Rows as dicts come late, since `max(row)` runs on them too and gives the largest action.
    "dict of empty dicts": lambda w: collections.defaultdict(dict),
    "dict of dicts": lambda w: {state: dict.fromkeys(w.actions, 0.0) for state in w.states},
    "dict of dicts with defaults": lambda w: collections.defaultdict(
        lambda: collections.defaultdict(float)
    ),
    "array, actions first": lambda w: library("numpy").zeros((len(w.actions), *w.shape)),
    "frame": lambda w: library("pandas").DataFrame(0.0, all_states(w), w.actions),
    "frame, actions first": lambda w: library("pandas").DataFrame(0.0, w.actions, all_states(w)),
}

#: Zero tables of state values, under the name of the like kind of action values.
STATE_TABLE_KINDS: dict[str, Callable[[World], Any]] = {
    "array": lambda w: library("numpy").zeros(w.shape),
    "lists": lambda w: [0.0] * w.n_states,
    "dict": lambda w: {},
    "dict of pairs": lambda w: collections.defaultdict(float),
}

Call = Callable[[Mapping[str, Any]], Any]


class Supplies(dict[str, Any]):
    """The values for one run, by role. Each is made when it is first asked for.

    Arguments with the roles in `kept` keep their defaults.
    """

    def __init__(
        self,
        probe: Probe,
        space_form: str,
        table_kind: str,
        values: Mapping[str, Any],
        kept: Set[str] = frozenset(),
        policy_form: str = "",
    ) -> None:
        super().__init__({**PLAIN_VALUES, **values})
        self.probe, self._space_form, self._table_kind = probe, space_form, table_kind
        self._kept, self._policy_form = kept, policy_form
        #: The table that it takes holds state values.
        self._has_state_values = False
        #: The settings that the subject has taken.
        self.given: dict[str, float] = {}
        #: The calls that are made, for the report.
        self.calls: list[str] = []

    def __missing__(self, role: str) -> Any:
        world, numpy = self.probe.episodes.world, library("numpy")
        self.probe.has_told_actions |= role in ACTION_ROLES
        members = list(world.actions) if "action" in role else all_states(world)
        count = len(world.actions) if "action" in role else world.n_states
        form = self._space_form
        makers: dict[str, Callable[[], Any]] = {
            **dict.fromkeys(("n_states", "n_actions"), lambda: count),
            **dict.fromkeys(("states", "actions"), lambda: count if form == "count" else members),
            **dict.fromkeys(
                ("observation_space", "action_space"),
                lambda: {"count": count, "list": members}.get(form) or getattr(self["env"], role),
            ),
            **dict.fromkeys(TABLES[:2], lambda: TABLE_KINDS[self._table_kind](world)),
            "state_values": lambda: STATE_TABLE_KINDS[self._table_kind](world),
            **dict.fromkeys(("traces", "counts", "sums"), self.zeros),
            "model": dict,
            "policy": lambda: policy_in(self._policy_form, world),
            "tables": lambda: [self["table"], self["second_table"]],
            "env": lambda: gym_env(self.probe),
            "make_env": lambda: lambda *_, **__: gym_env(self.probe),
            "actions_of": lambda: lambda *_: list(members),
            "rng": lambda: numpy.random.default_rng(0) if numpy else random.Random(0),
            "terminals": lambda: list(world.dead),
            "grid_side": lambda: world.grid_side,
            "config": lambda: Config(self.take),
        }
        return self.setdefault(role, makers[role]())

    def zeros(self) -> Any:
        """A new table in the shape of the one that it learns."""
        kinds = STATE_TABLE_KINDS if self._has_state_values else TABLE_KINDS
        return kinds[self._table_kind](self.probe.episodes.world)

    def take(self, role: str) -> Any:
        if role in (*SETTINGS, "planning_steps"):
            self.given[role] = self[role]
        return self[role]

    def bind(self, signature: Signature, function: Any, offered: Set[str]) -> Call:
        """A caller of this function, which takes the values that change from call to call."""
        passed = signature.passed(offered)
        self._has_state_values |= signature.takes("state_values")
        for parameter in signature.parameters:
            default = parameter.default
            if signature.roles.get(parameter.name) == "n" and type(default) is int:
                self.given["n"] = default
            # A high epsilon may be the rate of acting greedily, which a low one would invert.
            is_high = isinstance(default, Real) and 0.5 <= float(default) < 1
            role = passed.get(parameter.name)
            if (role == "epsilon" and is_high) or (
                role in self._kept and default is not parameter.empty
            ):
                del passed[parameter.name]
        fixed = {role: self.take(role) for role in passed.values() if role in SUPPLIED}
        if "step_discount" in passed.values():
            self.take("gamma")
        if "episode_steps" in fixed and not signature.takes("episodes"):
            fixed["episode_steps"] = self["steps"]
        self.calls.append(signature.describe(passed, fixed))
        if "config" in fixed:
            fixed["config"] = self._own_config(signature, function) or fixed["config"]
        call = signature.caller(function, passed)
        return lambda values: call({**fixed, **values})

    def _own_config(self, signature: Signature, function: Any) -> Any:
        """Settings in the class that the argument is annotated with, which has the defaults."""
        roles = signature.roles
        hint = next(p.annotation for p in signature.parameters if roles.get(p.name) == "config")
        if isinstance(hint, str):
            function = function.__init__ if inspect.isclass(function) else function
            hint = getattr(inspect.unwrap(function), "__globals__", {}).get(hint)
        if not inspect.isclass(hint):
            return None
        fields, offered = Signature.of(hint, has_moments=False), SUPPLIED - {"config"}
        if not fields.takes("alpha", "gamma", "epsilon") or fields.missing(offered):
            return None
        return self.bind(fields, hint, offered)({})


class Config(dict[str, Any]):
    """Stands for a dict or an object of settings, and answers to their usual names."""

    def __init__(self, take: Callable[[str], Any]) -> None:
        self._take = take

    def __missing__(self, name: str) -> Any:
        if (role := role_of(name)) is None or role not in SUPPLIED:
            raise NotOffered(f"refq does not know what to supply for the setting {name}")
        return self._take(role)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __bool__(self) -> bool:
        return True

    def get(self, name: str, default: Any = None) -> Any:
        role = role_of(name)
        is_high = role == "epsilon" and isinstance(default, float) and 0.5 <= default < 1
        return self[name] if role in SUPPLIED and not is_high else default
