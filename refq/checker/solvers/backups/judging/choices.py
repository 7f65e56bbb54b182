"""Tell from the loops that were running which state a choice was made in, and between what."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from refq.checker.read.events import Path
from refq.checker.read.expressions import plain
from refq.checker.solvers.backups.tracing.containers import path_of
from refq.checker.solvers.backups.tracing.reading import LOOKED_UP, Choice, Store, Turn, nesting
from refq.checker.solvers.backups.tracing.traced import Traced


class Action(NamedTuple):
    #: The item of the loop over actions, or its position if there is no such loop.
    label: Any
    position: int
    value: Traced


class Decision(NamedTuple):
    choice: Choice
    actions: list[Action]
    #: All items of that loop. Those that ended the episode gave plain numbers, and no action here.
    labels: list[Any]
    stores: list[Store]
    is_looped: bool = True

    @property
    def values(self) -> list[float]:
        return [*(float(action.value) for action in self.actions), *self.choice.constants]

    def number(self, position: int) -> Any:
        """An action's entry in the `numpy.arange` that took the place of a loop, or None."""
        is_ranged = not self.is_looped and len(self.choice.span) == len(self.labels)
        return plain(self.choice.span[position]) if is_ranged else None

    @property
    def rewards(self) -> set[float]:
        return {round(action.value.reward, 9) for action in self.actions}


def by_state(choices: Sequence[Choice], states: Sequence[Path]) -> dict[Path, Decision]:
    """The choices that one line of code made. Empty if they are not those of some states each."""
    known, deepest = set(states), min(map(_shared_depth, choices))
    # Options that each met only a plain number are still one choice, if they share a state's turn.
    is_whole = all(len(choice.options) > 1 for choice in choices)
    for depth in [deepest] if is_whole or not deepest else range(deepest, 0, -1):
        merged = _merged(choices, depth)
        around = [[plain(turn.item) for turn in nesting(c.options[0].turn)[:depth]] for c in merged]
        keys = [[path_of(store.key) for store in choice.stores] for choice in merged]
        guesses = [[_attempt(way, items) for items in around] for way in _WAYS]
        guesses.append([next(filter(known.__contains__, own), ()) for own in keys])
        if len(merged) == len(states):  # As when one operation on whole arrays made them all.
            guesses.append(list(states))
        for paths in guesses:
            if len(set(paths)) == len(paths) and known.issuperset(paths):
                return {path: _decision(choice, depth) for path, choice in zip(paths, merged)}
    return {}


def _merged(choices: Sequence[Choice], depth: int) -> list[Choice]:
    merged: dict[int, Choice] = {}
    for choice in choices:
        turn = nesting(choice.options[0].turn)[depth - 1] if depth else choice
        merged.setdefault(id(turn), Choice(choice.site, choice.is_in_sweep)).absorb(choice)
    return list(merged.values())


#: A state is the item of one loop or of two, or a part of the pair that `enumerate` gives.
_WAYS: tuple[Callable[[list[Any]], Any], ...] = (
    lambda items: items[-1],
    lambda items: (items[-2], items[-1]),
    lambda items: items[-1][1],
    lambda items: items[-1][0],
)


def _attempt(way: Callable[[list[Any]], Any], items: list[Any]) -> Path:
    try:
        return path_of(way(items))
    except (LookupError, TypeError):
        return ()


def _shared_depth(choice: Choice) -> int:
    """The number of loops whose turn is the same for all of its options."""
    levels = list(zip(*(nesting(option.turn) for option in choice.options)))
    differs = (at for at, turns in enumerate(levels) if any(t is not turns[0] for t in turns))
    return next(differs, len(levels))


def _decision(choice: Choice, depth: int) -> Decision:
    options = sorted(choice.options, key=lambda option: option.time)
    turns: list[list[Turn]] = [nesting(option.turn)[depth:] for option in options]
    looped = [(own[0], option) for own, option in zip(turns, options) if own]
    # A state with one action has no choice, so its stores follow those of the state before it.
    state = nesting(options[0].turn)[depth - 1 : depth]
    stores = [
        store
        for store in choice.stores
        if all(a is b for a, b in zip(nesting(store.turn)[depth - 1 :], state))
        if store.key != LOOKED_UP or not depth or len(nesting(store.turn)) <= depth
    ]
    if not looped or len({id(turn.items) for turn, _ in looped}) > 1:
        actions = [Action(at, at, option) for at, option in enumerate(options)]
        return Decision(choice, actions, list(range(len(options))), stores, is_looped=False)
    actions = [Action(plain(turn.item), turn.position, option) for turn, option in looped]
    return Decision(choice, actions, list(map(plain, looped[0][0].items)), stores)


def by_line(choices: Sequence[Choice]) -> list[list[Choice]]:
    lines: dict[object, list[Choice]] = {}
    for choice in choices:
        lines.setdefault(choice.site, []).append(choice)
    return list(lines.values())
