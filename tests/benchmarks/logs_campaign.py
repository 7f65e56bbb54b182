"""Check logs of random right and faulty learners, and count the verdicts.

python -m tests.benchmarks.logs_campaign right 0 1000
python -m tests.benchmarks.logs_campaign faulty 0 1000
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from refq.checker.catalogue import CATALOGUE
from refq.checker.logs import check_log
from refq.checker.options import Options
from tests.checker.logs.learners import FAULTS, STEP_SIZES, Learner, write_log

WORLDS = ("line", "lake", "dry-lake", "cliff", "taxi", "blackjack", "corridor", "4x3", "puterman")
ALGORITHMS = ("q-learning", "sarsa", "expected-sarsa", "double-q")
COARSE = ("%.2f", "%.3f", "%.2g", "%.3g", "%.4g", 2, 3)
FINE = ("%.4f", "%f", "%g", "%.9g", "%.17g", "%.18e", "repr", 5)
EXPECTED_OF_RIGHT = ("pass", "too short", "asks for a setting")
EXPECTED_OF_FAULTY = ("named", "the fault never showed", "asks for a setting")


def draw(seed, faulty):
    pick = random.Random(seed).choice
    fault = pick(FAULTS) if faulty else None
    learner = {
        "world": pick(WORLDS[:-1] if faulty else WORLDS),
        "algorithm": pick(
            [a for a in ALGORITHMS if not faulty or a in CATALOGUE[fault].algorithms]
        ),
        "step_size": pick(["constant"] * 3 + list(STEP_SIZES)),
        "gamma": pick([0.9, 0.95, 0.99, 0.618] + [1.0] * (not faulty)),
        "epsilon": pick([0.1, 0.3, 1.0]),
        "initial": pick([0.0, 0.0, 0.0, 5.0, -2.5, "random"]),
        "number": pick([float, float, np.float32]),
        "fault": fault,
        "seed": seed,
    }
    log = {
        "style": pick(FINE if faulty else COARSE + FINE),
        "add": pick([(), ("next_action",), ("episode",)]),
        "drop": pick([(), (), ("truncated",)]),
    }
    if learner["algorithm"] == "double-q":
        log["add"] += ("table",)
    options = {"algorithm": pick([None, learner["algorithm"]])}
    if pick([True, False]):
        options["gamma"] = learner["gamma"]
        options["alpha"] = {"constant": 0.1, "large": 0.8}.get(learner["step_size"])
    return (
        learner,
        pick([3000, 8000] if faulty else [5, 30, 100, 400, 3000, 3000, 8000]),
        log,
        options,
    )


def outcome(seed, faulty, path):
    learner, steps, log, options = draw(seed, faulty)
    rows = Learner(**learner).run(steps)
    report = check_log(write_log(path, rows, **log), Options(**options))
    if report.verdict == "inconclusive" and "which may be meant" in report.reason:
        return "asks for a setting", report
    if not faulty and report.verdict == "inconclusive" and steps < 1000:
        return "too short", report
    if not faulty:
        return report.verdict + (
            " with a note" if report.verdict == "pass" and report.findings else ""
        ), report
    if not any(abs(row["q"] - row["right"]) > 2e-3 for row in rows):
        return "the fault never showed", report
    if report.verdict != "fail":
        return report.verdict, report
    return "named" if learner["fault"] in report.faults else "found under another id", report


if __name__ == "__main__":
    faulty, counts = sys.argv[1] == "faulty", Counter()
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        for seed in range(*map(int, sys.argv[2:])):
            result, report = outcome(seed, faulty, Path(folder, "run.csv"))
            counts[result] += 1
            if result not in (EXPECTED_OF_FAULTY if faulty else EXPECTED_OF_RIGHT):
                learner, steps, log, options = draw(seed, faulty)
                settings = [*learner.values(), steps, *log.values(), *options.values()]
                ids = [finding.id for finding in report.findings]
                print(
                    result,
                    *(getattr(x, "__name__", x) for x in settings),
                    ids,
                    report.reason,
                    flush=True,
                )
    print(dict(counts))
