"""A right update that learns little gets its cause, and one that learns well gets no note."""

import json
import re
from pathlib import Path

import pytest

import refq
from refq.checker.output.page import render_page
from refq.checker.output.wording import causes
from tests.checker.outcome.programs import HEALTHY, MISTAKES, OPEN, function, grid, program

MAZE = (Path(__file__).parents[3] / "docs/examples/maze.py").read_text()


def check(folder, source, **options):
    (folder / "train.py").write_text(source)
    return refq.check(folder / "train.py", **options)


def ids(report):
    return [note.id for note in causes(report)]


@pytest.fixture(scope="module")
def maze(tmp_path_factory):
    return check(tmp_path_factory.mktemp("maze"), MAZE)


@pytest.mark.parametrize(
    "name",
    [
        *("goal-walled-in", "field-five-steps", "function-step-pays", "goal-costs"),
        *("function-gamma-zero", "sparse-undiscounted", "noisy-pay-step-large", "field-step-tiny"),
        *("reset-keeps-place", "reset-keeps-clock", "key-not-in-state", "index-uses-height"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_other(tmp_path, name):
    cause, source = MISTAKES[name]
    report = check(tmp_path, source)
    assert (report.verdict, ids(report)) == ("pass", [cause])
    assert "not learned" in str(report).splitlines()[0]


@pytest.mark.parametrize("name", ["rooms-own-clock", "rooms-low-discount", "balance", "coin-once"])
def test_a_program_that_learned_gets_no_note(tmp_path, name):
    report = check(tmp_path, HEALTHY[name])
    assert (report.verdict, ids(report)) == ("pass", [])
    assert report.outcome.status != "poor"
    assert str(report).splitlines()[0].endswith("(q-learning)")


def test_the_answer_is_in_the_first_five_lines(maze):
    top = "\n".join(str(maze).splitlines()[:5])
    assert f"earns 0 of a possible {0.95**11:.3g}, and never finishes" in top
    assert "exploration-died" in top
    outcome = json.loads(json.dumps(maze.to_dict()))["outcome"]
    assert (outcome["status"], outcome["model"], outcome["value"]) == ("poor", "sampled", 0)
    assert outcome["optimal_value"] == pytest.approx(0.95**11)


def test_the_note_fails_only_when_strict_and_can_be_waived(maze):
    waivers = {finding.id: "meant" for finding in maze.findings}
    assert maze.held_to(strict=False, waive={}).verdict == "pass"
    assert maze.held_to(strict=True, waive={}).verdict == "fail"
    assert maze.held_to(strict=True, waive=waivers).verdict == "pass"


def test_the_advice_on_epsilon_works_in_the_program(maze, tmp_path):
    assert "straight line from 1 to 0.1" in causes(maze)[0].fix
    mended = check(tmp_path, MAZE.replace("epsilon *=", "epsilon -="))
    assert (mended.outcome.status, ids(mended)) == ("optimal", [])


def test_the_advice_to_train_longer_works_in_the_program(tmp_path):
    [note] = causes(check(tmp_path, program(grid(), alpha=0.2, episodes=5)))
    factor = int(re.search(r"(\d+) times as many episodes", note.fix)[1])
    assert not causes(check(tmp_path, program(grid(), alpha=0.2, episodes=5 * factor)))


def test_the_page_draws_both_policies(maze):
    page = render_page([maze], {})
    learned, optimal, _ = re.findall(r'<table class="grid.*?</table>', page, re.DOTALL)
    assert re.findall("[←↑→↓]", learned) == ["↑"] * 14
    assert "".join(re.findall("[←↑→↓]", optimal)) == "→→↓→→↓↑↓↑↓↑→→↑"
    assert page.count("<polyline") == 2


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (program(grid(OPEN), episodes=5, shape="r += 0.1 * seen[1]"), "changes the rewards"),
        (
            program(
                grid(OPEN, observation="(self.r + random.random(), self.c)"),
                episodes=5,
                state="(int(seen[0]), seen[1])",
            ),
            "binned",
        ),
        (
            function(episodes=3).replace(
                "move(state, action):",
                "move(state, action, calls=[]):\n    calls.append(1)\n    assert len(calls) < 400",
            ),
            "AssertionError",
        ),
    ],
    ids=["reshaped", "binned", "raises"],
)
def test_what_cannot_be_known_is_not_guessed(tmp_path, source, why):
    report = check(tmp_path, source)
    assert (report.verdict, report.outcome.status, ids(report)) == ("pass", "unknown", [])
    assert why in report.outcome.summary


def test_faulty_code_gets_no_cause(tmp_path):
    source = program(grid(), episodes=5).replace("max(Q[s2])", "np.argmax(Q[s2])")
    report = check(tmp_path, source)
    assert (report.verdict, ids(report)) == ("fail", [])
