"""Put the checks in order, and make one report of all the solvers that a program ran."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace

from refq.checker.report import WORST_FIRST, Check, Report
from refq.checker.solvers.backups.judging import convergence, form, improvement, policy
from refq.checker.solvers.backups.judging.model import WRONG, Doubt, Fault, Model
from refq.checker.solvers.backups.tracing import linear
from refq.checker.solvers.backups.tracing.containers import is_named_as_values
from refq.checker.solvers.backups.tracing.reading import Reading

_OWN_MODEL = (
    "The model is the program's own, and was not checked: refq cannot tell if its states, actions, "
    "probabilities and rewards are those of the problem that was meant."
)
_STAGES = ("solver-backups", "solver-fixed-point", "solver-policy", "solver-evidence")
_NAMES = {
    "value-iteration": re.compile("value_?iter", re.IGNORECASE),
    "policy-iteration": re.compile("policy_?iter", re.IGNORECASE),
    "policy-evaluation": re.compile("eval", re.IGNORECASE),
}
_EVALUATING = re.compile("eval|random|uniform|equi|prob|(^|[_.v])pi($|_)", re.IGNORECASE)


def report_on(readings: Sequence[Reading], gamma: float | None, unread: Sequence[str]) -> Report:
    """The worst verdict counts. `unread` are the places of other loops that changed tables."""
    # A linear solve beside the sweeps checks their answer, or may find something else.
    readings = [r for r in readings if r.rounds or not linear.made(r)] or readings
    reports = [judge(reading, gamma, readings) for reading in readings]
    worst = min(reports[::-1], key=lambda report: WORST_FIRST.index(report.verdict))
    findings = {f.id: f for report in (*reports, worst) for f in report.findings}
    facts = [*worst.facts, _OWN_MODEL]
    listed = [
        f"{x.place} ({r.algorithm or 'unknown'}): {r.verdict}" for x, r in zip(readings, reports)
    ]
    if len(readings) > 1:
        facts.insert(0, f"It solves {len(readings)} times: {'; '.join(dict.fromkeys(listed))}.")
    if unread and worst.verdict == "pass":
        reason = f"The code at {unread[0]} changes a table too, and refq could not judge it."
        worst = replace(worst, verdict="inconclusive", reason=reason)
    return replace(worst, findings=list(findings.values()), facts=facts)


def judge(reading: Reading, gamma: float | None, readings: Sequence[Reading]) -> Report:
    checks: list[Check] = []
    findings, facts, algorithm = [], [], None
    try:
        if reading.table is None:
            raise Doubt(
                f"The loop at {reading.place} sets values by no backups that refq can read."
            )
        model = Model(reading, reading.table, gamma)
        facts.append(
            f"The table is `{model.table.name}`. refq let the loop at {reading.place} make one "
            f"more sweep, and read its backups of {len(reading.backups):,} entries."
        )
        direction = _check_backups(model, readings)
        algorithm = "value-iteration" if direction else "policy-evaluation"
        kind = {1: "the greatest of", -1: "the least of", 0: "an average of"}[direction]
        said = f"each is {kind} rewards plus next values, whose weights add up to"
        checks.append(Check(_STAGES[0], "pass", f"{said} {model.weight:.6g} at most"))
        convergence.check_fixed_point(model)
        moved = f"one more sweep moves no value by more than {model.residual:.3g}"
        own = f", and its threshold is {model.threshold:g}" if model.test else ""
        checks.append(Check(_STAGES[1], "pass", moved + own))
        # Its rounds may be those of a loop that was not told from others.
        runs = [other for other in readings if other.place == reading.place and other.choices]
        if not direction and (
            model.picks if reading.rounds else len(runs) > 1 and model.lookaheads
        ):
            algorithm = "policy-iteration"
            checks.append(_check_iteration(model, bool(reading.rounds) or reading is runs[-1]))
        else:
            improvement.check_is_only_repeated(model)
            checks.append(_check_policy(model, direction))
        _check_name(model, algorithm)
    except Fault as fault:
        checks[2:] = []
        checks.append(Check(_STAGES[len(checks)], "fail"))
        findings.append(fault.finding)
    except Doubt as doubt:
        checks.append(Check(_STAGES[len(checks)], "inconclusive", str(doubt)))
    return Report.from_checks(checks, findings, algorithm=algorithm, facts=facts)


def _check_backups(model: Model, readings: Sequence[Reading]) -> int:
    reading = model.reading
    # Other tables, such as temperatures, are swept in much the same way.
    is_named = is_named_as_values(model.table.name) or "policy-evaluation" in _named(model)
    holds_values = (
        reading.rounds if linear.made(reading) else model.maxima or model.discounts or is_named
    )
    form.check_read(model)
    try:
        return form.check_form(model)
    except Fault as fault:
        if not holds_values:
            raise Doubt(f"{fault.detail} But `{model.table.name}` may hold no values.") from None
        # A discount that another solver of the program applies may be meant for that one alone.
        others = (other for other in readings if other.place != reading.place)
        if fault.finding.id == "missing-discount" and any(other.factors for other in others):
            raise Doubt(fault.detail) from None
        raise
    except Doubt:
        with contextlib.suppress(Doubt):  # A later check may still find a fault.
            if holds_values:
                convergence.check_fixed_point(model)
                improvement.check_rounds(model)
        raise


def _check_iteration(model: Model, is_last: bool) -> Check:
    if not is_last:
        return Check(_STAGES[2], "not-exercised", "a later round improves on this policy")
    improvement.check_best(model)
    return Check(_STAGES[2], "pass", "refq found no action that betters its last policy")


def _check_policy(model: Model, direction: int) -> Check:
    if policy.check_stored(model, direction):
        return Check(_STAGES[2], "pass", "the actions that it stores are best ones for its values")
    return Check(_STAGES[2], "not-exercised", "refq saw no policy being stored")


def _named(model: Model) -> list[str]:
    return [name for name, pattern in _NAMES.items() if pattern.search(model.reading.function)]


def _check_name(model: Model, algorithm: str) -> None:
    """An average in place of a maximum is another right algorithm, and only a name can tell."""
    function, named = model.reading.function, _named(model)
    picks = [choice for choice in model.picks if len(choice.options) > 1]
    if algorithm == "policy-evaluation" and len(picks) > 1:
        if named == ["value-iteration"] and model.lookaheads:
            detail = f"The backups of {function} do not take the best action, and its policy does."
            raise Fault(WRONG, detail, next(iter(model.backups.values())).site)
        is_uneven = any(
            len({len(d.labels) for d in each.values()}) > 1 for each in model.lookaheads
        )
        # The book's figure 4.1 draws arrows to the best neighbour.
        is_drawing = model.lookaheads and not any(o.marks for c in picks for o in c.options)
        own = (name for name in model.reading.variables if "." not in name.removeprefix("self."))
        is_meant = is_drawing or any(map(_EVALUATING.search, own))
        if not named and (is_uneven or not is_meant):
            raise Doubt(
                "Its backups take no maximum, and its policy does. If it is meant to evaluate a "
                "policy, say so in a name. In value iteration, that is a bug."
            )
    meant = {*named, *(["policy-iteration"] if "policy-evaluation" in named else [])}
    if named and algorithm not in meant:
        raise Doubt(f"It does {algorithm.replace('-', ' ')}, and is named {function}.")
