"""The values that refq passes for a subject's settings, and the tables that it offers."""

import collections
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from refq.checker.names import role_of
from refq.checker.probe.env import ProbeEnv
from refq.checker.probe.recorder import Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.world import World
from refq.checker.subjects.signature import Signature

#: Chosen so that no two of them, their complements or their products coincide.
SETTINGS = {"alpha": 0.2, "gamma": 0.9, "epsilon": 0.3}

#: The ways in which an argument such as `action_space` may be meant.
SPACE_FORMS: tuple[Callable[[Any, list[Any]], Any], ...] = (
    lambda space, members: space,
    lambda space, members: len(members),
    lambda space, members: members,
)
SUPPLIED = {
    *SETTINGS,
    *("env", "env_name", "make_env", "n_states", "n_actions", "observation_space", "action_space"),
    *("states", "actions", "min_epsilon", "min_alpha", "decay", "episodes", "episode_steps"),
    *("steps", "rng", "seed", "table", "second_table", "tables", "config", "counts", "actions_of"),
}


class Supplies:
    """The values for one run, by role."""

    def __init__(
        self, stage: Stage, world: World, run: Run, facts: list[str], form: int = 0
    ) -> None:
        self.run, self.facts, self.env = run, facts, ProbeEnv(stage, world)
        #: In a run that measures the rate, everything that could decay epsilon is held still.
        self.holds_epsilon = "epsilon" in run.given
        settings = SETTINGS | run.given
        run.given.pop("epsilon", None)
        states, actions = list(range(world.n_states)), list(world.actions)
        self.values: dict[str, Any] = settings | {
            "env": self.env,
            "env_name": "FrozenLake-v1",
            "make_env": lambda *_, **__: ProbeEnv(stage, world),
            "n_states": world.n_states,
            "n_actions": len(actions),
            "observation_space": SPACE_FORMS[form](world.observation_space, states),
            "action_space": SPACE_FORMS[form](world.action_space, actions),
            "states": len(states) if form == 1 else states,
            "actions": len(actions) if form == 1 else actions,
            "actions_of": lambda *_: list(actions),
            "min_epsilon": settings["epsilon"],
            "min_alpha": settings["alpha"] / 4,
            "decay": 0.999,
            "episodes": 700,
            "episode_steps": 100,
            "steps": 5000,
            "rng": np.random.default_rng(0),
            "seed": 0,
        }

        self.values["config"] = Config(self)

    def supply(self, name: str) -> Any:
        """The value for a setting that the subject asks for by name."""
        role = role_of(name)
        if role not in SUPPLIED or role not in self.values:
            raise KeyError(name)
        if role in SETTINGS:
            self.run.given[role] = self.values[role]
        return self.values[role]

    def add_tables(self, make: Callable[[], Any]) -> None:
        self.values |= {
            "table": make(),
            "second_table": make(),
            "tables": [make(), make()],
            "counts": make(),
        }

    def bind(
        self, signature: Signature, function: Any, offered: set[str]
    ) -> Callable[[Mapping[str, Any]], Any]:
        """A caller of this function. What it will be given is noted for the judge and the report."""
        passed = signature.passed(offered, {"min_epsilon"} if self.holds_epsilon else set())
        if signature.takes("episode_steps") and not signature.takes("episodes"):
            self.values["episode_steps"] = self.values["steps"]
        self.run.given |= {role: self.values[role] for role in SETTINGS if role in passed.values()}
        fact = f"Called as {signature.describe(passed, self.values)}."
        if fact not in self.facts:
            self.facts.append(fact)
        return signature.caller(function, passed)


class Config(dict[str, Any]):
    """Stands for a dict or object of settings, and answers to their usual names."""

    def __init__(self, supplies: Supplies) -> None:
        self.__dict__["_supply"] = supplies.supply

    def __missing__(self, name: str) -> Any:
        return self._supply(name)

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(
                f"refq does not know what to supply for the setting {name}"
            ) from None

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)


def table_kinds(world: World) -> Iterator[Callable[[], Any]]:
    """Makers of zero tables, in the order to try them. A wrong kind makes the subject crash."""
    n_states, n_actions, states = world.n_states, len(world.actions), world.states
    yield lambda: np.zeros((*world.shape, n_actions))
    yield lambda: [[0.0] * n_actions for _ in range(n_states)]
    yield dict
    yield lambda: collections.defaultdict(float)
    yield lambda: {state: [0.0] * n_actions for state in states}
    yield lambda: collections.defaultdict(lambda: np.zeros(n_actions))
    # Last, since `max(row)` runs on a dict too, and gives the largest action.
    yield lambda: collections.defaultdict(dict)
    yield lambda: {state: dict.fromkeys(world.actions, 0.0) for state in states}
    yield lambda: np.zeros((n_actions, *world.shape))
