"""Reading the transition table of a Gymnasium environment."""

from __future__ import annotations

import dataclasses
import warnings
from contextlib import closing
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs import toy_text

from refq.errors import InputError, RefusalError
from refq.model.env import ModelEnv
from refq.model.environments import TRANSPARENT
from refq.model.estimates import from_environment
from refq.model.layout import Layout
from refq.model.mdp import MDP


def from_id(env_id: str, /, **arguments: Any) -> MDP:
    """The model of a registered environment, made with these arguments."""
    if ":" in env_id:
        raise InputError(
            f"gym:{env_id} would import a module, and loading never runs code; "
            "make the environment in Python and pass it to refq.load"
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(env_id, **{"disable_env_checker": True} | arguments)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"gym:{env_id}: {error}") from None
    except (TypeError, ValueError, LookupError, AssertionError) as error:
        cause = str(error).partition(" was raised from")[0]
        raise InputError(f"gym:{env_id} cannot be made with {arguments}: {cause}") from None
    with closing(env):
        return from_env(env)


def from_env(env: Any) -> MDP:
    """The model of an environment with a table `P`, with its start and its time limit.

    One with no table is explored.
    """
    has_table = isinstance(getattr(env.unwrapped, "P", None), dict | list)
    if not (has_table or isinstance(env.unwrapped, ModelEnv)):
        return from_environment(env)
    limits = []
    while env is not env.unwrapped:
        if type(env).__name__ not in TRANSPARENT:
            raise RefusalError(
                f"the wrapper {type(env).__name__} may change what the transition table says; "
                "pass env.unwrapped to load the environment without it"
            )
        if type(env).__name__ == "TimeLimit":
            limits.append(env._max_episode_steps)
        env = env.env
    if isinstance(env, ModelEnv):
        limits += filter(None, [env.mdp.max_episode_steps])
        return dataclasses.replace(cast(MDP, env.mdp), max_episode_steps=min(limits, default=None))
    name = env.spec.id if getattr(env, "spec", None) else type(env).__name__
    if getattr(env, "fickle_passenger", False):
        raise RefusalError(
            f"{name} with fickle_passenger=True has dynamics that its table does not show; "
            "make it with fickle_passenger=False"
        )
    table = dict(sorted(env.P.items())) if isinstance(env.P, dict) else dict(enumerate(env.P))
    return MDP.from_table(
        table, _start(env), max_episode_steps=min(limits, default=None), layout=_layout(env)
    )


def _start(env: Any) -> dict[int, float] | None:
    start = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    return None if start is None else dict(enumerate(np.asarray(start).tolist()))


def _layout(env: Any) -> Layout | None:
    if type(env) is toy_text.FrozenLakeEnv:
        rows = tuple(row.tobytes().decode().replace("#", "F") for row in np.asarray(env.desc))
        return Layout(rows, ("left", "down", "right", "up"))
    if type(env) is toy_text.CliffWalkingEnv:
        return Layout(("." * 12,) * 3 + ("S" + "C" * 10 + "G",))
    return None
