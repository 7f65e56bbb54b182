"""What the user can say about a check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from refq.checker.catalogue import CATALOGUE
from refq.checker.judge.methods import ALGORITHMS
from refq.errors import InputError
from refq.learners.algorithms import one_of

DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True)
class Options:
    """Validated options, shared by every kind of subject."""

    algorithm: str | None = None
    strict: bool = False
    #: Findings to accept, by id, each with the reason.
    waive: Mapping[str, str] = field(default_factory=dict)
    #: The settings of a log, or of code that does not take them as arguments.
    alpha: float | None = None
    gamma: float | None = None
    #: Seconds that a subject may run in its own process.
    timeout: float = DEFAULT_TIMEOUT
    #: The subject's interpreter, if it is not refq's, and a script's arguments.
    python: str | None = None
    args: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.algorithm is not None:
            object.__setattr__(self, "algorithm", one_of("algorithm", self.algorithm, ALGORITHMS))
        if isinstance(self.args, str) or not all(isinstance(arg, str) for arg in self.args):
            raise InputError("args must be a list of strings, such as ['--episodes', '500']")
        if not isinstance(self.waive, Mapping):
            raise InputError("waive needs a reason for each id: waive={'fault-id': 'why'}")
        for id, reason in self.waive.items():
            if id not in CATALOGUE:
                raise InputError(f"cannot waive {id!r}: use an id that a report shows")
            if not (isinstance(reason, str) and reason.strip()):
                raise InputError(f"the waiver of {id} needs a reason")
        if self.alpha is not None and not 0 < self.alpha <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, not {self.alpha}")
        if self.gamma is not None and not 0 <= self.gamma <= 1:
            raise InputError(f"gamma must be from 0 to 1, not {self.gamma}")
        if not 0 < self.timeout < 10**6:
            raise InputError(f"the timeout must be from 0 to a million seconds, not {self.timeout}")

    @property
    def stated(self) -> dict[str, float]:
        """The settings that the user gave."""
        settings = {"alpha": self.alpha, "gamma": self.gamma}
        return {role: value for role, value in settings.items() if value is not None}
