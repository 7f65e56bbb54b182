"""V-tables and policies, and every shape of file, through `compare_table`."""

import json

import numpy as np
import pytest

from refq import MDP, InputError, compare_table, load, solve
from tests.model.helpers import written

V = [4.58, 6.2, 8, 10, 0]
Q = [[3.122, 4.58], [3.122, 6.2], [4.58, 8], [6.2, 10], [0, 0]]
ACTIONS = ["right", "right", "left", "right", "left"]
INDICES = [1, 1, 0, 1, 0]


def lines(template, column):
    return "".join(template.format(s=s, x=x) + "\n" for s, x in enumerate(column))


def compared(tmp_path, name, content, model="line", **options):
    text = content if isinstance(content, str) else json.dumps(content)
    return compare_table(model, written(tmp_path, name, text), 0.9, **options)


V_FILES = {
    "column.txt": lines("{x}", V),
    "no terminal.txt": lines("{x}", V[:4]),
    "savetxt.txt": "# V after 500 sweeps\n" + lines("{x:.18e}", V),
    "row.csv": "4.58,6.2,8,10,0\n",
    "headed row.csv": "s0,s1,s2,s3,s4\n4.58,6.2,8,10,0\n",
    "headed.csv": "My values\n\nState;V\n" + lines("{s};{x}", V).replace(".", ","),
    "value.csv": "value,state\n" + lines("{x},{s}", V),
    "with actions.csv": "state,v,action\n" + lines("{s},{x},left", V),
    "notes.csv": "state,v,note\n" + lines("{s},{x},fine", V),
    "keyed.csv": lines("{s},{x}", V),
    "series.csv": ",0\n" + lines("{s},{x}", V),
    "series without index.csv": "0\n" + lines("{x}", V),
    "frame.csv": ",V\n" + lines("{s},{x}", V),
    "decimal commas.csv": "V\n" + lines("{x:.2f}", V).replace(".", ","),
    "list.json": V,
    "dict.json": dict(enumerate(V)),
    "named.json": {"V": V, "policy": INDICES},
    "frame.json": {"v": dict(enumerate(V))},
    "records.json": [{"state": s, "value": V[s]} for s in (3, 1, 0, 2)],
    "split.json": {"columns": ["V"], "index": [3, 2, 1, 0], "data": [[x] for x in V[3::-1]]},
    "series.json": {"name": None, "index": [*range(5)], "data": V},
    "index.json": {s: {"V": x} for s, x in enumerate(V)},
    "run.json": {"states": [3, 2, 1, 0], "v": [V[3::-1]]},
}
POLICY_FILES = {
    "indices.txt": lines("{x}", INDICES),
    "savetxt.txt": "# policy\n" + lines("{x:.18e}", INDICES),
    "words.txt": "Policy\n" + lines("{x}", ACTIONS[:4]),
    "initials.txt": "R R L R\n",
    "arrows.txt": "→ → ← → G\n",
    "headed.csv": "State,Best Action\n" + lines("{s},{x}", ACTIONS),
    "keyed.csv": lines("{s},{x}", ACTIONS),
    "keyed indices.csv": lines("{s},{x}", INDICES),
    "chances.csv": "left,right\n0,1\n0,1\n1,0\n0,1\n",
    "long.csv": "state,action,probability\n" + lines("{s},{x},1", ACTIONS[:4]),
    "list.json": INDICES,
    "dict.json": dict(enumerate(ACTIONS)),
    "named.json": {"policy": ACTIONS},
    "records.json": [{"state": s, "action": a} for s, a in enumerate(ACTIONS)],
}
Q_FILES = {
    "title.txt": "# Q table\n" + lines("{x[0]} {x[1]}", Q),
    "value title.txt": "# Value table\n" + lines("{x[0]} {x[1]}", Q),
    "settings.txt": "# gamma 0.9\n" + lines("{x[0]} {x[1]}", Q),
    "long title.csv": "# Q-values, after 500 episodes\n" + lines("{x[0]},{x[1]}", Q),
    "savetxt.csv": "# right,left\n" + lines("{x[1]},{x[0]}", Q),
    "savetxt states.txt": "# state right left\n" + lines("{s:.1e} {x[1]} {x[0]}", Q),
    "with v.csv": "state,V,left,right\n" + lines("{s},1,{x[0]},{x[1]}", Q),
    "title values.csv": "Values\n" + lines("{x[0]},{x[1]}", Q),
    "records.json": [{"right": b, "left": a} for a, b in Q],
    "state records.json": [{"state": s, "1": Q[s][1], "0": Q[s][0]} for s in (3, 1, 0, 2)],
    "long records.json": [{"state": s, "action": a, "q": x} for (s, a), x in np.ndenumerate(Q)],
    "split.json": {"columns": ["left", "right"], "index": [*range(5)], "data": Q},
    "columns.json": {a: {s: Q[s][a] for s in range(5)} for a in (1, 0)},
    "lists.json": {"right": [b for _, b in Q], "left": [a for a, _ in Q]},
}


@pytest.mark.parametrize("name", V_FILES)
def test_every_form_of_a_v_table(name, tmp_path):
    result = compared(tmp_path, name, V_FILES[name])
    assert (result.kind, result.verdict, result.v[:4].tolist()) == ("v", "pass", V[:4])


@pytest.mark.parametrize("name", POLICY_FILES)
def test_every_form_of_a_policy(name, tmp_path):
    result = compared(tmp_path, name, POLICY_FILES[name])
    assert (result.kind, result.verdict, result.wrong_states) == ("policy", "fail", [2])
    assert result.value_lost == pytest.approx(14.58)


