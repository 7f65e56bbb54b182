"""What a subject's compiled code reaches and stores. These are hints for calling it."""

from __future__ import annotations

import dis
import linecache
import re
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any

from refq.checker.names import is_table_name

_SETS_ITEM = re.compile(r"\]\s*[-+*/]?=(?!=)")
_MEMBERSHIP = re.compile(r"\bif\b.*\bin (\w+)\s*(?::|else|and|or|\))")


def code_reached(code: CodeType, namespace: Mapping[str, Any]) -> Iterator[CodeType]:
    """This code, and all of the namespace's code that it names, directly or not."""
    names: set[str] = set()
    pending = [code]
    while pending:
        yield (code := pending.pop())
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for name in sorted(set(code.co_names) - names):
            names.add(name)
            value = namespace.get(name)
            members = vars(value).values() if isinstance(value, type) else [value]
            pending += [member.__code__ for member in members if isinstance(member, FunctionType)]


def attributes_set(code: CodeType) -> set[str]:
    return {i.argval for i in dis.get_instructions(code) if i.opname == "STORE_ATTR"}


def sets_items(code: CodeType) -> bool:
    return any(map(_SETS_ITEM.search, _lines(code)))


def looks_up_keys(code: CodeType) -> bool:
    """Does it ask `if state in table`, as only code for a dict does?"""
    return any(is_table_name(name) for line in _lines(code) for name in _MEMBERSHIP.findall(line))


def _lines(code: CodeType) -> list[str]:
    """The source is asked, since the reader's rewriting adds stores and tests of its own."""
    numbers = {line for _, line in dis.findlinestarts(code) if line}
    return [linecache.getline(code.co_filename, number) for number in numbers]
