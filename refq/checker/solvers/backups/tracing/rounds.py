"""Policy iteration is a loop around a loop of sweeps. Try to make it better its own answer.

Values are optimal if no policy raises any of them in one sweep. So each trial hands the program's
improvement some other values, for it to pick another policy from, and has its evaluation sweep the
final values once under that policy. Nothing is read, so the improvement may be written in any way.
"""

from __future__ import annotations

import random
from dataclasses import dataclass, field

from refq.checker.read.events import Path

#: The operations on values that the trials' sweeps may take, and the fewest and most trials.
_BUDGET, _FEWEST, _MOST = 200_000, 3, 48
#: How much of each value is replaced by a random one, by turns.
_SHARES = (0.1, 0.5, 0.03, 1.0, 0.25, 0.01)


def _distance(values: dict[Path, float], others: dict[Path, float]) -> float:
    return max((abs(others.get(state, v) - v) for state, v in values.items()), default=0.0)


def has_cycle(history: list[dict[Path, float]]) -> bool:
    """Twice over, the values came back far closer to the last ones than one round leaves them."""
    gaps = [_distance(history[-1], earlier) for earlier in history[::-1]]
    periods = range(2, (len(gaps) + 1) // 2)
    return any(max(gaps[period], gaps[2 * period]) < gaps[1] / 100 for period in periods)


@dataclass(eq=False)
class Rounds:
    """What the loop around an evaluation did."""

    #: The values that each round's evaluation ended at, and those of one more round.
    history: list[dict[Path, float]]
    values: dict[Path, float]
    #: The states that are backed up.
    states: list[Path]
    operations: int
    #: It stopped by a test of its own, and not at a count.
    claims_stable: bool
    #: It goes through the same rounds again and again, and refq stopped it.
    is_endless: bool
    #: The last trials hand over the final values, so that the program gets its own policy back.
    #: That takes two if the improvement comes first in a round.
    restoring: int = 2
    #: What each trial made of the values.
    trials: list[dict[Path, float]] = field(default_factory=list)

    def distance(self, others: dict[Path, float]) -> float:
        return _distance(self.values, others)

    @property
    def trials_left(self) -> int:
        planned = min(max(_BUDGET // max(self.operations, 1), _FEWEST), _MOST)
        return planned + self.restoring - len(self.trials)

    def misleading_values(self) -> dict[Path, float]:
        """They keep to the range of the true ones, since code may mark illegal actions by less."""
        if self.trials_left < self.restoring:
            return self.values
        number, draw = len(self.trials), random.Random(len(self.trials)).uniform
        low, high = min(self.values.values()), max(self.values.values())
        high, share = high if high > low else low + 1, _SHARES[(number - 1) % len(_SHARES)]
        # Where a maximum starts at 0, only values above that show the actions that it misses.
        lift = high - 2 * low if low < 0 and number % 5 == 2 else 0.0
        return self.values | {
            state: lift + (1 - share) * self.values[state] + share * draw(low, high)
            for state in self.states
        }
