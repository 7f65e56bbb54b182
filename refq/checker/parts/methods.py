"""An agent's other methods: the one that acts, and those that close an episode."""

from __future__ import annotations

import inspect
import itertools
import re

from refq.checker.parts.entry import Entry
from refq.checker.parts.supplies import SUPPLIED, TABLES

_NOT_FOR_ACTING = ("state_values", "traces", "sums", "model", "policy", "n")
#: The roles that a method which acts may take.
ACTS_WITH = SUPPLIED - {*TABLES, *_NOT_FOR_ACTING} | {"state", "info", "clock", "trajectory"}
#: In the name of a method that learns from an episode's last step only.
ENDING = re.compile("(^|_)(terminal|end|final|last|stop|finish)(_|$)")

#: The likeliest names of the method that acts while learning come first.
_ACTING = ("^act$", "eps|explor|behav", "choose|select|sample|pick|get_?action|draw", "act|policy")
_NOT_ACTING = "prob|dist|value|weights|best|^_?greedy|legal|valid|rate|for$|at$"
_ACTION = re.compile("^act$|(choose|select|sample|pick|get)_?action$", re.IGNORECASE)
_CLOSING = "(on_)?(end|finish|close)_?(of_)?episode|(on_)?episode_(end|done|over|finished)|flush"


def methods_of(update: Entry) -> list[Entry]:
    """All the methods of the agent that has this update."""
    members = inspect.getmembers(update.owner, inspect.isfunction) if update.method else []
    return [Entry(update.subject, name) for name, _ in members if not name.startswith("__")]


def acting_method(update: Entry) -> Entry | None:
    """The method that takes a state and returns an action, a public one if there is one."""
    knows_its_state = not update.signature.takes("state", "states", "trajectory")
    able = [
        method
        for method in sorted(methods_of(update), key=lambda m: not m.signature.takes("state"))
        if (
            method.signature.takes("state")
            or (knows_its_state and _ACTION.search(method.short_name))
        )
        and not method.signature.takes("action", "reward")
        and not method.signature.missing(ACTS_WITH)
        and not re.search(_NOT_ACTING, method.short_name)
    ]
    # Beside a method that explores, one that has no epsilon is for evaluation.
    exploring = [
        m for m in able if m.uses_epsilon and re.search("|".join(_ACTING), m.short_name.lower())
    ]
    able = exploring if any(method.short_name[0] != "_" for method in exploring) else able
    for is_private, pattern, method in itertools.product((False, True), _ACTING, able):
        name = method.short_name.lower()
        if name.startswith("_") == is_private and re.search(pattern, name):
            return method
    return None


def closing_methods(update: Entry) -> list[Entry]:
    # An agent that is handed transitions only to store them learns when it is told to.
    only_stores = not re.search("update|learn|train", update.short_name)
    pattern = _CLOSING + "|update|learn" * only_stores
    return [
        m
        for m in methods_of(update)
        if re.fullmatch(pattern, m.short_name) and not m.signature.missing(set())
    ]
