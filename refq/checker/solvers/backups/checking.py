"""The parent's side: run a program for its backups, and tell when that is worth a run."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from refq.checker.names import role_of
from refq.checker.options import Options
from refq.checker.program import ended_by
from refq.checker.read.hooks.repetitions import repetitions
from refq.checker.report import Report
from refq.checker.run import Subject, run

#: The loops that may turn out to be no sweeps, at the cost of a run each.
_MAX_IGNORED = 4
_NUMERICAL = {"numpy", "scipy", "pandas", "matplotlib", "mpl_toolkits", "seaborn", "tqdm"}
_WORLDS = {"gym", "gymnasium"}
_SAMPLING = re.compile("random|rng|rvs", re.IGNORECASE)
#: A script with such a name may draw its first policy, or its model.
_SOLVING = re.compile("(policy|value)_?(iter|eval)|(^|_)(stable|improve)", re.IGNORECASE)


class Solved(NamedTuple):
    report: Report | None = None
    #: The file also defines a learner or a solver that refq could call.
    has_parts: bool = False
    #: The lines that ran in its sweeps.
    places: Sequence[str] = ()
    #: Its models are Gymnasium tables whose terminal states loop for nothing.
    rests_at_ends: bool = False
    #: Some loop that changes a table is no solver's.
    may_learn: bool = False
    #: The name and method of each solver among its parts, unless another run must watch its worlds.
    solvers: Sequence[tuple[str, str | None]] = ()


def check_backups(subject: Subject, options: Options) -> Solved:
    """There is no report if the program ran no solver."""
    ignored: list[str] = []
    while len(ignored) <= _MAX_IGNORED and not options.algorithm:
        arguments = {"gamma": options.gamma, "ignored": ignored}
        ending = run("refq.checker.solvers.backups.task:check", subject, arguments, options.timeout)
        answer = ending.messages[0] if ending.messages else {}
        if "report" in answer:
            report = Report.from_dict(answer.pop("report"))
            return Solved(replace(report, facts=[*report.facts, *ending.stand_ins]), **answer)
        if ending.status == "timed out" and cannot_learn(subject):
            return Solved(ended_by(asdict(ending)))
        if "ignore" not in answer:
            break
        ignored.append(answer["ignore"])
    return Solved()


def cannot_learn(subject: Subject) -> bool:
    """Is it one script with a loop, that samples no episodes and has no step size?

    Such a script is run for its backups first, which spares a slow solver the run for a learner.
    """
    try:
        tree = ast.parse(subject.path.read_bytes() if subject.path else "")
    except (OSError, SyntaxError, ValueError):
        return False
    names, modules = set(), set()
    for node in ast.walk(tree):
        names |= {getattr(node, field, None) for field in ("id", "attr", "name", "module")}
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add("" if node.level else str(node.module).partition(".")[0])
    given = list(filter(None, names))
    is_sampling = any(map(_SAMPLING.search, given)) and not any(map(_SOLVING.search, given))
    may_learn = is_sampling or any("episode" in n.lower() or role_of(n) == "alpha" for n in given)
    is_alone = modules <= _NUMERICAL | sys.stdlib_module_names | (
        set() if "step" in names else _WORLDS
    )
    return is_alone and not may_learn and bool(repetitions(tree) or "linalg" in names)
