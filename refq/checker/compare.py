"""How good is a finished table or policy? The oracle judges it, so any program may have made it."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from refq import oracle
from refq.checker.fixed_points import FixedPoint, conclusion, nearest_first, solve_closely
from refq.checker.report import Check, Finding, Report, Status
from refq.checker.table_kinds import AGREEMENT, ROUNDED_SUM, read_any
from refq.display import comparison_plots, text
from refq.display.results import Displayed, StateTable, preformatted
from refq.errors import InputError, RefusalError
from refq.model import MDP, load
from refq.model.rationals import Number, to_float, to_fraction
from refq.model.readers.policies import read_policy
from refq.model.readers.state_tables import Kind
from refq.model.states import acting, at_start, reachable
from refq.model.validation import name_pair
from refq.oracle.bellman import BellmanEquation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
_NAMED_STATES = 8
#: Without a tolerance, a V-table is wrong if it is off by this share of the largest true value.
_DISAGREEMENT = 0.25
_V_FIX = (
    "Check the discount and the rewards, or train for longer. "
    "If these are the values of a fixed policy, give it as --policy."
)
_KINDS = {"q": "a Q-table", "v": "a V-table", "policy": "a policy"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """A table beside the oracle's. Arrays have a row per state, nan where it does not count.

    What does not apply to the table's kind is None.
    """

    report: Report
    mdp: MDP
    #: What the table was read as: `q`, `v` or `policy`.
    kind: Kind
    #: The states that count: reachable from the start, and not terminal.
    counted: Mask
    #: A proven bound on the error of `reference` and of the three values from the start.
    error_bound: float
    #: The table, as `q` or as `v`, the oracle's, and the first minus the second.
    q: Any = None
    v: Any = None
    reference: Any = None
    error: Any = None
    max_error: Any = None
    #: The actions of the policy, or the table's greedy ones with ties, and the oracle's best ones.
    greedy: Any = None
    optimal: Any = None
    #: What each state's worst greedy action gives up, if the best ones are taken afterwards.
    regret: Any = None
    #: The labels of the states where a greedy action is not optimal, the costliest first.
    wrong_states: list[Hashable] = field(default_factory=list)
    #: From the start: the best value, that of the greedy policy, and their difference.
    optimal_value: Any = None
    policy_value: Any = None
    value_lost: Any = None
    #: What a Q-table may have converged to, the best explanation first.
    fixed_points: list[FixedPoint] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return self.report.verdict

    def __bool__(self) -> bool:
        return bool(self.report)

    @property
    def nearest(self) -> FixedPoint | None:
        return self.fixed_points[0] if self.fixed_points else None

    def plot(self) -> Figure:
        """The table against the oracle's, and where in the model its errors lie."""
        return comparison_plots.plot(self.mdp, self)

    def _summary(self) -> str:
        parts = [f"{self.verdict}, {_KINDS[self.kind]}"]
        if self.error is not None:
            parts.append(f"largest error {text.number(self.max_error, self.error_bound)}")
        if self.greedy is not None:
            states = text.count(int(self.counted.sum()), "state")
            parts.append(f"not optimal in {len(self.wrong_states):,} of {states}")
        return ", ".join(parts)

    def _table(self) -> StateTable:
        columns = {"Q": self.q, "V": self.v, "oracle": self.reference, "error": self.error}
        columns["takes" if self.kind == "policy" else "greedy"] = self.greedy
        columns |= {"optimal": self.optimal, "regret": self.regret}
        columns = {name: values for name, values in columns.items() if values is not None}
        return StateTable(self.mdp, columns, error_bound=self.error_bound)

    def _html(self) -> str:
        table = self._table()
        narrow = {name: x for name, x in table.columns.items() if name != "oracle" or x.ndim == 1}
        table = replace(table, columns=narrow, order=comparison_plots.worst_first(self))
        return f"<p>The worst states come first.</p>{table.html()}{preformatted(str(self.report))}"


