"""The tables that hold sums or lists of returns, and whether each is rightly made a mean."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from refq.checker.read.events import Count, Quotient, Stream, Tally, Write
from refq.checker.read.expressions import Mean
from refq.checker.read.returns.credits import Credit, credit_of_tally
from refq.checker.read.tables import Table
from refq.checker.read.world import flat

#: The fewest tallies that make a table of returns, and no running sum of one of them.
_MIN_TALLIES = 10


class Averages(NamedTuple):
    table: Table
    credits: dict[Stream, list[Credit]]
    #: The stores of its means in a table of values, if there are any.
    writes: list[Write]
    quotients: list[Quotient]

    @property
    def doubt(self) -> str | None:
        is_seen = self.quotients and all(quotient.divisor for quotient in self.quotients)
        return None if is_seen else "refq did not see its returns divided by their number."

    @property
    def miscount(self) -> tuple[str, str] | None:
        for divisor, site in {q.divisor: q.site for q in self.quotients}.items():
            if divisor and divisor is not self.table and not self._is_counted_in(divisor):
                return (
                    f"`{site.text}` is no mean: {divisor.name} counts something else.",
                    site.place,
                )
        return None

    @property
    def adds_shares(self) -> bool:
        """Is each return added over its pair's count so far, with no old value taken off?"""
        stream, credits = max(self.credits.items(), key=lambda item: len(item[1]))
        counts = {(e.cell.table, e.cell.path) for e in stream.events if isinstance(e, Count)}
        added = [(credit.rule.write.expression, credit.cell.path) for credit in credits[1:]]
        return (
            bool(added)
            and not self.quotients
            and all(
                getattr(node, "operator", "") == "Div"
                and any((getattr(part, "table", None), path) in counts for part in node.parts[1:])
                for node, path in added
            )
        )

    def _is_counted_in(self, divisor: Table) -> bool:
        """A window may open or close between some returns and their counts."""
        stream, credits = max(self.credits.items(), key=lambda item: len(item[1]))
        counts = [e for e in stream.events if isinstance(e, Count) and e.cell.table is divisor]
        start, end = credits[0].time, credits[-1].time
        inside = Counter(flat(count.cell.path) for count in counts if start < count.time < end)
        excess = Counter(flat(credit.cell.path) for credit in credits)
        excess.subtract(inside)
        return sum(map(abs, excess.values())) <= max(1, len(credits) // 10)


def averages_in(streams: Sequence[Stream]) -> Iterator[Averages]:
    found: dict[Table, Averages] = {}
    for stream in streams:
        for event in stream.events:
            if isinstance(event, Tally):
                table = event.cell.table
                averages = found.get(table) or found.setdefault(table, Averages(table, {}, [], []))
                averages.credits.setdefault(stream, []).append(credit_of_tally(event))
            elif isinstance(event, Quotient) and event.table in found:
                found[event.table].quotients.append(event)
            elif (
                isinstance(event, Write)
                and isinstance(mean := event.expression, Mean)
                and mean.table in found
            ):
                found[mean.table].writes.append(event)
    for averages in found.values():
        if sum(map(len, averages.credits.values())) >= _MIN_TALLIES:
            yield averages
