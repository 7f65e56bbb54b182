import json

import numpy as np
import pytest

from refq.checker.logs import check_log, rows, verdict
from refq.checker.options import Options
from refq.errors import InputError, RefusalError
from tests.benchmarks.logs_campaign import outcome
from tests.checker.logs.learners import Learner, write_log


@pytest.fixture
def check(tmp_path):
    def check(rows, style="%.6f", add=(), drop=(), **options):
        path = write_log(tmp_path / "run.csv", rows, style=style, add=add, drop=drop)
        return check_log(path, Options(**options))

    return check


def row_named(finding):
    return int(finding.location.rpartition(":")[2]) - 2


def first_wrong_row(rows):
    return next(n for n, row in enumerate(rows) if abs(row["q"] - row["right"]) > 1e-5)


@pytest.mark.parametrize(
    ("world", "algorithm", "learner", "log"),
    [
        ("line", "q-learning", {}, {"style": "%.2f"}),
        ("line", "sarsa", {"step_size": "by-episode"}, {"style": 4, "drop": ["truncated"]}),
        ("lake", "expected-sarsa", {"initial": 5.0}, {"style": "%.17g"}),
        (
            "puterman",
            "sarsa",
            {"initial": "random", "epsilon": 1},
            {"add": ["q_old", "next_action"]},
        ),
        ("cliff", "q-learning", {"step_size": "by-visit"}, {"style": "%.4g"}),
        ("cliff", "double-q", {"number": np.float32}, {"style": "repr", "add": ["table"]}),
        ("taxi", "sarsa", {"step_size": "by-step"}, {"add": ["next_action"]}),
        ("blackjack", "q-learning", {"step_size": "large"}, {"style": "%.18e"}),
        ("corridor", "q-learning", {"initial": -2.5}, {"style": "%.3f", "add": ["episode"]}),
        ("4x3", "q-learning", {}, {"style": "%g"}),
        ("cliff", "sarsa", {"step_size": "by-visit-power", "initial": 5.0}, {}),
        ("corridor", "expected-sarsa", {"cools": 0.99}, {}),
    ],
)
def test_a_right_learner_passes(check, world, algorithm, learner, log):
    report = check(Learner(world, algorithm, **learner).run(1200), **log)
    assert (report.verdict, report.algorithm, report.findings) == ("pass", algorithm, [])


@pytest.mark.parametrize(
    ("fault", "world", "learner"),
    [
        ("bootstraps-from-argmax", "line", {}),
        ("bootstraps-from-same-action", "line", {"initial": 5.0}),
        ("max-starts-at-zero", "line", {"step_size": "by-step"}),
        ("first-visit-stores-reward", "cliff", {"epsilon": 1}),
        ("misplaced-bracket", "line", {}),
        ("wrong-sign", "blackjack", {"epsilon": 1}),
        ("missing-discount", "line", {}),
        ("bootstraps-past-terminal", "line", {"initial": 5.0}),
        ("truncation-treated-as-terminal", "cliff", {}),
        ("last-transition-dropped", "line", {}),
    ],
)
def test_a_fault_is_named_at_its_first_bad_row(check, fault, world, learner):
    rows = Learner(world, fault=fault, **learner).run(500)
    report = check(rows, drop=["truncated"], gamma=0.9)
    assert (report.verdict, report.faults) == ("fail", [fault])
    assert row_named(report.findings[0]) == first_wrong_row(rows)


def test_a_maximum_over_tried_actions_is_told_from_unknown_initial_values(check):
    report = check(Learner("cliff", fault="max-ignores-untried-actions").run(500))
    assert report.faults == ["max-ignores-untried-actions"]
    assert check(Learner("puterman", initial="random").run(300), add=["q_old"]).verdict == "pass"


@pytest.mark.parametrize(
    ("fault", "faults"), [(None, []), ("first-visit-stores-reward", ["first-visit-stores-reward"])]
)
def test_random_initial_values_could_hide_a_fault_until_they_are_logged(check, fault, faults):
    rows = Learner(initial="random", epsilon=1, fault=fault).run(500)
    report = check(rows)
    assert report.verdict == "inconclusive" and "q_old" in report.reason
    report = check(rows, add=["q_old"])
    assert (report.verdict, report.faults) == ("fail" if fault else "pass", faults)


def test_an_unusual_schedule_is_no_fault_and_its_column_settles_it(check):
    rows = Learner("cliff", step_size="wavy").run(800)
    report = check(rows, algorithm="q-learning", gamma=0.9)
    assert report.verdict == "inconclusive" and "columns: alpha" in report.reason
    assert check(rows, add=["alpha"]).verdict == "pass"
    rows = Learner("cliff", step_size="wavy", fault="bootstraps-from-argmax").run(800)
    assert check(rows, add=["alpha"]).faults == ["bootstraps-from-argmax"]


