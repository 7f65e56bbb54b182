"""Users' numbers and sympy expressions, made exact."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy
from flint import fmpq

from refq.errors import InputError
from refq.model.mdp import Table
from refq.model.rationals import to_fraction
from refq.model.validation import name_pair
from refq.oracle.symbolic import limits

#: Converts an entry. The second argument names its place, for an error message.
Converter = Callable[[Any, str], Any]


def exact(entry: Any, where: str) -> sympy.Expr:
    """Read every float as the fraction that it stands for. Text is a number, and is never run."""
    try:
        if not isinstance(entry, sympy.Expr):
            return sympy.Rational(to_fraction(entry))
        if not entry.has(sympy.nan, sympy.oo, -sympy.oo, sympy.zoo, sympy.I):
            return entry.xreplace({x: exact(float(x), where) for x in entry.atoms(sympy.Float)})
    except (ArithmeticError, TypeError, ValueError):
        pass
    raise InputError(f"{where} must be a finite number or a sympy expression, not {entry!r}")


def rational(entry: Any, where: str) -> fmpq:
    number = exact(entry, where)
    if not number.is_Rational:
        raise InputError(f"{where} must be a rational number here, not {entry}")
    return fmpq(number.p, number.q)


def map_table(table: Table, probability: Converter, reward: Converter) -> Table:
    """The same table with its numbers converted."""

    def convert(outcome: Any, place: str) -> tuple[Any, Any, Any, bool]:
        try:
            p, next_state, r, terminated = outcome
        except (TypeError, ValueError):
            raise InputError(
                f"an outcome of {place} is {outcome!r}, not "
                "(probability, next_state, reward, terminated)"
            ) from None
        p, r = probability(p, f"a probability of {place}"), reward(r, f"a reward of {place}")
        return p, next_state, r, terminated

    if not isinstance(table, Mapping) or not all(isinstance(r, Mapping) for r in table.values()):
        raise InputError(
            "expected a plain table, {state: {action: [outcome, ...]}}, such as mdp.to_table() or "
            "refq.worlds.line_table(...) returns"
        )
    limits.require(len(table), limits.MAX_STATES, "states")
    return {
        state: {
            action: [convert(outcome, name_pair(state, action)) for outcome in outcomes]
            for action, outcomes in row.items()
        }
        for state, row in table.items()
    }