@pytest.mark.parametrize("name", Q_FILES)
def test_every_form_of_a_q_table(name, tmp_path):
    result = compared(tmp_path, name, Q_FILES[name])
    assert (result.kind, result.q[:4].tolist()) == ("q", Q[:4])


@pytest.mark.parametrize(
    ("name", "gamma", "shape"),
    [
        ("gym:FrozenLake-v1", 0.99, (4, 4)),
        ("gym:FrozenLake-v1", 1, (16,)),
        ("cliff", 1, (4, 12)),
        ("gambler", 1, (101,)),
        ("car-rental", 0.9, (21, 21)),
        ("blackjack", 1, (10, 10, 2)),
        ("forest", 0.9, (3,)),
    ],
)
def test_the_oracles_own_answers_pass_in_the_shapes_that_people_keep(name, gamma, shape):
    mdp = load(name)
    best, size = solve(mdp, gamma), np.prod(shape)
    tables = {"v": best.v, "policy": best.policy}
    if name in ("gambler", "car-rental"):
        tables["policy"] = np.array(mdp.actions)[best.policy]
    for kind, table in tables.items():
        result = compare_table(mdp, table[:size].reshape(shape), gamma)
        assert (result.kind, result.verdict) == (kind, "pass")


def test_a_map_of_arrows_or_values(tmp_path):
    arrows = "> > > G\n^ # ^ H\n^ > ^ <\n"
    assert compared(tmp_path, "p.txt", arrows, "4x3").verdict == "pass"
    turned = compared(tmp_path, "p.txt", arrows.replace("<", "v"), "4x3")
    assert turned.wrong_states == [(2, 3)]
    values = "0.581,0.732,0.890,0\n0.461,,0.550,0\n0.351,0.300,0.397,0.161\n"
    assert compared(tmp_path, "v.csv", values, "4x3").v[4] == 0.461


@pytest.mark.parametrize("first", ["", "#DIV/0!", "about 4.58"])
def test_a_broken_first_line_does_not_shift_the_other_states(first, tmp_path):
    with pytest.raises(InputError, match="line 1: this is no value"):
        compared(tmp_path, "v.txt", lines("{x}", [first, *V[1:]]))


def test_pandas_heading_0_is_not_taken_for_a_cell_of_a_map_with_one_wall(tmp_path):
    with pytest.raises(InputError, match="line 1: a heading or a cell's entry"):
        compared(tmp_path, "v.csv", lines("{x}", [0, *solve(load("4x3"), 0.9).v]), "4x3")


def test_a_square_frame_is_read_rightly_or_refused(tmp_path):
    square = MDP.from_table(
        {s: {a: [(1, 1 - s, s + 2 * k, False)] for k, a in enumerate("ab")} for s in range(2)}
    )
    q = solve(square, 0.9).q
    by_action = {a: dict(enumerate(q[:, k])) for k, a in enumerate("ab")}
    by_state = {s: dict(zip("ab", q[s], strict=True)) for s in range(2)}
    for content in by_action, by_state:
        assert (compared(tmp_path, "q.json", content, square).q == q).all()
    with pytest.raises(InputError, match="may be states or actions"):
        compared(tmp_path, "q.json", {k: dict(enumerate(q[:, k])) for k in range(2)}, square)


def test_a_v_table_is_decided_only_where_it_is_plain():
    walk = np.arange(7) / 6
    verdicts = [compare_table("random-walk", v, 1).verdict for v in (walk, walk + 0.05, 0 * walk)]
    assert verdicts == ["pass", "inconclusive", "fail"]
    assert compare_table("random-walk", walk + 0.05, 1, tolerance=0.06).verdict == "pass"
    assert compare_table("random-walk", walk + 0.05, 1, tolerance=0.04).verdict == "fail"
    assert compare_table("line", np.array(V) / 2, 0.9).report.faults == ["table-values-wrong"]
    assert compare_table("line", [4.58, 6.2, 6, 10, 0], 0.9).verdict == "inconclusive"
    assert compare_table("line", [6.5, 6.2, 6, 10, 0], 0.9).wrong_states == [1, 0]


def test_a_v_table_may_be_held_to_a_policys_values():
    figure = [[0, -14, -20, -22], [-14, -18, -20, -20], [-20, -20, -18, -14], [-22, -20, -14, 0]]
    assert compare_table("4x4", figure, 1, policy="uniform", tolerance=1e-6).verdict == "pass"
    result = compare_table("4x4", figure, 1)
    assert result.verdict == "fail" and "--policy" in result.report.findings[0].fix


def test_a_random_policy_fails_though_its_likeliest_actions_are_optimal():
    result = compare_table("line", [[0.1, 0.9]] * 5, 0.9)
    assert (result.kind, result.verdict) == ("policy", "fail")
    assert compare_table("line", [[0.1, 0.9]] * 5, 0.9, kind="q").verdict == "pass"


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        ("forest", np.zeros(3), "values or actions"),
        ("three-states", [1, 1, 0], "values or actions"),
        ("line", [2, 2, 2, 2, 1], "state 0: the model has no action 2"),
        ("line", [1.5, 2, 3], "3 entries for 5 states"),
        ("line", ["right", "rihgt", "left", "left"], "state 1: the model has no action 'rihgt'"),
        ("line", [4.58, "oops", 8.1, 9.9], "state 1: 'oops'"),
        ("line", {0: "right"}, "state 1: the policy has no action"),
        ("line", {0: 4.58}, "state 1: the table has no number"),
        ("puterman", [0, 1], "not available"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(model, table, message):
    with pytest.raises(InputError, match=message):
        compare_table(model, table, 0.999)
