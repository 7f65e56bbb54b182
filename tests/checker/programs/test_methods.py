"""The variants and the faults of methods.js: prediction, returns, traces, planning, REINFORCE."""

import os
from pathlib import Path

import pytest

from refq.checker.options import Options
from refq.checker.programs import check_program
from tests.checker.programs.test_ports import pytestmark  # noqa: F401

RIGHT = [
    ("td v", "td", ""),
    ("monte-carlo first mean rounded", "monte-carlo", "first-visit"),
    ("n-step float32", "n-step-sarsa", "n is 3"),
    ("traces watkins", "q-lambda", "Watkins"),
    ("dyna rounded", "dyna-q", "replay"),
    ("reinforce", "reinforce", "exact gradient"),
]
FAULTY = [
    ("monte-carlo last mean", "last-visit-returns"),
    ("n-step gamma-once", "return-discount-wrong"),
    ("n-step no-tail", "episode-tail-dropped"),
    ("traces no-reset", "trace-not-reset"),
    ("traces watkins lambda-only", "trace-decay-wrong"),
    ("dyna real-next", "planning-from-unseen-transition"),
]
UNSETTLED = [
    ("traces zeroed", "It takes lambda"),
    ("dyna bonus", "A bonus"),
]
if os.environ.get("HYPOTHESIS_PROFILE") == "deep":
    RIGHT += [
        ("monte-carlo v forwards", "monte-carlo", "every-visit"),
        ("n-step v own", "n-step-td", "n is 5"),
        ("traces replacing rounded", "sarsa-lambda", "replacing"),
        ("traces v dutch", "td-lambda", "dutch"),
        ("traces naive float32", "q-lambda", "naive"),
        ("dyna buffer", "dyna-q", "replay"),
        ("reinforce rounded", "reinforce", "exact gradient"),
    ]
    FAULTY += [
        ("td v unmasked", "bootstraps-past-terminal"),
        ("monte-carlo from-start", "return-discount-wrong"),
        ("n-step one-more", "update-mismatch"),
        ("traces done", "truncation-treated-as-terminal"),
        ("dyna no-flag", "bootstraps-past-terminal"),
        ("reinforce descends", "wrong-sign"),
        ("traces decays-first", "trace-decay-wrong"),
        ("traces unmasked", "bootstraps-past-terminal"),
        ("n-step done", "truncation-treated-as-terminal"),
        ("dyna any-pair", "planning-from-unseen-transition"),
        ("dyna real-reward rounded", "planning-from-unseen-transition"),
        ("dyna one-flag", "truncation-treated-as-terminal"),
    ]
    UNSETTLED += [
        ("n-step max", "that refq knows"),
        ("traces own", '"takes":["lambda"]'),
        ("monte-carlo weighted", "no return that refq knows"),
    ]


def check(styles, **options):
    command = ["node", str(Path(__file__).with_name("methods.js")), *styles.split()]
    return check_program(command, Options(timeout=120, **options))


@pytest.mark.parametrize(("styles", "algorithm", "fact"), RIGHT)
def test_a_right_port_passes_and_its_variant_is_named(styles, algorithm, fact):
    report = check(styles)
    assert (report.verdict, report.algorithm) == ("pass", algorithm), str(report)
    assert fact in " ".join(report.facts)


@pytest.mark.parametrize(("styles", "fault"), FAULTY)
def test_a_fault_is_named(styles, fault):
    assert check(styles).faults == [fault]


@pytest.mark.parametrize(("styles", "cause"), UNSETTLED)
def test_what_values_cannot_settle_is_inconclusive(styles, cause):
    report = check(styles)
    assert report.verdict == "inconclusive" and cause in report.reason


def test_other_traces_than_those_asked_for_fail():
    assert check("traces naive", algorithm="sarsa-lambda").faults == ["wrong-algorithm"]
