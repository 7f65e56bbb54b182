"""Check a part on the probe: a training function, an agent, or an update. This runs in the child.

`recognition` finds the `entry` points, and `conventions` the way in which each is to be called.
A `trial` plays one convention under the reader: a loop plays itself, and the `driver` plays an
agent or an update. `checking` puts these together.
"""

from refq.checker.parts.checking import (
    NOTHING_TO_CHECK,
    check_callable,
    check_definitions,
    defines_any,
    hint_at_definitions,
)
from refq.checker.parts.models import all_rest, watch_worlds

__all__ = [
    "NOTHING_TO_CHECK",
    "all_rest",
    "check_callable",
    "check_definitions",
    "defines_any",
    "hint_at_definitions",
    "watch_worlds",
]
