"""Each lesson's wrong lines get its finding from the checker, and its right lines pass."""

import subprocess
import sys

import pytest

import refq
from refq.checker.catalogue import CATALOGUE, Entry
from refq.checker.lessons import TITLES, lesson_on
from refq.cli import explain

WITH_LINES = {id: lesson for id in CATALOGUE if (lesson := lesson_on(id)) and lesson.wrong}
#: Lessons share their right programs, so each is checked once.
RIGHT = {lesson.right_program(): id for id, lesson in WITH_LINES.items()}


def check(folder, source, algorithm=None):
    (folder / "lesson.py").write_text(source)
    return refq.check(folder / "lesson.py", algorithm)


def run(*arguments):
    command = [sys.executable, "-m", "refq", "explain", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("id", WITH_LINES)
def test_the_wrong_lines_get_that_finding(tmp_path, id):
    lesson = WITH_LINES[id]
    report = check(tmp_path, lesson.wrong_program(), lesson.algorithm)
    assert id in [finding.id for finding in report.findings], str(report)
    assert report.faults == ([id] if CATALOGUE[id].severity == "fault" else []), str(report)


@pytest.mark.parametrize("id", RIGHT.values())
def test_the_right_lines_pass_with_no_note(tmp_path, id):
    lesson = WITH_LINES[id]
    report = check(tmp_path, lesson.right_program(), lesson.algorithm)
    assert (report.verdict, report.findings) == ("pass", []), str(report)


def test_the_values_shown_for_right_lines_are_the_optimal_ones():
    corridor = refq.worlds.line_table(5, goal_reward=2)
    optimal = refq.solve(refq.MDP.from_table(corridor), 0.9).q[:4]
    _, wrong, back, _, forward = lesson_on("missing-discount").learned(TITLES["fault"])
    assert [back[1:], forward[1:]] == [[f"{value:.2f}" for value in row] for row in optimal.T]
    assert wrong == ["Wrong, back", "-2.00", "-2.00", "-1.00", "0.00"]


def test_every_id_is_explained(capsys):
    for id, entry in CATALOGUE.items():
        explain.command(id)
        text, lesson = " ".join(capsys.readouterr().out.split()), lesson_on(id)
        parts = [lesson.wrong, lesson.right, lesson.effect, lesson.derivation] if lesson else []
        for part in [id, entry.sentence, entry.fix, *parts]:
            assert " ".join(part.split()) in text


def test_an_id_with_no_lesson_gets_its_sentence_and_fix(monkeypatch, capsys):
    monkeypatch.setitem(CATALOGUE, "brand-new", Entry("update-rule", "It is off.", "Mend it."))
    explain.command("brand-new")
    assert capsys.readouterr().out == "Fault: brand-new\nIt is off.\n\nFix: Mend it.\n"
    with pytest.raises(refq.InputError, match="no example program"):
        explain.command("brand-new", script=True)


def test_the_command_prints_a_script_and_suggests_an_id():
    assert run("wrong-sign", "--script").stdout == lesson_on("wrong-sign").wrong_program()
    mistyped = run("wrong-sing")
    assert (mistyped.returncode, "did you mean wrong-sign" in mistyped.stderr) == (2, True)
