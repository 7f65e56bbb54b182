"""A way into a subject: a function, or a method together with its class or instance."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from refq.checker.names import is_table_name
from refq.checker.probe.env import ProbeEnv
from refq.checker.probe.stage import Stage
from refq.checker.probe.variables import names_used
from refq.checker.probe.world import MAX_ACTIONS, World, own_worlds, sized_world, world_like
from refq.checker.subjects.signature import Signature
from refq.checker.subjects.supplies import SPACE_FORMS, SUPPLIED, Supplies


@dataclass(frozen=True)
class Entry:
    """`subject` is the function itself, or the class or instance that has `method`."""

    subject: Any
    method: str | None = None

    @cached_property
    def function(self) -> Any:
        return getattr(self.subject, self.method) if self.method else self.subject

    @cached_property
    def signature(self) -> Signature:
        is_unbound = (
            inspect.isclass(self.subject)
            and self.method
            and inspect.isfunction(inspect.getattr_static(self.subject, self.method))
        )
        signature = Signature.of(self.function, skip_self=bool(is_unbound))
        # Whatever a loop calls its one unknown argument, that is the environment.
        unknown = signature.missing(SUPPLIED)
        is_first = unknown == [p.name for p in signature.parameters[:1]]
        has_env = signature.takes("env") or (self.constructor and self.constructor.takes("env"))
        if unknown and is_first and not has_env and {"step", "reset"} <= self.names_used:
            return replace(signature, roles=signature.roles | {unknown[0]: "env"})
        return signature

    @cached_property
    def constructor(self) -> Signature | None:
        return (
            Signature.of(self.subject, has_moments=False) if inspect.isclass(self.subject) else None
        )

    @property
    def name(self) -> str:
        if self.method is None:
            return self.signature.name
        owner = self.subject if inspect.isclass(self.subject) else type(self.subject)
        return f"{owner.__name__}.{self.method}"

    @cached_property
    def plain_function(self) -> Any:
        """The function under any decorators and bound arguments."""
        function = self.function
        while isinstance(function, functools.partial):
            function = function.func
        return inspect.unwrap(getattr(function, "__func__", function))

    @property
    def globals(self) -> dict[str, Any]:
        return getattr(self.plain_function, "__globals__", {})

    @cached_property
    def names_used(self) -> set[str]:
        """The names that this code uses, through its own methods and its module's functions too."""
        owner = self.subject if inspect.isclass(self.subject) else type(self.subject)
        methods = dict(inspect.getmembers(owner, inspect.isfunction)) if self.method else {}
        code = getattr(self.plain_function, "__code__", None)
        return names_used(code, self.globals | methods) if code else set()

    def takes(self, *roles: str) -> bool:
        return any(
            signature and signature.takes(*roles)
            for signature in (self.signature, self.constructor)
        )

    @property
    def space_forms(self) -> range:
        is_open = self.takes("observation_space", "action_space", "states", "actions")
        return range(len(SPACE_FORMS) if is_open else 1)

    def worlds(self, stage: Stage) -> Iterator[World]:
        """The worlds to try: any that the subject was built for, then the probe's own."""
        attributes = (
            {}
            if inspect.isclass(self.subject) or not self.method
            else getattr(self.subject, "__dict__", {})
        )
        for value in attributes.values():
            if isinstance(value, gymnasium.Env) and not isinstance(value, ProbeEnv):
                yield world_like(copy.deepcopy(value))
        yield from list(stage.worlds.values())[:1]
        used = {name: value for name, value in self.globals.items() if name in self.names_used}
        if shape := table_shape({**used, **attributes}):
            yield sized_world(*shape)
        yield from own_worlds()

    def instantiate(self, supplies: Supplies) -> tuple[Any, Any]:
        """A fresh instance, if there is a class, and the callable."""
        if self.method is None:
            return None, self.subject
        if self.constructor:
            instance = supplies.bind(self.constructor, self.subject, SUPPLIED)(supplies.values)
        else:
            # The user's own object keeps what it has learned.
            envs = [
                v
                for v in getattr(self.subject, "__dict__", {}).values()
                if isinstance(v, gymnasium.Env)
            ]
            instance = copy.deepcopy(self.subject, {id(env): supplies.env for env in envs})
        return instance, getattr(instance, self.method)


def table_shape(namespace: Mapping[str, Any]) -> tuple[int, int] | None:
    """The states and actions of a table of fixed size among these variables."""
    for name, value in namespace.items():
        is_nested = (
            isinstance(value, list) and value and all(isinstance(row, list) for row in value)
        )
        if is_table_name(name) and (
            is_nested or (isinstance(value, np.ndarray) and value.ndim == 2)
        ):
            n_actions, n_states = sorted((len(value), len(value[0])))
            if n_states > 2 and 1 < n_actions <= MAX_ACTIONS:
                return (n_states, n_actions) if n_states > 8 else (len(value), len(value[0]))
    return None
