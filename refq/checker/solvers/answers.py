"""Find values and policies in whatever a solver returns, and measure them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from refq.checker.names import squash
from refq.checker.solvers.models import INFINITE, Model, Table, one_hot

_USUAL_NAME = re.compile(
    r"(opt(imal)?|best|greedy)?(state|action)?"
    r"(v|u|j|q|values?|utilit(y|ies)|pi|policy|sigma|actions)(table|function|func|values?|star|opt)?"
)
_MAX_MEMBERS = 8
#: For each state: a collection of its best actions, one number, or a row or column of numbers.
_FORMS = ("actions", "number", "row", "column")


class Part(NamedTuple):
    """Where a solver's answer holds values or a policy."""

    #: An expression such as `result[0]` or `solver.V`.
    path: str
    #: `V`, `Q`, `policy`, or `unknown` for what may be a policy with a slip in it.
    kind: str
    form: str
    sign: int = 1

    @property
    def name(self) -> str | None:
        return name_of(self.path)

    @property
    def has_usual_name(self) -> bool:
        return bool(_USUAL_NAME.fullmatch(self.name or ""))

    def read(self, answer: Mapping[str, Any], model: Model) -> Table | None:
        """For each live state: its value, its action values, or the probability of each action."""
        table = _table(answer.get(self.path), self.form, model)
        if table and self.kind == "policy":
            return _probabilities(table, self.form, model)
        return table and {state: [self.sign * x for x in row] for state, row in table.items()}


class Entry(NamedTuple):
    """One number of an answer. For a policy, it is what following the policy is worth."""

    #: The state, and for Q the action.
    place: tuple[int, ...]
    expected: float
    observed: float

    @property
    def error(self) -> float:
        error = abs(self.expected - self.observed)
        return math.inf if math.isnan(error) else error


def entries(part: Part, table: Table, model: Model) -> list[Entry]:
    if part.kind == "Q":
        return [Entry((s, a), model.q[s][a], x) for s in table for a, x in enumerate(table[s])]
    if part.kind == "V":
        return [Entry((state,), model.v[state], value) for state, [value] in table.items()]
    worth = {s: v if abs(v) < INFINITE else v * math.inf for s, v in model.evaluate(table).items()}
    return [Entry((state,), model.v[state], value) for state, value in worth.items()]


def worst_entry(part: Part, table: Table, model: Model) -> Entry:
    return max(entries(part, table, model), key=lambda entry: entry.error)


def distance(one: Table, other: Table) -> float:
    return max(Entry((), x, y).error for s in one for x, y in zip(one[s], other[s]))


def members(value: Any, path: str) -> dict[str, Any]:
    """The value and its members, each under the expression that reaches it."""
    found: dict[str, Any] = {}
    if isinstance(value, Mapping):
        found = {f"{path}[{key!r}]": item for key, item in value.items() if isinstance(key, str)}
    elif isinstance(value, (tuple, list)):
        if len(value) <= _MAX_MEMBERS:
            found = {f"{path}[{index}]": item for index, item in enumerate(value)}
    elif not hasattr(value, "__array__"):
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        found = {f"{path}.{n}": getattr(value, n, None) for n in names if n[:1] != "_"}
    return {path: value, **found}


def name_of(path: str) -> str | None:
    """The attribute or key at the end of a path, in lower case and without underscores."""
    match = re.search(r"(?:\.|\[')(\w+)(?:'\])?$", path)
    return match and squash(match[1])


def recognise(path: str, value: Any, model: Model, sign: int) -> Part | None:
    """What a member holds, on a model whose values cannot be taken for actions."""
    for form in _FORMS:
        table = _table(value, form, model)
        if not table or (form == "actions" and all(map(all, table.values()))):
            continue
        # Zeros are a table that was never filled in, unless they can only be actions.
        is_blank = "float" in str(getattr(value, "dtype", "")) and not any(map(any, table.values()))
        if not is_blank and _probabilities(table, form, model):
            return Part(path, "policy", form)
        if form == "number":
            counts_from_one = all(x in range(1, model.shape[1] + 1) for [x] in table.values())
            return Part(path, "unknown" if counts_from_one else "V", form, sign)
        return Part(path, "Q", form, sign)
    # An action for each action is what `argmax` over the wrong axis gives.
    is_slip = getattr(value, "shape", None) == model.shape[1:] and "int" in str(value.dtype)
    return Part(path, "unknown", "number") if is_slip else None


def plain(value: Any) -> Any:
    """Lists in place of arrays, tensors and data frames."""
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    return value.tolist() if hasattr(value, "tolist") else value


def _table(value: Any, form: str, model: Model) -> Table | None:
    n_states, n_actions = model.shape
    try:
        value = plain(value)
        if callable(value):
            value = {state: value(state) for state in model.live}
        elif not isinstance(value, Mapping):
            if form == "column":
                value = list(zip(*value))
            elif form == "number" and len(value) != n_states:
                value = [x for row in value for x in row]  # laid out as a grid
            if len(value) != n_states or isinstance(value, str):
                return None
        elif value and all(isinstance(key, tuple) for key in value):
            value = {s: [value.get((s, a), 0) for a in range(n_actions)] for s in model.live}
        return {state: _row(plain(value[state]), form, n_actions) for state in model.live}
    except Exception:  # the solver's own callable or container may raise anything
        return None


def _row(row: Any, form: str, n_actions: int) -> list[float]:
    if form == "number":
        [number] = row if isinstance(row, (list, tuple)) else [row]
        return [float(number)]
    if isinstance(row, Mapping):
        row = [float(row.get(action, 0)) for action in range(n_actions)]
    row = [plain(x) for x in row]
    actions = {x for x in row if type(x) is int and 0 <= x < n_actions}
    if form == "actions" and len(actions) == len(row) > 0:
        return [float(action in actions) for action in range(n_actions)]
    if form != "actions" and len(row) == n_actions:
        return [float(x) for x in row]
    raise ValueError(form)


def _probabilities(table: Table, form: str, model: Model) -> Table | None:
    """From action numbers, probabilities or a mask of the best actions."""
    if form == "number":
        table = {state: one_hot(action, model.shape[1]) for state, [action] in table.items()}
    if not all(any(row) and all(0 <= p <= 1 + 1e-6 for p in row) for row in table.values()):
        return None
    return {state: [p / sum(row) for p in row] for state, row in table.items()}
