"""Results as a notebook shows them."""

import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import refq
from refq.checker.report import Finding

HOME, AWAY, STAY = "<script>home", r"$\nonsense$", "<i>stay"
MODEL = refq.MDP.from_table(
    {
        HOME: {STAY: [(1, HOME, 0, False)], "go": [(1, AWAY, 1, False)]},
        AWAY: {"go": [(1, "end", 4, True)]},
        "end": {},
    }
)
WRONG = np.array([[5, 3], [np.nan, 4], [np.nan, np.nan]])


def learn(algorithm="q-learning", **options):
    return refq.learn(MODEL, algorithm, gamma=0.5, steps=200, **options)


RESULTS = {
    "solution": lambda: refq.solve(MODEL, 0.5),
    "exact": lambda: refq.solve(MODEL, "1/3", exact=True),
    "values": lambda: refq.evaluate(MODEL, [1, 1, 0], 0.5),
    "average": lambda: refq.solve_average(MODEL),
    "sweeps": lambda: refq.value_iteration(MODEL, 0.5, sweeps=2),
    "policies": lambda: refq.policy_iteration(MODEL, Fraction(1, 2)),
    "run": learn,
    "curves": lambda: learn(checkpoints=5),
    "seeds": lambda: learn(seeds=[3, 4], checkpoints=5, measure=np.nanmax),
    "td": lambda: learn("td", seeds=[3, 4]),
    "reinforce": lambda: learn("reinforce"),
    "q-table": lambda: refq.compare_table(MODEL, WRONG, 0.5),
    "v-table": lambda: refq.compare_table(MODEL, [2.5, 4, 0], 0.5, policy="uniform"),
    "policy": lambda: refq.compare_table(MODEL, {HOME: STAY, AWAY: "go"}, 0.5, kind="policy"),
}


def shown(result):
    return DisplayFormatter().format(result)[0]


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_has_a_line_a_table_a_frame_and_a_picture(kind):
    result = RESULTS[kind]()
    views = shown(result)
    assert re.fullmatch(rf"<{type(result).__name__}: .{{10,100}}>", views["text/plain"])
    assert "<td>&lt;script&gt;home</td>" in views["text/html"]
    assert not re.search("<script>|<i>", views["text/html"])
    assert list(result.to_frame().index.get_level_values("state")[:3]) == [HOME, AWAY, "end"]
    assert shown(result.plot())["image/png"]


def test_a_solutions_frame_holds_its_values_by_label():
    frame = refq.solve(MODEL, "1/3", exact=True).to_frame()
    home = {"V": Fraction(7, 3), f"Q({STAY})": Fraction(7, 9), "Q(go)": Fraction(7, 3)}
    assert frame.loc[HOME].to_dict() == home | {"optimal": ["go"]}
    assert frame.at["end", "optimal"] == []


def test_other_answers_of_the_oracle_hold_their_own_values():
    assert refq.evaluate(MODEL, [0, 1, 0], 0.5).to_frame().at[HOME, "Q(go)"] == pytest.approx(3)
    average = refq.solve_average(MODEL, exact=True).to_frame()
    assert average.loc[HOME].to_dict() == {"gain": 0, "bias": 5, "optimal": ["go"]}
    # After one sweep the error bound is above 1, and must not round the values away.
    cells = re.findall("<td>(.*?)</td>", refq.value_iteration(MODEL, 0.9, sweeps=1)._repr_html_())
    assert cells[1:5] == ["1", "0", "1", "go"]


@pytest.mark.parametrize("world", ["gambler", "blackjack"])
def test_a_policys_values_are_drawn_with_no_panel_of_actions(world):
    mdp = refq.load(world)
    solution = refq.solve(mdp, 0.9)
    values = refq.evaluate(mdp, solution.policy, 0.9)
    assert "action" in [axes.get_ylabel() for axes in solution.plot().axes]
    assert "action" not in [axes.get_ylabel() for axes in values.plot().axes]


def test_formulas_are_shown_and_not_drawn():
    result = refq.policy_iteration(MODEL, refq.symbolic.gamma)
    assert "4*gamma + 1" in shown(result)["text/html"]
    with pytest.raises(refq.InputError, match="give gamma as a number"):
        result.plot()


def test_a_runs_frame_keeps_seeds_apart_and_its_table_shows_their_mean():
    grid = refq.load("4x3")
    run = refq.learn(grid, gamma=0.9, steps=300, seeds=[7, 2])
    column = run.to_frame()[f"Q({grid.actions[1]})"]
    assert list(column.index) == [(seed, state) for seed in (7, 2) for state in grid.states]
    np.testing.assert_array_equal(column, run.q[:, :, 1].ravel())
    first_row = re.findall("<td>(.*?)</td>", run._repr_html_())[1:5]
    assert list(map(float, first_row)) == pytest.approx(run.q[:, 0].mean(axis=0), abs=1e-6)


def test_a_comparison_shows_its_errors():
    result = refq.compare_table(MODEL, WRONG, 0.5)
    assert "fail, a Q-table, largest error 3.5, not optimal in 1 of 2 states" in repr(result)
    row = result.to_frame().loc[HOME]
    assert (row[f"error({STAY})"], row["regret"]) == pytest.approx((3.5, 1.5))
    assert (row["greedy"], row["optimal"]) == ([STAY], ["go"])
    assert "table-policy-not-optimal" in result._repr_html_()


def test_a_large_model_is_cut_short_in_html_and_whole_in_a_frame():
    table = {s: {a: [(1, s, a, False)] for a in range(15)} for s in range(100)}
    solution = refq.solve(refq.MDP.from_table(table), 0.5)
    assert solution._repr_html_().count("<td>") == 20 * (3 + 12)
    assert "80 more states and 3 more actions" in solution._repr_html_()
    assert solution.to_frame().shape == (100, 17)


def test_a_report_has_a_line_its_whole_text_and_a_row_for_each_finding():
    finding = Finding.of("missing-discount", "<script>", location="a.py:3")
    report = refq.Report("fail", "train", "sarsa", [finding])
    views = shown(report)
    assert views["text/plain"] == "<Report: fail train (sarsa): missing-discount>"
    assert "&lt;script&gt;" in views["text/html"]
    assert "Where: a.py:3" in views["text/html"]
    assert report.to_frame()[["id", "location"]].values.tolist() == [["missing-discount", "a.py:3"]]
    assert refq.Report("pass").to_frame()["id"].empty


def test_only_the_frame_needs_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    solution = refq.solve(MODEL, 0.5)
    assert "<table>" in solution._repr_html_()
    with pytest.raises(ImportError, match="pip install pandas"):
        solution.to_frame()


CELLS = '''
from IPython.core.interactiveshell import InteractiveShell

cell = """def update(Q, state, action, reward, next_state, terminated, alpha, gamma):
    target = reward + (0 if terminated else gamma * best(Q[next_state]))
    Q[state][action] += alpha * (target - Q[state][action])
"""
show = "report = refq.check(update); print(report.verdict, *report.faults)"
shell = InteractiveShell.instance()
helper = "import refq\\ndef best(row):\\n    return max(row)"
for text in helper, cell, show, cell.replace("gamma * ", ""), show:
    shell.run_cell(text, store_history=True).raise_error()
'''


def test_a_function_from_a_cell_is_checked_as_it_was_last_defined(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    command = [sys.executable, "-c", CELLS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["pass", "fail missing-discount"], done.stderr
