"""Labels and numbers as short text."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from refq.json_text import fraction_text

if TYPE_CHECKING:
    from refq.model import MDP

#: A wider table has no column for each action.
MAX_ACTIONS = 12
_MAX_CELL = 100


def printable(text: object) -> str:
    """One line with control characters spelled out, so that no terminal or parser obeys them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def plain(label: object, limit: int = 40) -> str:
    """A label on one short line, with control characters spelled out."""
    text = printable(str(label)[: limit + 1])
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listed(labels: Iterable[object], limit: int = 60) -> str:
    return plain(", ".join(map(str, labels)), limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number(value: Any, error_bound: float = 0) -> str:
    """A fraction in full, a float to six decimals or as many as are proven, or `-` for none."""
    if isinstance(value, Fraction):
        text = fraction_text(value)
        return text if len(text) <= _MAX_CELL else f"~{float(value):.12g}"
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return str(float(value))
    proven = math.floor(-math.log10(2 * error_bound)) if error_bound > 0 else 300
    rounded = round(float(value), proven) + 0.0
    if 0 < abs(rounded) < 1e-4 or abs(rounded) >= 1e15:
        return f"{rounded:.6g}"
    return f"{rounded:.6f}".rstrip("0").rstrip(".")


def span(values: Any, error_bound: float) -> str:
    """The least and the greatest value, or one if they read the same."""
    low, high = (number(float(value), error_bound) for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def setting(value: Fraction) -> str:
    """A number as it would be typed: 0.9, or 10/11."""
    decimal = f"{float(value):.15g}"
    return decimal if Fraction(decimal) == value else number(value)


def action_names(mdp: MDP) -> list[Hashable]:
    """The actions' labels, with the direction added where a grid only numbers them."""
    if mdp.layout is None or tuple(mdp.actions) == mdp.layout.directions:
        return list(mdp.actions)
    return [f"{a} {to}" for a, to in zip(mdp.actions, mdp.layout.directions, strict=True)]


def sizes(mdp: MDP) -> str:
    return f"{count(mdp.n_states, 'state')}, {count(mdp.n_actions, 'action')}"


def values_title(
    gamma: Fraction, epsilon: Fraction, horizon: int | None, exact: bool, policy: str | None = None
) -> str:
    kind = "Optimal epsilon-soft values" if epsilon else "Optimal values"
    kind = f"Values of the policy {plain(policy)}" if policy else kind
    parts = [f"{kind} at gamma {setting(gamma)}"]
    if epsilon:
        parts.append(f"epsilon {setting(epsilon)}")
    if horizon is not None:
        parts.append(f"{count(horizon, 'step')} to go")
    return ", ".join([*parts, "exact"] if exact else parts)


def run_length(steps: Any, episodes: Any, seeds: Sequence[int]) -> str:
    whose = f"seed {seeds[0]}" if len(seeds) == 1 else f"the mean of {len(seeds):,} seeds"
    return f"{count(round(steps), 'step')} and {count(round(episodes), 'episode')}, {whose}"
