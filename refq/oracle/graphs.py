"""What can follow what, whatever the probabilities: reachability and end components."""

from __future__ import annotations

from typing import Any

import numpy as np

from refq.oracle import compiled
from refq.oracle.bellman import Array, BellmanEquation, Mask


class Graph:
    """An equation's transitions, indexed backwards. Sets of pairs are (states, actions) masks."""

    def __init__(self, equation: BellmanEquation) -> None:
        self.equation = equation
        offsets, _, next_state, _, terminated = compiled.outcome_arrays(equation)
        self._firsts = np.zeros(equation.n_states + 2, np.uint32)
        self._sources = np.empty(equation.n_outcomes, np.uint32)
        self._run(_reverse, offsets, next_state, terminated, self._firsts, self._sources)

    def _run(self, loop: compiled.Loop, *arguments: Any) -> Any:
        if self.equation.is_small:
            return loop(*arguments)
        return compiled.run(loop, self.equation.n_outcomes, *arguments)

    def search(self, targets: Mask, allowed: Mask) -> tuple[Array, Array]:
        """The states that may reach a target, nearest first, and every state's distance or -1."""
        return self._spread(targets, allowed.copy(), np.ones(len(targets), np.int32))

    def avoiding(self, states: Mask, allowed: Mask) -> Mask:
        """The allowed pairs after which these states can be kept clear of for certain."""
        remaining = allowed & ~states[:, None]
        self._spread(states, remaining, remaining.sum(axis=1, dtype=np.int32))
        return remaining

    def _spread(self, seeds: Mask, allowed: Mask, needed: Array) -> tuple[Array, Array]:
        distance, queue = seeds.astype(np.int32) - 1, np.empty(len(seeds), np.uint32)
        queue[: seeds.sum()] = np.flatnonzero(seeds)
        arrays = self._firsts, self._sources, allowed.reshape(-1), needed, distance, queue
        length = self._run(_spread, *arrays, int(seeds.sum()))
        return queue[:length], distance

    def surely_reaching(self, targets: Mask) -> Mask:
        """The pairs that keep it possible to end the episode or reach a target with chance 1."""
        equation = self.equation
        allowed, terminating = equation.available, equation.may(equation.terminated)
        while True:
            _, distance = self.search(targets | (allowed & terminating).any(axis=1), allowed)
            if not allowed[distance < 0].any():
                return allowed
            allowed = self.avoiding(distance < 0, allowed)

    def end_components(self, allowed: Mask) -> tuple[Mask, Array]:
        """The allowed pairs that a policy can repeat for ever, and each state's component."""
        equation = self.equation
        allowed = allowed & equation.available & ~equation.may(equation.terminated)
        component = np.arange(equation.n_states)
        if not allowed.any():
            return allowed, component
        state = equation.pair // equation.n_actions
        # Staying put is a component by itself. Set aside, it cannot slow down the pruning.
        staying = allowed & ~equation.may(equation.next_state != state)
        moving = allowed & ~staying
        while (moving := self.avoiding(~moving.any(axis=1), moving)).any():
            used = moving.ravel()[equation.pair]
            component = _strong_components(state[used], equation.next_state[used], len(component))
            leaving = moving & equation.may(component[state] != component[equation.next_state])
            if not leaving.any():
                return moving | staying, component
            moving &= ~leaving
        return staying, np.arange(equation.n_states)

    def attaining(self, tied: Mask, lossless: Mask) -> Mask:
        """Of the actions that tie at gamma 1, a set from which every policy attains the value.

        A policy of tied actions falls short only by looping for ever where it should collect.
        `lossless` holds the end components in which looping costs nothing. In any other loop, an
        action is kept if it may lead closer to a way out, so that the loop is left in the end.
        """
        looping, _ = self.end_components(tied)
        kept = tied & (~looping | lossless)
        if (kept == tied).all():
            return tied
        equation = self.equation
        _, distance = self.search(kept.any(axis=1), looping)
        closer = distance[equation.next_state] < distance[equation.pair // equation.n_actions]
        return kept | (looping & equation.may(closer))


def _strong_components(sources: Array, targets: Array, n_states: int) -> Array:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    edges = csr_array((np.ones(len(sources), bool), (sources, targets)), (n_states, n_states))
    return connected_components(edges, connection="strong")[1]


def _reverse(offsets, next_state, terminated, firsts, sources):  # type: ignore[no-untyped-def]
    """A counting sort: `sources[firsts[s]:firsts[s + 1]]` become the pairs that may lead to s."""
    for k in range(len(next_state)):
        if not terminated[k]:
            firsts[next_state[k] + 2] += 1
    for s in range(2, len(firsts)):
        firsts[s] += firsts[s - 1]
    for pair in range(len(offsets) - 1):
        for k in range(offsets[pair], offsets[pair + 1]):
            if not terminated[k]:
                sources[firsts[next_state[k] + 1]] = pair
                firsts[next_state[k] + 1] += 1


def _spread(firsts, sources, allowed, needed, distance, queue, length):  # type: ignore[no-untyped-def]
    """Strike out pairs that may lead into the queue. A state joins when it has lost `needed`."""
    n_actions, head = np.uint32(len(allowed) // len(needed)), 0
    while head < length:
        target = queue[head]
        head += 1
        for k in range(firsts[target], firsts[target + 1]):
            pair = sources[k]
            if allowed[pair]:
                allowed[pair] = False
                s = pair // n_actions
                needed[s] -= 1
                if needed[s] == 0 and distance[s] < 0:
                    distance[s] = distance[target] + 1
                    queue[length] = s
                    length += 1
    return length
