"""In the child: survey an environment that the command line names."""

from __future__ import annotations

import inspect
from typing import Any

from refq.checker.run.child.session import Session
from refq.errors import InputError, RefqError
from refq.model.environments import survey_environment


def survey_target(session: Session, arguments: dict[str, Any]) -> None:
    """The target is an environment, or a class or a function that makes one."""
    env = session.load()
    try:
        if inspect.isclass(env) or inspect.isroutine(env):
            try:
                inspect.signature(env).bind(**arguments)
            except TypeError as error:
                raise InputError(f"{error}; give its arguments as in maze.py:Maze,size=5") from None
            env = env(**arguments)
        elif arguments:
            raise InputError("it is made already, and takes no arguments")
        session.send({"survey": vars(survey_environment(env))})
    except RefqError as error:
        session.send({"refusal": str(error)})
