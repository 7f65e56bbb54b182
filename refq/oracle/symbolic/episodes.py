"""Which choices end an episode and which can go round for ever: what matters at gamma 1."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

from refq.errors import RefusalError
from refq.model import MDP
from refq.oracle.bellman import BellmanEquation, Mask
from refq.oracle.graphs import Graph
from refq.oracle.symbolic.choices import STOP, STOPPING, Choices

#: Some of each state's actions.
Actions = Sequence[Sequence[int]]


class EpisodicModel:
    """A model's choices, with stopping added wherever one can go round for ever at no reward."""

    def __init__(self, mdp: MDP, choices: Choices) -> None:
        self._mdp, self._graph = mdp, Graph(BellmanEquation.of(mdp, Fraction(1)))
        self._unpaid = self._mask([[a for a, c in row.items() if not c.reward] for row in choices])
        free = self._graph.end_components(self._unpaid)[0].any(axis=1)
        self.choices = [
            {STOP: STOPPING, **row} if free[s] else row for s, row in enumerate(choices)
        ]

    def proper_policy(self) -> list[int]:
        """A policy that ends every episode: each of its actions may lead nearer to an end."""
        exits = np.array([any(c.may_end for c in row.values()) for row in self.choices])
        _, distance = self._graph.search(exits, self._mdp.available)
        self._refuse(np.flatnonzero(distance < 0), "can never end its episode")
        return [
            min(row, key=lambda a: -1 if row[a].may_end else min(distance[[*row[a].successors]]))
            for row in self.choices
        ]

    def refuse_cancelling_loops(self, ties: Actions) -> None:
        """Going round a loop whose rewards cancel can beat every policy that ends its episodes."""
        paid = self._graph.end_components(self._mask(ties))[0] & ~self._unpaid
        self._refuse(np.flatnonzero(paid.any(axis=1)), "lies on a loop whose rewards cancel")

    def attaining(self, ties: Actions) -> list[list[int]]:
        """Leave out the tied actions that would let a policy loop and never collect its value.

        Where stopping is among the ties, the value is 0 and looping does collect it.
        """
        tied, worthless = self._mask(ties), np.array([[STOP in row] for row in ties])
        lossless, _ = self._graph.end_components(tied & worthless)
        return [np.flatnonzero(row).tolist() for row in self._graph.attaining(tied, lossless)]

    def _mask(self, actions: Actions) -> Mask:
        return np.array([np.isin(range(self._mdp.n_actions), row) for row in actions])

    def _refuse(self, states: Iterable[int], reason: str) -> None:
        for s in states:
            raise RefusalError(
                f"state {self._mdp.states[s]!r} {reason}, so there is no formula at gamma 1; use a "
                "gamma below 1, or solve exactly for one reward at a time"
            )
