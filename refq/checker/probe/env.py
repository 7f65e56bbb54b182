"""The probe as an environment: Gymnasium's API, the old Gym API, or a home-made one."""

from __future__ import annotations

import ast
import functools
import linecache
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from refq.checker.names import GRID_SIDE, role_of, squash
from refq.checker.probe import spaces
from refq.checker.probe.episodes import Episode, Episodes
from refq.checker.probe.world import MAX_ACTIONS, World

#: After its budget, a loop gets this many episodes of one step in which to reach its end.
_HURRIED_CALLS = 10_000
_NOMINAL_LIMIT = 1000
_DRAWS = re.compile("(render|draw|show|display|print|plot)(_.*)?")


class Enough(BaseException):
    """Ends a run. The subject's `except Exception` must not catch it."""


class NotOffered(AttributeError):
    """The subject wants something of its own environment or settings that refq cannot supply."""


@dataclass
class Probe:
    """What the environments of one run share."""

    episodes: Episodes
    #: The steps to read, and what to call once they have been played.
    budget: int
    on_budget: Callable[[], None]
    may_cut: bool
    may_end_live: bool
    old_api: bool
    #: Whether a loop may go on past the budget, unread, to show what it returns.
    may_finish: bool
    #: Is told of each reset, and of each step with its outcome, where the code cannot be read.
    watch: Callable[[tuple[Any, ...] | None], None] | None = None
    steps: int = 0
    #: The subject has been told the actions. Until then, it may bring its own.
    has_told_actions: bool = False
    has_told_model: bool = False
    ignored_mask: bool = False
    #: The last attribute that it asked for in vain.
    lacks: str = ""
    is_spent: bool = False
    actions: list[Any] = field(init=False)
    _calls: int = 0

    def __post_init__(self) -> None:
        self.actions = list(self.episodes.world.actions)

    def count_call(self, is_reset: bool) -> None:
        """Reading ends between episodes, unless the subject never starts another."""
        self._calls += 1
        if not self.is_spent and self.steps >= self.budget * (1 if is_reset else 2):
            self.is_spent = True
            self.on_budget()
        if (self.is_spent and not self.may_finish) or self._calls > 2 * _HURRIED_CALLS:
            raise Enough

    def index_of(self, action: Any) -> int:
        label = action.item() if hasattr(action, "item") else action
        if label not in self.actions:
            is_name = isinstance(label, (str, tuple)) or hasattr(label, "name")
            is_own = is_name or (isinstance(label, int) and not self.has_told_actions)
            if not is_own or len(self.actions) > MAX_ACTIONS:
                raise ValueError(f"the action {action!r} is not among {self.actions}")
            self.actions.append(label)
        return self.actions.index(label)


