"""How good is a finished Q-table? It is judged by the oracle, so any learner may have made it."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq import oracle
from refq.checker.fixed_points import FixedPoint, conclusion, nearest_first, solve_closely
from refq.checker.report import Check, Finding, Report
from refq.errors import InputError, RefusalError
from refq.model import MDP, load
from refq.model.rationals import Number, to_float, to_fraction
from refq.model.readers.q_tables import read_q_table
from refq.model.states import acting, at_start, reachable
from refq.model.validation import name_pair

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
_NAMED_STATES = 8


@dataclass(frozen=True, eq=False)
class Comparison:
    """A table beside the oracle's. Arrays have a row per state, nan where it does not count."""

    report: Report
    #: The states that count: reachable from the start, and not terminal.
    counted: Mask
    #: The table, the oracle's, and the first minus the second.
    q: Floats
    reference: Floats
    error: Floats
    max_error: float
    #: The table's greedy actions, ties included, and the oracle's best ones.
    greedy: Mask
    optimal: Mask
    #: What each state's worst greedy action gives up, if the best ones are taken afterwards.
    regret: Floats
    #: The labels of the states where a greedy action is not optimal, the costliest first.
    wrong_states: list[Hashable]
    #: From the start: the best value, that of the greedy policy, and their difference.
    optimal_value: float | Fraction
    policy_value: float | Fraction
    value_lost: float | Fraction
    #: A proven bound on the error of `reference` and of those three values.
    error_bound: float
    #: What the table may have converged to, the best explanation first.
    fixed_points: list[FixedPoint]

    @property
    def verdict(self) -> str:
        return self.report.verdict

    def __bool__(self) -> bool:
        return bool(self.report)

    @property
    def nearest(self) -> FixedPoint:
        return self.fixed_points[0]


def compare_table(
    mdp: Any,
    table: Any,
    gamma: Number,
    *,
    epsilon: Number = 0,
    tolerance: float | None = None,
    missing: Number | None = None,
    exact: bool = False,
) -> Comparison:
    """Compare a Q-table (an array, a dict or a file) with the oracle's on any model.

    It passes if its greedy policy is optimal, and, where a `tolerance` is given, no value is
    further off than that. With `epsilon` it is held to the epsilon-soft fixed point, as SARSA's
    table should be. `missing` is the value of pairs that the table leaves out.
    """
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"the tolerance is {tolerance}; give a number that is 0 or more")
    mdp, gamma, epsilon = load(mdp), to_fraction(gamma), to_fraction(epsilon)
    counted = acting(mdp) & reachable(mdp)
    pairs = mdp.available & counted[:, None]
    q = _counted_values(mdp, read_q_table(mdp, table), pairs, missing)
    best = solve_closely(oracle.solve, mdp, gamma, epsilon=epsilon, exact=exact)
    reference = np.where(pairs, best.q.astype(float), np.nan)
    if np.isinf(reference).any():
        raise RefusalError("some optimal values are infinite at gamma 1; use a discount below 1")
    greedy = q == np.fmax.reduce(q, axis=1, keepdims=True)
    policy = np.where(counted[:, None], greedy, mdp.available)
    policy = policy / np.maximum(policy.sum(axis=1, keepdims=True), 1)
    own = solve_closely(oracle.evaluate, mdp, policy, gamma, epsilon=epsilon, exact=exact)
    bound = float(best.error_bound + own.error_bound)
    optimal, regret = _best_actions(best, pairs, greedy)
    wrong = np.flatnonzero((greedy & ~optimal).any(axis=1))
    optimal_value, policy_value = at_start(mdp, best.v), at_start(mdp, own.v)
    figures: dict[str, Any] = {
        "max_error": float(np.nanmax(abs(q - reference))),
        "wrong_states": [mdp.states[s] for s in wrong[np.argsort(-regret[wrong], kind="stable")]],
        "value_lost": max(optimal_value - policy_value, 0 * optimal_value),
        "error_bound": bound,
    }
    points = nearest_first(mdp, q, gamma, epsilon, reference, own.q.astype(float))
    target = os.fspath(table) if isinstance(table, str | os.PathLike) else "the table"
    report = _report(
        target, tolerance, [conclusion(points, q), *_facts(mdp, counted, greedy)], **figures
    )
    arrays = {"q": q, "reference": reference, "error": q - reference, "regret": regret}
    masks = {"counted": counted, "greedy": greedy, "optimal": optimal}
    figures |= arrays | masks | {"optimal_value": optimal_value, "policy_value": policy_value}
    return Comparison(report, fixed_points=points, **figures)


