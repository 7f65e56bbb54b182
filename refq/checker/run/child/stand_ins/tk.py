"""tkinter without a screen. It keeps what a program can read back, and runs what is scheduled.

Grid worlds often keep the agent's position in a canvas, and start training with `after`.
"""

from __future__ import annotations

import heapq
import itertools
import re
import threading
from collections.abc import Iterator
from typing import Any

from refq.checker.run.child.context import Context
from refq.checker.run.child.failures import NeedsInput
from refq.checker.run.child.stand_ins.inert import StandIn, fill_strict, nothing

_WIDGETS = """Checkbutton Frame Label LabelFrame Listbox Menu Menubutton Message Notebook
OptionMenu PanedWindow Progressbar Radiobutton Scrollbar Separator Text Toplevel Treeview Widget"""
_CONSTANTS = """ACTIVE ALL BOTH BOTTOM CENTER DISABLED E END EW FIRST FLAT GROOVE HIDDEN HORIZONTAL
INSERT LAST LEFT N NE NONE NORMAL NS NSEW NW RAISED RIDGE RIGHT ROUND S SE SOLID SUNKEN SW TOP
VERTICAL W WORD X Y"""
#: Any other name is an `AttributeError`, as classes derived from widgets rely on.
_INERT_METHODS = re.compile(
    r"(winfo|wm|focus|bind|unbind|tag|find|grab|selection)_\w+|(pack|grid|place)(_forget|_remove"
    r"|_propagate|_configure)?|(grid_)?(row|column)configure|add(_command|_cascade|_separator)?"
    r"|[xy]view|update(_idletasks)?|icon(bitmap|photo)|option_add|focus|bind|unbind|select|title"
    r"|geometry|resizable|protocol|m..size|attributes|withdraw|deiconify|lift|lower|tkraise|bell|see"
    r"|insert|delete|get|set|bbox|postscript|heading|column|transient|overrideredirect|eval|tk"
)
_WAIT_SECONDS = 0.01


class _Schedule:
    """Callbacks in the order of their times, none of which is waited for."""

    def __init__(self) -> None:
        self.queue: list[tuple[float, int, Any, tuple[Any, ...]]] = []
        self.now, self.numbers, self.is_running = 0.0, itertools.count(1), False

    def run(self, *_: Any) -> None:
        """Until it is told to quit, or neither a callback nor another thread is left."""
        self.is_running = True
        while self.is_running and (self.queue or threading.active_count() > 1):
            if self.queue:
                self.now, _number, function, arguments = heapq.heappop(self.queue)
                function(*arguments)
            else:
                threading.Event().wait(_WAIT_SECONDS)


_SCHEDULE = _Schedule()


class Widget:
    def __init__(self, master: Any = None, *_: Any, **options: Any) -> None:
        self.master, self._options = master, options

    def __getattr__(self, name: str) -> Any:
        if _INERT_METHODS.fullmatch(name):
            return StandIn("tkinter")
        raise AttributeError(f"the stand-in for tkinter's {type(self).__name__} has no {name}")

    def configure(self, options: Any = None, **more: Any) -> None:
        self._options.update(options or {}, **more)

    def cget(self, name: str) -> Any:
        return self._options.get(name, StandIn("tkinter"))

    def __setitem__(self, name: str, value: Any) -> None:
        self._options[name] = value

    config, __getitem__ = configure, cget

    def after(self, ms: float, func: Any = None, *arguments: Any) -> int:
        number = next(_SCHEDULE.numbers)
        if func:
            heapq.heappush(_SCHEDULE.queue, (_SCHEDULE.now + ms, number, func, arguments))
        return number

    def after_idle(self, func: Any, *arguments: Any) -> int:
        return self.after(0, func, *arguments)

    def after_cancel(self, number: int) -> None:
        _SCHEDULE.queue = sorted(entry for entry in _SCHEDULE.queue if entry[1] != number)

    def mainloop(self, n: int = 0) -> None:
        _SCHEDULE.run()

    def quit(self) -> None:
        _SCHEDULE.is_running = False

    def destroy(self) -> None:
        return None

    def winfo_exists(self) -> bool:
        return True

    def winfo_children(self) -> list[Widget]:
        return []

    def winfo_screenwidth(self) -> int:
        return 1920

    def winfo_screenheight(self) -> int:
        return 1080


class Button(Widget):
    on_command: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if "command" in options:
            self.on_command()


class Tk(Widget):
    def destroy(self) -> None:
        _SCHEDULE.queue.clear()
        self.quit()


class Variable:
    empty: Any = ""

    def __init__(self, master: Any = None, value: Any = None, name: str | None = None) -> None:
        self._value = self.empty if value is None else value

    def get(self) -> Any:
        return type(self.empty)(self._value)

    def set(self, value: Any) -> None:
        self._value = value

    trace = trace_add = nothing


