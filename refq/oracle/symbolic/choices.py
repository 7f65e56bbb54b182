"""A model as the symbolic solvers see it: for each state, what each action pays and leads to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from graphlib import TopologicalSorter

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
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = [(s, t) for s, row in enumerate(successors) for t in (s, *row)]
    graph = coo_array((np.ones(len(edges)), tuple(np.array(edges, np.int32).T)))
    label = connected_components(graph, connection="strong")[1].tolist()
    members: dict[int, list[int]] = defaultdict(list)
    for s, component in enumerate(label):
        members[component].append(s)
    leads_to: dict[int, set[int]] = {component: set() for component in members}
    for s, t in edges:
        if label[s] != label[t]:
            leads_to[label[s]].add(label[t])
    return [members[component] for component in TopologicalSorter(leads_to).static_order()]