def test_expected_sarsa_is_held_to_a_logged_epsilon(check):
    rows = Learner("cliff", "expected-sarsa", cools=0.9).run(800)
    assert check(rows, add=["epsilon"]).verdict == "pass"
    rows = [row | {"epsilon": 0.5} for row in rows]
    assert check(rows, add=["epsilon"], algorithm="expected-sarsa").verdict != "pass"


def test_a_maximum_over_some_actions_does_not_pass_as_sarsa(check):
    rows = Learner("taxi", fault="max-over-four-actions", step_size="large").run(8000)
    report = check(rows)
    assert report.verdict == "inconclusive" and "--algorithm" in report.reason
    assert check(rows, algorithm="q-learning").faults == ["update-mismatch"]


def test_two_digits_convict_nobody(check):
    report = check(Learner(fault="bootstraps-from-argmax").run(300), style="%.2g")
    assert report.verdict == "inconclusive"


@pytest.mark.parametrize("row", [150, 151])
def test_one_wrong_value_is_found(check, row):
    rows = Learner().run(300)
    rows[row]["q"] += 0.01
    report = check(rows)
    assert report.faults == ["update-mismatch"] and row_named(report.findings[0]) == row
    assert report.findings[0].counterexample.expected == pytest.approx(rows[row]["right"], abs=1e-5)


def test_the_log_is_held_to_what_was_meant(check):
    rows = Learner().run(300)
    assert check(rows, algorithm="q-learning", alpha=0.1, gamma=0.9).verdict == "pass"
    assert check(rows, algorithm="sarsa").faults == ["wrong-algorithm"]
    assert check(rows, gamma=0.99).faults == ["update-mismatch"]


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_a_short_log_proves_nothing(check, size):
    assert check(Learner(initial="random").run(size)).verdict == "inconclusive"


def test_a_log_may_begin_in_mid_training(check):
    assert check(Learner().run(500)[203:], add=["q_old"]).verdict == "pass"


def test_evaluation_episodes_are_left_out(check):
    def run(**switches):
        learner = Learner(epsilon=0.6, **switches)
        return check(learner.run(500, learns=lambda episode: episode % 5 < 4))

    assert run().verdict == "pass"
    assert run(fault="bootstraps-from-argmax").faults == ["bootstraps-from-argmax"]


def test_missing_rows_are_no_fault(check):
    rows = Learner(epsilon=0.6).run(900)
    assert "Rows seem to be missing" in check(rows[::3]).reason
    report = check([row for row in rows if row["episode"] % 3 == 0], add=["episode"])
    assert report.verdict == "inconclusive" and "goes from 0 to 3" in report.reason


@pytest.mark.parametrize("fault", [None, "misplaced-bracket"])
def test_every_run_is_judged(check, fault):
    learners = {4: Learner(), 5: Learner(seed=1, step_size="large", fault=fault)}
    rows = [row | {"seed": seed} for seed, learner in learners.items() for row in learner.run(200)]
    report = check(rows, add=["seed"])
    assert (report.verdict, report.faults) == (("fail", [fault]) if fault else ("pass", []))


def test_a_single_flag_may_mark_a_time_limit(check):
    rows = Learner("corridor", fault="bootstraps-past-terminal").run(300)
    rows = [row | {"done": row["terminated"]} for row in rows]
    report = check(rows, add=["done"], drop=["terminated", "truncated"])
    assert report.verdict == "inconclusive" and "time limit" in report.reason


def test_whole_numbers_are_a_fault_only_if_they_cannot_be_right(check):
    assert check(Learner("cliff", step_size="large").run(400), style="%d").verdict != "fail"
    rows = Learner("cliff", step_size="large", fault="integer-table", epsilon=1).run(800)
    assert check(rows, alpha=0.8, gamma=0.9).verdict == "fail"


def test_double_q_needs_its_column(check):
    report = check(Learner(algorithm="double-q").run(50), algorithm="double-q")
    assert report.verdict == "inconclusive" and "column, table" in report.reason


def test_a_long_log_is_judged_to_its_end(check, monkeypatch):
    monkeypatch.setattr(verdict, "CHUNK_ROWS", 250)
    rows = Learner().run(600)
    assert check(rows).verdict == "pass"
    rows[590]["q"] += 0.01
    assert check(rows).verdict != "pass"
    rows[590]["q"] -= 0.01
    rows[400]["q"] += 0.01
    report = check(rows)
    assert report.verdict == "fail" and row_named(report.findings[0]) == 400


