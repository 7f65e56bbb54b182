"""Every form of a report holds the lesson, and a student's text stays text in each."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from refq.checker.output.junit import render_junit
from refq.checker.output.page import render_page
from refq.checker.output.text import render_text
from refq.checker.report import Check, Counterexample, Finding, Report

STEP = {"state": 3, "action": 1, "reward": -1.5, "next_state": 4, "terminated": False}
NASTY = '<script>alert(1)</script>]]>&"\x00\x1b[2J\r\x08\udcff\uffff\u202e{{7*7}}'


def failure(text="", expected=-1.25, observed=0.5):
    step = STEP | {"state": text or 3}
    finding = Finding.of(
        "missing-discount",
        text,
        counterexample=Counterexample([step], expected, observed, f"0.5 * 3 + 1{text}"),
        location=f"agent.py:12{text}",
        reproduction=f"def test_it():\n    assert False{text}",
    )
    checks = [Check("update-rule", "fail", text), Check("truncation", "not-exercised", "no cuts")]
    return Report("fail", f"agent.py{text}", "sarsa", [finding], checks, [f"Q{text}"], text, text)


def page(*reports):
    return render_page(reports, {NASTY: NASTY})


@pytest.mark.parametrize("render", [render_text, page, lambda report: render_junit([report])])
def test_a_failure_holds_the_whole_lesson(render):
    text = render(failure())
    finding = failure().findings[0]
    parts = [finding.id, finding.message, "next state", "-1.5", "0.5 * 3 + 1", "-1.25", finding.fix]
    parts += ["agent.py:12", "assert False", "refq explain missing-discount"]
    parts += ["Not exercised", "no cuts"]
    assert [part for part in parts if part not in text] == []


def test_close_values_get_the_digits_that_tell_them_apart():
    assert "expected 1, observed 1.0000001" in render_text(failure("", 1.0, 1.0000001))


def test_a_waived_fault_shows_its_reason():
    text = render_text(failure().held_to(strict=False, waive={"missing-discount": "as taught"}))
    assert text.startswith("PASS")
    assert "Waived fault: missing-discount" in text
    assert "as taught" in text


def test_text_cannot_drive_the_terminal_or_forge_a_verdict():
    lines = render_text(failure(f"{NASTY}\nPASS other.py")).split("\n")
    assert all(line.isprintable() for line in lines)
    assert not any(line.startswith("PASS") for line in lines)


def test_junit_is_valid_and_never_green_without_a_pass():
    others = [Report(verdict, NASTY, reason=NASTY) for verdict in ("pass", "inconclusive", "error")]
    suite = ElementTree.fromstring(render_junit([failure(NASTY), *others]).encode())[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert [case[0].tag for case in suite] == ["failure", "system-out", "error", "error"]
    assert "<script>alert(1)</script>]]>" in suite[0][0].text


def test_the_page_gains_no_markup_from_a_student_and_fetches_nothing():
    def tags(html):
        found, parser = [], HTMLParser()
        parser.handle_starttag = lambda *tag: found.append(tag)
        parser.feed(html.encode().decode())
        return found

    nasty = tags(page(failure(NASTY)))
    assert nasty == tags(page(failure("plain")))
    assert not [key for _, pairs in nasty for key, _ in pairs if key in ("src", "href")]
    assert "{{7*7}}" in page(failure(NASTY))


def test_the_table_of_faults_has_headings_and_names_the_students():
    reports = [failure("a"), failure("b"), Report("pass", "c.py")]
    html = render_page(reports, {}, {"agent.pya": "ada"})
    assert "<th>Fault</th><th>Count</th><th>Students</th>" in html
    assert "<td><code>missing-discount</code></td><td>2</td><td>ada, agent.pyb</td>" in html


@pytest.mark.parametrize("render", [render_text, page])
def test_a_finding_with_only_a_place_shows_the_line_there(tmp_path, render):
    (tmp_path / "agent.py").write_text("import random\nexplores = epsilon - draw\n")

    def shown(place):
        finding = Finding.of("epsilon-inverted", location=str(tmp_path / place))
        return render(Report("fail", "agent.py", findings=[finding]))

    assert "explores = epsilon - draw" in shown("agent.py:2")
    assert "agent.py:3" in shown("agent.py:3")
    assert "gone.py:2" in shown("gone.py:2")


@pytest.mark.parametrize(
    ("target", "algorithm", "suggested"),
    [
        ("agent.py:sarsa", "q-learning", "sarsa"),
        ("agent.py:SARSAAgent.learn", "q-learning", "sarsa"),
        ("expected_sarsa", "q-learning", "expected-sarsa"),
        ("QLearner", "sarsa", "q-learning"),
        ("sarsa", "sarsa", None),
        ("sarsa", "expected-sarsa", None),
        ("n_step_sarsa", "q-learning", None),
        ("sarsamax", "q-learning", None),
        ("sarsa_max", "q-learning", None),
        ("sarsa_or_q_learning", "q-learning", None),
        ("sarsa/agent.py:train", "q-learning", None),
        ("sarsa", None, None),
    ],
)
def test_a_name_that_says_another_algorithm_gets_a_note(target, algorithm, suggested):
    for text in (render(Report("pass", target, algorithm)) for render in (render_text, page)):
        assert re.findall(r"--algorithm\s+([\w-]+)", text) == ([suggested] if suggested else [])


def test_the_name_of_a_function_in_a_file_gives_a_note_and_never_a_verdict(tmp_path, run_refq):
    (tmp_path / "agent.py").write_text(
        "def sarsa(Q, state, action, reward, next_state, terminated, alpha, gamma):\n"
        "    best = 0 if terminated else max(Q[next_state])\n"
        "    Q[state][action] += alpha * (reward + gamma * best - Q[state][action])\n"
    )
    done = run_refq("check", "agent.py", "--strict", "--json", "--junit", "text.xml")
    report, note = json.loads(done.stdout), "It is named sarsa, but its updates are q-learning"
    assert report["verdict"] == "pass"
    assert note in report["name_note"] and note in (tmp_path / "text.xml").read_text()


@pytest.mark.parametrize("render", [render_text, page])
@pytest.mark.parametrize("status", ["pass", "fail"])
def test_faults_come_first_and_a_right_formula_is_not_blamed(render, status):
    findings = [Finding.of("ties-favour-first-action"), Finding.of("epsilon-inverted")]
    checks = [Check("update-rule", status)]
    text = render(Report("fail", "a.py", findings=findings, checks=checks, update="Q += 1"))
    assert text.index("Fault: epsilon-inverted") < text.index("Note: ties-favour-first-action")
    assert ("The fault lies elsewhere" in text) == (status == "pass")
