"""The one result of every check: a verdict, what was found, and what was looked at."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from refq.checker.findings import (
    Check,
    Counterexample,
    Finding,
    Outcome,
    ReportFields,
    Status,
    Verdict,
)

__all__ = ["Check", "Counterexample", "Finding", "Outcome", "Report", "Status", "Verdict"]

WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "inconclusive", "pass")
WORST_STATUS_FIRST: tuple[Status, ...] = ("fail", "inconclusive", "not-exercised", "pass")
#: Faults that can leave the rest of the updates unjudged.
_BLINDING = ("update-mismatch", "updates-wrong-cell", "integer-table")

EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}


@dataclass(frozen=True)
class Report(ReportFields):
    """What refq concluded about one subject. `str(report)` is the text for people."""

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

    def __repr__(self) -> str:
        from refq.checker.report_view import report_repr

        return report_repr(self)

    def _repr_html_(self) -> str:
        from refq.checker.report_view import report_html

        return report_html(self)

    def to_frame(self) -> Any:
        """A pandas `DataFrame` with a row for each finding."""
        from refq.checker.report_view import report_frame

        return report_frame(self)


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_finite(value) for value in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data
