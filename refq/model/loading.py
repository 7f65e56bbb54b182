"""One way in for every model: a built-in name, `gym:ID`, a file or an environment."""

from __future__ import annotations

import inspect
import os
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
    """Load a model: a built-in name, `gym:ID`, a path, a Gymnasium environment or its table.

    Files are `.csv`, `.tsv`, `.json`, `.npz` or a `.txt` map. Maps and some built-in worlds take
    `options` such as `slip` and `step_reward`. Loading never runs code from a file.
    """
    build = _builder(source)
    accepted = list(inspect.signature(build).parameters)
    if unknown := [name for name in options if name not in accepted]:
        takes = f"it takes {', '.join(accepted)}" if accepted else "maps and `line` take options"
        error = NoSuchOptionError(f"this model has no option {unknown[0]}; {takes}")
        error.name = unknown[0]
        raise error
    return build(**options)


def _builder(source: Any) -> Callable[..., MDP]:
    if isinstance(source, MDP):
        return lambda: source
    if isinstance(source, Mapping):
        return lambda: MDP.from_table(source)
    if isinstance(source, str) and source in WORLDS:
        return WORLDS[source]
    if hasattr(source, "unwrapped") or (isinstance(source, str) and source.startswith("gym:")):
        from refq.model.readers import gym

        if isinstance(source, str):
            return partial(gym.from_id, source.removeprefix("gym:"))
        return partial(gym.from_env, source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"cannot load a {type(source).__name__}; for arrays use MDP.from_arrays")
    if not os.path.exists(source):
        raise InputError(
            f"{source or 'an empty name'}: no such file or built-in world. "
            f"Give a file, gym:ID (such as gym:FrozenLake-v1) or one of {', '.join(WORLDS)}"
        )
    from refq.model.readers.formats import builder

    return builder(Path(source))
