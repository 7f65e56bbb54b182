"""A transition that arrives as one argument: which fields does the update take out of it?"""

import dis
import inspect
import itertools
import re
from typing import Any

PACKED = re.compile("transition|trans|experience|exp|sample|step_?data|sarsa?|batch|tuple")


def fields_of(function: Any, parameter: inspect.Parameter) -> list[str]:
    """The names that the argument is unpacked to, in order, or else the attributes read of it."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    instructions = list(dis.get_instructions(code)) if code else []
    attributes = []
    for index, (load, use) in enumerate(itertools.pairwise(instructions)):
        if not load.opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
            continue
        if _names(load)[-1] != parameter.name:
            continue
        if use.opname == "UNPACK_SEQUENCE":
            names = (name for store in instructions[index + 2 :] for name in _names(store))
            return list(itertools.islice(names, use.argval))
        if use.opname == "LOAD_ATTR":
            attributes.append(use.argval)
    return list(dict.fromkeys(attributes))


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    # From Python 3.13 on, one instruction may load or store two variables.
    value = instruction.argval
    return value if isinstance(value, tuple) else (str(value),)