def compare_table(
    mdp: Any,
    table: Any,
    gamma: Number,
    *,
    epsilon: Number = 0,
    tolerance: float | None = None,
    missing: Number | None = None,
    exact: bool = False,
    kind: Kind | None = None,
    policy: Any = None,
) -> Comparison:
    """Compare a Q-table, a V-table or a policy (an array, a dict or a file) with the oracle's.

    A policy passes if it is optimal. A Q-table passes if its greedy policy is, and, where a
    `tolerance` is given, no value is further off than that. A V-table is judged by its values.

    Args:
        mdp: The model, or anything that `load` takes.
        table: The table.
        gamma: The discount.
        epsilon: Hold it to the epsilon-soft fixed point, as SARSA's table should be.
        tolerance: The largest acceptable error of a value.
        missing: The value of entries that the table leaves out.
        exact: Compute the values from the start in fractions.
        kind: `"q"`, `"v"` or `"policy"`. By default the table's shape and entries tell.
        policy: Hold a V-table to this policy's values, not the optimal ones. It is `"uniform"`,
            or in any form that `table` can take.
    """
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"the tolerance is {tolerance}; give a number that is 0 or more")
    if kind not in (None, *_KINDS):
        raise InputError(f"the kind is {kind!r}; give q, v or policy")
    if policy is not None and kind not in (None, "v"):
        raise InputError("--policy goes with a V-table, which it holds to that policy's values")
    judge = _Judge(load(mdp), to_fraction(gamma), to_fraction(epsilon), exact, tolerance)
    kind = kind if policy is None else "v"
    kind, numbers = read_any(judge.mdp, table, kind, judge.counted, lambda: judge.best)
    if kind == "q":
        judge.q_table(numbers, missing)
    elif kind == "v":
        judge.v_table(numbers, missing, policy)
    else:
        judge.policy(numbers)
    target = os.fspath(table) if isinstance(table, str | os.PathLike) else "the table"
    facts = [*judge.facts, f"The table was read as {_KINDS[kind]}."]
    report = Report.from_checks(judge.checks, judge.findings, target=target, facts=facts)
    return Comparison(report, judge.mdp, kind, judge.counted, **judge.figures)


