"""A fixed policy, in each form in which code that predicts its values may take one."""

from __future__ import annotations

import random
from typing import Any

from refq.checker.probe.env import all_states
from refq.checker.probe.spaces import library
from refq.checker.probe.world import World

#: In the order to try them. A wrong form makes the subject crash.
POLICY_FORMS = tuple(
    f"{holder} of {entry}"
    for entry in ("probabilities", "actions", "probabilities by action")
    for holder in ("function", "array", "dict")
)


def policy_in(form: str, world: World) -> Any:
    """The uniform policy, or for a table of actions one that is drawn from it."""
    holder, _, entry = (form or POLICY_FORMS[0]).partition(" of ")
    draw, actions, numpy = random.Random(0), list(world.actions), library("numpy")

    def at(*_: Any, **__: Any) -> Any:
        if entry == "actions":
            return draw.choice(actions)
        chances = [1 / len(actions)] * len(actions)
        if entry == "probabilities":
            return numpy.array(chances) if numpy else chances
        return dict(zip(actions, chances))

    if holder == "function":
        return at
    if holder == "dict":
        return {state: at() for state in (*all_states(world), *world.states)}
    entries = [at() for _ in range(world.n_states)]
    if not numpy:
        return entries
    table = numpy.array(entries)
    return table.reshape(*world.shape, *table.shape[1:])
