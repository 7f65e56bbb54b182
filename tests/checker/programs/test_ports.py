"""The right styles and the faults of port.js, in train mode."""

import os
import shutil
from pathlib import Path

import pytest

from refq.checker.options import Options
from refq.checker.programs import check_program

pytestmark = pytest.mark.skipif(
    not (shutil.which("node") or os.environ.get("CI")), reason="node is not installed"
)


def check(styles, **options):
    command = ["node", str(Path(__file__).with_name("port.js")), *styles.split()]
    return check_program(command, Options(**{"timeout": 120} | options))


@pytest.mark.parametrize(
    ("styles", "algorithm"),
    [
        ("random rounded own-limit", "q-learning"),
        ("late sarsa", "sarsa"),
        ("forwards", "q-learning"),
        ("backwards sarsa by-episode", "sarsa"),
        ("by-visit rounded", "q-learning"),
        ("expected epsilon-decays", "expected-sarsa"),
        ("double rounded", "double-q"),
        ("double late", "double-q"),
    ],
)
def test_a_right_port_passes(styles, algorithm):
    report = check(styles)
    assert (report.verdict, report.algorithm, report.findings) == ("pass", algorithm, [])


@pytest.mark.parametrize(
    ("styles", "fault"),
    [
        ("skips-zero", "update-mismatch"),
        ("skips-zero sarsa late by-episode", "update-mismatch"),
        ("skips-zero expected", "update-mismatch"),
        ("own-alpha", "update-mismatch"),
        ("undiscounted", "missing-discount"),
        ("undiscounted by-episode backwards", "missing-discount"),
        ("whole-step", "step-size-ignored"),
        ("one-factor", "step-size-used-as-discount"),
        ("first-visit", "first-visit-stores-reward"),
        ("integers", "integer-table"),
        ("integers backwards", "integer-table"),
        ("aliased", "aliased-rows"),
        ("wrong-cell", "updates-wrong-cell"),
        ("stays", "state-not-advanced"),
        ("drops-last", "last-transition-dropped"),
        ("drops-last late sarsa", "last-transition-dropped"),
        ("double mixed", "double-q-tables-mixed"),
        ("swapped-weights", "expectation-weights-wrong"),
        ("greedy", "never-explores"),
        ("halved", "exploration-rate-wrong"),
        ("one-short", "action-never-explored"),
    ],
)
def test_a_fault_is_named(styles, fault):
    assert check(styles).faults == [fault]


@pytest.mark.parametrize(
    ("styles", "cause"),
    [
        ("by-stairs", "another schedule"),
        ("three-late", "n-step"),
        ("nan", "not a finite number"),
        ("one-digit undiscounted", "too few digits"),
        ("no-decimals", "prints no decimals"),
    ],
)
def test_what_refq_cannot_settle_is_inconclusive(styles, cause):
    report = check(styles)
    assert report.verdict == "inconclusive" and cause in report.reason


def test_it_is_sent_the_settings_that_the_user_states():
    assert check("own-alpha undiscounted", alpha=0.1, gamma=1).verdict == "pass"