class Entry(Widget):
    """A field holds what the program put in it, since nobody types."""

    def __init__(self, master: Any = None, *_: Any, **options: Any) -> None:
        super().__init__(master, **options)
        self._text = options.get("textvariable") or Variable()

    def get(self) -> str:
        return str(self._text._value)

    def set(self, text: Any) -> None:
        self._text.set(text)

    def insert(self, index: Any, text: Any) -> None:
        at = len(self.get()) if index == "end" else int(index)
        self.set(f"{self.get()[:at]}{text}{self.get()[at:]}")

    def delete(self, first: Any, last: Any = None) -> None:
        end = len(self.get()) if last == "end" else int(first) + 1 if last is None else int(last)
        self.set(self.get()[: int(first)] + self.get()[end:])


class Scale(Widget):
    def __init__(self, master: Any = None, *_: Any, **options: Any) -> None:
        super().__init__(master, **options)
        self._number = options.get("variable") or Variable(value=options.get("from_", 0))

    def get(self) -> Any:
        return self._number._value

    def set(self, value: float) -> None:
        self._number.set(value)


class Canvas(Widget):
    def __init__(self, master: Any = None, *_: Any, **options: Any) -> None:
        super().__init__(master, **options)
        self._points: dict[int, list[Any]] = {}
        self._item_options: dict[int, dict[str, Any]] = {}
        self._numbers = itertools.count(1)

    def _create(self, *points: Any, **options: Any) -> int:
        item = next(self._numbers)
        self._points[item], self._item_options[item] = list(_flat(points)), options
        return item

    create_arc = create_bitmap = create_image = create_line = create_oval = _create
    create_polygon = create_rectangle = create_text = create_window = _create

    def find_withtag(self, tag: Any) -> tuple[int, ...]:
        if not isinstance(tag, str):
            return (tag,) if tag in self._points else ()
        return tuple(item for item in self._points if tag == "all" or tag in self.gettags(item))

    def gettags(self, item: int) -> tuple[str, ...]:
        options = self._item_options[item]
        tags = options.get("tags", options.get("tag", ()))
        return tuple(tags.split() if isinstance(tags, str) else tags)

    def coords(self, tag: Any, *points: Any) -> list[Any]:
        for item in self.find_withtag(tag):
            if points:
                self._points[item] = list(_flat(points))
            return list(self._points[item])
        return []

    def move(self, tag: Any, x: float, y: float) -> None:
        for item in self.find_withtag(tag):
            steps = itertools.cycle(_flat((x, y)))
            self._points[item] = [point + next(steps) for point in self._points[item]]

    def delete(self, *tags: Any) -> None:
        for tag in tags:
            for item in self.find_withtag(tag):
                del self._points[item], self._item_options[item]

    def itemconfigure(self, tag: Any, **options: Any) -> None:
        for item in self.find_withtag(tag):
            self._item_options[item].update(options)

    def itemcget(self, tag: Any, name: str) -> Any:
        return next((self._item_options[item].get(name, "") for item in self.find_withtag(tag)), "")

    itemconfig = itemconfigure


def _flat(points: Any) -> Iterator[Any]:
    for point in points:
        if isinstance(point, (list, tuple)):
            yield from _flat(point)
        else:
            yield point if isinstance(point, StandIn) else float(point)


def _ask(*_: Any, **__: Any) -> None:
    raise NeedsInput


def fill(context: Context, module: Any) -> None:
    fill_strict(context, module)
    unpressed = "Nobody pressed its window's buttons, so what they start was not run."
    Button.on_command = lambda _: context.note(unpressed)
    empties = {"StringVar": "", "IntVar": 0, "DoubleVar": 0.0, "BooleanVar": False}
    names = {
        **{name: type(name, (Widget,), {}) for name in _WIDGETS.split()},
        **{name: type(name, (Variable,), {"empty": empty}) for name, empty in empties.items()},
        **{name: name.lower() for name in _CONSTANTS.split()},
        **dict.fromkeys(("Entry", "Spinbox", "Combobox"), Entry),
        "Tk": Tk,
        "Button": Button,
        "Canvas": Canvas,
        "Scale": Scale,
        "mainloop": _SCHEDULE.run,
        "YES": 1,
        "NO": 0,
        "TRUE": 1,
        "FALSE": 0,
        "TclError": _TclError,
        "PhotoImage": _Image,
        "Style": StandIn("tkinter"),
    }
    if module.__name__ in ("tkinter", "tkinter.ttk", "tkinter.constants"):
        vars(module).update(names, __all__=list(names))
        look_up = module.__getattr__
        module.__getattr__ = lambda name: _submodule(name) or look_up(name)
    else:
        inert = module.__getattr__
        module.__getattr__ = lambda name: _ask if name.startswith("ask") else inert(name)


def _submodule(name: str) -> Any:
    if name in ("ttk", "messagebox", "simpledialog", "filedialog", "constants"):
        return __import__(f"tkinter.{name}", fromlist=["_"])
    return None


class _TclError(Exception):
    pass


class _Image(Widget):
    def __getattr__(self, name: str) -> Any:
        return getattr(StandIn("tkinter"), name)
