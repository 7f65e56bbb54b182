"""`refq.value_iteration` and `refq.policy_iteration`: run the algorithm, and prove its result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, repeat
from typing import Any

import numpy as np

from refq.errors import InputError, RefusalError
from refq.model.mdp import MDP, check_model
from refq.oracle import api, arguments, budget, exact, verifier
from refq.oracle import policy_iteration as policy_algorithm
from refq.oracle import value_iteration as value_algorithm
from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.results import Iteration, Solution, Step

#: The most sweeps or policies in one run, the most times the outcomes, and the most in formulas.
MAX_ITERATIONS = 200_000
MAX_ITERATION_WORK = 10**10
MAX_SYMBOLIC_ITERATIONS = 100
#: The most steps times states in a history.
MAX_HISTORY = 20_000_000
#: At gamma 1 a change proves nothing, so sweeps go on until it is this share of the tolerance.
_UNDISCOUNTED_THETA = Fraction(1, 10**6)
#: The share of the tolerance that is not set aside for rounding.
_BEFORE_ROUNDING = Fraction(99, 100)


def value_iteration(
    mdp: MDP,
    gamma: Any,
    *,
    tolerance: float = 1e-6,
    sweeps: int | None = None,
    exact: bool = False,
) -> Iteration:
    """Value iteration from V = 0, until the values are proven to be within `tolerance` of V*.

    Args:
        mdp: The model.
        gamma: The discount. A float gives floats, a `Fraction` fractions, and a sympy symbol
            formulas.
        tolerance: The largest acceptable `error_bound`.
        sweeps: Make exactly this many sweeps, whatever the error, and keep each in `history`.
        exact: Work in fractions, whatever the type of the number `gamma`.
    """
    run, sweeps = _run(mdp, gamma, exact, tolerance), arguments.read_steps("sweeps", sweeps)
    equation = run.equation
    if sweeps:
        _require(sweeps, min(run.limit, MAX_HISTORY // mdp.n_states))
    optimum = None if sweeps else run.undiscounted_optimum()
    steps = value_algorithm.value_iteration(
        equation, equation.zeros(), 0 if sweeps else run.theta()
    )
    if sweeps:
        steps = islice(_and_the_last_for_ever(steps), sweeps)
    history = []
    for v, q in run.counted(steps):
        run.note_choices(v, q)
        if sweeps:
            history.append(Step(run.shown(v), equation.greedy(q)))
    return run.result(v, q, equation.greedy(q), history, optimum, finished=not sweeps)


def policy_iteration(
    mdp: MDP, gamma: Any, *, policy: Any = None, tolerance: float = 1e-6, exact: bool = False
) -> Iteration:
    """Policy iteration, with the options of `value_iteration`. `history` holds every policy.

    `policy` is the one to start from, as an action index per state. By default it takes each
    state's first action or, at gamma 1, is greedy for the values of the uniform random policy.
    """
    run = _run(mdp, gamma, exact, tolerance)
    equation, optimum = run.equation, run.undiscounted_optimum()
    policy = _first_policy(mdp, policy, undiscounted=optimum is not None)
    history = []
    for v, q, current in run.counted(policy_algorithm.policy_iteration(equation, policy)):
        if optimum and abs(q[np.arange(len(v)), current] - v).max() > 16 * equation.rounding(v):
            raise RefusalError(
                f"at gamma 1, policy number {run.count} never ends and has no finite values; "
                "start from a policy that ends, or use refq.solve"
            )
        history.append(Step(run.shown(v), current))
    run.note_choices(v, q)
    return run.result(v, q, current, history, optimum, finished=True)


def _first_policy(mdp: MDP, policy: Any, undiscounted: bool) -> Array:
    if policy is not None:
        chances = arguments.read_policy(mdp, policy, exact=False)
        if ((chances > 0).sum(axis=1) > 1).any():
            raise InputError("policy iteration starts from one action in each state, not several")
        return chances.argmax(axis=1)
    first = mdp.available.argmax(axis=1)
    if not undiscounted:
        return first
    q = api.evaluate(mdp, first, 1, epsilon=1, tolerance=verifier.LARGEST).q
    return (q == np.fmax.reduce(q, axis=1, keepdims=True)).argmax(axis=1)


def _and_the_last_for_ever(steps: Iterator[Any]) -> Iterator[Any]:
    """Sweeps past a fixed point change nothing."""
    for step in steps:
        yield step
    yield from repeat(step)


def _require(iterations: int, limit: int) -> None:
    if iterations > limit:
        raise RefusalError(
            f"this takes {iterations:,} iterations or more, and the limit for this model is "
            f"{limit:,}; ask for fewer `sweeps`, or use refq.solve or refq.symbolic.over_discount"
        )


def _run(mdp: MDP, gamma: Any, exactly: bool, tolerance: float) -> _Run:
    check_model(mdp)
    tolerance = arguments.read_tolerance(tolerance)
    if getattr(gamma, "is_Symbol", False):
        return _SymbolicRun(mdp, gamma, tolerance)
    if exactly := exactly or isinstance(gamma, Fraction):
        budget.check_size(mdp.n_states, len(mdp.next_state))
    equation = BellmanEquation.of(mdp, arguments.read_unit("gamma", gamma), exactly)
    return _Run(mdp, equation, tolerance)


class _Run:
    """The limits on a run in floats or fractions, and the proof of its result."""

    def __init__(self, mdp: MDP, equation: BellmanEquation, tolerance: float) -> None:
        self.mdp, self.equation, self.tolerance, self.count = mdp, equation, tolerance, 0
        self.limit = min(MAX_ITERATIONS, MAX_ITERATION_WORK // equation.n_outcomes)

    def theta(self) -> Any:
        """The change in a sweep that is small enough for the tolerance."""
        gamma, tolerance = self.equation.gamma, Fraction(self.tolerance)
        if gamma == 0:
            return self.equation.number(tolerance)
        share = _UNDISCOUNTED_THETA if gamma == 1 else _BEFORE_ROUNDING * (1 - gamma) / gamma
        return self.equation.number(share * tolerance)

    def undiscounted_optimum(self) -> Solution | None:
        """At gamma 1 the equation has many solutions, so the result is held to the oracle's."""
        if self.equation.gamma < 1:
            return None
        optimum = api.solve(self.mdp, 1, tolerance=self.tolerance / 2, exact=self.equation.is_exact)
        if (abs(optimum.v) == math.inf).any():
            raise RefusalError(
                "at gamma 1 some optimal values are infinite; "
                "use a discount below 1, or refq.solve_average"
            )
        return optimum

    def counted(self, steps: Iterator[Any]) -> Iterator[Any]:
        allowance = budget.Budget()
        with np.errstate(all="ignore"):
            for self.count, step in enumerate(steps, 1):
                _require(self.count, self.limit)
                if self.equation.is_exact:
                    allowance.spend(self.equation.n_outcomes, *filter(None, step[0]))
                elif not np.abs(step[0]).max() < verifier.LARGEST:
                    raise RefusalError("the values are too large for floats; rescale the rewards")
                yield step

    def note_choices(self, v: Array, q: Array) -> None:
        """The result depends on which actions are best in `q`."""

    def shown(self, values: Array) -> Array:
        return exact.fractions(values) if self.equation.is_exact else values

    def result(
        self,
        v: Array,
        q: Array,
        policy: Array,
        history: list[Step],
        optimum: Solution | None,
        finished: bool,
    ) -> Iteration:
        bound = self._error_bound(v, q, optimum)
        if finished and not bound <= self.tolerance:
            raise RefusalError(
                f"the iteration stopped up to {bound:.2g} from the optimal values, and the "
                f"tolerance is {self.tolerance:g}; raise the tolerance, or use refq.solve"
            )
        if optimum:  # At gamma 1 a greedy action may loop for ever and never collect.
            attains = optimum.optimal[np.arange(len(v)), policy]
            policy = np.where(attains, policy, optimum.policy)
        unavailable: Any = None if self.equation.is_exact else np.nan
        q = np.where(self.mdp.available, self.shown(q), unavailable)
        return Iteration(self.shown(v), q, bound, policy, self.count, history, mdp=self.mdp)

    def _error_bound(self, v: Array, q: Array, optimum: Solution | None) -> float:
        """The distance to values whose own error is proven, plus that error."""
        equation = self.equation
        if optimum:
            q, proven, error = self.shown(q), optimum.q, optimum.error_bound
        elif equation.gamma == 1:
            return math.inf
        elif equation.is_exact:
            proven = equation.backup(v)
            residual = abs(equation.best(proven) - v).max()
            error = residual * equation.number(equation.gamma / (1 - equation.gamma))
        else:
            step = verifier.backup(equation, v)
            proven, error = step.q, verifier.discounted_bound(equation, step)
        offered = equation.available
        gap = abs(q[offered] - proven[offered]).max()
        # Each v is the best of its row of q, or nearly so.
        slack = abs(equation.best(q) - (self.shown(v) if optimum else v)).max()
        return _rounded_up(gap) + _rounded_up(slack) + _rounded_up(error)


