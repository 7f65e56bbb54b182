"""Describe an exception for the report, and say whose failure it is."""

from __future__ import annotations

import errno
import linecache
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from refq.checker.run.child.channel import NotPlainData
from refq.checker.run.child.context import Context, RewriteFailed
from refq.checker.run.child.guard import BlockedWrite
from refq.checker.run.child.scratch import FIRST_BYTES, FIRST_FILES, TooLarge, is_library

MAX_FILE_BYTES = 2**30

_MAX_TRACEBACK = 8000


class BadTarget(Exception):
    """The target names nothing that can be run. The message is for the user."""


class Unsupported(BaseException):
    """The subject needs more of a stand-in than it can give, and must not go on without it."""


class NeedsInput(EOFError):
    """The subject waits for a key, a click or an answer."""


class Stop(BaseException):
    """The time is up."""


def describe(context: Context, error: BaseException) -> dict[str, Any]:
    """The fields of an `Ending`."""
    frames = list(traceback.walk_tb(error.__traceback__))
    found = locate(context, frames)
    if isinstance(error, SyntaxError) and context.is_own(error.filename or ""):
        found["place"] = (context.shown(error.filename or ""), error.lineno or 1)
    last_line = "".join(traceback.format_exception_only(type(error), error))
    if type(error).__module__.startswith("refq."):
        last_line = ""
    text = (found["traceback"] or "") + context.scratch.in_own_paths(last_line)
    found["traceback"] = text[-_MAX_TRACEBACK:].strip() if found["place"] else None
    summary = f"{type(error).__name__}: {context.scratch.in_own_paths(_message(error))[:300]}"
    status, reason, users_fault = "crashed", f"It raised {summary}", False
    if excuse := next(filter(None, (_excuse(context, cause) for cause in _causes(error))), None):
        status, reason = excuse
    elif isinstance(error, SystemExit):
        reason, users_fault = _exit_reason(error, frames), True
    elif found["place"] and not isinstance(error, (NotPlainData, RewriteFailed)):
        users_fault = True
    else:
        reason = f"refq could not run it: {summary}"
        found["traceback"] = "".join(traceback.format_tb(error.__traceback__)) + summary
    return {"status": status, "reason": reason, "users_fault": users_fault, **found}


def locate(context: Context, frames: Iterable[tuple[FrameType, int]]) -> dict[str, Any]:
    """The `traceback` and `place` of the subject's own frames among these, outermost first."""
    own = [
        (context.shown(file), line or 1, frame.f_code.co_name, linecache.getline(file, line or 1))
        for frame, line in frames
        if context.is_own(file := frame.f_code.co_filename)
    ]
    if not own:
        return {"traceback": None, "place": None}
    text = "".join(traceback.format_list([(*entry[:3], entry[3].strip()) for entry in own]))
    return {"traceback": f"Traceback (most recent call last):\n{text}", "place": own[-1][:2]}


def _message(error: BaseException) -> str:
    try:
        return error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        return "(its message cannot be shown)"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        # A failed import that it caught does not excuse what the handler then does wrong.
        is_handled = isinstance(error.__context__, ImportError) and not isinstance(
            error, (ImportError, SystemExit)
        )
        error = error.__cause__ or (None if is_handled else error.__context__)


def _excuse(context: Context, error: BaseException) -> tuple[str, str] | None:
    """The status and reason, if the error comes of how refq ran the subject."""
    if isinstance(error, Stop):
        return "timed out", "It was still running at the timeout, and was stopped."
    if isinstance(error, BadTarget):
        return "bad target", str(error)
    if isinstance(error, Unsupported):
        return "missing module", f"{error} {_use_python(context)}"
    if isinstance(error, BlockedWrite):
        return "blocked write", (
            f"It was stopped before it changed {error.filename}. refq runs it on a copy of its "
            "project: use a relative path, or one made from __file__."
        )
    if isinstance(error, TooLarge):
        return "limit passed", str(error)
    if isinstance(error, MemoryError):
        return "limit passed", "It asked for more memory than there is."
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        return "limit passed", f"It wrote a file of over {MAX_FILE_BYTES >> 20} MB."
    if isinstance(error, ModuleNotFoundError):
        name = error.name or _message(error)
        return "missing module", f"It needs the module {name}. {_use_python(context)}"
    message = context.scratch.in_own_paths(_message(error))[:300]
    if isinstance(error, NeedsInput) or (isinstance(error, EOFError) and "a line" in message):
        return "needs input", "It asked for input, and there is none to give."
    is_from_stand_in = isinstance(error, ImportError) and error.name in context.stood_in
    if (
        is_from_stand_in
        or _is_raised_by_stand_in(error)
        or "stand-in" in message
        or "StandIn" in message
    ):
        return "missing module", f"It needs more than a stand-in: {message}. {_use_python(context)}"
    if library := _library_being_imported(context, error):
        return "missing module", f"{library} fails to import: {message}. {_use_python(context)}"
    if isinstance(error, NameError) and (starred := _starred_stand_in(context)):
        return "missing module", (
            f"{message}, perhaps as {starred} is a stand-in. {_use_python(context)}"
        )
    if isinstance(error, OSError) and (context.skipped_commands and _is_missing_file(error)):
        return "crashed", (
            f"It lacks a file ({message}), which may come from a shell command that refq does not "
            f"run, such as `{context.skipped_commands[-1]:.80}`. Put the file beside it."
        )
    return _excuse_for_compiled_code(context, message)


def _is_raised_by_stand_in(error: BaseException) -> bool:
    """A name or an argument that a stand-in lacks may be one that the real thing has."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    module = last.tb_frame.f_globals.get("__name__", "") if last else ""
    return isinstance(error, (AttributeError, TypeError)) and ".stand_ins." in module


def _library_being_imported(context: Context, error: BaseException) -> str | None:
    library = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if context.is_own(frame.f_code.co_filename):
            library = None
        elif frame.f_code.co_name == "<module>" and is_library(frame.f_code.co_filename):
            library = library or frame.f_globals.get("__name__")
    return library


def _is_missing_file(error: OSError) -> bool:
    return isinstance(error, FileNotFoundError) or error.errno is None


def _starred_stand_in(context: Context) -> str | None:
    """`from turtle import *` cannot bring in names that the stand-in makes up on request."""
    text = "\n".join(context.sources())
    return next((name for name in context.stood_in if f"from {name} import *" in text), None)


def _excuse_for_compiled_code(context: Context, message: str) -> tuple[str, str] | None:
    """The guard does not hear of the files that such code opens, so only its message tells."""
    if context.is_confined and re.search("permission denied|readonly database", message, re.I):
        return "blocked write", f"It may write only to its scratch copy, and was refused: {message}"
    for name in re.findall(r"[\w./-]+\.\w+", message):
        if context.scratch.was_left_out(os.path.abspath(name)):
            return "limit passed", (
                f"It opens {name} from compiled code, which sees only the nearest {FIRST_FILES} "
                f"files or {FIRST_BYTES >> 20} MB of its project, and what Python has opened."
            )
    return None


def _use_python(context: Context) -> str:
    if context.python:
        return f"Install that for {context.python}, or name another interpreter with --python."
    return "To run it in its own environment, name that interpreter with --python."


def _exit_reason(error: SystemExit, frames: list[tuple[FrameType, int]]) -> str:
    if frames and frames[-1][0].f_globals.get("__name__") == "argparse":
        return "It refused its command-line arguments. Give them after `--`."
    return f"It exited with {'status ' if isinstance(error.code, int) else ''}{error.code!r}."
