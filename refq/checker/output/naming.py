"""A remark on code that is named after one algorithm and computes another.

It is no finding, since `--strict` would then let a name decide a verdict.
"""

import re
from typing import NamedTuple

from refq.checker.findings import ReportFields
from refq.checker.targets import split_name

#: What a name may say, and the algorithms that it then stands for. The first is the plain one.
_NAMES = {
    r"sarsa ?max|\bq ?learn": ("q-learning", "double-q"),
    r"\bsarsa\b(?! max)": ("sarsa", "expected-sarsa"),
}
_KNOWN = {algorithm for family in _NAMES.values() for algorithm in family}
_MULTI_STEP = re.compile(r"lambda|trace|\bn ?step")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CALL = re.compile(r"Called as ([\w.]+)\(")


class Mismatch(NamedTuple):
    name: str
    suggested: str
    seen: str

    def __str__(self) -> str:
        return (
            f"It is named {self.name}, but its updates are {self.seen}. "
            f"To fail it for that, add --algorithm {self.suggested}."
        )


def mismatch(report: ReportFields) -> Mismatch | None:
    """Looks at the names in the target, and of the functions and classes that refq called."""
    has_several = any("several learners" in fact for fact in report.facts)
    if report.algorithm not in _KNOWN or has_several or "wrong-algorithm" in report.faults:
        return None
    # A live object's target is its bare name.
    named = report.target if report.target.isidentifier() else split_name(report.target)[1]
    names = [named, *(call[1] for call in map(_CALL.match, report.facts) if call)]
    words = {name: " ".join(_WORD.findall(name)).lower() for name in names}
    said = {
        family: name
        for name in reversed(names)
        for pattern, family in _NAMES.items()
        if re.search(pattern, words[name])
    }
    if len(said) != 1:
        return None
    [(family, name)] = said.items()
    if report.algorithm in family or _MULTI_STEP.search(words[name]):
        return None
    is_variant = re.search("double|expected", words[name]) is not None
    return Mismatch(name, family[is_variant], report.algorithm)
