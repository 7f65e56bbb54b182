"""A transition that arrives as one argument: which fields does the update take out of it?"""

from __future__ import annotations

import dis
import inspect
import itertools
import re
from collections.abc import Sequence
from typing import Any

PACKED = re.compile("transition|trans|experience|exp|sample|step_?data|sarsa?|batch|tuple")


def fields_of(function: Any, parameter: inspect.Parameter) -> list[str]:
    """The names that the argument is unpacked to, in order, or else the attributes read of it."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    instructions = list(dis.get_instructions(code)) if code else []
    attributes = []
    for index, use in enumerate(instructions[1:], start=1):
        load = instructions[index - 1]
        is_load = load.opname.startswith(("LOAD_FAST", "LOAD_DEREF"))
        if not is_load or _names_in(load)[-1] != parameter.name:
            continue
        if use.opname == "UNPACK_SEQUENCE":
            return _first_stored(instructions[index:], use.argval)
        if use.opname == "LOAD_ATTR":
            attributes.append(use.argval)
    return list(dict.fromkeys(attributes))


def _first_stored(instructions: Sequence[dis.Instruction], count: int) -> list[str]:
    names = (name for i in instructions if i.opname.startswith("STORE") for name in _names_in(i))
    return list(itertools.islice(names, count))


def _names_in(instruction: dis.Instruction) -> tuple[str, ...]:
    # From Python 3.13 on, one instruction may load or store two variables.
    value = instruction.argval
    return value if isinstance(value, tuple) else (str(value),)
