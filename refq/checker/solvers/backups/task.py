"""Run the program, judge each of its solvers, and send one report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NoReturn

from refq.checker.report import WORST_FIRST, Check, Finding, Report
from refq.checker.run.child.session import Session
from refq.checker.solvers.backups import policy, values
from refq.checker.solvers.backups.choices import by_line, by_state
from refq.checker.solvers.backups.loops import Loops
from refq.checker.solvers.backups.reading import Reading
from refq.checker.solvers.backups.sweep import Doubt, Fault, Sweep, is_named_as_values
from refq.checker.solvers.backups.traced import Traced

_OWN_MODEL = (
    "The model is the program's own, and was not checked: refq cannot tell if its states, actions, "
    "probabilities and rewards are those of the problem that was meant."
)
_STAGES = ("solver-backups", "solver-fixed-point", "solver-policy")
_NAMES = {
    "value-iteration": re.compile("value_?iter", re.IGNORECASE),
    "policy-iteration": re.compile("policy_?iter", re.IGNORECASE),
    "policy-evaluation": re.compile("eval", re.IGNORECASE),
}


def check(session: Session, gamma: float | None, ignored: list[str]) -> None:
    """Send a report, or a loop to leave alone in another run, or nothing if it has no solver."""
    from refq.checker import parts

    readings: list[Reading] = []

    def conclude() -> NoReturn:
        loops.hooks.stop()
        if not all(reading.has_drawn for reading in readings):
            report = asdict(_report(readings, gamma, loops.unread))
            places = [site.place for each in readings if not each.has_drawn for site in each.places]
            at_hand = [value for each in readings for _, value in each.variables]
            about = {"has_parts": parts.defines_any(session), "rests": parts.all_rest(at_hand)}
            session.send({"report": report, "places": places, **about})
        session.finish()

    def on_read(reading: Reading) -> None:
        if not _may_hold_values(reading):
            # The extra turn may have spoilt something, such as a model that it was building.
            session.send({"ignore": reading.place})
            session.finish()
        readings.append(reading)
        if reading.is_endless:
            conclude()

    loops = Loops(session.shown, ignored, on_read)
    session.rewrite = loops.rewrite
    try:
        session.execute()
    except BaseException as error:
        # A fault stands whatever happens later.
        if readings and _report(readings, gamma, []).faults:
            conclude()
        loop = loops.kept_back if isinstance(error, Exception) else None
        if loop and not any(map(is_named_as_values, loop.names)):
            session.send({"ignore": loop.place})
        raise
    conclude()


def _may_hold_values(reading: Reading) -> bool:
    """Counts, distributions and a model's own tables are changed in loops too."""
    if reading.has_drawn and reading.has_floats:  # It may be a learner that refq does not know.
        return True
    if reading.table is None:
        return any(map(is_named_as_values, reading.names)) and bool(reading.choices)
    is_chosen = any(len(choice.options) > 1 and choice.kept for choice in reading.choices)
    # A counter is a reward plus its own cell, and nothing more.
    is_rewarded = any(
        isinstance(backup, Traced) and backup.reward and backup.cells.bit_length() != at
        for at, backup in enumerate(map(reading.backups.get, reading.table.values), 1)
    )
    return is_named_as_values(reading.table.name) or is_chosen or is_rewarded


def _report(readings: Sequence[Reading], gamma: float | None, others: Sequence[str]) -> Report:
    """The worst verdict counts."""
    reports = [_judge(reading, gamma, readings) for reading in readings]
    worst = min(reports[::-1], key=lambda report: WORST_FIRST.index(report.verdict))
    findings = {f.id: f for report in (*reports, worst) for f in report.findings}
    facts = [*worst.facts, _OWN_MODEL]
    listed = [
        f"{x.place} ({r.algorithm or 'unknown'}): {r.verdict}" for x, r in zip(readings, reports)
    ]
    if len(readings) > 1:
        facts.insert(0, f"It solves {len(readings)} times: {'; '.join(dict.fromkeys(listed))}.")
    if others and worst.verdict == "pass":
        reason = f"The code at {others[0]} changes a table too, and refq could not judge it."
        worst = replace(worst, verdict="inconclusive", reason=reason)
    return replace(worst, findings=list(findings.values()), facts=facts)


