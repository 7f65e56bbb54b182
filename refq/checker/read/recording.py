"""The state that the reader's hooks share, and all that they leave behind."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from types import CodeType
from typing import Any

from refq.checker.read import frames
from refq.checker.read.events import Look, Stream
from refq.checker.read.expressions import (
    KINDS,
    Cell,
    Makeup,
    Node,
    Random,
    is_learned,
    is_number,
    plain,
)
from refq.checker.read.scope import Scope
from refq.checker.read.sites import Site
from refq.checker.read.tables import MAX_ROW, Places, Table, is_row
from refq.checker.read.windows import Windows


class Guard:
    """An error in the reader's own work must not reach the subject, as if it were its own."""

    __slots__ = ("failures", "site")

    def __init__(self, failures: dict[Site, Exception], site: Site) -> None:
        self.failures, self.site = failures, site

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, Exception):
            self.failures.setdefault(self.site, error)
        return isinstance(error, Exception)


class Recording:
    def __init__(self, stop: Callable[[str, bool], None]) -> None:
        self.makeup, self.places = Makeup(), Places()
        self._stop = stop
        self.windows = Windows(self._close, self._on_budget)
        self.streams: list[Stream] = []
        #: What the code had at hand at each table's first update.
        self.scopes: dict[Table, Scope] = {}
        #: The tables whose training function returned another, with the line of its call.
        self.not_returned: dict[Table, Site] = {}
        #: The tables that are moved by a learned one's error for the same pair, with the line.
        self.borrowed: dict[Table, Site] = {}
        #: For each function that has paid a reward, where in its results that is.
        self.reward_at: dict[Hashable, int] = {}
        #: The lines at which the reader itself failed, with the error.
        self.failures: dict[Site, Exception] = {}
        #: Where each frame was at the last update that opened a window or came from a new line.
        self.training_stack: list[tuple[CodeType, int]] = []
        #: It has stepped a Gymnasium environment that has a time limit.
        self.has_time_limit = False
        #: Called as each window closes.
        self.on_close: Callable[[], None] | None = None
        self._open: dict[int, Stream] = {}

    @property
    def stream(self) -> Stream:
        """The calling thread's. While no window is open, one that nobody reads."""
        thread = threading.get_ident()
        if (stream := self._open.get(thread)) is None:
            stream = Stream(thread)
            if self.windows.is_open:
                stream.progress = self.windows.progress
                self._open[thread] = stream
                self.streams.append(stream)
        return stream

    def restart(self) -> None:
        """Forget what was recorded, before another run of a part."""
        self._open, self.streams, self.not_returned = {}, [], {}
        self.makeup, self.places = Makeup(), Places()

    def _close(self) -> None:
        self._open = {}
        self.makeup.clear()
        self.places.forget_the_unlearned()
        if self.on_close:
            with self.guard(self.windows.sites[self.windows.trail[-1]]):
                self.on_close()

    def _on_budget(self, reason: str, is_stuck: bool) -> None:
        with self.guard(self.windows.sites[self.windows.trail[-1]]):
            self._stop(reason, is_stuck)

    def guard(self, site: Site) -> Guard:
        return Guard(self.failures, site)

    def node(self, value: Any) -> Node:
        """A number's make-up, or a number of unknown make-up."""
        return self.makeup.of(value) or Node(float(value))

    def scalar(self, value: Any, site: Site) -> Node | None:
        """The same for anything that may stand for a number, such as a matrix of one entry."""
        if is_number(value) or KINDS[type(value)] == "flag":
            return self.node(value)
        is_single = KINDS[type(value)] == "array" and value.size == 1
        return nodes[0] if is_single and (nodes := self.elements(value, site)) else None

    def elements(self, box: Any, site: Site) -> Sequence[Node] | None:
        """The make-up of each number in a row."""
        kind, tagged = KINDS[type(box)], self.makeup.vectors.get(id(box))
        if kind == "series":
            return tagged[1] if tagged else frames.cells_of(self.places, site, box)
        if kind == "array":
            if (
                box.size > MAX_ROW
                or box.dtype.kind not in "fiu"
                or box.size != max(box.shape or [1])
            ):
                return None
            values = box.ravel().tolist() if box.ndim == 1 else box.__array__().ravel().tolist()
            if tagged:
                return [_current(node, value) for node, value in zip(tagged[1], values)]
            if box.ndim == 1 and (place := self.places.known(box)):
                return [place.cell((at,), float(value), site) for at, value in enumerate(values)]
            return [Node(float(value)) for value in values]
        if kind not in ("list", "tuple", "dict") and not isinstance(box, _VALUES):
            return None
        if not 0 < len(box) <= MAX_ROW or not all(map(is_number, _values(box))):
            return None
        place = self.places.known(box) if kind in ("list", "dict") else None
        if place is None:
            return [self.node(value) for value in _values(box)]
        keys = map(plain, box) if kind == "dict" else range(len(box))
        origin = self.makeup.of
        return [place.cell(k, float(v), site, origin(v)) for k, v in zip(keys, _values(box))]

    def is_learned_row(self, box: Any) -> bool:
        place = self.places.known(box)
        return bool(place and place.table.holds_floats and len(box) <= MAX_ROW and is_row(box))

    def look(
        self, site: Site, nodes: Sequence[Node], result: Node | None = None, is_direct: bool = True
    ) -> None:
        """Note that these numbers were compared, if they come of a learned table."""
        cells = [
            part
            for node in nodes
            if is_learned(node)
            for part in (node.walk() if node.parts else (node,))
            if type(part) is Cell and part.table.is_learned
        ]
        if cells:
            is_direct = is_direct and all(map(_is_direct, nodes))
            if len(cells) == len(nodes) > 1 and cells[0].table is cells[-1].table:
                cells[0].table.note_compared(cells)
            self.stream.compared.add(cells[0].table)
            shares_noise = not is_direct and _share_noise(nodes)
            self.stream.add(Look(site, cells, is_direct, result, shares_noise))


_VALUES: type = type({}.values())


def _values(box: Any) -> Any:
    return box.values() if isinstance(box, dict) else box


def _current(node: Node, value: float) -> Node:
    """An entry of a copy may have been overwritten since, as a mask does."""
    return node if node.value == value else Node(float(value))


def _share_noise(nodes: Sequence[Node]) -> bool:
    """Does one draw shift these numbers alike, from the cells that they are made of?"""
    if not all(getattr(node, "operator", "") in ("Add", "Sub") and node.parts for node in nodes):
        return False
    added = {part for node in nodes for part in node.parts if not is_learned(part)}
    return len(nodes) > 1 == len(added) and any(type(p) is Random for p in added.pop().walk())


def _is_direct(node: Node) -> bool:
    if (type(node) is Cell and node.table.is_learned) or not node.tables:
        return True
    return (
        not hasattr(node, "operator")
        and not hasattr(node, "weights")
        and all(map(_is_direct, node.parts))
    )