def test_a_spreadsheet_s_export_gives_the_same_result(tmp_path, run_refq):
    rows = Learner(fault="bootstraps-from-argmax").run(300)
    text = write_log(tmp_path / "run.csv", rows, style="%.5f").read_text()
    text = text.replace(",", ";").replace(".", ",").replace("next_state", "Next State").upper()
    (tmp_path / "run.csv").write_text(f"My run\n\n{text}\n", encoding="utf-8-sig", newline="\r\n")
    result = run_refq("check", "run.csv", "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.returncode, finding["id"]) == (1, "bootstraps-from-argmax")
    assert finding["location"] == f"run.csv:{first_wrong_row(rows) + 4}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action,reward,next_state,q\n0,0,0,0,0", "no column is headed terminated"),
        ("state,action,reward,next_state,terminated,q\n0,0,0,0,0,", "line 2, q: the cell is empty"),
        ("state,action,reward,next_state,terminated,q\n0,0,x,0,0,1", "line 2, reward"),
        ("s,a,r,s2,done,truncated,q\n0,0,0,0,1,1,1", "log terminated in place of done"),
        ("s,a,r,s2,done,q,table\n0,0,0,0,0,1,A\n0,0,0,0,0,1,B\n0,0,0,0,0,1,C", "line 4, table"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "run.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        check_log(tmp_path / "run.csv", Options())


def test_a_log_past_the_limit_is_refused(check, monkeypatch):
    monkeypatch.setattr(rows, "MAX_LOG_CELLS", 100)
    with pytest.raises(RefusalError, match="60 rows and 2 actions"):
        check(Learner().run(60))


def test_a_late_fault_in_a_long_log_is_found(check, monkeypatch):
    monkeypatch.setattr(verdict, "CHUNK_ROWS", 400)
    rows = Learner("cliff").run(3000)
    # At an episode's first steps, a step size that starts each episode high could explain it.
    row = next(n for n in range(2500, 3000) if rows[n - 20]["episode"] == rows[n]["episode"])
    rows[row]["q"] += 0.5
    report = check(rows)
    assert report.verdict == "fail" and row_named(report.findings[0]) == row


def test_leaving_out_evaluation_does_not_pass_a_log_on_its_opening(check, monkeypatch):
    monkeypatch.setattr(verdict, "CHUNK_ROWS", 600)
    training = Learner().run(2000)
    end = next(n for n in range(300, 400) if training[n - 1]["terminated"])
    values = {(row["state"], row["action"]): row["q"] for row in training[:end]}
    start = max(n for n in range(end) if training[n - 1]["terminated"])
    idle = [row | {"q": values[row["state"], row["action"]]} for row in training[start:end]]
    rows = training[:end] + idle * 3 + training[end:]
    assert check(rows).verdict == "pass"
    rows[1500]["q"] += 0.01
    assert check(rows).verdict != "pass"


@pytest.mark.parametrize(("world", "algorithm"), [("line", "q-learning"), ("taxi", "sarsa")])
def test_a_run_appended_to_an_older_log_is_no_fault(check, world, algorithm):
    rows = Learner(world, algorithm).run(1500)
    end = max(n for n, row in enumerate(rows) if row["terminated"] or row["truncated"]) + 1
    report = check(rows[:end] * 2 + rows)
    assert report.verdict == "inconclusive" and f"afresh at line {end + 2}," in report.reason


def test_a_last_row_that_is_cut_short_is_no_fault(check):
    rows = Learner().run(800)
    rows = rows[: max(n for n, row in enumerate(rows) if row["terminated"]) + 1]
    rows[-1]["q"] = 0.0
    assert check(rows).reason.startswith(f"Only the last row, line {len(rows) + 1}, is off")


def test_the_value_before_the_update_is_told_from_the_value_after(tmp_path, check):
    rows, table = Learner("cliff").run(1500), {}
    for row in rows:
        pair = row["state"], row["action"]
        row["q_new"], row["q"], table[pair] = row["q"], table.get(pair, 0.0), row["q"]
    assert "the value before the update" in check(rows).reason
    assert check(rows, add=["q_new"]).verdict == "pass"


def test_repeated_headings_are_refused(tmp_path):
    path = write_log(tmp_path / "run.csv", Learner().run(50))
    path.write_text(path.read_text() * 2)
    with pytest.raises(InputError, match="line 52: the headings come again"):
        check_log(path, Options())


@pytest.mark.parametrize("seed", [4455, 4998, 19607, 20505, 20658, 21925, 23391, 24791, 25425])
def test_a_right_log_is_not_convicted_by_settings_fitted_to_a_few_rows(tmp_path, seed):
    """In each of these, some wrong rule or schedule fits the few telling rows."""
    assert outcome(seed, False, tmp_path / "run.csv")[1].verdict != "fail"


def test_two_digits_are_named_as_the_cause_of_too_little_evidence(check):
    rows = Learner("lake", initial=5.0).run(2000)
    assert "too few digits" in check(rows, style="%.2g").reason


def test_a_value_that_is_not_finite_is_named(check):
    rows = Learner("cliff").run(400)
    rows[0]["q"] = np.nan
    assert check(rows).reason.startswith("At line 2, q is not a finite number")
