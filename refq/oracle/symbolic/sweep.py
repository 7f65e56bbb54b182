"""Splits the range of a symbol x into the spans on which one policy is optimal.

A policy's values are N(x) / D(x) with D > 0, so each action's advantage has the sign of the
polynomial D r + gamma P N - N(s). The policy is optimal exactly where none of these is positive.
From the lower end, policy iteration runs on their signs just to the right of the current point.
The policy that it finds stays optimal up to the first root at which one of them changes sign, and
that root is the next point. No discount is sampled, so no span is too short to be found.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from flint import fmpq_poly

from refq.errors import RefusalError
from refq.oracle.symbolic.choices import Choice, Choices
from refq.oracle.symbolic.roots import Root, roots_between, sign_after

#: From the choice made in each state, the numerators of the values and their one denominator.
Evaluator = Callable[[Sequence[Choice]], tuple[list[fmpq_poly], fmpq_poly]]


@dataclass(frozen=True)
class Span:
    """One policy's formulas, all over `denominator`. An end of `None` is infinite."""

    lower: Root | None
    upper: Root | None
    denominator: fmpq_poly
    values: Sequence[fmpq_poly]
    advantages: Sequence[dict[int, fmpq_poly]]
    #: The points inside at which an advantage touches zero without crossing it.
    touches: Sequence[Root]

    def ties(self, point: Root | None = None) -> list[list[int]]:
        """Each state's actions whose advantage is zero throughout, or at `point`."""
        return [
            [a for a, gap in row.items() if not gap or (point and point.is_root_of(gap))]
            for row in self.advantages
        ]


def sweep(
    choices: Choices,
    gamma: fmpq_poly,
    evaluate: Evaluator,
    policy: list[int],
    lower: Root | None,
    upper: Root | None,
) -> Iterator[Span]:
    """The spans from `lower` to `upper`. `policy` is where the search starts."""
    while True:
        values, denominator = evaluate([row[a] for row, a in zip(choices, policy, strict=True)])
        advantages = _advantages(choices, gamma, values, denominator)
        if any(row[a] for row, a in zip(advantages, policy, strict=True)):
            raise RefusalError("a formula failed its own Bellman equation; this is a bug in refq")
        better = [_best(row, a, lower) for row, a in zip(advantages, policy, strict=True)]
        if better == policy:
            end, touches = _first_crossing(advantages, lower, upper)
            span = Span(lower, end, denominator, values, advantages, touches)
            yield span
            if end is upper:
                return
            lower = end
            better = [
                _best({a: row[a] for a in tied}, current, end)
                for row, tied, current in zip(advantages, span.ties(end), policy, strict=True)
            ]
        policy = better


def _advantages(
    choices: Choices, gamma: fmpq_poly, values: Sequence[fmpq_poly], denominator: fmpq_poly
) -> list[dict[int, fmpq_poly]]:
    def backup(choice: Choice) -> fmpq_poly:
        future = sum(p * values[t] for t, p in choice.successors.items())
        return denominator * choice.reward + gamma * future

    return [
        {a: backup(choice) - value for a, choice in row.items()}
        for row, value in zip(choices, values, strict=True)
    ]


def _best(advantages: dict[int, fmpq_poly], current: int, point: Root | None) -> int:
    """The best action just to the right of `point`. A tie keeps the current one."""
    for action, advantage in advantages.items():
        if sign_after(advantage - advantages[current], point) > 0:
            current = action
    return current


def _first_crossing(
    advantages: Sequence[dict[int, fmpq_poly]], lower: Root | None, upper: Root | None
) -> tuple[Root | None, list[Root]]:
    """Where an advantage first changes sign, and where any touches zero before that."""
    touches: list[Root] = []
    for advantage in (gap for row in advantages for gap in row.values() if gap):
        for root, multiplicity in roots_between(advantage, lower, upper):
            if multiplicity % 2:
                upper = root if upper is None else min(root, upper)
            elif root not in touches:
                touches.append(root)
    return upper, sorted(root for root in touches if upper is None or root < upper)
