"""Every fault is named in every shape where it can occur, and right code raises no alarm."""

import os
import random
from pathlib import Path

import pytest

import refq
from refq.checker.catalogue import CATALOGUE, LEARNER_CHECKS
from tests.checker.cases import FAULTY, RIGHT, algorithm_of, expanded, in_turns
from tests.checker.learner import SHAPES


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def each_of(cases):
    """The shapes take turns from case to case. The deep profile runs each case in all of them."""
    if os.environ.get("HYPOTHESIS_PROFILE") != "deep":
        cases = [(q, [s[at % len(s)]], *rest) for at, (q, s, *rest) in enumerate(cases)]
    rows = expanded(cases)
    ids = [f"{shape.__name__}-{'+'.join(sorted(quirks))}" for shape, quirks, _ in rows]
    return pytest.mark.parametrize(("shape", "quirks", "stated"), rows, ids=ids)


@each_of(FAULTY)
def test_each_fault_is_named_and_no_other(shape, quirks, stated):
    report = refq.check(shape(quirks))
    assert (report.verdict, set(report.faults)) == ("fail", stated or quirks & set(CATALOGUE))
    assert any(check.status == "fail" for check in report.checks)
    for finding in report.findings:
        is_update = CATALOGUE[finding.id].check in list(LEARNER_CHECKS)[:4]
        # A carried action is a wrong choice, and each update is right for it.
        if finding.severity == "fault" and is_update and "carries-the-action" not in quirks:
            example = finding.counterexample
            assert example.expected != pytest.approx(example.observed, rel=1e-6)
            assert 1 <= len(example.transitions) <= 6


@each_of(RIGHT)
def test_right_code_passes_with_its_notes_only(shape, quirks, stated):
    report = refq.check(shape(quirks))
    assert (report.verdict, report.algorithm) == ("pass", algorithm_of(quirks)), str(report)
    # A script's run is too short to learn its world, and the outcome says so.
    assert {f.id for f in report.findings if CATALOGUE[f.id].check != "outcome"} == stated


@pytest.mark.parametrize(
    ("shape", "written", "asked"),
    [
        (shape, *[("q-learning", "sarsa"), ("sarsa", "expected-sarsa")][at % 2])
        for at, shape in enumerate(SHAPES)
    ],
)
def test_right_code_for_another_algorithm_fails(shape, written, asked):
    report = refq.check(shape({written}), asked)
    assert (report.faults, report.algorithm) == (["wrong-algorithm"], written)


@pytest.mark.parametrize(("shape", "asked"), in_turns(SHAPES, (None, "q-learning")))
def test_a_clipped_error_is_a_fault_only_if_the_plain_rule_was_asked_for(shape, asked):
    report = refq.check(shape({"clips-the-error"}), asked)
    expected = ("fail", ["update-mismatch"]) if asked else ("inconclusive", [])
    assert (report.verdict, report.faults) == expected


def test_the_tests_cover_every_learner_finding():
    covered = {id for _, quirks, stated in expanded(FAULTY + RIGHT) for id in quirks | stated}
    elsewhere = "".join(file.read_text() for file in Path(__file__).parent.rglob("*.py"))
    learner_findings = {id for id, entry in CATALOGUE.items() if entry.check in LEARNER_CHECKS}
    assert {id for id in learner_findings - covered if f'"{id}"' not in elsewhere} == set()
