"""What a random function's arguments say of the draw."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from refq.checker.read.expressions import is_number, plain
from refq.checker.read.tables import MAX_ROW
from refq.checker.read.world import flat


def chance_of_first(
    name: str, arguments: Sequence[Any], named: dict[str, Any], result: Any
) -> tuple[float, bool] | None:
    """Of a weighted draw between two outcomes: the first one's chance, and whether it came up."""
    weights = plain(named.get("p", named.get("weights")))
    if name != "binomial" and not (isinstance(weights, tuple) and len(weights) == 2):
        return None
    outcome = flat(plain(result))
    if name == "binomial":
        given = dict(zip("np", arguments), **named)
        is_coin = is_number(given.get("p")) and given["n"] == len(outcome) == 1
        return (float(given["p"]), outcome == (1,)) if is_coin else None
    options = (0, 1) if arguments and is_number(arguments[0]) else plain(next(iter(arguments), ()))
    return (weights[0] / sum(weights), outcome[0] == options[0]) if len(outcome) == 1 else None


def outcomes(function: Any, arguments: Sequence[Any]) -> Collection[Hashable]:
    """All that one draw of an integer or an item may give. Empty for any other draw."""
    name = function.__name__
    if name == "choice" and len(arguments) == 1:
        items = range(int(arguments[0])) if is_number(arguments[0]) else arguments[0]
        return [plain(item) for item in items] if len(items) <= MAX_ROW else ()
    is_range = name in ("randint", "randrange", "integers") and len(arguments) in (1, 2)
    if not (is_range and all(map(is_number, arguments))):
        return ()
    start, stop = [0, *map(int, arguments)][-2:]
    # The standard library's `randint` includes its upper bound, and numpy's does not.
    return range(start, stop + (name == "randint" and function.__module__ == "random"))
