"""The one result of every check: a verdict, what was found, and what was looked at."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from refq.checker.catalogue import CATALOGUE, Severity

Verdict = Literal["pass", "fail", "inconclusive", "error"]
Status = Literal["pass", "fail", "inconclusive", "not-exercised"]

WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "inconclusive", "pass")
WORST_STATUS_FIRST: tuple[Status, ...] = ("fail", "inconclusive", "not-exercised", "pass")
#: Faults that can leave the rest of the updates unjudged.
_BLINDING = ("update-mismatch", "updates-wrong-cell", "integer-table")

EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}


@dataclass(frozen=True)
class Counterexample:
    """A wrong value, and the transitions that lead to it. The last one is the wrong update."""

    transitions: list[dict[str, Any]]
    expected: float
    observed: float
    #: The sum behind `expected` and the values that it uses, a line each.
    arithmetic: str = ""


@dataclass(frozen=True)
class Finding:
    """A fault, or a note on code that is right but fragile."""

    id: str
    severity: Severity
    message: str
    fix: str = ""
    counterexample: Counterexample | None = None
    #: `file:line` of the statement that wrote the value, or the row of a log.
    location: str | None = None
    #: The source lines that made the value, each as its `place` and `code`.
    lines: list[dict[str, str]] = field(default_factory=list)
    #: A test to paste, which fails until the fault is fixed.
    reproduction: str | None = None
    #: The user's reason for accepting this finding.
    waived: str | None = None

    @classmethod
    def of(cls, id: str, detail: str = "", **fields: Any) -> Finding:
        """The catalogue's finding of this id, with what was seen added to its sentence."""
        entry = CATALOGUE[id]
        fields = {"severity": entry.severity, "fix": entry.fix} | fields
        return cls(id, message=f"{entry.sentence} {detail}".strip(), **fields)


@dataclass(frozen=True)
class Check:
    """One thing that refq looks at, and how it went."""

    id: str
    status: Status
    detail: str = ""


@dataclass(frozen=True)
class Outcome:
    """What the final table's greedy policy earns in the program's own world."""

    status: Literal["optimal", "near-optimal", "poor", "unknown"]
    #: The values in a sentence, or why they are unknown.
    summary: str
    #: From the start, at the program's own discount.
    value: float | None = None
    optimal_value: float | None = None
    #: `exact` is the world's own table of probabilities.
    model: Literal["exact", "sampled"] | None = None
    #: What the page draws. It is no part of the JSON.
    picture: dict[str, Any] | None = field(default=None, repr=False)

    @classmethod
    def unknown(cls, why: str) -> Outcome:
        return cls("unknown", f"{why[0].upper()}{why[1:]}.")


@dataclass(frozen=True)
class Report:
    """What refq concluded about one subject. `str(report)` is the text for people."""

    verdict: Verdict
    target: str = ""
    algorithm: str | None = None
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    #: What refq found, supplied and assumed, a sentence each.
    facts: list[str] = field(default_factory=list)
    #: What decided the verdict, where the findings do not say.
    reason: str | None = None
    #: The subject's own traceback, if it crashed or hung.
    traceback: str | None = None
    #: The update as it was read from the running code, in its own names, and the textbook's.
    update: str | None = None
    textbook: str | None = None
    #: None unless the subject trained in a world of its own.
    outcome: Outcome | None = None

    @classmethod
    def from_checks(cls, checks: list[Check], findings: list[Finding], **fields: Any) -> Report:
        """Fail on any fault. Pass only if the first check ran and none was inconclusive."""
        doubts = [check.detail for check in checks if check.status == "inconclusive"]
        if checks[0].status == "not-exercised":
            doubts.insert(0, checks[0].detail)
        if any(finding.severity == "fault" for finding in findings):
            return cls("fail", checks=checks, findings=findings, **fields)
        if doubts:
            return cls("inconclusive", checks=checks, findings=findings, reason=doubts[0], **fields)
        return cls("pass", checks=checks, findings=findings, **fields)

    @property
    def faults(self) -> list[str]:
        """The ids of the faults that are not waived."""
        return [f.id for f in self.findings if f.severity == "fault" and not f.waived]

    def held_to(self, *, strict: bool, waive: Mapping[str, str]) -> Report:
        """Apply the user's standard: notes fail if `strict`, and waived findings do not."""
        if self.verdict not in ("pass", "fail"):
            return self
        findings = [replace(f, waived=waive.get(f.id)) for f in self.findings]
        report = replace(self, findings=findings)
        if stale := sorted(set(waive) - {f.id for f in findings}):
            reason = f"Stale waiver: {', '.join(stale)} was not found. Remove the waiver."
            return replace(report, verdict="fail", reason=reason)
        if report.faults:
            return report
        if strict and any(not f.waived for f in findings):
            return replace(report, verdict="fail", reason="Notes fail in strict mode.")
        if not any(f.waived for f in findings):
            return report
        if self.traceback:
            return replace(report, verdict="error")
        doubts = [check.detail for check in self.checks if check.status == "inconclusive"]
        if any(f.id in _BLINDING and f.waived for f in findings) and not self._exercised(
            "episode-start"
        ):
            doubts.append("No rule fits the updates, so the waived fault may hide others.")
        if doubts:
            return replace(report, verdict="inconclusive", reason=doubts[0])
        return replace(report, verdict="pass")

    def _exercised(self, id: str) -> bool:
        return any(check.id == id and check.status != "not-exercised" for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        """Plain data that is valid JSON: numbers that are not finite become text."""
        data = asdict(replace(self, outcome=self.outcome and replace(self.outcome, picture=None)))
        if self.outcome:
            del data["outcome"]["picture"]
        return _finite(data)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Report:
        """The report that `dataclasses.asdict` gave this data for."""
        findings = [
            Finding(**{**f, "counterexample": (c := f["counterexample"]) and Counterexample(**c)})
            for f in data["findings"]
        ]
        checks = [Check(**check) for check in data["checks"]]
        outcome = data.get("outcome") and Outcome(**data["outcome"])
        return cls(**{**data, "findings": findings, "checks": checks, "outcome": outcome})

    def __bool__(self) -> bool:
        """True for a pass alone, so that `assert refq.check(train)` cannot pass by accident."""
        return self.verdict == "pass"

    def __str__(self) -> str:
        from refq.checker.output.text import render_text

        return render_text(self)


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_finite(value) for value in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data
