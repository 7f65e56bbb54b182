"""Patterns and the gradebook, through the command, on files whose text is their verdict."""

import csv
from pathlib import Path

import pytest
from typer.testing import CliRunner

from refq import InputError, RefusalError
from refq.checker import batch, patterns
from refq.checker.output.gradebook import render_gradebook
from refq.checker.report import Finding, Outcome, Report
from refq.checker.targets import Target
from refq.cli.app import app


@pytest.fixture
def grade(tmp_path, monkeypatch):
    def canned(target, options):
        try:
            verdict = Target.parse(target).path.read_text()
        except InputError as error:
            return Report("error", target, reason=str(error))
        faults = [Finding.of("missing-discount", location="a.py:3")] * (verdict == "fail")
        return Report(verdict, target, "sarsa", faults)

    def run(files, *arguments, to="grades.csv"):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        CliRunner().invoke(app, ["check", *arguments, "--csv", to], catch_exceptions=False)
        with open(to, encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "check_target", canned)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return run


def marks(rows):
    return [(row["student"], row["verdict"]) for row in rows]


TERM = {
    "term/ann [late]/agent.py": "pass",
    "term/b.smith/agent.py": "fail",
    "term/cy/essay.pdf": "",
    "term/.git/agent.py": "fail",
}
MARKS = [("ann [late]", "pass"), ("b.smith", "fail"), ("cy", "error")]


def test_a_pattern_with_a_name_gives_a_row_for_each_student(grade):
    assert [list(row.values()) for row in grade(TERM, "term/*/agent.py:train")] == [
        ["ann [late]", "pass", "sarsa", "", "", "term/ann [late]/agent.py:train"],
        ["b.smith", "fail", "sarsa", "missing-discount", "", "a.py:3"],
        ["cy", "error", "", "", "", "term/cy/agent.py:train"],
    ]


@pytest.mark.parametrize(
    "target", ["term", "term/*/agent.py", "term/*/*.py", "t?rm/*/**/agent.py:A.f", "term/*/*t.py"]
)
def test_no_student_goes_missing(grade, target):
    assert marks(grade(TERM, target)) == MARKS


def test_a_pattern_may_match_folders(grade):
    assert [verdict for _, verdict in marks(grade(TERM, "term/*"))] == ["pass", "fail", "error"]


@pytest.mark.parametrize(
    ("files", "targets", "students"),
    [
        ("t/ann.py t/bo.ipynb", "t/*.*:f", "ann bo"),
        ("t/ann/a.py t/bo/a.py", "t/ann/a.py t/bo/a.py:f", "ann bo"),
        ("t/ann/a.py t/bo/a.py", "t/**/a.py", "ann bo"),
        ("t/ann/a.py", "t/*/a.py", "ann"),
        ("t/ann/a.py t/ann/b.py t/bo/c.py", "t", "ann ann bo"),
        ("t/x/ann/a.py t/y/ann/a.py t/y/bo/a.py", "t/*/*/a.py", "x/ann y/ann y/bo"),
        ("t[1]/ann/a.py t1/bo/a.py", "t[1]/*/a.py", "ann"),
    ],
)
def test_students_are_named_by_what_tells_their_paths_apart(grade, files, targets, students):
    rows = grade(dict.fromkeys(files.split(), "pass"), *targets.split())
    assert marks(rows) == [(student, "pass") for student in students.split()]


def test_a_pattern_that_matches_nothing_or_too_much_is_refused(grade, monkeypatch):
    with pytest.raises(InputError, match=r"no file matches term/\*/agnet.py"):
        grade(TERM, "term/*/agnet.py:train")
    monkeypatch.setattr(patterns, "MAX_FOLDER_FILES", 2)
    with pytest.raises(RefusalError, match="narrow"):
        grade(TERM, "term/*/agent.py")
    assert not Path("grades.csv").exists()


def test_a_gradebook_among_the_submissions_is_not_one_of_them(grade):
    for _ in range(2):
        assert marks(grade(TERM, "term", to="term/grades.csv")) == MARKS


@pytest.mark.parametrize(
    "text", ["state,action\n0,1\n", "student,verdict,algorithm,faults,outcome,place,mark\n"]
)
def test_a_log_or_a_gradebook_with_marks_is_not_replaced(grade, text):
    with pytest.raises(InputError, match="not a gradebook"):
        grade(TERM | {"grades.csv": text}, "term")
    assert Path("grades.csv").read_text() == text


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((start + "1", f"'{start}1") for start in ["=", "+", "-", "@", " ="]),
        ("a;=1", "a;'=1"),
        ("\t=1\r\n", r"\t=1\r\n"),
        ('Zoë "Z", jr-2', 'Zoë "Z", jr-2'),
    ],
)
def test_a_students_text_stays_text(name, cell):
    book = render_gradebook([Report("pass", name)], {name: name}).decode("utf-8-sig")
    assert list(csv.reader(book.splitlines()))[1:] == [[cell, "pass", "", "", "", cell]]


def test_the_outcome_is_its_status_and_a_waived_fault_is_left_out():
    waived = Finding.of("missing-discount", location="a.py:3", waived="allowed")
    poor = Report("pass", "a.py", findings=[waived], outcome=Outcome("poor", ""))
    hollow = Report(
        "pass", "b.py", findings=[Finding.of("no-reward")], outcome=Outcome("optimal", "")
    )
    book = render_gradebook([poor, hollow], {"a.py": "ann"})
    assert book.splitlines()[1:] == [b"ann,pass,,,poor,a.py", b"b.py,pass,,,no-reward,b.py"]
