"""Tell a solver from other code, and what it takes."""

from __future__ import annotations

import inspect
import re
from functools import partial
from typing import Any

from refq.checker.arguments import Signature
from refq.checker.names import solver_role_of

_SOLVER_NAME = re.compile(r"(value|policy|q)_?iter|solve|plann|gauss|(^|_)(vi|m?pi|dp|lp)(_|$)")
#: Code of these names takes the model too, and is not meant to return the optimal values.
_HELPER_NAME = re.compile(
    r"eval|improv|extract|step|sweep|backup|update|once|one_|single|init|random|uniform|(^|_)finite"
    r"|plot|print|show|test|compare|solve_(policy|linear|system)|(^|_)(v|q|p|r)_pi(_|$)|soft|robust"
)
_EVALUATION_NAME = re.compile(r"eval|predict|(^|_)(v|q)_pi(_|$)")
_COST_NAME = re.compile(r"cost|(^|_)(min|minimi[sz]\w*|c)(_|$)")
#: Methods whose names say nothing of the algorithm.
_ENTRIES: tuple[str, ...] = ("solve", "run", "fit", "plan", "train")
#: A solver's own stopping rule and starting point are left alone.
_KEEP_DEFAULT = ("tolerance", "sweeps", "values")


class Solver:
    """A function to call, or a class to build and the method to call on it."""

    def __init__(self, subject: Any, method: str | None = None) -> None:
        self.start, self.method = _start_and_method(subject, method)
        self.signatures = [Signature.of_solver(self.start)]
        work = getattr(self.start, self.method) if self.method else self.start
        if self.method:
            has_self = inspect.isfunction(inspect.getattr_static(self.start, self.method))
            self.signatures.append(Signature.of_solver(work, skip_self=has_self))
        #: The function that does the work.
        self.function = inspect.unwrap(work.func if isinstance(work, partial) else work)
        start = self.start.func if isinstance(self.start, partial) else self.start
        self.name = getattr(start, "__name__", "solver").replace("<lambda>", "solver")
        self.arguments = [(p, s.roles.get(p.name)) for s in self.signatures for p in s.parameters]
        self._words = _words(self.name if self.method in (None, *_ENTRIES) else str(self.method))

    def takes(self, *roles: str) -> bool:
        return any(role in roles for _, role in self.arguments)

    def requires(self, *roles: str) -> bool:
        return any(role in roles and p.default is p.empty for p, role in self.arguments)

    @property
    def is_helper(self) -> bool:
        """Whether it may not be meant to solve, as a constructor on its own may not."""
        is_only_built = inspect.isclass(self.start) and not self.method
        return is_only_built or bool(_HELPER_NAME.search(self._words))

    @property
    def evaluates(self) -> bool:
        """Whether it is after one policy's values. Policy iteration only starts from a policy."""
        if _EVALUATION_NAME.search(self._words):
            return self.takes("policy")
        return self.requires("policy") and not is_named_as_solver(self._words)

    @property
    def speaks_of_costs(self) -> bool:
        names = [p.name for p, role in self.arguments if role == "rewards"]
        return any(_COST_NAME.search(_words(name)) for name in [self.name, self._words, *names])

    def stated(self, role: str) -> float | None:
        """The default of this role's argument, or else a global of its name that the code reads."""
        values = [p.default for p, its_role in self.arguments if its_role == role]
        if not values and hasattr(self.function, "__globals__"):
            read = self.function.__code__.co_names
            values = [self.function.__globals__.get(n) for n in read if solver_role_of(n) == role]
        return next((float(value) for value in values if isinstance(value, (int, float))), None)

    def call(self, values: dict[str, Any], instance: Any = None) -> Any:
        """Call the function or the class, or else this instance's method, with values by role."""
        signature = self.signatures[0 if instance is None else 1]
        passed = {
            p.name: role
            for p in signature.parameters
            if (role := signature.roles.get(p.name, "")) in values
            and (p.default is p.empty or role not in _KEEP_DEFAULT)
        }
        function = self.start if instance is None else getattr(instance, str(self.method))
        return signature.caller(function, passed)(values)


def is_solver(subject: Any, method: str | None = None) -> bool:
    """Whether the signature asks for a whole model. One that asks only for `env` does not say."""
    solver = Solver(subject, method)
    is_partial = solver.requires("values") and not solver.evaluates
    if is_partial or solver.requires("env", "state", "action", "alpha", "episodes"):
        return False
    # A lone `p` or `t` may be anything, so it needs company.
    models = [p.name for p, role in solver.arguments if role in ("transitions", "model")]
    is_clear = "P" in models or "mdp" in models or solver.takes("gamma", "rewards")
    return bool(models) and (is_clear or any("trans" in name for name in models))


def is_named_as_solver(name: str) -> bool:
    """Tell a file's solvers from their helpers."""
    return bool(_SOLVER_NAME.search(_words(name))) and not _HELPER_NAME.search(_words(name))


def solving_methods(owner: type) -> list[str]:
    """A class's one entry point, or else each algorithm that it offers."""
    public = [n for n in dir(owner) if n[0] != "_" and callable(getattr(owner, n, None))]
    return (
        [name for name in _ENTRIES[:2] if name in public][:1]
        or [name for name in public if is_named_as_solver(name) and "iter" in name]
        or [name for name in public if name in _ENTRIES][:1]
    )


def _words(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _start_and_method(subject: Any, method: str | None) -> tuple[Any, str | None]:
    if inspect.isclass(subject):
        return subject, method or next(iter(solving_methods(subject)), None)
    if method:
        return getattr(subject, method), None
    if inspect.isfunction(subject) and [*inspect.signature(subject).parameters][:1] == ["self"]:
        owner = inspect.unwrap(subject).__globals__.get(subject.__qualname__.partition(".")[0])
        if inspect.isclass(owner) and hasattr(owner, subject.__name__):
            return owner, subject.__name__
    return subject, None
