"""Try a solver on a model, name what went wrong, and shrink the model."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np

from refq.checker.solvers.calls import Call, Caller
from refq.checker.solvers.convention import Convention
from refq.checker.solvers.misses import Miss, allowance, measure, sweeps_behind
from refq.checker.solvers.models import Model
from refq.checker.solvers.watchdog import OutOfTime

IGNORES_TERMINATED = "solver-ignores-terminated"
STOPS_EARLY = "solver-stops-early"
POLICY_NOT_OPTIMAL = "solver-policy-not-optimal"
DOES_NOT_STOP = "solver-does-not-stop"
VALUES_WRONG = "solver-values-wrong"

_NO_ENDING = (
    "The answer is the one for the same model with no ending. That does no harm on FrozenLake, "
    "whose terminal states loop for nothing, but it is wrong on CliffWalking and Taxi."
)
_SHRINKING_SECONDS = 3.0
#: While shrinking, a call is taken as endless after this share of its time. The last is rerun.
_SHRINKING_PATIENCE = 0.05


@dataclass(frozen=True)
class Trial:
    """How a solver did on one model."""

    model: Model
    call: Call
    outcome: Literal["right", "wrong", "declined", "crashed", "unreadable", "sampled"]
    fault: str = ""
    miss: Miss | None = None
    #: What the name of the fault rests on.
    evidence: str = ""


@dataclass(frozen=True)
class Judge:
    caller: Caller
    convention: Convention
    tolerance: float

    def trial(self, model: Model, patience: float = 1.0) -> Trial:
        call = self.caller(self.convention.layout, model, patience)
        if call.is_endless:
            return Trial(model, call, "wrong", DOES_NOT_STOP)
        if call.error:
            return Trial(model, call, "declined" if call.is_refusal else "crashed")
        for part in self.convention.parts:
            array = part.read(call.parts, model)
            if array is None:
                return Trial(model, call, "declined" if call.caveat else "unreadable")
            miss = measure(part, array, model)
            if miss.size > allowance(model, self.tolerance):
                if call.caveat:
                    return Trial(model, call, "declined")
                if self._is_sampled(miss, model):
                    return Trial(model, call, "sampled")
                if blind := self._blind_to_flags(miss, model):
                    if blind.outcome != "right":
                        return blind  # another fault, which shows more plainly there
                    return Trial(model, call, "wrong", IGNORES_TERMINATED, miss, _NO_ENDING)
                fault, evidence = self._name(miss, model)
                return Trial(model, call, "wrong", fault, miss, evidence)
        return Trial(model, call, "right")

    def shrunk(self, found: Trial) -> Trial:
        """The same fault on a model from which nothing more can be taken, time allowing."""
        deadline = time.monotonic() + _SHRINKING_SECONDS
        is_endless = found.fault == DOES_NOT_STOP
        best = found
        try:
            while smaller := self._smaller(best, deadline):
                best = smaller
            if is_endless and best is not found:
                best = self.trial(best.model)
        except OutOfTime:
            return found if is_endless else best
        return best if best.fault == found.fault else found

    def _smaller(self, found: Trial, deadline: float) -> Trial | None:
        size = sum(1 for _ in found.model.outcomes())
        for candidate in map(self.convention.layout.fitted, found.model.smaller()):
            if time.monotonic() > deadline:
                break
            is_expressible = self.convention.layout.has_flags or not candidate.needs_flags
            is_smaller = sum(1 for _ in candidate.outcomes()) < size
            if is_smaller and is_expressible and candidate.is_solvable:
                trial = self.trial(candidate, _SHRINKING_PATIENCE)
                if trial.fault == found.fault:
                    return trial
        return None

    def _is_sampled(self, miss: Miss, model: Model) -> bool:
        """Whether the values are estimates, which another seed changes."""
        if miss.part.kind == "policy":
            return False
        again = miss.part.read(self.caller(self.convention.layout, model, seed=1).parts, model)
        noise = 0 if again is None else abs(again - miss.array)[model.live].max()
        return bool(noise > allowance(model, self.tolerance))

    def _blind_to_flags(self, miss: Miss, model: Model) -> Trial | None:
        """The trial on the same model with no ending, if the answer there is the same."""
        if not (model.needs_flags and (unflagged := model.unflagged()).is_solvable):
            return None
        trial = self.trial(unflagged)
        array = miss.part.read(trial.call.parts, model)
        if array is None or not np.allclose(array[model.live], miss.array[model.live]):
            return None
        return trial

    def _name(self, miss: Miss, model: Model) -> tuple[str, str]:
        allowed = allowance(model, self.tolerance)
        if miss.part.kind == "policy":
            return POLICY_NOT_OPTIMAL, ""
        if sweeps := sweeps_behind(miss, model, allowed):
            count = "1 sweep" if sweeps == 1 else f"{sweeps:,} sweeps"
            return STOPS_EARLY, f"They are what value iteration has after {count}."
        if self.convention.gamma is None and model.gamma > 0.5 and self._is_right_if_quick(model):
            return STOPS_EARLY, "It is right on the same model at discounts that need few sweeps."
        return VALUES_WRONG, ""

    def _is_right_if_quick(self, model: Model) -> bool:
        return all(self.trial(model.at(gamma)).outcome == "right" for gamma in (0.5, 0.3))
