"""One learner as it was read: its history, and what is to be said of its table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from refq.checker.history import History, Rollout, Setting
from refq.checker.read.recording import Recording
from refq.checker.read.steps.alignment import Stretch
from refq.checker.read.steps.episodes import Episodes
from refq.checker.read.steps.layout import Layout
from refq.checker.read.tables import Table
from refq.checker.read.world import World, share
from refq.checker.report import Finding

#: The rankings of a row's keys that show a choice of action, and no question about the table.
_MIN_RANKINGS = 50


class Source(NamedTuple):
    """What a history was made from. It leads to the live table and the live world."""

    layout: Layout
    world: World | None
    stretches: Sequence[Stretch]
    episodes: Episodes


@dataclass
class Learner:
    name: str
    #: The line of its update.
    place: str
    #: None if its method is not one that the judge knows.
    history: History | None = None
    source: Source | None = None
    #: Why it cannot pass, whatever the judge finds.
    doubt: str | None = None
    #: The doubt is a change to the rule, or another method, and so a fault if one was asked for.
    departs: bool = False
    #: It may be no learner at all, but a solver or a running average.
    is_marginal: bool = False
    #: The rule as read, where there is no history to hold it.
    update: str | None = None
    #: A policy gradient has these in place of a history.
    rollouts: list[Rollout] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)

    @property
    def walks(self) -> bool:
        """Does each action mostly lead to the state of the next? A sweep tries all in one state."""
        moves = (m for s in self.source.stretches for m in s.moves) if self.source else ()
        return share(m.action is not None and m.is_chained for m in moves) > 0.75


def settings_of(recording: Recording, table: Table, given: dict[str, float]) -> dict[str, Setting]:
    stated = {role: Setting(value) for role, value in given.items()}
    return {**(recording.scopes[table].settings if table in recording.scopes else {}), **stated}


def faults_of_tables(recording: Recording, layout: Layout, place: str) -> Iterator[Finding]:
    for table in layout.tables:
        yield from aliasing(table, place)
        yield from _ranking_of_keys(table)
        if site := recording.not_returned.get(table):
            detail = f"`{site.text}` trained {table.name}, and returned a table of one value."
            yield Finding.of("returned-table-not-trained", detail, location=site.place)


def _ranking_of_keys(table: Table) -> Iterator[Finding]:
    """Code that also compares the values may have its reasons, and its choices are judged."""
    for site, count in table.keys_ranked.most_common(1):
        if count >= _MIN_RANKINGS and not table.has_actions:
            detail = f"`{site.text}` ranks the actions' labels, and not their values."
            yield Finding.of("greedy-choice-wrong", detail, location=site.place)


def aliasing(table: Table, place: str) -> Iterator[Finding]:
    if len(table.shared_rows) > 2:
        a, b = (", ".join(map(str, path)) for path in sorted(table.shared_rows, key=str)[:2])
        detail = f"{table.name}[{a}] and {table.name}[{b}] are the same object."
        yield Finding.of("aliased-rows", detail, location=place)