def _counted_values(mdp: MDP, q: Floats, pairs: Mask, missing: Number | None) -> Floats:
    if not pairs.any():
        raise InputError("episodes of this model end where they start; choose another start")
    if missing is not None:
        q = np.where(np.isnan(q), to_float(missing), q)
    bad = np.argwhere(pairs & ~np.isfinite(q))
    if len(bad):
        s, a = bad[0]
        advice = "if the learner never met it, give its initial value as --missing"
        cause = f"has no number; {advice}" if math.isnan(q[s, a]) else f"is {q[s, a]}: it diverged"
        raise InputError(f"{name_pair(mdp.states[s], mdp.actions[a])}: the table {cause}")
    return np.where(pairs, q, np.nan)


def _best_actions(best: oracle.Solution, pairs: Mask, greedy: Mask) -> tuple[Mask, Floats]:
    """The actions that cannot be proven worse than the best, and each state's greedy regret."""
    # The oracle's own sets leave out harmless ties at gamma 1. Harmful ones show as value lost.
    values = np.where(pairs, best.q, 0)
    top = np.where(pairs, values, values.min()).max(axis=1, keepdims=True)
    optimal = pairs & (top - values <= 2 * best.error_bound)
    regret = np.where(greedy & ~optimal, (top - values).astype(float), 0).max(axis=1)
    return optimal, np.where(pairs.any(axis=1), regret, np.nan)


def _facts(mdp: MDP, counted: Mask, greedy: Mask) -> list[str]:
    facts = [
        f"{counted.sum():,} of {mdp.n_states:,} states count: "
        "those that are reachable from the start and not terminal."
    ]
    if tied := int((greedy.sum(axis=1) > 1).sum()):
        facts.append(f"The greedy policy picks at random among ties, in {tied:,} of them.")
    if mdp.layout:
        facts.append(f"The model's actions are, in order: {', '.join(mdp.layout.directions)}.")
    return facts


def _report(
    target: str,
    tolerance: float | None,
    facts: list[str],
    *,
    max_error: float,
    wrong_states: list[Hashable],
    value_lost: float | Fraction,
    error_bound: float,
) -> Report:
    findings, cost = [], f"From the start it loses {float(value_lost):.6g}."
    if wrong_states:
        more = len(wrong_states) - _NAMED_STATES
        names = ", ".join(map(repr, wrong_states[:_NAMED_STATES])) + f" and {more:,} more" * (
            more > 0
        )
        findings.append(Finding.of("table-policy-not-optimal", f"States: {names}. {cost}"))
    elif value_lost > 2 * error_bound:
        cause = "Each greedy action ties with the best, but together they fail to collect."
        findings.append(Finding.of("table-policy-not-optimal", f"{cause} {cost}"))
    checks = [
        Check(
            "greedy-policy",
            "fail" if findings else "pass",
            "whether every greedy action is optimal",
        )
    ]
    if tolerance is None:
        checks.append(Check("table-values", "not-exercised", "no tolerance was given"))
    else:
        detail = f"the largest error is {max_error:.3g}, and the tolerance is {tolerance:g}"
        if max_error - error_bound > tolerance:
            findings.append(Finding.of("table-values-wrong", f"{detail.capitalize()}."))
            checks.append(Check("table-values", "fail", detail))
        elif max_error + error_bound <= tolerance:
            checks.append(Check("table-values", "pass", detail))
        else:
            doubt = f"{detail}, which floats cannot tell apart; raise it, or use --exact"
            checks.append(Check("table-values", "inconclusive", doubt))
    return Report.from_checks(checks, findings, target=target, facts=facts)
