"""Survey a live environment, by its table or by exploring. It needs only the standard library."""

from __future__ import annotations

import enum
import inspect
import operator
import reprlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from refq.errors import InputError, RefusalError
from refq.model.exploration import Survey, Weights, World, explore
from refq.model.markov import Outcome

#: The steps in which an environment is explored for a model of it.
MAX_STEPS = 400_000
#: The steps that `step` must take as the table `P` says, for that to be believed.
_TRIAL_STEPS = 2_000

#: Wrappers that leave states, actions and rewards as the table has them.
TRANSPARENT = frozenset(
    {
        "HumanRendering",
        "OrderEnforcing",
        "PassiveEnvChecker",
        "RecordEpisodeStatistics",
        "RecordVideo",
        "RenderCollection",
        "TimeLimit",
    }
)
_ACTIONS = (
    *("legal_actions", "valid_actions", "available_actions", "possible_actions", "get_actions"),
    *("actions", "action_space", "n_actions", "num_actions", "nA", "ACTIONS"),
)


def label(value: Any) -> Hashable:
    """A state or an action as built-in, hashable data."""
    if value is None or type(value) in (int, str, float, bool):
        return value
    if isinstance(value, enum.Enum):
        return int(value) if isinstance(value, int) else value.name
    if isinstance(value, (tuple, list)):
        return tuple(map(label, value))
    if isinstance(value, (set, frozenset)):
        return tuple(sorted(map(label, value), key=repr))
    if isinstance(value, Mapping):
        return label(list(value.items()))
    if hasattr(value, "tolist"):
        return label(value.tolist())
    if hasattr(value, "__dict__"):
        return label(list(vars(value).values()))
    raise RefusalError(f"{reprlib.repr(value)} is not text, a number or a tuple of these")


def first_observation(result: Any) -> Any:
    """What `reset` returned, without Gymnasium's `info`."""
    has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    return result[0] if has_info else result


def survey_environment(env: Any, actions: Sequence[Any] | None = None) -> Survey:
    """For an object with `reset()` and `step(action)`, in the forms of Gym and Gymnasium."""
    if not (hasattr(env, "reset") and hasattr(env, "step")):
        raise InputError("an environment needs the methods reset() and step(action)")
    live: dict[Hashable, Any] = {}
    observed: list[Any] = [None]

    def reset() -> Hashable:
        observed[0] = first_observation(env.reset())
        if observed[0] is None:
            raise InputError("reset() returns nothing; have it return the first state")
        return label(observed[0])

    def step(action: Hashable) -> tuple[Outcome, bool]:
        result = env.step(live[action])
        is_step = isinstance(result, (tuple, list)) and 3 <= len(result) <= 5
        if not (is_step and result[2] in (True, False) and hasattr(result[1], "__float__")):
            raise InputError(
                f"step() returned {reprlib.repr(result)}; expected (state, reward, done), "
                "or Gymnasium's (state, reward, terminated, truncated, info)"
            )
        observed[0], reward, done, *rest = result
        info = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        was_cut = bool(info.get("TimeLimit.truncated"))
        outcome = label(observed[0]), float(reward), bool(done) and not was_cut
        return outcome, was_cut or bool(rest and rest[0])

    def actions_now(_state: Hashable) -> list[Hashable]:
        found = {label(action): action for action in actions or _actions(env, observed[0])}
        live.update(found)
        return list(found)

    return survey(World(reset, step, actions_now), env, MAX_STEPS)


def _actions(env: Any, observation: Any) -> Sequence[Any]:
    found: Any = next((getattr(env, name) for name in _ACTIONS if hasattr(env, name)), None)
    if inspect.isroutine(found):
        found = found(observation) if inspect.signature(found).parameters else found()
    if hasattr(found, "n"):
        first = int(getattr(found, "start", 0))
        return range(first, first + int(found.n))
    if hasattr(found, "__iter__"):
        return list(found)
    if hasattr(found, "__index__"):
        return range(operator.index(found))
    raise InputError(
        "its actions are not known; give it `actions` (a list, or a method of the state), "
        "`n_actions` or a discrete `action_space`"
    )


def survey(world: World, env: Any, budget: int) -> Survey:
    """The table of `env`, if it has one and `world` bears it out. Otherwise samples."""
    if table := _table(env):
        trial = explore(world, _TRIAL_STEPS)
        is_true = set(trial.starts) <= set(table.starts or trial.starts) and all(
            set(seen) <= set(table.outcomes.get(state, {}).get(action, ()))
            for state, row in trial.outcomes.items()
            for action, seen in row.items()
        )
        if is_true and not trial.dependence and (table.starts or len(trial.starts) == 1):
            table.starts = table.starts or dict.fromkeys(trial.starts, 1.0)
            table.time_limit = table.time_limit or trial.time_limit
            return table
    return explore(world, budget)


def _table(env: Any) -> Survey | None:
    limits = []
    while "env" in getattr(env, "__dict__", ()):
        if type(env).__name__ not in TRANSPARENT and not type(env).__module__.startswith("refq."):
            return None
        limits.append(vars(env).get("_max_episode_steps"))
        env = env.env
    outcomes: Weights = {}
    try:
        for state, row in _items(env.P):
            for action, listed in _items(row):
                seen = outcomes.setdefault(label(state), {}).setdefault(label(action), {})
                for chance, to, reward, terminated in listed:
                    if chance > 0:
                        outcome = label(to), float(reward), bool(terminated)
                        seen[outcome] = seen.get(outcome, 0.0) + float(chance)
    except (AttributeError, TypeError, ValueError):  # It has no `P` in Gymnasium's form.
        return None
    chances = getattr(env, "initial_state_distrib", getattr(env, "isd", ()))
    starts = {label(state): float(chance) for state, chance in _items(chances) if chance > 0}
    return Survey(outcomes, starts, time_limit=min(filter(None, limits), default=None))


def _items(entries: Any) -> Any:
    return entries.items() if isinstance(entries, Mapping) else enumerate(entries)
