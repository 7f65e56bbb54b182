"""The returns that an episode is due, and the visits whose return a target is."""

from __future__ import annotations

import math
from collections.abc import Sequence

from refq.checker.history import Return, Transition


class Reference:
    """The right returns of each episode, at one discount."""

    def __init__(self, gamma: float, n: int | None) -> None:
        self.gamma, self.n = gamma, n
        self._sums: dict[int, list[float]] = {}
        self._matches: dict[Return, list[int]] = {}

    def end(self, episode: Sequence[Transition], t: int) -> int:
        return min(t + (self.n or len(episode)), len(episode))

    def rewards(self, episode: Sequence[Transition], t: int) -> float:
        if self.n:
            return self._discounted(episode[t : self.end(episode, t)])[0]
        if id(episode) not in self._sums:
            self._sums[id(episode)] = self._discounted(episode)
        return self._sums[id(episode)][t]

    def _discounted(self, steps: Sequence[Transition]) -> list[float]:
        sums = [0.0]
        for step in reversed(steps):
            sums.append(reward_of(step) + self.gamma * sums[-1])
        return sums[:0:-1]

    def matches(self, update: Return) -> list[int]:
        """The visits to its pair whose return this target is."""
        if update not in self._matches:
            self._matches[update] = [
                t
                for t in visits_of(update)
                if is_close(update.rewards, self.rewards(update.episode, t))
                and self.ends_rightly(update, t)
            ]
        return self._matches[update]

    def ends_rightly(self, update: Return, t: int) -> bool:
        """What is added at an episode's end is judged apart."""
        episode, end = update.episode, self.end(update.episode, t)
        is_weighed = is_close(update.next_weight, self.gamma ** (end - t))
        if end == len(episode):
            return is_weighed or not (update.next_weight and update.next_value)
        return is_weighed and (episode[end].state is None or update.next_pair == episode[end].pair)


def reward_of(step: Transition) -> float:
    return (step.reward or 0.0) if step.learned is None else step.learned


def visits_of(update: Return) -> list[int]:
    return [t for t in update.episode.visits.get(update.pair, ()) if t < update.taken]


def is_close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-9)
