"""How often the outcome names the right cause. Name some programs to run only those."""

import resource
import sys
import tempfile
from collections import Counter
from pathlib import Path

import refq
from refq.checker.output.wording import causes
from tests.checker.outcome.programs import HEALTHY, MISTAKES


def seconds():
    whom = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return sum(resource.getrusage(who).ru_utime for who in whom)


def main(names):
    tally = Counter()
    programs = MISTAKES | {name: (None, source) for name, source in HEALTHY.items()}
    for name in names or programs:
        cause, source = programs[name]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "train.py")).write_text(source)
            began, report = seconds(), refq.check(path, timeout=200)
        notes = causes(report)
        named = [note.id for note in notes if note.id != "policy-not-optimal" or not cause]
        result = "right" if named[:1] == [cause][: bool(cause)] else "wrong" if named else "missed"
        tally["mistakes" if cause else "healthy", result] += 1
        print(f"{result:7}{name}: {report.verdict}, {seconds() - began:.1f} s, {report.outcome}")
        for note in notes:
            print(f"         {note.id}: {note.message} {note.fix}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main(sys.argv[1:])
