"""Try a solver on a model, name what went wrong, and shrink the model."""

from __future__ import annotations

import math
from dataclasses import dataclass

from refq.checker.solvers.answers import Entry, Part, distance, worst_entry
from refq.checker.solvers.calls import Call
from refq.checker.solvers.convention import Convention
from refq.checker.solvers.models import Model, Table

IGNORES_TERMINATED = "solver-ignores-terminated"
STOPS_EARLY = "solver-stops-early"
POLICY_NOT_OPTIMAL = "solver-policy-not-optimal"
DOES_NOT_STOP = "solver-does-not-stop"
VALUES_WRONG = "solver-values-wrong"

_NO_ENDING = (
    "The answer is the one for the same model with no ending. That does no harm on FrozenLake, "
    "whose terminal states loop for nothing, but it is wrong on CliffWalking and Taxi."
)
#: While shrinking, a call is taken as endless after this share of its iterations.
_SHRINKING_PATIENCE = 0.05


@dataclass(frozen=True)
class Trial:
    """How a solver did on one model."""

    model: Model
    call: Call
    #: A fault's id, or `right`, `declined`, `crashed`, `unreadable` or `sampled`.
    outcome: str
    #: What the name of the fault rests on.
    evidence: str = ""
    #: The part that is wrong, as it was read, and its worst entry.
    wrong: tuple[Part, Table, Entry] | None = None

    @property
    def is_fault(self) -> bool:
        return self.outcome.startswith("solver-")


def try_model(convention: Convention, model: Model, patience: float = 1.0) -> Trial:
    call = convention.call(model, patience)
    if call.is_endless or not convention.parts:
        return Trial(model, call, DOES_NOT_STOP if call.is_endless else "unreadable")
    part = next((p for p in convention.parts if not convention.is_right(p, call, model)), None)
    if part is None or call.caveat:
        return Trial(model, call, "declined" if part else "right")
    if not (table := part.read(call.answer, model)):
        return Trial(model, call, "crashed" if call.error else "unreadable")
    again = part.kind != "policy" and part.read(convention.call(model).answer, model)
    if again and convention.allowance(model) < distance(table, again) < math.inf:
        return Trial(model, call, "sampled")
    wrong = part, table, worst_entry(part, table, model)
    unflagged = model.changed(lambda _, outcome: outcome._replace(terminated=False))
    if model.needs_flags and unflagged.is_solvable:
        blind = try_model(convention, unflagged)
        if (there := part.read(blind.call.answer, model)) and distance(table, there) < 1e-5:
            if blind.outcome != "right":
                return blind  # another fault, which shows more plainly there
            return Trial(model, call, IGNORES_TERMINATED, _NO_ENDING, wrong)
    return Trial(model, call, *_name_fault(convention, part, table, model), wrong)


def shrink(convention: Convention, found: Trial) -> Trial:
    """The same fault on a model from which nothing more can be taken."""
    layout = convention.layout

    def smaller(model: Model) -> Trial | None:
        models = map(layout.fitted, filter(layout.can_express, model.smaller()))
        models_left = (other for other in models if len(other.outcomes) < len(model.outcomes))
        trials = (try_model(convention, other, _SHRINKING_PATIENCE) for other in models_left)
        return next((trial for trial in trials if trial.outcome == found.outcome), None)

    best = found
    while trial := smaller(best.model):
        best = trial
    best = try_model(convention, best.model)
    return best if best.outcome == found.outcome else found


def _name_fault(convention: Convention, part: Part, table: Table, model: Model) -> tuple[str, str]:
    if part.kind == "policy":
        return POLICY_NOT_OPTIMAL, ""
    if part != convention.parts[0]:
        return VALUES_WRONG, "Its V is right, and its Q is not."
    if sweeps := _sweeps_behind(table, model, convention.allowance(model)):
        count = "1 sweep" if sweeps == 1 else f"{sweeps:,} sweeps"
        return STOPS_EARLY, f"They are what value iteration has after {count}."
    quick = (try_model(convention, model.at(gamma)).outcome == "right" for gamma in (0.5, 0.3))
    if convention.gamma is None and model.gamma > 0.5 and all(quick):
        return STOPS_EARLY, "It is right on the same model at discounts that need few sweeps."
    return VALUES_WRONG, ""


def _sweeps_behind(table: Table, model: Model, allowed: float) -> int | None:
    """After how many sweeps from zero, synchronous or in place, iteration has these values."""
    for in_place in (False, True):
        v = dict.fromkeys(model.live, 0.0)
        for sweeps in range(1, round(20 * model.horizon)):
            source = v if in_place else v.copy()
            for state in v:
                v[state] = max(model.action_values(state, source))
            if all(abs(v[s] - model.v[s]) <= allowed / 2 for s in v):
                break
            if all(abs(v[s] - max(table[s])) <= 1e-4 + 2e-5 * abs(v[s]) for s in v):
                return sweeps
    return None
