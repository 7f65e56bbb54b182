"""The model of an environment in a user's file, which runs in a child process as a check does."""

from typing import Any

from refq.checker.options import DEFAULT_TIMEOUT
from refq.checker.run import Subject, run
from refq.checker.targets import Target
from refq.errors import InputError, RefusalError
from refq.model.estimates import from_survey
from refq.model.exploration import Survey
from refq.model.mdp import MDP


def load_environment(text: str, arguments: dict[str, Any]) -> MDP:
    target = Target.parse(text)
    if target.name is None:
        raise InputError(f"name the environment in the file, as in {text}:Maze")
    task = "refq.checker.outcome.task:survey_target"
    ending = run(task, Subject.from_target(target), {"arguments": arguments}, DEFAULT_TIMEOUT)
    if ending.status == "timed out":
        raise RefusalError(f"{text}: it was not explored within {DEFAULT_TIMEOUT:g} s")
    if not ending.messages:
        place = " ({}:{})".format(*ending.place) if ending.place else ""
        raise InputError(f"{text}: {ending.reason.rstrip('.')}{place}")
    [answer] = ending.messages
    try:
        if "refusal" in answer:
            raise RefusalError(answer["refusal"])
        return from_survey(Survey(**answer["survey"]))
    except RefusalError as error:
        raise RefusalError(f"{text}: {error}") from None
