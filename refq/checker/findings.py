"""The data of a report, apart from how one is reached and how it is shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from refq.checker.catalogue import CATALOGUE, Severity

Verdict = Literal["pass", "fail", "inconclusive", "error"]
Status = Literal["pass", "fail", "inconclusive", "not-exercised"]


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
class ReportFields:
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

    @property
    def faults(self) -> list[str]:
        """The ids of the faults that are not waived."""
        return [f.id for f in self.findings if f.severity == "fault" and not f.waived]
