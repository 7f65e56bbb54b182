"""A way into a subject: a function, or a method together with its class or instance."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from types import CodeType
from typing import Any

from refq.checker.arguments import Signature
from refq.checker.names import setting_of
from refq.checker.parts.bytecode import attributes_set, code_reached
from refq.checker.parts.supplies import SUPPLIED


@dataclass(frozen=True)
class Entry:
    """`subject` is the function itself, or the class or instance that has `method`."""

    subject: Any
    method: str | None = None
    #: The argument that says if a step terminated, where its name does not tell.
    flag: str | None = None

    @property
    def owner(self) -> type:
        return self.subject if inspect.isclass(self.subject) else type(self.subject)

    @property
    def short_name(self) -> str:
        return self.method or self.signature.name.rpartition(".")[2]

    @property
    def name(self) -> str:
        return f"{self.owner.__name__}.{self.method}" if self.method else self.signature.name

    @cached_property
    def function(self) -> Any:
        return getattr(self.subject, self.method) if self.method else self.subject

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

    @property
    def has_source(self) -> bool:
        """False for a function from a plain prompt, `python -c` or `exec`, which cannot be read."""
        code = getattr(self.plain_function, "__code__", None)
        return not code or "_refq_on" in code.co_names or not code.co_filename.startswith("<")

    @cached_property
    def codes(self) -> list[CodeType]:
        """This code, and that of its own methods and its module's functions which it reaches."""
        methods = dict(inspect.getmembers(self.owner, inspect.isfunction)) if self.method else {}
        code = getattr(self.plain_function, "__code__", None)
        return list(code_reached(code, self.globals | methods)) if code else []

    @cached_property
    def names_used(self) -> set[str]:
        return {name for code in self.codes for name in code.co_names}

    @property
    def all_names(self) -> set[str]:
        """The names used, with those that the constructor uses."""
        return self.names_used | (
            Entry(self.owner, "__init__").names_used if self.method else set()
        )

    @property
    def uses_epsilon(self) -> bool:
        return "epsilon" in map(setting_of, self.names_used | set(self.signature.roles))

    @property
    def attributes_set(self) -> set[str]:
        return set().union(*map(attributes_set, self.codes))

    @property
    def variables_used(self) -> dict[str, Any]:
        """The globals that this code names, and the attributes of the user's own instance."""
        used = {name: value for name, value in self.globals.items() if name in self.names_used}
        is_instance = self.method and not self.constructor
        return {**used, **(getattr(self.subject, "__dict__", {}) if is_instance else {})}

    @cached_property
    def constructor(self) -> Signature | None:
        return Signature.of(self.owner, has_moments=False) if self.subject is self.owner else None

    @cached_property
    def signature(self) -> Signature:
        declared = inspect.getattr_static(self.subject, self.method or "", None)
        is_unbound = self.constructor is not None and inspect.isfunction(declared)
        signature = Signature.of(self.function, skip_self=is_unbound)
        if self.flag:
            return replace(signature, roles=signature.roles | {self.flag: "done"})
        if (role := self._discount_role(signature)) is not None:
            return replace(signature, roles=signature.roles | {"discount": role})
        # Whatever a loop calls its first argument, if that alone is unknown it is the environment.
        unknown = signature.missing(SUPPLIED)
        is_first = unknown == [parameter.name for parameter in signature.parameters[:1]]
        has_env = signature.takes("env") or (self.constructor and self.constructor.takes("env"))
        if unknown and is_first and not has_env and {"step", "reset"} <= self.names_used:
            return replace(signature, roles=signature.roles | {unknown[0]: "env"})
        return signature

    def _discount_role(self, signature: Signature) -> str | None:
        """An update with no flag may take a `discount` that is 0 on termination."""
        roles, names = list(signature.roles.values()), list(signature.roles)
        if (
            "discount" not in names
            or "reward" not in roles
            or signature.takes("terminated", "done")
        ):
            return None
        if roles.count("gamma") > 1 or (self.constructor and self.constructor.takes("gamma")):
            return "continuing"
        follows_reward = roles[names.index("discount") - 1] == "reward"
        return "step_discount" if self.method or follows_reward else None

    @property
    def signatures(self) -> list[Signature]:
        return [self.constructor, self.signature] if self.constructor else [self.signature]

    def takes(self, *roles: str) -> bool:
        return any(signature.takes(*roles) for signature in self.signatures)

    def needs(self, *roles: str) -> bool:
        """Has it an argument for one of these with no default?"""
        return any(s.roles.get(name) in roles for s in self.signatures for name in s.missing(set()))

    @property
    def takes_env(self) -> bool:
        """An instance has been built already, so only its method's arguments count."""
        return self.takes("env", "make_env")

    @property
    def is_episodic(self) -> bool:
        """Does it learn from a whole episode at once?"""
        return not self.signature.takes("reward") and self.signature.takes("rewards", "trajectory")

    @property
    def takes_the_move(self) -> bool:
        return self.signature.takes("state") and self.signature.takes("action")
