"""`algorithm`: the one place where a learner's name, options and fixed point are stated."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from numbers import Real
from typing import Any, TypeVar

from refq.errors import InputError
from refq.learners.interface import MEMORY

Step = TypeVar("Step", bound=Callable[..., Any])


class FixedPoint(Enum):
    """What an algorithm converges to, and so what its result is compared with."""

    #: Q*, whatever the behaviour.
    OPTIMAL = "optimal"
    #: The action values of its own behaviour: the given policy's, or else the epsilon-soft ones.
    ON_POLICY = "on-policy"
    #: The epsilon-soft fixed point, whatever the behaviour.
    EPSILON_SOFT = "epsilon-soft"
    #: The state values of the given policy.
    STATE_VALUES = "state-values"
    #: No values: the softmax of its logits should come to favour the optimal actions.
    OPTIMAL_POLICY = "optimal-policy"


@dataclass(frozen=True, eq=False)
class Algorithm:
    """A step function, with what its decorator and its signature declare."""

    name: str
    step: Callable[..., Any]
    fixed_point: FixedPoint
    #: The parameters after `state`, in order: each one's kind of memory, or None for an option.
    parameters: Mapping[str, type | None]
    #: Each option's default, which also gives its type.
    defaults: Mapping[str, bool | int | float]
    limits: Mapping[str, tuple[float, float]]
    window: str | None

    def keeps(self, kind: type) -> bool:
        return kind in self.parameters.values()

    def read_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every option's value, checked against its type and its limits."""
        for name in given.keys() - self.defaults.keys():
            own = f"its own are {', '.join(self.defaults)}" if self.defaults else "leave it out"
            raise InputError(f"the option {name} does not apply to {self.name}: {own}")
        return {name: self._read(name, given.get(name, d)) for name, d in self.defaults.items()}

    def _read(self, name: str, value: Any) -> Any:
        kind = type(self.defaults[name])
        if kind is bool:
            if value not in (True, False):
                raise InputError(f"{name} must be True or False, not {value!r}")
            return bool(value)
        low, high = self.limits.get(name, (-math.inf, math.inf))
        number: Any = value
        usable = isinstance(value, Real) and low <= number <= high and abs(number) < 2**62
        if not usable or (kind is int and number != int(number)):
            within = f" from {low:,} to {high:,}" if name in self.limits else ""
            noun = "a whole number" if kind is int else "a number"
            raise InputError(f"{name} must be {noun}{within}, not {value!r}")
        return int(number) if kind is int else value


def algorithm(
    name: str,
    fixed_point: FixedPoint = FixedPoint.OPTIMAL,
    *,
    limits: Mapping[str, tuple[float, float]] | None = None,
    window: str | None = None,
) -> Callable[[Step], Step]:
    """Declare a function `(agent, env, state, ...)` to be one step of an algorithm.

    Args:
        name: What results call it.
        fixed_point: What it converges to.
        limits: The least and the greatest value of numeric options.
        window: The option that says how many of an `Episode`'s latest steps are needed. By default
            all are kept.
    """
    if not isinstance(name, str) or not isinstance(fixed_point, FixedPoint):
        raise InputError('write the decorator as @algorithm("its-name", FixedPoint.OPTIMAL)')

    def decorate(step: Step) -> Step:
        vars(step)["declaration"] = declare(step, name, fixed_point, limits or {}, window)
        return step

    return decorate


def declare(
    step: Callable[..., Any],
    name: str,
    fixed_point: FixedPoint,
    limits: Mapping[str, tuple[float, float]],
    window: str | None,
) -> Algorithm:
    """Read the options and the memory from a step function's signature."""
    listed = list(inspect.signature(step).parameters.values())
    if len(listed) < 3 or any(each.kind > each.POSITIONAL_OR_KEYWORD for each in listed):
        raise InputError(f"{name} must take (agent, env, state), then plain parameters with no *")
    kinds = {kind.__name__: kind for kind in MEMORY}
    parameters: dict[str, type | None] = {}
    defaults = {}
    for each in listed[3:]:
        # By its name, since an annotation may be text.
        kind = str(getattr(each.annotation, "__name__", each.annotation)).rpartition(".")[2]
        if type(each.default) in (bool, int, float):
            parameters[each.name] = None
            defaults[each.name] = float(each.default) if kind == "float" else each.default
        elif kind in kinds:
            parameters[each.name] = kinds[kind]
        else:
            raise InputError(
                f"the parameter {each.name} of {name} needs a number or a bool as its default, "
                f"to be an option, or one of {', '.join(kinds)} as its annotation, to be memory"
            )
    for option in {*limits, window} - {*defaults, None}:
        raise InputError(f"the declaration of {name} names {option}, which is not its option")
    return Algorithm(name, step, fixed_point, parameters, defaults, limits, window)
