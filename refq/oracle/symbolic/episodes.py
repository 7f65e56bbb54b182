"""Which choices end an episode and which can go round for ever: what matters at gamma 1."""

from collections.abc import Collection, Mapping, Sequence

from refq.oracle.symbolic.choices import STOP, Choices, components

#: Some of each state's actions.
Actions = Sequence[Collection[int]]


def repeatable(choices: Choices, allowed: Actions) -> list[list[int]]:
    """The allowed actions that some policy made of allowed actions takes again and again."""
    kept = [[a for a in row if not choices[s][a].may_end] for s, row in enumerate(allowed)]
    while True:
        edges = [[t for a in row for t in choices[s][a].successors] for s, row in enumerate(kept)]
        inside = {s: group for group in map(set, components(edges)) for s in group}
        staying = [
            [a for a in row if inside[s].issuperset(choices[s][a].successors)]
            for s, row in enumerate(kept)
        ]
        if staying == kept:
            return kept
        kept = staying


def towards_the_end(choices: Choices, allowed: Actions) -> Mapping[int, list[int]]:
    """For each state that can end its episode, the allowed actions on a shortest way to the end."""
    found: dict[int, list[int]] = {}
    while True:
        nearer = {
            s: [
                a
                for a in row
                if choices[s][a].may_end or not found.keys().isdisjoint(choices[s][a].successors)
            ]
            for s, row in enumerate(allowed)
            if s not in found
        }
        if not any(nearer.values()):
            return found
        found |= {s: actions for s, actions in nearer.items() if actions}


def collecting(choices: Choices, ties: Actions) -> list[list[int]]:
    """Leave out the tied actions that would let a policy loop and never collect its value.

    Where stopping for nothing is among the ties, the value is 0 and looping does collect it.
    """
    loops, onward = repeatable(choices, ties), towards_the_end(choices, ties)
    return [
        [a for a in row if STOP in row or a not in loops[s] or a in onward[s]]
        for s, row in enumerate(ties)
    ]
