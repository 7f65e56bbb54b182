"""What the updates of one run show, on the way to a report."""

from __future__ import annotations

from dataclasses import dataclass, field

from refq.checker.judge.fitting import Fit
from refq.checker.report import Check, Finding


@dataclass
class Assessment:
    """The first check is that of the update rule."""

    checks: list[Check]
    findings: list[Finding] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    algorithm: str | None = None
    #: The rule that the updates follow, right or wrong, if one was found.
    fit: Fit | None = None

    @classmethod
    def failed(cls, findings: list[Finding], algorithm: str | None = None) -> Assessment:
        return cls([Check("update-rule", "fail")], findings, algorithm=algorithm)

    @classmethod
    def undecided(cls, reason: str) -> Assessment:
        return cls([Check("update-rule", "inconclusive", reason)])

    @classmethod
    def unexercised(cls, reason: str) -> Assessment:
        return cls([Check("update-rule", "not-exercised", reason)])

    @property
    def badness(self) -> tuple[bool, bool, int]:
        """Lower for the reading of a run that explains it better."""
        ids = [finding.id for finding in self.findings if finding.severity == "fault"]
        return self.fit is None, "update-mismatch" in ids, len(ids)

    def add(self, check: Check, findings: list[Finding]) -> None:
        self.checks.append(check)
        self.findings += findings
