"""A model as the symbolic solvers see it: for each state, what each action pays and leads to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_poly

from refq.model import MDP


@dataclass(frozen=True)
class Choice:
    #: The expected reward, as a polynomial in the symbol.
    reward: fmpq_poly
    #: The chance of each next state. What is missing from 1 is the chance that the episode ends.
    successors: Mapping[int, fmpq]

    @property
    def may_end(self) -> bool:
        return sum(self.successors.values()) < 1


#: For each state, its choices by action index.
Choices = Sequence[Mapping[int, Choice]]

#: Ends the episode for nothing. It is the one choice of a terminal state, and never reported.
STOP = -1
STOPPING = Choice(fmpq_poly(), {})


def to_fmpq(number: Fraction) -> fmpq:
    return fmpq(number.numerator, number.denominator)


def choices_of(mdp: MDP) -> list[dict[int, Choice]]:
    exact = mdp.exact
    choices: list[dict[int, Choice]] = [{} for _ in mdp.states]
    for pair in np.flatnonzero(mdp.available).tolist():
        reward, successors = fmpq(), defaultdict[int, fmpq](fmpq)
        for outcome in range(mdp.offsets[pair], mdp.offsets[pair + 1]):
            probability = to_fmpq(exact.probability[outcome])
            reward += probability * to_fmpq(exact.reward[outcome])
            if not mdp.terminated[outcome]:
                successors[int(mdp.next_state[outcome])] += probability
        state, action = divmod(pair, mdp.n_actions)
        choices[state][action] = Choice(fmpq_poly([reward]), dict(successors))
    return [row or {STOP: STOPPING} for row in choices]


def components(successors: Sequence[Iterable[int]]) -> list[list[int]]:
    """The strongly connected sets of states, each after all those that it leads to."""
    reach = [sum(1 << t for t in {s, *row}) for s, row in enumerate(successors)]  # Sets, as bits.
    for via in range(len(reach)):
        bit, onward = 1 << via, reach[via]
        reach = [states | onward if states & bit else states for states in reach]
    members: dict[int, list[int]] = defaultdict(list)
    for s, states in enumerate(reach):
        members[states].append(s)
    return [members[states] for states in sorted(members, key=int.bit_count)]
