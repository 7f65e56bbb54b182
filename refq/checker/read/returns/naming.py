"""Which cell of the table is a step's own, where the order of the updates does not say?"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple, Optional

from refq.checker.read.events import Path, Stream
from refq.checker.read.expressions import plain
from refq.checker.read.returns.credits import Credit, Credits
from refq.checker.read.returns.timelines import Timeline
from refq.checker.read.steps.layout import Layout
from refq.checker.read.world import Step, flat, share

#: The credits, and the things known of a step, that are tried.
_SAMPLE, _MAX_PARTS = 150, 8

#: A step's cell, as the flat tuple of its coordinates. None if that is not known.
Naming = Callable[[Step], Optional[Path]]


class Claim(NamedTuple):
    """A credit says that its cell is that of the step where its return begins."""

    cell: Path
    credit: Credit
    timeline: Timeline
    episode: Sequence[Step]

    @property
    def step(self) -> Step | None:
        return self.timeline.first_step(self.credit)


def naming_of(layout: Layout, credits: Credits, timelines: dict[Stream, Timeline]) -> Naming | None:
    """The table is indexed by what is known of each step, as it stands or by a code of its own."""
    claims = [
        Claim(layout.coordinates(credit.cell), credit, timeline, episode)
        for stream, timeline in timelines.items()
        for credit in credits[stream]
        if (episode := timeline.episode_for(credit)) and timeline.opens(episode[0])
        if episode[0].call.arguments is not None
    ]
    if len({claim.cell for claim in claims}) < 2:
        return None
    keys = list(_keys(claims[-1].episode[-1]))
    # Nearly all keys fail on a sample, so that goes first.
    some = claims[:: 1 + len(claims) // _SAMPLE]
    sample = [(step, claim.cell) for claim in some if (step := claim.step)]
    if literal := [key for key in keys if _is_literal(key, some) and _is_literal(key, claims)]:
        return max(literal, key=lambda key: sum(key(step) == cell for step, cell in sample))
    cells = [(step, claim.cell) for claim in claims if (step := claim.step)]
    for key in keys:
        if len(_code(key, sample)) > 1 and (code := _code(key, cells)):
            known = sum(key(step) is not None for step, _ in cells)
            if len(set(code.values())) > 1 and known > max(2 * len(code), len(cells) / 2):
                return functools.partial(_coded, key, code)
    return _by_order(claims)


def _by_order(claims: Sequence[Claim]) -> Naming | None:
    """With bins: each step has the cell of the one return that begins at it, with its action.

    A next value must then be that of a later step's cell, so returns that end in none show nothing.
    """
    steps = [(claim.step, claim.cell) for claim in claims]
    cells = {step: cell for step, cell in steps if step and step.call.arguments == [cell[-1]]}
    is_chained = share(claim.credit.next for claim in claims) > 0.1
    return cells.get if is_chained and len(cells) == len(steps) else None


def _code(key: Naming, cells: Sequence[tuple[Step, Path]]) -> dict[Path, Path]:
    """Each name's cell. Empty if some name has two."""
    code: dict[Path, Path] = {}
    for step, cell in cells:
        if (name := key(step)) is not None and code.setdefault(name, cell) != cell:
            return {}
    return code


def _is_literal(key: Naming, claims: Sequence[Claim]) -> bool:
    """Is each credited cell one that its episode visited, or one that a step led to?"""
    are_known = []
    for episode, own in itertools.groupby(claims, key=lambda claim: claim.episode):
        visited = set(map(key, episode))
        are_known.append(None not in visited)
        others = {claim.cell for claim in own} - visited if are_known[-1] else set()
        if others and others.difference(key(replace(s, seen=s.observation)) for s in episode):
            return False
    return share(are_known) > 0.5


def _keys(step: Step) -> Iterator[Naming]:
    """Each way in which up to three of the things known of a step may make its cell."""
    # The state that a function is given is surer than the one that it last returned.
    order = [*range(1, min(len(_parts_of(step)), _MAX_PARTS)), 0]
    for size in (1, 2, 3):
        for positions in itertools.permutations(order, size):
            yield functools.partial(_key, positions)


@functools.lru_cache(2**14)
def _parts_of(step: Step) -> list[object]:
    """A state may be an object, whose attributes index the table, and an action an enum."""
    arguments = step.call.arguments or ()
    return [step.seen, *arguments, *(part for each in arguments for part in _attributes(each))]


def _attributes(argument: object) -> list[object]:
    if isinstance(argument, Enum):
        return [argument.value]
    return list(map(plain, getattr(argument, "__dict__", {}).values()))


def _key(positions: Sequence[int], step: Step) -> Path | None:
    parts = _parts_of(step)
    chosen = tuple(parts[at] if at < len(parts) else None for at in positions)
    return None if None in chosen else flat(chosen)


def _coded(key: Naming, code: dict[Path, Path], step: Step) -> Path | None:
    return code.get(key(step) or ())
