"""The simplest tasks: run the subject, and observe nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from refq.checker.run.child.session import Session


def execute(session: Session) -> None:
    """Run the file as its author would."""
    session.execute()


def call(session: Session, arguments: tuple[Any, ...] = ()) -> None:
    """Call the named or live object, and send what it returns."""
    session.send(session.load()(*arguments))