class ProbeEnv:
    """Plays the probe's episodes."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._world = probe, probe.episodes.world
        self._episode: Episode | None = None
        self._is_fresh = False
        self._max_episode_steps = _NOMINAL_LIMIT

    @functools.cached_property
    def observation_space(self) -> Any:
        return spaces.observation_space(self._world)

    @functools.cached_property
    def action_space(self) -> Any:
        self._probe.has_told_actions = True
        return spaces.discrete(len(self._world.actions))

    @functools.cached_property
    def spec(self) -> Any:
        make = spaces.gym() and spaces.gym().envs.registration.EnvSpec
        return make and make("Probe-v0", max_episode_steps=_NOMINAL_LIMIT)

    @property
    def unwrapped(self) -> ProbeEnv:
        return self

    env = unwrapped

    @property
    def s(self) -> Any:
        return self._observation(self._episode.state if self._episode else 0)

    @s.setter
    def s(self, state: Any) -> None:
        """An exploring start. One in a terminal state stays there for nothing."""
        if self._episode and state in self._world.states:
            self._episode.state = self._world.states.index(state)
            self._episode.is_over = state in self._world.dead

    @property
    def P(self) -> Any:
        """A model in which every action may lead to the terminal state."""
        self._probe.has_told_model, world = True, self._world
        dead = world.dead[0]
        return {
            state: {
                action: [(0.5, state, 0.0, state == dead), (0.5, dead, 0.0, True)]
                for action in world.actions
            }
            for state in all_states(world)
        }

    def __getattr__(self, name: str) -> Any:
        """Sizes and sets under the names that home-made environments give them."""
        if name.startswith("_"):
            raise AttributeError(name)
        if _DRAWS.fullmatch(name) or name in ("seed", "close"):
            return lambda *_, **__: None
        world, role = self._world, role_of(name) or ""
        if re.fullmatch(GRID_SIDE, squash(name)):
            return world.grid_side
        offers = {
            "n_states": world.n_states,
            "n_actions": len(world.actions),
            "states": all_states(world),
            "actions": list(world.actions),
            "actions_of": lambda *_: list(world.actions),
        }
        if role not in offers:
            self._probe.lacks = name
            raise NotOffered(f"refq's environment has no attribute {name!r}")
        self._probe.has_told_actions |= "actions" in role
        return offers[role]

    def __deepcopy__(self, _: Any) -> ProbeEnv:
        return type(self)(self._probe)

    def reset(
        self, *, seed: int | None = None, options: Any = None, return_info: bool = False
    ) -> Any:
        if self._probe.watch:
            self._probe.watch(None)
        self._probe.count_call(is_reset=True)
        episode = self._episode if self._episode and self._is_fresh else self._start()
        observation = self._observation(episode.state)
        is_bare = self._probe.old_api and not return_info
        return observation if is_bare else (observation, self._info(episode.state))

    def _start(self) -> Episode:
        probe, self._is_fresh = self._probe, True
        self._episode = probe.episodes.start(
            may_cut=probe.may_cut, may_end_live=probe.may_end_live, hurry=probe.is_spent
        )
        return self._episode

    def step(self, action: Any) -> Any:
        probe, world = self._probe, self._world
        probe.count_call(is_reset=False)
        episode, index = self._episode or self._start(), probe.index_of(action)
        probe.ignored_mask |= not world.is_legal(world.states[episode.state], probe.actions[index])
        left = world.states[episode.state]
        state, reward, terminated, truncated = episode.step(index)
        if probe.watch:
            probe.watch((left, index, float(reward), world.states[state], terminated, truncated))
        probe.steps, self._is_fresh = probe.steps + 1, False
        observation, info = self._observation(state), self._info(state)
        if probe.old_api:
            return _in_callers_order(observation, float(reward), terminated, info)
        return observation, float(reward), terminated, truncated, info

    def _observation(self, index: int) -> Any:
        state = self._world.states[index]
        return spaces.library("numpy").array(state) if self._world.has_arrays else state

    def _info(self, index: int) -> dict[str, Any]:
        world, numpy = self._world, spaces.library("numpy")
        mask = [int(world.is_legal(world.states[index], action)) for action in world.actions]
        return {"prob": 1.0, "action_mask": numpy.array(mask, "int8") if numpy else mask}

    def render(self, *_: Any, **__: Any) -> str:
        return ""


def gym_env(probe: Probe) -> ProbeEnv:
    """An environment that Gymnasium's wrappers accept."""
    bases = (ProbeEnv, spaces.gym().Env) if spaces.gym() else (ProbeEnv,)
    return type("ProbeEnv", bases, {})(probe)


def all_states(world: World) -> list[Any]:
    return sorted(world.states) if world.shape[1:] else list(range(world.n_states))


def _in_callers_order(observation: Any, reward: float, done: bool, info: Any) -> tuple[Any, ...]:
    """Three or four results, in the order of the names that the caller unpacks them to."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("refq."):
        frame = frame.f_back
    roles = _roles_unpacked(linecache.getline(frame.f_code.co_filename, frame.f_lineno))
    is_reordered = len(roles) == 4 and "reward" in roles and roles[1] != "reward"
    if len(roles) != 3 and not is_reordered:
        return observation, reward, done, info
    named = {"reward": reward, "done": done}
    rest = iter([observation, *(value for role, value in named.items() if role not in roles), info])
    return tuple(named[role] if role in named else next(rest) for role in roles)


@functools.cache
def _roles_unpacked(line: str) -> list[str]:
    try:
        target = ast.parse(line.partition("=")[0].strip(), mode="eval").body
    except SyntaxError:
        return []
    parts = getattr(target, "elts", [])
    if any(isinstance(part, ast.Starred) for part in parts):
        return []
    roles = [role_of(ast.unparse(part).rpartition(".")[2]) or "" for part in parts]
    return ["done" if role == "terminated" else role for role in roles]
