"""Run the reference learner on the model, with the program's settings and with others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from refq.checker.outcome.evidence import Evidence
from refq.checker.outcome.standing import NEAR, Array, SolvedModel
from refq.learners import learn

SEEDS = 9
#: The most steps of one seed.
MAX_STEPS = 3_000_000
#: The steps that take as long to interpret as the compiled learner takes to load.
_COMPILED_FROM = 60_000
#: A new phase begins when epsilon or alpha has fallen to this share.
_FALL = 0.7


class Phase(NamedTuple):
    """A part of a run, with one rate of exploration and one step size."""

    episodes: int
    epsilon: float
    alpha: float


class Trial(NamedTuple):
    shortfalls: list[float]
    #: The median value of the learned greedy policies.
    value: float

    @property
    def successes(self) -> int:
        return sum(shortfall <= NEAR for shortfall in self.shortfalls)

    @property
    def is_good(self) -> bool:
        return self.successes > SEEDS / 2

    def improves_on(self, other: Trial) -> bool:
        """Most runs are near-optimal, and nearly all beat the other's."""
        wins = np.mean([a < b for a in self.shortfalls for b in other.shortfalls])
        return self.is_good and bool(wins >= 0.75)


class Trials:
    """`phases` is the program's own schedule, in episodes of the reference learner."""

    def __init__(self, evidence: Evidence, solved: SolvedModel, algorithm: str) -> None:
        self._evidence, self._solved, self._algorithm = evidence, solved, algorithm
        #: The steps that have been run, and those of one more trial.
        self._steps = SEEDS * evidence.updates
        # Episodes were not counted, so these are as many as fit into the program's steps.
        spans = _spans(evidence.schedule, evidence.updates)
        counts = np.zeros(len(spans))
        for seed in range(3):
            q = self._initial(seed)
            for at, (steps, epsilon, alpha) in enumerate(spans):
                q, episodes, _ = self._learn(q, seed, Phase(steps, epsilon, alpha), steps)
                counts[at] += episodes / 3
        self.phases = [
            Phase(max(round(n), 1), *span[1:]) for n, span in zip(counts, spans, strict=True)
        ]
        self.episodes = sum(phase.episodes for phase in self.phases)
        self.own = self.run(self.phases)

    def run(self, phases: Sequence[Phase], solved: SolvedModel | None = None) -> Trial:
        """With `solved`, at its discount. A trial that is given up counts as failed."""
        solved = solved or self._solved
        standings = []
        for seed in range(SEEDS):
            q, left = self._initial(seed), MAX_STEPS
            for phase in phases:
                q, _, steps = self._learn(q, seed, phase, left, solved.gamma)
                left -= steps
            standings.append(solved.of(q))
            is_hopeless = sum(standing.shortfall > NEAR for standing in standings) > SEEDS / 2
            if not left or (is_hopeless and phases is not self.phases):
                return Trial([1.0] * SEEDS, math.nan)
        middle = sorted(standings, key=lambda standing: standing.value)[SEEDS // 2]
        return Trial([s.shortfall for s in standings], solved.exact_value(middle.policy))

    def _initial(self, seed: int) -> Array:
        shape = self._solved.mdp.available.shape
        return np.random.default_rng(seed).choice(self._evidence.initial, shape)

    def _learn(
        self, q: Array, seed: int, phase: Phase, steps: int, gamma: float | None = None
    ) -> tuple[Array, int, int]:
        evidence = self._evidence
        run = learn(
            self._solved.mdp,
            self._algorithm,
            gamma=evidence.gamma if gamma is None else gamma,
            steps=steps,
            episodes=phase.episodes,
            max_episode_steps=evidence.time_limit or math.inf,
            alpha=min(phase.alpha, 1),
            epsilon=phase.epsilon,
            initial=q,
            ties="random" if evidence.breaks_ties_at_random else "first",
            # Each phase needs draws of its own.
            seed=hash((seed, *phase)) % 2**63,
            threads=1,
            compiled=self._steps > _COMPILED_FROM or None,
        )
        self._steps += int(run.steps)
        return run.q, int(run.episodes), int(run.steps)


def _spans(
    schedule: Sequence[tuple[int, float, float]], end: int
) -> list[tuple[int, float, float]]:
    """The steps, mean epsilon and mean alpha of each stretch in which those two change little."""
    times, epsilons, alphas = np.array(schedule).T
    middles = np.unique(np.geomspace(1, max(end, 2), 400).astype(int))
    spans: list[list[tuple[int, float, float]]] = []
    for steps, at in zip(np.diff(middles, prepend=0), middles, strict=True):
        epsilon, alpha = float(np.interp(at, times, epsilons)), float(np.interp(at, times, alphas))
        _, first_epsilon, first_alpha = spans[-1][0] if spans else (0, math.inf, 0)
        if epsilon + 0.01 < _FALL * (first_epsilon + 0.01) or alpha < _FALL * first_alpha:
            spans.append([])
        spans[-1].append((int(steps), epsilon, alpha))
    columns = [np.array(span).T for span in spans]
    return [(int(n.sum()), float(e @ n / n.sum()), float(a @ n / n.sum())) for n, e, a in columns]
