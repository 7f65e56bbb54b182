"""One call of a solver on one model."""

from __future__ import annotations

import dis
import warnings
from dataclasses import dataclass, field
from typing import Any

from refq.checker.solvers.answers import members, name_of, plain
from refq.checker.solvers.layouts import Layout
from refq.checker.solvers.loops import COUNTER, Endless
from refq.checker.solvers.models import Model
from refq.checker.solvers.recognition import Solver

#: Iterations that an open loop may take. Sweeps reach the limit of floats in 40 / (1 - gamma).
MAX_ITERATIONS = 20_000
_ITERATIONS_PER_HORIZON = 1_000


@dataclass(frozen=True)
class Call:
    """What came of a call: the members of an answer, or what was raised."""

    answer: dict[str, Any] = field(default_factory=dict)
    error: BaseException | None = None
    #: The solver's own word that its answer is not final.
    caveat: str | None = None
    #: Attributes that the method left alone: they are inputs, or wait for another method.
    unchanged: tuple[str, ...] = ()

    @property
    def is_endless(self) -> bool:
        return isinstance(self.error, Endless)


def max_iterations(model: Model) -> int:
    return max(MAX_ITERATIONS, round(_ITERATIONS_PER_HORIZON * model.horizon))


def call_solver(solver: Solver, layout: Layout, model: Model, patience: float) -> Call:
    arguments = layout.arguments(model)
    COUNTER.is_importing, COUNTER.limit = False, patience * max_iterations(model)
    try:
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("default")
            answer, unchanged = _solve(solver, arguments)
    except (Exception, SystemExit, Endless) as error:
        return Call(error=error, caveat=repr(error) if _is_refusal(error) else None)
    texts = [str(w.message) for w in warned if w.category is not DeprecationWarning]
    caveats = [text for text in texts if "converge" in text or "iter" in text] + [
        f"{path} is False"
        for path, member in answer.items()
        if name_of(path) in (None, "converged", "success") and plain(member) is False
    ]
    return Call(answer, caveat=next(iter(caveats), None), unchanged=unchanged)


def _solve(solver: Solver, arguments: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    made = solver.call(arguments)
    if not solver.method:
        return members(made, "result"), ()
    before = {path: repr(plain(member)) for path, member in members(made, "solver").items()}
    result = solver.call(arguments, made)
    after = members(made, "solver")
    unchanged = tuple(path for path in before if before[path] == repr(plain(after.get(path))))
    return {**({} if result is made else members(result, "result")), **after}, unchanged


def _is_refusal(error: BaseException) -> bool:
    """Whether the solver raised on purpose, which is the right thing to do at a cap."""
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    module = str(last.tb_frame.f_globals.get("__name__"))
    is_raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_own = not module.startswith(("numpy", "scipy", "refq.checker"))
    return is_raised and is_own and not isinstance(error, NotImplementedError)
