"""The `gym` package where it is not installed: Gymnasium, under gym's names and conventions."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs import registration

from refq.checker.run.child.context import Context
from refq.checker.run.child.stand_ins import gym_classes as classes
from refq.checker.run.child.stand_ins.gym_version import expects_five_values
from refq.checker.run.child.stand_ins.inert import fill_showing, nothing

#: gym's own classes and functions, under whichever of its modules they are asked for.
_OWN = """ActionWrapper DiscreteEnv Env Monitor ObservationWrapper RewardWrapper TimeLimit
TransformObservation TransformReward Wrapper np_random""".split()  # noqa: SIM905
#: Modules that Gymnasium lacks, each with the one that has their contents.
_MOVED = {"gym.envs.toy_text.discrete": "gymnasium.envs.toy_text.utils"}
_DRAWING = ("rendering", "monitoring", "video_recorder", "play")


def fill(context: Context, module: Any) -> None:
    name = module.__name__
    if name.rpartition(".")[2] in _DRAWING:
        return fill_showing(context, module)
    modern = _counterpart(name)
    if name == "gym":
        _set_up(context, module)
    functions = {
        "make": _make,
        "register": _register,
        "RecordVideo": classes.Monitor,
        "set_level": nothing,
    }

    def look_up(attribute: str) -> Any:
        if attribute in _OWN or attribute in functions:
            return functions.get(attribute) or getattr(classes, attribute)
        value = getattr(modern, attribute, modern)
        if isinstance(value, ModuleType) and not attribute.startswith("_"):
            if value is not modern and not value.__name__.startswith("gymnasium"):
                return value
            try:
                return importlib.import_module(f"{name}.{attribute}")
            except ModuleNotFoundError:
                value = modern
        if value is modern:
            raise AttributeError(f"the stand-in for {name} has no {attribute}")
        is_env = isinstance(value, type) and issubclass(value, gymnasium.Env)
        return classes.as_in_gym(value) if is_env else value

    module.__getattr__ = look_up
    if name == "gym.logger":
        vars(module).update(DEBUG=10, INFO=20, WARN=30, ERROR=40, info=nothing, debug=nothing)


def _counterpart(name: str) -> ModuleType:
    parts = _MOVED.get(name, name).split(".")[1:]
    if (
        len(parts) == 2
        and parts[0] == "wrappers"
        and _class_name(parts[1]) in (*_OWN, *dir(gymnasium.wrappers))
    ):
        parts.pop()  # Each wrapper had a module of its own.
    try:
        return importlib.import_module(".".join(["gymnasium", *parts]))
    except ModuleNotFoundError:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name) from None


def _class_name(module: str) -> str:
    return module.title().replace("_", "")


def _set_up(context: Context, gym: Any) -> None:
    @functools.cache
    def is_new() -> bool:
        """Asked at the first step or reset, when the program's modules have been imported."""
        answer = expects_five_values(context.sources())
        versions = "0.26" if answer else "0.25 and earlier"
        context.note(f"gym is not installed, so Gymnasium stood in for gym {versions}.")
        return answer

    classes.Version.is_new = is_new
    seeded: Any = gymnasium.utils.seeding.np_random

    def np_random(seed: int | None = None) -> Any:
        generator, entropy = seeded(seed)
        return classes.Generator(generator.bit_generator), entropy

    gymnasium.utils.seeding.np_random = np_random
    gym.__version__ = "0.26.2" if expects_five_values(context.sources()) else "0.25.2"


def _register(id: str, **options: Any) -> None:
    known = {field.name for field in dataclasses.fields(registration.EnvSpec)}
    if "timestep_limit" in options:
        options["max_episode_steps"] = options["timestep_limit"]
    gymnasium.register(id, **{name: value for name, value in options.items() if name in known})


def _make(id: str, max_episode_steps: int | None = None, **options: Any) -> Any:
    for ignored in ("disable_env_checker", "apply_api_compatibility"):
        options.pop(ignored, None)
    new_step_api = options.pop("new_step_api", False)
    module, _, id = id.rpartition(":")
    if module:
        importlib.import_module(module)
    spec = registration._find_spec(id)
    create: Any = spec.entry_point
    if isinstance(create, str):
        create = registration.load_env_creator(create)
    if isinstance(create, type) and create.__module__.startswith("gymnasium."):
        create = classes.as_in_gym(create)
    steps, options = max_episode_steps or spec.max_episode_steps, {**spec.kwargs, **options}
    env = create(**options)
    env.unwrapped.spec = dataclasses.replace(spec, max_episode_steps=steps, kwargs=options)
    env.unwrapped.new_step_api = new_step_api
    return classes.TimeLimit(env, steps) if steps else classes.Wrapper(env, new_step_api)
