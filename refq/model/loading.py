"""One way in for every model: a built-in name, `gym:ID`, a file or an environment."""

from __future__ import annotations

import ast
import inspect
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.worlds import WORLDS


class NoSuchOptionError(InputError):
    """The model does not take the option `name`."""

    name: str


def load(source: Any, **options: Any) -> MDP:
    """Load a model: a built-in name, `gym:ID`, a path, an environment or a table.

    Files are `.csv`, `.tsv`, `.json`, `.npz` or a `.txt` map. Maps and some built-in worlds take
    `options` such as `slip` and `step_reward`, and `gym:ID` takes those of `gymnasium.make`. An
    environment with no table is explored through `reset` and `step`, and its model is an estimate.
    Loading never runs code from a file.
    """
    if isinstance(source, str) and source.startswith("gym:"):
        from refq.model.readers import gym

        name, arguments = split_arguments(source.removeprefix("gym:"))
        return gym.from_id(name, **arguments | options)
    build = _builder(source)
    accepted = list(inspect.signature(build).parameters)
    if unknown := [name for name in options if name not in accepted]:
        takes = f"it takes {', '.join(accepted)}" if accepted else "maps and `line` take options"
        error = NoSuchOptionError(f"this model has no option {unknown[0]}; {takes}")
        error.name = unknown[0]
        raise error
    return build(**options)


def split_arguments(text: str) -> tuple[str, dict[str, Any]]:
    """`NAME,key=value,...` as the name and the arguments. A value is a Python literal, or text."""
    name, *parts = re.split(r"\s*,\s*(\w+)\s*=\s*", text)
    return name, dict(zip(parts[::2], map(_literal, parts[1::2]), strict=True))


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return text


def _builder(source: Any) -> Callable[..., MDP]:
    if isinstance(source, MDP):
        return lambda: source
    if isinstance(source, Mapping):
        return lambda: MDP.from_table(source)
    if isinstance(source, str) and source in WORLDS:
        return WORLDS[source]
    if isinstance(source, type):
        raise InputError(f"cannot load a class; make an instance, as in load({source.__name__}())")
    if hasattr(source, "unwrapped"):
        from refq.model.readers import gym

        return partial(gym.from_env, source)
    if hasattr(source, "step"):
        from refq.model.estimates import from_environment

        return partial(from_environment, source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"cannot load a {type(source).__name__}; for arrays use MDP.from_arrays")
    if not os.path.exists(source):
        raise InputError(
            f"{source or 'an empty name'}: no such file or built-in world. "
            f"Give a file, gym:ID (such as gym:FrozenLake-v1) or one of {', '.join(WORLDS)}"
        )
    from refq.model.readers.formats import builder

    return builder(Path(source))