class _Judge:
    """Gathers the figures, checks and findings of one comparison."""

    def __init__(
        self, mdp: MDP, gamma: Fraction, epsilon: Fraction, exact: bool, tolerance: float | None
    ) -> None:
        self.mdp, self.gamma, self.epsilon, self.tolerance = mdp, gamma, epsilon, tolerance
        self.options = {"epsilon": epsilon, "exact": exact}
        self.counted = acting(mdp) & reachable(mdp)
        self.pairs = mdp.available & self.counted[:, None]
        if not self.pairs.any():
            raise InputError("episodes of this model end where they start; choose another start")
        self.figures: dict[str, Any] = {}
        self.checks: list[Check] = []
        self.findings: list[Finding] = []
        self.facts = [
            f"{self.counted.sum():,} of {mdp.n_states:,} states count: "
            "those that are reachable from the start and not terminal."
        ]
        if mdp.layout:
            directions = ", ".join(mdp.layout.directions)
            self.facts.append(f"The model's actions are, in order: {directions}.")

    @cached_property
    def best(self) -> oracle.Solution:
        best = solve_closely(oracle.solve, self.mdp, self.gamma, **self.options)
        if np.isinf(best.q[self.pairs].astype(float)).any():
            raise RefusalError(
                "some optimal values are infinite at gamma 1; use a discount below 1"
            )
        return best

    def q_table(self, table: Floats, missing: Number | None) -> None:
        q = self._counted_values(table, self.pairs, missing)
        own = self._follow(self._greedy(q))
        reference = self._measure("q", q, self.best.q)
        points = nearest_first(self.mdp, q, self.gamma, self.epsilon, reference, own)
        self.figures["fixed_points"] = points
        self.facts.insert(0, conclusion(points, q))
        self._check_policy()
        if self.tolerance is None:
            self.checks.append(Check("table-values", "not-exercised", "no tolerance was given"))
        else:
            self._check_tolerance(self.tolerance)

    def policy(self, table: Floats) -> None:
        if self.tolerance is not None:
            raise InputError("the table is a policy, which has no values; leave out --tolerance")
        self._follow(self._chances(table))
        self._check_policy()

    def v_table(self, table: Floats, missing: Number | None, policy: Any) -> None:
        v = self._counted_values(table, self.counted, missing)
        if policy is None:
            self._follow(self._greedy(self._one_step_ahead(v)))
            reference = self._measure("v", v, self.best.v)
        else:
            values = self._evaluate(self._chances(read_policy(self.mdp, policy)))
            self.figures["error_bound"] = values.error_bound
            reference = self._measure("v", v, values.v)
            if np.isinf(reference).any():
                raise RefusalError("this policy's values are infinite; use a discount below 1")
        if self.tolerance is None:
            self._check_agreement(float(np.nanmax(abs(reference))))
        else:
            self._check_tolerance(self.tolerance)

    def _counted_values(self, table: Floats, wanted: Mask, missing: Number | None) -> Floats:
        if missing is not None:
            table = np.where(np.isnan(table), to_float(missing), table)
        for s, *action in np.argwhere(wanted & ~np.isfinite(table))[:1]:
            state, value = self.mdp.states[s], table[s, *action]
            place = name_pair(state, self.mdp.actions[action[0]]) if action else f"state {state!r}"
            advice = "if the learner never met it, give its initial value as --missing"
            cause = f"has no number; {advice}" if math.isnan(value) else f"is {value}: it diverged"
            raise InputError(f"{place}: the table {cause}")
        return np.where(wanted, table, np.nan)

    def _chances(self, table: Floats) -> Floats:
        """A policy's rows that count, rescaled where they were rounded."""
        chances = np.where(self.counted[:, None] & ~np.isnan(table), table, 0)
        totals = chances.sum(axis=1, keepdims=True)
        for s in np.flatnonzero(self.counted & (totals[:, 0] == 0))[:1]:
            raise InputError(f"state {self.mdp.states[s]!r}: the policy has no action there")
        return chances / np.where(abs(totals - 1) <= ROUNDED_SUM, totals, 1)

    def _one_step_ahead(self, v: Floats) -> Floats:
        equation = BellmanEquation.of(self.mdp, self.gamma)
        return np.where(self.pairs, equation.backup(np.nan_to_num(v)), np.nan)

    def _greedy(self, q: Floats) -> Floats:
        greedy = q == np.fmax.reduce(q, axis=1, keepdims=True)
        if tied := int((greedy.sum(axis=1) > 1).sum()):
            self.facts.insert(
                1, f"The greedy policy picks at random among ties, in {tied:,} of them."
            )
        return _uniform(greedy)

    def _evaluate(self, chances: Floats) -> oracle.Values:
        policy = np.where(self.counted[:, None], chances, _uniform(self.mdp.available))
        return solve_closely(oracle.evaluate, self.mdp, policy, self.gamma, **self.options)

    def _follow(self, chances: Floats) -> Floats:
        """Work out what this policy loses, and return its own action values."""
        mdp, best, own, greedy = self.mdp, self.best, self._evaluate(chances), chances > 0
        optimal, regret = _best_actions(best, self.pairs, greedy)
        wrong = np.flatnonzero((greedy & ~optimal).any(axis=1))
        worst_first = wrong[np.argsort(-regret[wrong], kind="stable")]
        optimal_value, policy_value = at_start(mdp, best.v), at_start(mdp, own.v)
        self.figures |= {
            "greedy": greedy,
            "optimal": optimal,
            "regret": regret,
            "wrong_states": [mdp.states[s] for s in worst_first],
            "optimal_value": optimal_value,
            "policy_value": policy_value,
            "value_lost": max(optimal_value - policy_value, 0 * optimal_value),
            "error_bound": float(best.error_bound + own.error_bound),
        }
        return own.q.astype(float)

    def _measure(self, name: str, table: Floats, true: Any) -> Floats:
        """Work out the table's errors, and return the true values that count."""
        reference = np.where(np.isnan(table), np.nan, true.astype(float))
        error = table - reference
        self.figures |= {name: table, "reference": reference, "error": error}
        self.figures["max_error"] = float(np.nanmax(abs(error)))
        return reference

    def _check_policy(self) -> None:
        wrong, lost = self.figures["wrong_states"], self.figures["value_lost"]
        cause = ""
        if wrong:
            more = len(wrong) - _NAMED_STATES
            names = ", ".join(map(repr, wrong[:_NAMED_STATES]))
            cause = f"States: {names} and {more:,} more." if more > 0 else f"States: {names}."
        elif lost > 2 * self.figures["error_bound"]:
            cause = "Each greedy action ties with the best, but together they fail to collect."
        if cause:
            detail = f"{cause} From the start it loses {float(lost):.6g}."
            self.findings.append(Finding.of("table-policy-not-optimal", detail))
        status: Status = "fail" if cause else "pass"
        self.checks.append(Check("greedy-policy", status, "whether every greedy action is optimal"))

    def _check_tolerance(self, tolerance: float) -> None:
        error, bound = self.figures["max_error"], self.figures["error_bound"]
        detail = f"the largest error is {error:.3g}, and the tolerance is {tolerance:g}"
        if error - bound > tolerance:
            self._values_are("fail", detail)
        elif error + bound <= tolerance:
            self._values_are("pass", detail)
        else:
            doubt = f"{detail}, which floats cannot tell apart; raise it, or use --exact"
            self._values_are("inconclusive", doubt)

    def _check_agreement(self, largest: float) -> None:
        """With no tolerance, decide only for a V-table that is plainly right or plainly wrong."""
        error, wrong = self.figures["max_error"], self.figures.get("wrong_states")
        detail = f"the largest error is {error:.3g}, in values of up to {largest:.3g}"
        agrees = error <= AGREEMENT * largest + self.figures["error_bound"]
        if wrong and not agrees:
            self._check_policy()
        if agrees and not wrong:
            self._values_are("pass", detail)
        elif error > _DISAGREEMENT * largest > 0:
            self._values_are("fail", detail)
        else:
            near = ", but some greedy actions are not optimal" if wrong else ""
            advice = "give --tolerance to say what is close enough"
            self._values_are("inconclusive", f"{detail}{near}; {advice}")

    def _values_are(self, status: Status, detail: str) -> None:
        self.checks.append(Check("table-values", status, detail))
        if status == "fail":
            finding = Finding.of("table-values-wrong", f"{detail.capitalize()}.")
            self.findings.append(replace(finding, fix=_V_FIX) if "v" in self.figures else finding)


def _uniform(marked: Mask) -> Floats:
    return marked / np.maximum(marked.sum(axis=1, keepdims=True), 1)


def _best_actions(best: oracle.Solution, pairs: Mask, greedy: Mask) -> tuple[Mask, Floats]:
    """The actions that cannot be proven worse than the best, and each state's greedy regret."""
    # The oracle's own sets leave out harmless ties at gamma 1. Harmful ones show as value lost.
    values = np.where(pairs, best.q, 0)
    top = np.where(pairs, values, values.min()).max(axis=1, keepdims=True)
    optimal = pairs & (top - values <= 2 * best.error_bound)
    regret = np.where(greedy & ~optimal, (top - values).astype(float), 0).max(axis=1)
    return optimal, np.where(pairs.any(axis=1), regret, np.nan)
