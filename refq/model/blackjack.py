"""The chances of blackjack with an infinite deck (Sutton and Barto, example 5.1)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

from refq.model.tables import PlainTable

#: A hand's sum, and whether it counts an ace as 11.
Hand = tuple[int, bool]

#: An ace is 1, and face cards count 10.
CARDS = {card: Fraction(4 if card == 10 else 1, 13) for card in range(1, 11)}
EMPTY: Hand = (0, False)
END = "end"
_FIRST_CHOICE, _DEALER_STICKS = 12, 17


def table() -> PlainTable:
    """States are (player's sum, dealer's card, usable ace), and then the end."""
    states = product(range(_FIRST_CHOICE, 22), CARDS, (False, True))
    rows = {state: {"stick": _stick(*state), "hit": _hit(*state)} for state in states}
    return {**rows, END: {}}


def start() -> dict[Any, Fraction]:
    """The player draws up to 12, since no card can lose below that."""
    hands = _drawing_to(_FIRST_CHOICE, EMPTY)
    return {
        (total, showing, usable): p * CARDS[showing]
        for (total, usable), p in hands.items()
        for showing in CARDS
    }


def _hit(total: int, showing: int, usable: bool) -> list[Any]:
    def outcome(card: int) -> tuple[Any, int, bool]:
        new_total, still_usable = _add((total, usable), card)
        return (END, -1, True) if new_total > 21 else ((new_total, showing, still_usable), 0, False)

    return [(p, *result) for result, p in _mapped(CARDS, outcome).items()]


def _stick(total: int, showing: int, _usable: bool) -> list[Any]:
    def reward(dealer: Hand) -> int:
        return 1 if dealer[0] > 21 else (total > dealer[0]) - (total < dealer[0])

    hands = _drawing_to(_DEALER_STICKS, _add(EMPTY, showing))
    return [(p, END, r, True) for r, p in _mapped(hands, reward).items()]


def _add(hand: Hand, card: int) -> Hand:
    total, usable = hand
    lowest = total - 10 * usable + card
    usable = (usable or card == 1) and lowest + 10 <= 21
    return lowest + 10 * usable, usable


@cache
def _drawing_to(enough: int, hand: Hand) -> dict[Hand, Fraction]:
    """The chance of each final hand, for someone who draws until the sum is enough."""
    if hand[0] >= enough:
        return {hand: Fraction(1)}
    finals: dict[Hand, Fraction] = defaultdict(Fraction)
    for card, p in CARDS.items():
        for final, chance in _drawing_to(enough, _add(hand, card)).items():
            finals[final] += p * chance
    return finals


def _mapped(chances: dict[Any, Fraction], function: Callable[[Any], Any]) -> dict[Any, Fraction]:
    """The distribution of a function's result."""
    results: dict[Any, Fraction] = defaultdict(Fraction)
    for value, p in chances.items():
        results[function(value)] += p
    return results
