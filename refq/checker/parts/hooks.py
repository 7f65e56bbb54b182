"""What refq does on a part's behalf goes through the reader, as the part's own code does."""

from __future__ import annotations

import functools
from typing import Any

from refq.checker.parts.entry import Entry
from refq.checker.read.reader import Reader
from refq.checker.read.sites import Site
from refq.checker.run.child.session import Session


class Hooks:
    """A report places these operations at the line that defines the part."""

    def __init__(self, reader: Reader, session: Session, entry: Entry) -> None:
        self._reader, self.recording = reader, reader.recording
        code = getattr(entry.plain_function, "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else (entry.name, 0)

        @functools.cache
        def site(text: str, *operands: str) -> int:
            left, right = (*operands, "", "")[:2]
            place = Site(file, session.shown(file), line, (line, line), text, (left, right))
            return self.recording.windows.add(place)

        self._site = site

    def read(self, function: Any, text: str) -> Any:
        """The function, such that a call of it is read. `text` is how a report shows the call."""
        self._reader.adopt(function)
        hooked = self._reader.calls.callee(self._site(text), function)
        if hooked is not function:
            hooked.__wrapped__ = function
        return hooked

    def load(self, box: Any, key: Any) -> Any:
        return self._reader.subscripts.load(self._site("Q[state, action]", "Q"), box, key)

    def store(self, box: Any, key: Any, value: Any) -> None:
        self._reader.subscripts.store(self._site("Q[state, action]", "Q"), value, box, key, False)

    def binary(self, operator: str, left: Any, right: Any, *names: str) -> Any:
        return self._reader.arithmetic.binary(self._site(operator, *names), operator, left, right)