def _judge(reading: Reading, gamma: float | None, readings: Sequence[Reading]) -> Report:
    checks: list[Check] = []
    findings: list[Finding] = []
    facts, algorithm = [], None
    try:
        if reading.table is None:
            raise Doubt(
                f"The loop at {reading.place} sets values by no backups that refq can read."
            )
        sweep = Sweep(reading, reading.table, gamma)
        facts.append(
            f"The table is `{sweep.table.name}`. refq let the loop at {reading.place} make one "
            f"more sweep, and read its backups of {len(reading.backups):,} entries."
        )
        values.check_read(sweep)
        direction = _check_form(sweep, readings)
        algorithm = "value-iteration" if direction else "policy-evaluation"
        kind = {1: "the greatest of", -1: "the least of", 0: "an average of"}[direction]
        form = f"each is {kind} rewards plus next values, whose weights add up to"
        checks.append(Check(_STAGES[0], "pass", f"{form} {sweep.weight:.6g} at most"))
        moved = f"one more sweep moves no value by more than {values.check_fixed_point(sweep):.3g}"
        own = f", and its threshold is {sweep.threshold:g}" if sweep.test else ""
        checks.append(Check(_STAGES[1], "pass", moved + own))
        lookaheads = policy.lookaheads(sweep)
        # Its rounds may be those of a loop that was not told from others.
        runs = [other for other in readings if other.place == reading.place and other.choices]
        if lookaheads and not direction and (reading.drift is not None or len(runs) > 1):
            algorithm = "policy-iteration"
            checks.append(_check_rounds(sweep, lookaheads, reading is runs[-1]))
        else:
            checks.append(_check_policy(sweep, lookaheads, direction))
        _check_name(reading, algorithm)
    except Fault as fault:
        checks.append(Check(_STAGES[len(checks)], "fail"))
        findings.append(fault.finding)
    except Doubt as doubt:
        checks.append(Check([*_STAGES, "solver-evidence"][len(checks)], "inconclusive", str(doubt)))
    return Report.from_checks(checks, findings, algorithm=algorithm, facts=facts)


def _check_form(sweep: Sweep, readings: Sequence[Reading]) -> int:
    try:
        return values.check_form(sweep)
    except Fault as fault:
        if not (sweep.maxima or is_named_as_values(sweep.table.name)):
            raise Doubt(f"{fault.detail} But `{sweep.table.name}` may hold no values.") from None
        # A discount that another solver of the program applies may be meant for that one alone.
        others = (reading for reading in readings if reading.place != sweep.reading.place)
        if fault.finding.id == "missing-discount" and any(other.factors for other in others):
            raise Doubt(fault.detail) from None
        raise


def _check_rounds(sweep: Sweep, lookaheads: list[policy.Decisions], is_last: bool) -> Check:
    if sweep.reading.drift is None and not is_last:
        return Check(_STAGES[2], "not-exercised", "a later round improves on this policy")
    for decisions in lookaheads:
        policy.check_stable(sweep, decisions)
    return Check(_STAGES[2], "pass", "no action is better than that of the policy it evaluated")


def _check_policy(sweep: Sweep, lookaheads: list[policy.Decisions], direction: int) -> Check:
    try:
        seen = [policy.check_greedy(sweep, decisions, direction) for decisions in lookaheads]
    except Fault as fault:
        if len(lookaheads) > 1:
            raise Doubt(f"It picks several policies. Of one: {fault.detail}") from None
        raise
    for choices in by_line(sweep.maxima) if not lookaheads else ():
        decisions = by_state(choices, list(sweep.values)) or {}
        if decisions and all(decision.choice.stores for decision in decisions.values()):
            seen.append(policy.check_greedy(sweep, decisions, direction))
    if any(seen):
        return Check(_STAGES[2], "pass", "the actions that it stores are best ones for its values")
    return Check(_STAGES[2], "not-exercised", "refq saw no policy being stored")


def _check_name(reading: Reading, algorithm: str) -> None:
    """An average in place of a maximum is another right algorithm, and only a name can tell."""
    named = [name for name, pattern in _NAMES.items() if pattern.search(reading.function)]
    meant = {*named, *(["policy-iteration"] if "policy-evaluation" in named else [])}
    if named and algorithm not in meant:
        raise Doubt(f"It does {algorithm.replace('-', ' ')}, and is named {reading.function}.")
