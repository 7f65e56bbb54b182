"""An agent's other methods: the one that acts, and those that close an episode."""

import inspect
import itertools
import re
from typing import Any

from refq.checker.subjects.entry import Entry

#: The likeliest names of the method that acts while learning come first.
_ACTING = ("^act$", "eps|explor|behav", "choose|select|sample|pick|get_?action|draw", "act|policy")
_NOT_ACTING = "prob|dist|value|weights|best|^_?greedy|legal|valid|rate|for$|at$"
_CLOSING = "(on_)?(end|finish|close)_?(of_)?episode|(on_)?episode_(end|done|over|finished)|flush"


def methods_of(agent: Any) -> list[Entry]:
    names = [name for name, _ in inspect.getmembers(type(agent), inspect.isfunction)]
    return [Entry(agent, name) for name in names if not name.startswith("__")]


def acting_method(methods: list[Entry], offered: set[str]) -> Entry | None:
    """The method that takes a state and returns an action, a public one if there is one."""
    able = [
        method
        for method in methods
        if method.signature.takes("state")
        and not method.signature.takes("action", "reward")
        and not method.signature.missing(offered)
        and not re.search(_NOT_ACTING, method.short_name)
    ]
    for is_private, pattern, method in itertools.product((False, True), _ACTING, able):
        name = method.short_name.lower()
        if name.startswith("_") == is_private and re.search(pattern, name):
            return method
    return None


def closing_methods(methods: list[Entry], update: Entry) -> list[Entry]:
    # An agent that is handed transitions only to store them learns when it is told to.
    only_stores = not re.search("update|learn|train", update.short_name)
    pattern = _CLOSING + "|update|learn" * only_stores
    return [
        m for m in methods if re.fullmatch(pattern, m.short_name) and not m.signature.missing(set())
    ]
