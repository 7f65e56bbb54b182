"""What the judge has found so far about one learner, on the way to a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from refq.checker.catalogue import CATALOGUE, LEARNER_CHECKS
from refq.checker.history import History, Return, Update
from refq.checker.judge import evidence
from refq.checker.judge.forms import REFERENCE, Form
from refq.checker.judge.methods import name_of, one_step_rule, textbook_rule
from refq.checker.judge.next_values import Q_LEARNING, NextValue, next_values_for, offered_row
from refq.checker.report import WORST_STATUS_FIRST, Check, Finding, Report, Status

#: The fewest updates or steps on which a rule may pass, or a pattern be taken for a fault.
MIN_PATTERN = 10


@dataclass
class Assessment:
    history: History
    #: The algorithm that the user asked for.
    wanted: str | None
    #: The formula and the next value that the updates follow, right or wrong, if one was found.
    form: Form | None = None
    next_value: NextValue | None = None
    #: Where none was, the right one that the most updates follow.
    nearest: NextValue | None = None
    checks: dict[str, Check] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    facts: list[str] = field(default_factory=list)
    #: The update whose rule the report shows.
    shown: Update | None = None

    @cached_property
    def inner_updates(self) -> list[Update]:
        """The updates inside episodes, where the next value is due and its row is known."""
        return [
            update
            for update in self.history.updates
            if update.next_row
            and not stores_reward(update)
            and not (update.transition.terminated or update.transition.truncated)
            and (update.transition.last is False or bootstraps(update))
        ]

    @property
    def asked(self) -> str | None:
        """The one-step rule of the algorithm that the user asked for."""
        return one_step_rule(self.wanted)

    @property
    def algorithm(self) -> str | None:
        """The one-step rule that its next values follow."""
        return self.next_value and self.next_value.algorithm

    @property
    def name(self) -> str | None:
        """The whole algorithm."""
        return self.algorithm and name_of(self.algorithm, self.history, self.wanted)

    @property
    def has_fault(self) -> bool:
        return any(finding.severity == "fault" for finding in self.findings.values())

    @property
    def on_costs(self) -> bool:
        return "minimises-costs" in self.findings

    def mark(self, check: str, status: Status, detail: str = "") -> None:
        """Record how a check went. The worst status stands."""
        before = self.checks.get(check)
        if not before or WORST_STATUS_FIRST.index(status) < WORST_STATUS_FIRST.index(before.status):
            self.checks[check] = Check(check, status, detail)

    def find(self, id: str, detail: str = "", check: str | None = None, **fields: Any) -> None:
        finding = self.findings.setdefault(id, Finding.of(id, detail, **fields))
        if finding.severity == "fault":
            self.mark(check or CATALOGUE[id].check, "fail")

    def find_in(
        self,
        id: str,
        updates: Sequence[Update],
        detail: str = "",
        check: str | None = None,
        right: dict[str, float] | None = None,
        **fields: Any,
    ) -> None:
        """A finding, shown on the first of these updates that stored a wrong value.

        `right` holds the settings that they should have had.
        """
        shown, example = updates[0], None
        for update in updates:
            reference = replace(update, **(right or {}))  # type: ignore[arg-type]
            values = self.right_next_values(update)
            errors = [abs(REFERENCE.new_value(reference, v) - update.new) for v in values]
            if errors and min(errors) > 2 * update.tolerance:
                algorithm = self._right_rule.algorithm or ""
                example = evidence.wrong_value(reference, values[0], algorithm, self.history.table)
                shown = update
                break
        if CATALOGUE[id].severity == "fault":
            self.shown = self.shown or shown
        self.find(id, detail, check, counterexample=example, **located(shown), **fields)

    @cached_property
    def candidates(self) -> list[NextValue]:
        """Right rules first. Where two both fit, as on a greedy policy, the one asked for wins."""
        rules = next_values_for(self.history.updates)
        return sorted(rules, key=lambda rule: bool(rule.finding) or rule.algorithm != self.asked)

    @property
    def _right_rule(self) -> NextValue:
        if (rule := self.next_value or self.nearest) and rule.finding in (None, "minimises-costs"):
            return rule
        rules = [rule for rule in self.candidates if not rule.finding]
        return next((rule for rule in rules if rule.algorithm == self.algorithm), rules[0])

    def right_next_values(self, update: Update) -> list[float]:
        """What the algorithm's own next value may be at this update. Empty if that is unknown."""
        if update.transition.terminated:
            return [0.0]
        if not update.next_row:
            return [0.0] if update.reading and not update.transition.truncated else []
        plain, row = replace(update, reading=None), offered_row(self.history, update)
        if update.reading and update.reading.how == "average" and self.next_value:
            plain = plain if self.next_value.finding else update
        return list(self._right_rule.values(plain, row)) or list(Q_LEARNING.values(plain, row))

    def report(self) -> Report:
        unseen = "An earlier finding left it unjudged."
        checks = [self.checks.get(id, Check(id, "not-exercised", unseen)) for id in LEARNER_CHECKS]
        return Report.from_checks(
            checks,
            list(self.findings.values()),
            algorithm=self.name or self.wanted,
            facts=self.facts,
            update=self._rule_as_read(),
            textbook=textbook_rule(
                self.wanted or self.name or self._right_rule.algorithm, self.history
            ),
        )

    def _rule_as_read(self) -> str | None:
        if self.shown and self.shown.reading and bootstraps(self.shown):
            return self.shown.reading.text
        returns = [each for each in self.history.returns if each.next_pair] or self.history.returns
        updates: Sequence[Update | Return] = self.inner_updates or self.history.updates or returns
        texts = Counter(update.reading.text for update in updates if update.reading)
        return texts.most_common(1)[0][0] if texts else None


def bootstraps(update: Update) -> bool:
    """Was a next value read in its target?"""
    return update.reading is not None and update.reading.next_value is not None


def stores_reward(update: Update) -> bool:
    """Was a cell that the table did not hold yet set to the bare reward?"""
    reading = update.reading
    is_bare = reading is not None and not (reading.kept or reading.alpha_name or bootstraps(update))
    return is_bare and update.is_first_visit


def name_of_misses(history: History, wrong: Sequence[Update]) -> str:
    """The fault of updates that fit no rule, where the stored values alone give it away."""
    if any(update.reading for update in wrong):
        return "update-mismatch"
    if all(update.new == update.old and update.transition.last for update in wrong):
        return "last-transition-dropped"
    if all(u.is_first_visit and abs(u.new - u.reward) <= u.tolerance for u in wrong):
        return "first-visit-stores-reward"
    if all(update.new % 1 == 0 for update in history.updates):
        return "integer-table"
    return "update-mismatch"


def outcomes_of(updates: Sequence[Update]) -> dict[Hashable, set[Hashable]]:
    """For each cell, the rewards and next states that it was updated with."""
    outcomes: dict[Hashable, set[Hashable]] = {}
    for update in updates:
        next_state = update.transition.next_state if bootstraps(update) else None
        outcomes.setdefault((update.state, update.action), set()).add((update.reward, next_state))
    return outcomes


def located(update: Update | Return) -> dict[str, Any]:
    """The fields of a finding that say where an update was made."""
    lines = update.reading.lines if update.reading else ()
    return {"location": update.place, "lines": [{"place": p, "code": code} for p, code in lines]}