def _rounded_up(number: Any) -> float:
    if number > 10**300:
        return math.inf
    return math.nextafter(float(number) * verifier.ROUND_UP, math.inf) if number else 0.0


class _SymbolicRun(_Run):
    """A run on formulas. Actions are chosen for gamma near 1, and `lower` is how far that holds."""

    def __init__(self, mdp: MDP, symbol: Any, tolerance: float) -> None:
        from refq.oracle.symbolic import limits, rational_functions

        limits.check_model_size(mdp)
        # The stored gamma only says that the discount is below 1.
        equation = rational_functions.SymbolicEquation.of(mdp, Fraction(0), exact=True)
        super().__init__(mdp, equation, tolerance)
        self.limit, self.symbol = MAX_SYMBOLIC_ITERATIONS, symbol
        self.lower: Any = None

    def theta(self) -> Any:
        return 0

    def note_choices(self, v: Array, q: Array) -> None:
        from refq.oracle.symbolic.rational_functions import last_sign_change

        self.lower = last_sign_change((v[:, None] - q)[self.equation.available], self.lower)

    def shown(self, values: Array) -> Array:
        from refq.oracle.symbolic.rational_functions import expressions

        return expressions(values, self.symbol, self.lower)

    def _error_bound(self, v: Array, q: Array, optimum: Solution | None) -> float:
        is_fixed_point = (self.equation.backup(v) == q).all()
        return 0.0 if is_fixed_point else math.inf
