"""Which fixed point a finished table is nearest to.

Settings are fitted by least squares on the table's own Bellman equation, which is linear in the
discount and in epsilon. Each candidate is then solved by the oracle, and its distance measured.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from refq import oracle
from refq.errors import RefusalError
from refq.model import MDP
from refq.model.states import acting

Floats = NDArray[np.float64]
T = TypeVar("T")
#: Another explanation must be this many times nearer than the expected one, since fitting a
#: setting brings any noisy table a little nearer.
_PREFERENCE = 2
#: A fixed point explains little if its distance is above this share of the values' own spread.
_FAR = 0.5
_CLOSE_TOLERANCE = 1e-9


@dataclasses.dataclass(frozen=True)
class FixedPoint:
    """Values that a learner may converge to, and how far a table is from them."""

    #: `optimal`, `epsilon-soft`, `other-discount`, `greedy-policy` or `termination-ignored`.
    id: str
    description: str
    gamma: float
    epsilon: float
    #: The root mean square and the largest of the differences, over the pairs that count.
    distance: float
    max_distance: float


def solve_closely(question: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Ask the oracle for more digits than usual, so that small action gaps can be told."""
    try:
        return question(*arguments, **options, tolerance=_CLOSE_TOLERANCE)
    except RefusalError:
        return question(*arguments, **options)


def nearest_first(
    mdp: MDP, q: Floats, gamma: Fraction, epsilon: Fraction, reference: Floats, own: Floats
) -> list[FixedPoint]:
    """The fixed points by distance from `q`, which is nan where it does not count."""
    counted = ~np.isnan(q)

    def point(id: str, description: str, values: Floats, g: Any, e: Any) -> FixedPoint:
        gaps = abs(q - values)[counted]
        largest = float(gaps.max())
        rms = (
            largest * math.sqrt(np.mean((gaps / largest) ** 2)) if 0 < largest < np.inf else largest
        )
        return FixedPoint(id, description, float(g), float(e), rms, largest)

    expected = point(*_name(gamma, epsilon, gamma), reference, gamma, epsilon)
    points = [point("greedy-policy", "the values of its own greedy policy", own, gamma, epsilon)]
    for name, model, g, e in _candidates(mdp, q, gamma, epsilon):
        try:
            points.append(point(*name, oracle.solve(model, g, epsilon=e).q, g, e))
        except RefusalError:
            continue
    # A candidate with the expected values, such as an optimal policy's own, explains nothing more.
    same = 1e-5 * max(1, expected.distance)
    points = [
        p for p in points if abs(p.distance - expected.distance) > same and p.distance < np.inf
    ]
    return sorted(
        [expected, *points], key=lambda p: p.distance / (_PREFERENCE if p is expected else 1)
    )


def conclusion(points: list[FixedPoint], q: Floats) -> str:
    """A sentence on the nearest fixed point, which claims no more than the distances show."""
    nearest, *others = points
    if nearest.distance > _FAR * np.nanstd(q) and nearest.max_distance > 1e-6:
        return f"The table is near no fixed point. The least far is {nearest.description}."
    # A nearly optimal policy's own values are always near, which casts no doubt.
    close = [p for p in others if p.distance < _PREFERENCE * nearest.distance]
    rivals = [p.description for p in close if p.id != "greedy-policy"]
    doubt = f" Noise could hide the difference from {' or '.join(rivals)}." if rivals else ""
    return f"The nearest fixed point is {nearest.description}.{doubt}"


def _name(g: Fraction, e: Fraction, gamma: Fraction) -> tuple[str, str]:
    if g != gamma:
        return "other-discount", f"Q* at gamma {float(g):g}"
    if e:
        return "epsilon-soft", f"SARSA's limit at epsilon {float(e):g}"
    return "optimal", "Q*"


def _candidates(
    mdp: MDP, q: Floats, gamma: Fraction, epsilon: Fraction
) -> Iterator[tuple[tuple[str, str], MDP, Fraction, Fraction]]:
    counted = ~np.isnan(q)
    best = np.nan_to_num(np.fmax.reduce(q, axis=1))
    mean = np.nansum(q, axis=1) / np.maximum(counted.sum(axis=1), 1)
    pair = np.repeat(np.arange(q.size), np.diff(mdp.offsets))

    def expectation(per_outcome: Floats) -> NDArray[Any]:
        return np.bincount(pair, mdp.probability * per_outcome, q.size)[counted.ravel()]

    future = q[counted] - expectation(mdp.reward)
    ahead, ahead_mean = (expectation(v[mdp.next_state] * ~mdp.terminated) for v in (best, mean))
    rate = _slope(float(gamma) * (ahead_mean - ahead), future - float(gamma) * ahead)
    discount = _slope(ahead, future)
    settings = [(gamma, Fraction(0))]
    if rate >= 0.005:
        settings.append((gamma, min(_two_digits(rate), Fraction(1))))
    if 0 <= discount <= 1.001:
        settings.append((1 - _two_digits(max(round(1 - discount, 5), 0)), Fraction(0)))
    for g, e in dict.fromkeys(settings):
        if (g, e) != (gamma, epsilon):
            yield _name(g, e, gamma), mdp, g, e
    has_actions = mdp.available.any(axis=1)
    earns = np.bincount(pair // mdp.n_actions, mdp.reward != 0, mdp.n_states) > 0
    if (mdp.terminated & (has_actions & (earns | acting(mdp)))[mdp.next_state]).any():
        endless = dataclasses.replace(mdp, terminated=np.zeros_like(mdp.terminated))
        name = "termination-ignored", "Q* with termination ignored"
        yield name, endless, gamma, epsilon


def _slope(x: Floats, y: Floats) -> float:
    """The least-squares factor from `x` to `y`, or nan if there is none."""
    with np.errstate(all="ignore"):
        slope = float(x @ y / (x @ x))
    return slope if math.isfinite(slope) else math.nan


def _two_digits(number: float) -> Fraction:
    return Fraction(f"{number:.2g}")
