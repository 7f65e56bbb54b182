"""One pytest item for each check, all from one run of the subject."""

import functools
from collections.abc import Callable
from typing import Any

from refq.checker.api import check
from refq.checker.catalogue import LEARNER_CHECKS
from refq.checker.report import Report


class Item:
    """Call it inside a test. It fails, skips or returns."""

    def __init__(self, id: str, report: Callable[[], Report]) -> None:
        self.__name__ = id  # pytest takes the item's id from this.
        self.report = report

    def __call__(self) -> None:
        __tracebackhide__ = True
        import pytest

        report = self.report()
        if self.__name__ == "verdict":
            if report.verdict != "pass":
                pytest.fail(str(report), pytrace=False)
            return
        result = next((check for check in report.checks if check.id == self.__name__), None)
        if result is None or result.status == "not-exercised":
            pytest.skip(f"not exercised. {result.detail if result else ''}")
        if result.status == "fail" and not report.faults:
            pytest.xfail("; ".join(finding.waived for finding in report.findings if finding.waived))
        if result.status != "pass":
            pytest.fail(str(report), pytrace=False)


def checks(subject: Any, algorithm: str | None = None, **options: Any) -> list[Item]:
    """Items for `pytest.mark.parametrize`, with the arguments of `check`.

    The subject runs once, when the first item is called. A check that was not exercised skips,
    and the last item, `verdict`, fails unless the whole passed: skips alone never make a green run.
    """
    report = functools.cache(lambda: check(subject, algorithm, **options))
    return [Item(id, report) for id in (*LEARNER_CHECKS, "verdict")]
