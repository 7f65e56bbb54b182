"""How a run ended."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal[
    "finished",
    "crashed",
    "timed out",
    "limit passed",
    "blocked write",
    "missing module",
    "needs input",
    "bad target",
]


@dataclass(frozen=True)
class Ending:
    """What the task sent, and why the child stopped. `Ending(**session.describe(error))` works."""

    status: Status
    #: A sentence for the report. Empty if it finished.
    reason: str = ""
    #: The subject's own frames, under their own paths: where it crashed, or was at the timeout.
    traceback: str | None = None
    #: The file and line of the last of those frames.
    place: tuple[str, int] | None = None
    #: True for a crash of the subject's own, and false for all that refq caused or cannot supply.
    users_fault: bool = False
    messages: list[Any] = field(default_factory=list)
    #: Sentences on what was stood in for.
    stand_ins: list[str] = field(default_factory=list)
    #: The end of what it printed.
    output: str = ""
