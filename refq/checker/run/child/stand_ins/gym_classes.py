"""gym's classes, on Gymnasium's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from refq.checker.run.child.stand_ins.environments import blank_frame


class Version:
    """Set by `old_gym.py`: whether the program expects gym 0.26."""

    is_new: Callable[[], bool]


class Generator(np.random.Generator):
    """With the methods of the `RandomState` that gym once used."""

    randint = np.random.Generator.integers

    def seed(self, seed: int | None = None) -> None:
        self.bit_generator.state = np.random.PCG64(seed).state

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)


def np_random(seed: int | None = None) -> tuple[Generator, Any]:
    sequence = np.random.SeedSequence(seed)
    return Generator(np.random.PCG64(sequence)), sequence.entropy


class Env(gymnasium.Env[Any, Any]):
    reward_range = (-np.inf, np.inf)
    action_space: Any = None
    observation_space: Any = None

    def reset(self, *, seed: int | None = None, **_: Any) -> Any:
        if seed is not None:
            self.np_random = np_random(seed)[0]

    def seed(self, seed: int | None = None) -> list[Any]:
        self.np_random, entropy = np_random(seed)
        return [entropy]


def _as_four(result: Any) -> Any:
    if len(result) != 5:
        return result
    observation, reward, terminated, truncated, info = result
    info = {**info, "TimeLimit.truncated": not terminated} if truncated else info
    return observation, reward, terminated or truncated, info


class Wrapper(gymnasium.Wrapper[Any, Any, Any, Any], Env):
    _action_space = _observation_space = _metadata = None
    #: In gym 0.25 each wrapper gives four values, unless it is told otherwise.
    _passes_five = True

    def __init__(self, env: Any, new_step_api: bool = False) -> None:
        self.env: Any = env
        self._passes_five = new_step_api

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        return result if self._passes_five or Version.is_new() else _as_four(result)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.env, name)

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def reset(self, **options: Any) -> Any:
        return self.env.reset(**options)

    def render(self, *arguments: Any, **options: Any) -> Any:
        return self.env.render(*arguments, **options)

    def seed(self, seed: int | None = None) -> Any:
        return self.env.seed(seed)


class ObservationWrapper(Wrapper):
    def reset(self, **options: Any) -> Any:
        result = self.env.reset(**options)
        if Version.is_new() or options.get("return_info"):
            return self.observation(result[0]), result[1]
        return self.observation(result)

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class TransformObservation(ObservationWrapper):
    def __init__(self, env: Any, f: Any) -> None:
        self.env, self.observation = env, f


class TransformReward(RewardWrapper):
    def __init__(self, env: Any, f: Any) -> None:
        self.env, self.reward = env, f


class Monitor(Wrapper):
    """It records nothing."""

    def __init__(self, env: Any, *_: Any, **__: Any) -> None:
        self.env = env


class TimeLimit(Wrapper, gymnasium.wrappers.TimeLimit):
    def __init__(self, env: Any, max_episode_steps: Any = None, new_step_api: bool = False) -> None:
        steps = int(max_episode_steps or env.spec.max_episode_steps)
        gymnasium.wrappers.TimeLimit.__init__(self, env, steps)
        self._steps, self._passes_five = 0, True

    def reset(self, **options: Any) -> Any:
        self._steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._steps += 1
        if self._steps < self._max_episode_steps:
            return result
        if len(result) == 5:
            return *result[:3], True, result[4]
        observation, reward, done, info = result
        return observation, reward, True, {**info, "TimeLimit.truncated": not done}


class DiscreteEnv(Env):
    """gym 0.21's base of worlds that are given as a table."""

    def __init__(self, nS: int, nA: int, P: Any, isd: Any) -> None:
        self.nS, self.nA, self.P, self.isd, self.lastaction = nS, nA, P, isd, None
        self.observation_space = gymnasium.spaces.Discrete(nS)
        self.action_space = gymnasium.spaces.Discrete(nA)
        self.s = self._draw(isd)

    def _draw(self, probabilities: Any) -> int:
        return int(np.argmax(np.cumsum(probabilities) > self.np_random.random()))

    def reset(self, **_: Any) -> Any:
        self.s, self.lastaction = self._draw(self.isd), None
        return self.s

    def step(self, action: Any) -> Any:
        outcomes = self.P[self.s][action]
        probability, self.s, reward, done = outcomes[self._draw([o[0] for o in outcomes])]
        self.lastaction = action
        return int(self.s), reward, done, {"prob": probability}


class _Modern(Wrapper):
    """An environment of gym's, as one of Gymnasium's wrappers expects it."""

    def reset(self, **options: Any) -> Any:
        result = self.env.reset(**{k: v for k, v in options.items() if v is not None})
        return result if Version.is_new() else (result, {})

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if len(result) == 5:
            return result
        observation, reward, done, info = result
        truncated = info.get("TimeLimit.truncated", False)
        return observation, reward, done and not truncated, truncated, info


@functools.cache
def as_in_gym(modern: Any) -> type:
    """A class derived from one of Gymnasium's, so that `env.unwrapped.s = 3` reaches the world."""
    is_wrapper = issubclass(modern, gymnasium.Wrapper)

    class Old(modern, Wrapper if is_wrapper else Env):  # type: ignore[misc]
        new_step_api = False
        render_mode: Any

        def __init__(self, *arguments: Any, **options: Any) -> None:
            if is_wrapper:
                env, *rest = arguments or [options.pop("env")]
                self.new_step_api = options.pop("new_step_api", getattr(env, "new_step_api", False))
                arguments = (_Modern(env), *rest)
                if "deque_size" in options:
                    options["buffer_length"] = options.pop("deque_size")
            super().__init__(*arguments, **options)
            if not is_wrapper and hasattr(self, "P"):
                self.nS, self.nA = len(self.P), int(self.action_space.n)
                self.isd = self.initial_state_distrib
                self.s, self.lastaction = int(np.argmax(self.isd)), None

        def reset(self, *, return_info: bool = False, **options: Any) -> Any:
            result = super().reset(**options)
            return result if return_info or Version.is_new() else result[0]

        def step(self, action: Any) -> Any:
            result = super().step(action)
            return result if self.new_step_api or Version.is_new() else _as_four(result)

        def render(self, mode: str | None = None, **_: Any) -> Any:
            if is_wrapper:
                return self.env.render(mode)
            mode = mode or self.render_mode
            if mode == "ansi":
                kept, self.render_mode = self.render_mode, mode
                try:
                    return super().render()
                finally:
                    self.render_mode = kept
            return blank_frame() if mode == "rgb_array" else None

    Old.__name__ = Old.__qualname__ = modern.__name__
    Old.__module__ = modern.__module__.replace("gymnasium", "gym", 1)
    return Old
