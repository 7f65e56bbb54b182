"""Each request becomes one Bellman optimality equation, and its solution becomes the answer."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from refq.errors import RefusalError
from refq.model.mdp import MDP, check_model
from refq.model.rationals import Number
from refq.oracle import arguments, budget, discounted, exact, horizon, undiscounted, verifier
from refq.oracle.bellman import Array, BellmanEquation, rationals
from refq.oracle.results import Answer, UnprovenError

#: Where floats prove nothing, a model of up to this many states is solved exactly and rounded.
MAX_FALLBACK_STATES = 1000
_FALLBACK_WORK = budget.MAX_EXACT_WORK // 10


def largest(q: Array, among: Array) -> Array:
    """Each state's largest value among some actions."""
    return q.max(axis=1, where=among, initial=-math.inf)


@dataclass(frozen=True)
class Problem:
    mdp: MDP
    gamma: Fraction
    epsilon: Fraction
    steps: int | None
    #: Empty for the optimal values. Otherwise it holds the policy, still to be checked.
    policy: tuple[Any, ...]
    #: Only the mean of the values over the start distribution is wanted.
    from_start: bool

    @classmethod
    def read(
        cls,
        mdp: MDP,
        gamma: Number,
        epsilon: Number,
        steps: Any,
        *policy: Any,
        from_start: bool = False,
    ) -> Problem:
        check_model(mdp)
        units = arguments.read_unit("gamma", gamma), arguments.read_unit("epsilon", epsilon)
        return cls(mdp, *units, arguments.read_steps("horizon", steps), policy, from_start)

    def answer(self, exactly: bool, tolerance: float) -> Answer:
        tolerance = arguments.read_tolerance(tolerance)
        with np.errstate(all="ignore"):  # The verifier rejects whatever has overflowed.
            if exactly:
                return self._in_fractions(budget.Budget())
            try:
                return _within(tolerance, self._in_floats(tolerance))
            except UnprovenError as error:
                reason = str(error)
            if self.mdp.n_states <= MAX_FALLBACK_STATES:
                with suppress(RefusalError):
                    return _within(tolerance, self._rounded())
        raise RefusalError(f"floats cannot prove the answer: {reason}. Try --exact (exact=True)")

    def _equations(self, exactly: bool) -> tuple[BellmanEquation, BellmanEquation]:
        """The model's equation, which gives q, and the equation whose solution is v."""
        model = asked = BellmanEquation.of(self.mdp, self.gamma, exactly)
        if self.policy:
            chances = arguments.read_policy(self.mdp, self.policy[0], exactly)
            exploring = model.share(self.epsilon) * model.available
            asked = model.following(model.number(1 - self.epsilon) * chances + exploring)
        elif self.epsilon:
            asked = model.softened(self.epsilon)
        if self.steps:
            horizon.check(asked, self.steps)
        return model, asked

    def _in_floats(self, tolerance: float) -> Answer:
        model, asked = self._equations(exactly=False)
        if self.steps:
            later, error = horizon.float_values(asked, self.steps - 1)
            step = verifier.backup(asked, later)
            answer = Answer(step.v, step.q, (error + step.rounding) * verifier.ROUND_UP)
        else:
            if self.gamma == 1:
                answer = undiscounted.solve(asked)
            elif asked is model:
                answer = discounted.solve(model, tolerance, self.mdp.dense_rewards)
            else:
                answer = discounted.solve(asked, tolerance / 2)
            later = answer.v
        if self.from_start:
            return _mean(self.mdp.start, answer)
        if asked is model:
            return answer
        finite = np.isfinite(later)
        safe = model if finite.all() else model.restricted(~model.may_enter(~finite))
        step = verifier.backup(safe, np.where(finite, later, 0))
        q = np.where(model.available & ~safe.available, -np.inf, step.q)
        bound = (answer.bound + step.rounding) * verifier.ROUND_UP
        return Answer(answer.v, q, bound, answer.optimal if self.epsilon < 1 else None)

    def _in_fractions(self, allowance: budget.Budget) -> Answer:
        budget.check_size(self.mdp.n_states, len(self.mdp.next_state))
        model, asked = self._equations(exactly=True)
        optimal = None
        if self.steps:
            later = horizon.exact_values(asked, self.steps - 1, allowance)
            terms, q = [asked.best(asked.backup(later))], model.backup(later)
        else:
            terms, q_terms, ties = exact.solve(asked, allowance)
            optimal = exact.optimal_actions(asked, terms, ties)
            q = exact.limit(q_terms if asked is model else verifier.exact_backup(model, terms))
        if self.from_start:
            start = rationals(self.mdp.exact.start)
            mean = exact.limit([np.array([start @ term]) for term in terms])
            return Answer(exact.fractions(mean), np.empty(0), 0.0)
        q = exact.fractions(q)
        if optimal is None or self.epsilon == 1:
            optimal = model.available & (q == largest(q, model.available)[:, None])
        v = exact.fractions(exact.limit(terms))
        return Answer(v, np.where(model.available, q, np.array(None)), 0.0, optimal)

    def _rounded(self) -> Answer:
        answer = self._in_fractions(budget.Budget(_FALLBACK_WORK))
        try:
            v, q = answer.v.astype(float), answer.q.astype(float)
        except OverflowError:
            raise UnprovenError("the values are too large for floats") from None
        values = np.append(v, q)
        finite = np.isfinite(values)
        is_rounded = (values != np.append(answer.v, answer.q))[finite].any()
        bound = math.ulp(np.abs(values[finite]).max()) if is_rounded else 0.0
        return Answer(v, q, bound, answer.optimal)


def _mean(start: Array, answer: Answer) -> Answer:
    terms = start[start > 0] * answer.v[start > 0]
    rounding = verifier.TERM_ERROR * np.abs(terms[np.isfinite(terms)]).sum()
    mean = math.fsum(terms) if math.isfinite(answer.bound) else math.nan
    return Answer(np.array([mean]), np.empty(0), answer.bound + rounding)


def _within(tolerance: float, answer: Answer) -> Answer:
    if answer.bound <= tolerance:
        return answer._replace(bound=float(answer.bound))
    if not math.isfinite(answer.bound):
        raise UnprovenError("the values are too large, or gamma is too close to 1")
    raise UnprovenError(
        f"the proven error bound is {answer.bound:.2g}, above the tolerance of {tolerance:g}, "
        "so raise the tolerance"
    )
